//! Compares each step of the `registry` model with what the reference core does.
//!
//! The core keeps no state, so a step is a question about one client, one stored dictionary and one
//! batch. Many states of the model ask the same question, and the reference answers it once.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{LazyLock, Mutex, MutexGuard};

use ahash::AHashMap;
use lockstep_model::define::MemberId;
use lockstep_model::models::components::{
    Batch, Client, Dictionary, Proposal, Registry, Route, State,
};
use lockstep_reference::components::{self as reference, Error, Group, Proposed, Travel};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::bridge::{self, HARDENED_FLOOR, OLD_CLIENT};
use super::commits;
use super::format::{self, Component, Stage};
use crate::harness::bridge::Followed;
use crate::harness::json::Hex;
use crate::harness::{Judged, Stop};

/// Compares the route that the sender takes, or its reason for building no commit.
pub(super) fn send(model: &Registry, before: &State, route: Route) -> Judged<Followed> {
    let travel = if route == Route::Separately { Travel::Standalone } else { Travel::ByValue };
    let expected = match model.plan(before.mover().dictionary, &before.batch) {
        Ok(_) => Ok(travel),
        Err(refusal) => Err(refusal.to_string()),
    };
    let actual = PLANS.answer(Question::of(model, before)).map_err(code);
    same("the sender's plan", &expected, &actual)?;
    Ok(Followed::Compared)
}

/// Compares whether the member holds every proposal, or why it refuses the first that it does.
pub(super) fn arrive(model: &Registry, before: &State, after: &State) -> Judged<Followed> {
    let arrival = after.members[usize::from(before.turn)].arrival;
    let expected = arrival.map(|arrival| arrival.map_err(|refusal| refusal.to_string()));
    let actual = ARRIVALS.answer(Question::of(model, before)).map_err(code);
    same("the arrival", &expected, &Some(actual))?;
    Ok(Followed::Compared)
}

/// Compares the member's verdict, whether it pauses, and the dictionary that it is left with.
pub(super) fn judge(model: &Registry, before: &State, after: &State) -> Judged<Followed> {
    let mut question = Question::of(model, before);
    if before.mover().arrival.is_some() {
        question.is_held = ARRIVALS.answer(question).is_ok();
    }
    let (verdict, dictionary) = match COMMITS.answer(question) {
        Ok(dictionary) => (Ok(()), dictionary),
        Err(refusal) => (Err(refusal), Some(question.stored)),
    };
    let error = verdict.as_ref().err().map(|&(_, error)| error);

    let member = after.members[usize::from(before.turn)];
    let expected = member
        .verdict
        .map(|verdict| verdict.map_err(|refusal| (bridge::stage(refusal), refusal.to_string())));
    let actual = verdict.map_err(|(stage, error)| (stage, code(error)));
    same("the verdict", &expected, &Some(actual))?;
    same("the dictionary", &Some(member.dictionary), &dictionary)?;
    same("the pause", &member.paused, &(error == Some(Error::ProtocolVersionTooLow)))?;

    // The core keeps no proposals, so it is the runner that finds one missing.
    Ok(if error == Some(Error::MissingProposal) { Followed::Alone } else { Followed::Compared })
}

fn code(error: Error) -> String {
    error.code().into()
}

/// The model's terms have no JSON, so a difference shows their `Debug` text.
fn same<T: PartialEq + Debug>(what: &str, expected: &T, actual: &T) -> Judged {
    if expected == actual {
        return Ok(());
    }
    Err(Stop::mismatch(what, &format!("{expected:?}"), &format!("{actual:?}")))
}

/// Everything that an answer of the reference depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Question {
    client: Client,
    has_hardened_floor: bool,
    stored: Dictionary,
    batch: Batch,
    is_held: bool,
}

/// The dictionary that an accepted commit leaves, which is `None` if the model has no such one.
type Received = Result<Option<Dictionary>, (Stage, Error)>;

