//! Judges an intent log: the ops of the adapter protocol, each with what it changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::format::{Action, Answer, Change, Envelope, Op, Refusal, Setup, State};
use super::log::Log;
use super::monitor::Monitor;
use crate::harness::json::{self, excerpt};
use crate::harness::{Judge, Judged, TraceFormat};

pub(crate) const TRACE_FORMAT: TraceFormat = TraceFormat {
    kind: "intents",
    marked_by: &["setup", "op"],
    judge: |_, _| Box::new(IntentLog::default()),
};

const FIELDS: &str =
    "version note setup op member fault intent change guard outcome position envelope answer";

/// An [`Answer`] that gives only what is new.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Changes {
    send: Vec<Envelope>,
    refused: Option<Refusal>,
    cursor: Option<u32>,
    applied: Vec<u32>,
    value: Option<String>,
    shown: Vec<String>,
    intents: BTreeMap<String, State>,
    found: BTreeMap<String, Option<String>>,
}

/// The group of the last `setup` line.
#[derive(Default)]
struct IntentLog(Option<Group>);

struct Group {
    log: Log,
    members: Vec<Monitor>,
    intents: BTreeSet<String>,
}

impl Judge for IntentLog {
    fn line(&mut self, _: usize, line: &Value) -> Result<Judged, String> {
        // A misspelt field would read as "nothing changed", and so as a fault.
        let mut keys = line.as_object().into_iter().flat_map(|fields| fields.keys());
        if let Some(key) = keys.find(|key| !FIELDS.split(' ').any(|field| field == *key)) {
            return Err(format!("unknown field `{}`; choose from: {FIELDS}", excerpt(key)));
        }
        if let Some(setup) = line.get("setup") {
            let setup: Setup = json::parse("setup", setup)?;
            setup.checked_members()?;
            let members = setup.members.iter().map(|name| Monitor::new(name.clone(), &setup));
            self.0 = Some(Group {
                log: Log::new(&setup),
                members: members.collect(),
                intents: BTreeSet::new(),
            });
            return Ok(Ok(()));
        }
        let group = self.0.as_mut().ok_or("the first line must give `setup`")?;
        if line["op"] == "store" {
            return Ok(group.store(json::parse("envelope", &line["envelope"])?));
        }
        group.op(line)
    }
}

impl Group {
    fn store(&mut self, envelope: Envelope) -> Judged {
        let before = self.log.effects.len();
        self.log.store(envelope);
        let new = &self.log.effects[before..];
        self.compare(|intent| new.iter().any(|effect| effect.of.intent == intent))
    }

    fn op(&mut self, line: &Value) -> Result<Judged, String> {
        let op = self.parse(line)?;
        let changes: Option<Changes> = json::parse("answer", &line["answer"])?;
        let Changes { send, refused, cursor, applied, value, shown, intents, found } =
            changes.unwrap_or_default();
        let touched: BTreeSet<_> = intents.keys().chain(&shown).cloned().collect();

        let Some(member) = self.members.iter_mut().find(|m| m.name == op.member) else {
            return Err(format!("line.member: `{}` is not in setup.members", excerpt(&op.member)));
        };
        let mut answer = Answer { send, refused, ..member.view.clone() };
        answer.cursor = cursor.unwrap_or(answer.cursor);
        answer.value = value.or(answer.value);
        answer.applied.extend(applied);
        answer.shown.extend(shown);
        answer.intents.extend(intents);
        answer.found.extend(found);

        let judged = member.observe(&op, &answer, &self.log);
        let judged = judged.and_then(|()| self.compare(|intent| touched.contains(intent)));
        Ok(judged.map_err(|stop| stop.during(format!("{} of {}", line["op"], excerpt(&op.member)))))
    }

    /// A line names an envelope by its position alone.
    fn parse(&mut self, line: &Value) -> Result<Op, String> {
        let mut line = line.clone();
        if let Some(position) = line.get("position") {
            let position = json::parse("position", position)?;
            let Some(envelope) = self.log.get(position) else {
                return Err(format!("line.position: nothing is stored at {position} yet"));
            };
            line["envelope"] = json::to_value(envelope.as_ref());
        }
        let op: Op = json::parse("line", &line)?;
        if let Action::Call { intent, change, guard } = &op.action {
            if !self.intents.insert(intent.clone()) {
                return Err(format!("line.intent: the name `{}` is taken", excerpt(intent)));
            }
            if guard.is_some() && !matches!(change, Change::Write(_)) {
                return Err("line.guard: only a write has a guard".into());
            }
        }
        Ok(op)
    }

    fn compare(&self, chosen: impl Fn(&str) -> bool) -> Judged {
        for member in &self.members {
            member.compare_some(&self.log, &self.members, &chosen)?;
        }
        Ok(())
    }
}
