//! The `registry` model in the bytes of `commit` and `batch` cases.

use lockstep_model::define::{MemberId, Protocol, Story};
use lockstep_model::models::components::{
    self as model, Action, Batch, Change, Client, Dictionary, Policy,
};
use lockstep_model::models::components::{Proposal, Refusal, Registry, Role, Route, State};
use serde_json::{Map, Value, json};

use super::format::Stage;
use super::twin;
use crate::harness::bridge::{Bridge, Draft, Followed, beyond, core_only};
use crate::harness::{Handler, Handlers, Judged, Kind};

const LOW_FLOOR: &str = "1.0.0";
pub(super) const OLD_CLIENT: &str = "1.5.0";
pub(super) const HARDENED_FLOOR: &str = "2.0.0";
const X: &str = "c000";

/// One question about a batch.
#[derive(Clone, Copy, PartialEq)]
enum Question {
    /// What its sender does.
    Sender,
    /// What this client makes of it, when it travels by reference or not.
    Receiver(Client, bool),
}

const QUESTIONS: [(&str, Question); 4] = [
    ("", Question::Receiver(Client::New, false)),
    ("-by-reference", Question::Receiver(Client::New, true)),
    ("-old-client", Question::Receiver(Client::Old, false)),
    ("-sender", Question::Sender),
];

impl Bridge for Registry {
    /// The component core keeps no state.
    type Twin = ();

    fn shrink(bounds: &mut model::Bounds) {
        bounds.batch = bounds.batch.min(3);
    }

    fn are_related(&self, _: Action, _: Action) -> bool {
        true
    }

    fn twin(&self) -> Judged {
        Ok(())
    }

    fn follow(&self, state: &mut State, (): &mut (), action: Action) -> Judged<Followed> {
        let before = *state;
        self.step(state, action, &mut Story::muted());
        match action {
            // No implementation sees a batch until it is sent.
            Action::Propose(_) => Ok(Followed::Alone),
            Action::Send(route) => twin::send(self, &before, route),
            Action::Arrive => twin::arrive(self, &before, state),
            Action::Judge => twin::judge(self, &before, state),
        }
    }