impl Question {
    /// The batch, put to the member whose turn it is.
    fn of(model: &Registry, state: &State) -> Self {
        Self {
            client: state.mover().client,
            has_hardened_floor: model.switches.of(MemberId(state.turn)).adopts_hardened_rules(),
            stored: state.mover().dictionary,
            batch: state.batch,
            is_held: true,
        }
    }

    fn plan(self) -> Result<Travel, Error> {
        self.group()?.plan(&self.body(), &[])
    }

    fn admit(self) -> Result<(), Error> {
        let group = self.group()?;
        for proposed in self.body() {
            group.admit(proposed)?;
        }
        Ok(())
    }

    fn receive(self) -> Received {
        let changes = commits::receive(self.group(), &self.body(), &[], self.is_held)?;
        let mut next = DICTIONARIES[&self.stored].clone();
        next.merge(changes);
        Ok(DICTIONARIES.iter().find(|&(_, bytes)| *bytes == next).map(|(&known, _)| known))
    }

    fn group(self) -> Result<Group<'static>, Error> {
        Group::open(&DICTIONARIES[&self.stored], &CLIENTS[&(self.client, self.has_hardened_floor)])
    }

    fn body(self) -> Vec<Proposed<'static>> {
        let mut body = Vec::new();
        for proposal in &self.batch {
            let format::Proposed { proposer, component, payload, .. } = &PROPOSALS[proposal];
            let change =
                reference::Proposal { component: component.0, payload: payload.as_deref() };
            body.push(change.by(proposer.0));
        }
        body
    }
}

/// One function of the reference, with the answers that it has given to any walk.
struct Memo<T> {
    ask: fn(Question) -> T,
    answers: LazyLock<Mutex<AHashMap<Question, T>>>,
}

static PLANS: Memo<Result<Travel, Error>> = Memo::new(Question::plan);
static ARRIVALS: Memo<Result<(), Error>> = Memo::new(Question::admit);
static COMMITS: Memo<Received> = Memo::new(Question::receive);

impl<T: Clone> Memo<T> {
    const fn new(ask: fn(Question) -> T) -> Self {
        Self { ask, answers: LazyLock::new(Mutex::default) }
    }

    fn answer(&self, question: Question) -> T {
        if let Some(answer) = self.answers().get(&question) {
            return answer.clone();
        }
        // The lock is free meanwhile, so that other walks go on.
        let answer = (self.ask)(question);
        self.answers().insert(question, answer.clone());
        answer
    }

    fn answers(&self) -> MutexGuard<'_, AHashMap<Question, T>> {
        self.answers.lock().expect("nothing panics while it holds the lock")
    }
}

// The model's terms as the reference takes them, read from the JSON that the vectors have.

static DICTIONARIES: LazyLock<AHashMap<Dictionary, reference::Dictionary>> = LazyLock::new(|| {
    let mut dictionaries = AHashMap::new();
    for stored in bridge::stored_dictionaries() {
        let values: BTreeMap<Component, Hex> = read(bridge::dictionary(stored).into());
        let values = values.iter().map(|(id, value)| (id.0, value.to_vec()));
        dictionaries.insert(stored, values.collect());
    }
    dictionaries
});

static PROPOSALS: LazyLock<AHashMap<Proposal, format::Proposed>> =
    LazyLock::new(|| Proposal::all().map(|known| (known, read(bridge::proposal(known)))).collect());

/// By their software, and whether they are given a `hardened_floor`.
static CLIENTS: LazyLock<AHashMap<(Client, bool), reference::Client>> = LazyLock::new(|| {
    let mut clients = AHashMap::new();
    for (software, number) in [(Client::Old, OLD_CLIENT), (Client::New, HARDENED_FLOOR)] {
        let mut client = reference::Client::new(version(number));
        clients.insert((software, false), client.clone());
        client.hardened_floor = Some(version(HARDENED_FLOOR));
        clients.insert((software, true), client);
    }
    clients
});

fn version(number: &str) -> reference::Version {
    read::<format::Version>(number.into()).0
}

fn read<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).expect("the bridge writes the format of the vectors")
}
