//! The kinds that ask about a whole commit, which has no MLS Adds or Removes.

use lockstep_reference::components::{
    self, Changes, Client, Dictionary, Error, Group, Proposal, Proposed,
};

use super::Question;
use super::format::{By, CommitAnswer, CommitInput, Component, Outcome, Stage, Travel, Verdict};
use crate::harness::json::Hex;

/// What a receiver does.
pub(crate) struct Commit;

impl Question for Commit {
    const NAME: &'static str = "commit";
    type Input = CommitInput;
    type Answer = CommitAnswer;

    fn answer(input: &CommitInput) -> CommitAnswer {
        let (dictionary, client, body) = read(input);
        let group = Group::open(&dictionary, &client);
        let arrival: Vec<_> = body.iter().map(|&proposed| group?.admit(proposed)).collect();
        let mut verdicts = input.proposals.iter().zip(&arrival);
        let held = verdicts.all(|(p, verdict)| p.by != Some(By::Reference) || verdict.is_ok());

        let change = |(id, value): (_, Option<Vec<u8>>)| (Component(id), value.map(Hex::from));
        let commit = match receive(group, &body, held) {
            Ok(changes) => Outcome::Ok { ok: changes.into_iter().map(change).collect() },
            Err((stage, error)) => {
                Outcome::Refused { error: error.code().into(), stage: Some(stage) }
            }
        };
        let mut answer =
            CommitAnswer { arrival: arrival.into_iter().map(Verdict::from).collect(), commit };
        Self::normalize(input, &mut answer);
        answer
    }

    /// A component that ends as it began need not be listed.
    fn normalize(input: &CommitInput, answer: &mut CommitAnswer) {
        if let Outcome::Ok { ok: changes } = &mut answer.commit {
            changes.retain(|id, value| input.dictionary.get(id) != value.as_ref());
        }
    }
}

pub(super) fn receive(
    group: Result<Group, Error>,
    body: &[Proposed],
    references_held: bool,
) -> Result<Changes, (Stage, Error)> {
    let group = group.map_err(|error| (Stage::Floor, error))?;
    if !references_held {
        return Err((Stage::Reference, Error::MissingProposal));
    }
    let proposals = body.iter().map(|proposed| proposed.proposal);
    let changes = group.apply(proposals).map_err(|error| (Stage::Apply, error))?;
    match group.validate(body, &[], &changes) {
        Ok(()) => Ok(changes),
        Err(error @ Error::WriteBeforeRegister) => Err((Stage::Order, error)),
        Err(error) => Err((Stage::Validate, error)),
    }
}

/// What a sender does.
pub(crate) struct Batch;

impl Question for Batch {
    const NAME: &'static str = "batch";
    type Input = CommitInput;
    type Answer = Outcome<Travel>;

    fn answer(input: &CommitInput) -> Outcome<Travel> {
        let (dictionary, client, body) = read(input);
        let plan = Group::open(&dictionary, &client).and_then(|group| group.plan(&body, &[]));
        Outcome::from(plan.map(|travel| match travel {
            components::Travel::Standalone => Travel::Standalone,
            components::Travel::ByValue => Travel::ByValue,
        }))
    }

    /// A sender has no stages.
    fn normalize(_: &CommitInput, answer: &mut Outcome<Travel>) {
        if let Outcome::Refused { stage, .. } = answer {
            *stage = None;
        }
    }
}

/// Which of the proposals that it holds a sender takes.
pub(crate) struct Select;

impl Question for Select {
    const NAME: &'static str = "select";
    type Input = CommitInput;
    type Answer = Outcome<Vec<usize>>;

    fn answer(input: &CommitInput) -> Self::Answer {
        let (dictionary, client, body) = read(input);
        let is_held = |p: &&super::format::Proposed| p.by == Some(By::Reference);
        let (held, own) = body.split_at(input.proposals.iter().take_while(is_held).count());
        Group::open(&dictionary, &client).map(|group| group.select(held, own, &[])).into()
    }
}

fn read(input: &CommitInput) -> (Dictionary, Client, Vec<Proposed<'_>>) {
    let dictionary = input.dictionary.iter().map(|(id, value)| (id.0, value.to_vec())).collect();
    let mut client = Client::new(input.client_version.0.clone());
    client.hardened_floor = input.hardened_floor.clone().map(|floor| floor.0);
    let body = input.proposals.iter().map(|p| {
        Proposal { component: p.component.0, payload: p.payload.as_deref() }.by(p.proposer.0)
    });
    (dictionary, client, body.collect())
}
