//! Judges an intent log: the ops of the adapter protocol, each with what it changed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::changes::Changes;
use super::format::{Action, Change, Op, Setup};
use super::monitor::Monitor;
use crate::harness::json::{self, excerpt};
use crate::harness::{Judge, Judged, Level, Stop, TraceFormat};

pub(crate) const TRACE_FORMAT: TraceFormat = TraceFormat {
    kind: "intents",
    marked_by: &["setup", "op"],
    judge: |_, level| Box::new(IntentLog { level, group: None, has_steps: false }),
};

const FIELDS: &str =
    "version note setup op member fault intent change guard outcome position envelope answer";

struct IntentLog {
    level: Level,
    /// The group of the last `setup` line.
    group: Option<Group>,
    /// Whether a member of any group has taken a step.
    has_steps: bool,
}

struct Group {
    monitor: Monitor,
    /// Each member's index in the setup.
    members: BTreeMap<String, usize>,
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
            if line.get("op").is_some() {
                return Err("a line gives `setup` or `op`, and not both".into());
            }
            let setup: Setup = json::parse("setup", setup)?;
            setup.checked_members()?;
            self.group = Some(Group {
                monitor: Monitor::new(&setup, self.level),
                members: setup.members.into_iter().zip(0..).collect(),
                intents: BTreeSet::new(),
            });
            return Ok(Ok(()));
        }
        let group = self.group.as_mut().ok_or("the first line must give `setup`")?;
        if line["op"] == "store" {
            return Ok(group.monitor.store(json::parse_strictly("envelope", &line["envelope"])?));
        }
        self.has_steps = true;
        group.op(line)
    }

    fn finish(&mut self) -> Judged {
        if !self.has_steps {
            return Err(Stop::inconclusive("no member takes a step, so nothing was judged"));
        }
        Ok(())
    }
}

impl Group {
    fn op(&mut self, line: &Value) -> Result<Judged, String> {
        let op = self.parse(line)?;
        let mut answer = line["answer"].clone();
        json::drop_nulls(&mut answer, &["found"]);
        let changes: Option<Changes> = json::parse_strictly("answer", &answer)?;
        let Some(&member) = self.members.get(&op.member) else {
            return Err(format!("line.member: `{}` is not in setup.members", excerpt(&op.member)));
        };
        let judged = self.monitor.observe(member, &op, &changes.unwrap_or_default());
        Ok(judged.map_err(|stop| stop.during(format!("{} of {}", line["op"], excerpt(&op.member)))))
    }

    /// A line names an envelope by its position alone.
    fn parse(&mut self, line: &Value) -> Result<Op, String> {
        let mut line = line.clone();
        if let Some(position) = line.get("position") {
            let position = json::parse("position", position)?;
            let Some(entry) = self.monitor.log().get(position) else {
                return Err(format!("line.position: nothing is stored at {position} yet"));
            };
            line["envelope"] = json::to_value(entry.envelope.as_ref());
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
}