    fn cases(&self, schedule: &[Action], requirements: &[&'static str]) -> Judged<Vec<Draft>> {
        let mut state = self.initial();
        let mut last_sent = None;
        for &action in schedule {
            self.step(&mut state, action, &mut Story::muted());
            if let Action::Send(_) = action {
                last_sent = Some((state.members[0].dictionary, state.batch));
            }
        }
        let Some((stored, batch)) = last_sent else { return Ok(Vec::new()) };

        // The cases offer the hardened rules if any member of a mixed group has them.
        let mut members = (0..self.bounds.members).map(MemberId);
        let no_lookahead = members.all(|member| self.switches.of(member).no_lookahead);
        let sound =
            Self::new(self.bounds.clone(), model::Switches { no_lookahead, ..Default::default() });
        let drafts = QUESTIONS.map(|(suffix, question)| Draft {
            suffix,
            kind: kind(question).name,
            requirements: match question {
                Question::Sender => vec!["REG-35", "REG-36"],
                _ if no_lookahead => [core_only(requirements), vec!["REG-18", "REG-22"]].concat(),
                _ => [requirements, &["REG-28"]].concat(),
            },
            input: input(&sound, stored, &batch, question),
            expect: answer(&sound, stored, &batch, question),
        });
        Ok(drafts.into())
    }

    fn handlers(switches: model::Switches) -> Handlers {
        let model = Self::new(model::registry().scenarios.swap_remove(0).bounds, switches);
        let handler = |model: Self| -> Box<dyn Handler> {
            Box::new(move |line: &Value| recognise(&model, line).ok_or_else(beyond))
        };
        vec![("commit", handler(model.clone())), ("batch", handler(model))]
    }
}

/// The model's answer, if `line` starts a case that the model could have written.
fn recognise(model: &Registry, line: &Value) -> Option<Value> {
    let asked = &line["input"];
    let proposals =
        asked["proposals"].as_array().filter(|list| list.len() <= Batch::new().capacity())?;
    let batch: Batch = proposals.iter().map(recognise_proposal).collect::<Option<_>>()?;

    let stored = stored_dictionaries()
        .find(|&stored| asked["dictionary"].as_object() == Some(&dictionary(stored)))?;

    let (_, question) = QUESTIONS.into_iter().find(|&(_, question)| {
        line["kind"] == kind(question).name && *asked == input(model, stored, &batch, question)
    })?;
    Some(answer(model, stored, &batch, question))
}

/// Every dictionary that the model judges a commit against.
pub(super) fn stored_dictionaries() -> impl Iterator<Item = Dictionary> {
    let entries = [None, Some(Policy::Anyone), Some(Policy::SuperAdmins)];
    let flags = [(false, false), (false, true), (true, false), (true, true)];
    entries.into_iter().flat_map(move |entry| {
        flags.map(|(written, raised)| Dictionary { migrated: true, entry, written, raised })
    })
}

fn recognise_proposal(given: &Value) -> Option<Proposal> {
    Proposal::all().find(|&known| {
        let known = proposal(known);
        ["proposer", "component", "payload"].iter().all(|field| known[field] == given[field])
    })
}

fn kind(question: Question) -> Kind {
    match question {
        Question::Sender => Kind::of::<super::Batch>(),
        Question::Receiver(..) => Kind::of::<super::Commit>(),
    }
}

fn input(model: &Registry, stored: Dictionary, batch: &[Proposal], question: Question) -> Value {
    let (client, by_reference) = match question {
        Question::Sender => (Client::New, false),
        Question::Receiver(client, by_reference) => (client, by_reference),
    };
    let mut proposals: Vec<_> = batch.iter().copied().map(proposal).collect();
    for carried in &mut proposals {
        carried["by"] = if by_reference { "reference" } else { "value" }.into();
    }
    let mut input = json!({
        "client_version": if client == Client::Old { OLD_CLIENT } else { HARDENED_FLOOR },
        "dictionary": dictionary(stored),
        "proposals": proposals,
    });
    if !model.switches.common().no_lookahead {
        input["hardened_floor"] = HARDENED_FLOOR.into();
    }
    input
}

fn answer(model: &Registry, stored: Dictionary, batch: &[Proposal], question: Question) -> Value {
    let Question::Receiver(client, by_reference) = question else {
        return match model.plan(stored, batch) {
            Ok(route) => {
                json!({ "ok": if route == Route::Separately { "standalone" } else { "by_value" } })
            }
            Err(refusal) => json!({ "error": refusal.to_string() }),
        };
    };
    // Here every member runs one design, so any of them can answer.
    let member = MemberId(1);
    let arrivals: Vec<_> =
        batch.iter().map(|&one| model.arrive(member, client, stored, one)).collect();
    let held = !by_reference || arrivals.iter().all(Result::is_ok);
    let commit = match model.commit(member, client, stored, batch, held) {
        Ok(next) => json!({ "ok": changes(stored, next) }),
        // A design that waits gives no verdict, and the format has no word for that.
        Err(Refusal::MissingProposal) if model.switches.common().awaits_missing_proposals() => {
            json!({ "error": "Waiting" })
        }
        Err(refusal) => json!({ "error": refusal.to_string(), "stage": stage(refusal) }),
    };
    json!({ "arrival": arrivals.iter().map(verdict).collect::<Vec<_>>(), "commit": commit })
}

/// The components that differ, each with its new value or null.
fn changes(before: Dictionary, after: Dictionary) -> Map<String, Value> {
    let before = dictionary(before);
    let after = dictionary(after);
    let changed = before.keys().chain(after.keys()).filter(|&id| before.get(id) != after.get(id));
    changed.map(|id| (id.clone(), after.get(id).cloned().into())).collect()
}

fn verdict(arrival: &Result<(), Refusal>) -> String {
    match arrival {
        Ok(()) => "allow".into(),
        Err(refusal) => refusal.to_string(),
    }
}

pub(super) fn stage(refusal: Refusal) -> Stage {
    match refusal {
        Refusal::StoredFloorTooHigh => Stage::Floor,
        Refusal::MissingProposal => Stage::Reference,
        Refusal::KeyExists | Refusal::KeyNotFound | Refusal::UnknownComponent => Stage::Apply,
        Refusal::WriteBeforeRegister => Stage::Order,
        Refusal::InsufficientPermissions | Refusal::NewFloorTooHigh => Stage::Validate,
    }
}

// The bytes below are written out from spec/components.md, so they owe nothing to the reference.

fn inbox(role: Role) -> String {
    if role == Role::SuperAdmin { "11" } else { "22" }.repeat(32)
}

/// `vec(x)`, for less than 16,384 bytes.
fn vec(hex: &str) -> String {
    match hex.len() / 2 {
        short @ ..64 => format!("{short:02x}{hex}"),
        long => format!("{:04x}{hex}", 0x4000 + long),
    }
}

/// A key of the registry, and an entry for a string with one policy for everything.
fn entry(id: &str, policy: Policy) -> String {
    let base = if policy == Policy::Anyone { "020801" } else { "020804" };
    format!("8000{id}{}", vec(&format!("0802120c0a{base}12{base}1a{base}")))
}

pub(super) fn dictionary(
    Dictionary { migrated, entry: policy, written, raised }: Dictionary,
) -> Map<String, Value> {
    let registry = entry("800a", Policy::SuperAdmins)
        + &policy.map_or(String::new(), |policy| entry(X, policy));
    let admin = inbox(Role::SuperAdmin);
    let member = inbox(Role::Member);
    let components = [
        ("8000", migrated.then(|| vec(&registry))),
        ("8001", Some(vec(&format!("00{admin}")))),
        ("8003", Some(vec(&format!("00{admin}040a02080100{member}040a020801")))),
        ("800a", Some(hex::encode(if raised { HARDENED_FLOOR } else { LOW_FLOOR }))),
        ("bffe", Some(format!("00{admin}"))),
        ("bfff", Some("00000001".into())),
        (X, written.then(|| hex::encode("x"))),
    ];
    components.into_iter().filter_map(|(id, value)| Some((id.into(), value?.into()))).collect()
}

pub(super) fn proposal(Proposal { change, role }: Proposal) -> Value {
    let (component, payload) = match change {
        Change::Register(policy) => ("8000", Some(vec(&format!("00{}", entry(X, policy))))),
        Change::Unregister => ("8000", Some(vec(&format!("028000{X}")))),
        Change::RemoveRegistry => ("8000", None),
        Change::RaiseFloor => ("800a", Some(hex::encode(HARDENED_FLOOR))),
        Change::Write => (X, Some(hex::encode("x"))),
    };
    json!({ "proposer": inbox(role), "component": component, "payload": payload })
}
