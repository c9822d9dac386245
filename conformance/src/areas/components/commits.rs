//! The kinds that ask about a whole commit.

use lockstep_reference::components::{
    self, Changes, Client, ComponentId, Dictionary, Error, Group, InboxId, Proposal, Proposed,
    Registry,
};

use super::format::{By, CommitAnswer, CommitInput, Component, Outcome, Stage, Travel, Verdict};
use super::{Question, random};
use crate::harness::json::Hex;
use crate::harness::{Family, Judged, Level, require, same};

/// The name in `supports` of an adapter that takes commits with MLS Adds and Removes.
pub(crate) const ADDS_AND_REMOVES: &str = "adds-and-removes";

/// What a receiver does.
pub(crate) struct Commit;

impl Question for Commit {
    const NAME: &'static str = "commit";
    type Input = CommitInput;
    type Answer = CommitAnswer;

    const FAMILIES: &'static [Family<CommitInput>] = random::COMMIT;

    fn answer(input: &CommitInput) -> CommitAnswer {
        let Parts { dictionary, client, body, moved } = Parts::of(input);
        let group = Group::open(&dictionary, &client);
        let arrival: Vec<_> = body.iter().map(|&proposed| group?.admit(proposed)).collect();
        let mut verdicts = input.proposals.iter().zip(&arrival);
        let held = verdicts.all(|(p, verdict)| p.by != Some(By::Reference) || verdict.is_ok());

        let commit = match receive(group, &body, &moved, held) {
            Ok(changes) => {
                let changes = changes.into_iter();
                Outcome::ok(changes.map(|(id, new)| (Component(id), new.map(Hex::from))).collect())
            }
            Err((stage, error)) => Outcome::refused(error, Some(stage)),
        };
        let mut answer =
            CommitAnswer { arrival: arrival.into_iter().map(Verdict::from).collect(), commit };
        Self::normalize(input, &mut answer);
        answer
    }

    /// A component that ends as it began need not be listed.
    fn normalize(input: &CommitInput, answer: &mut CommitAnswer) {
        answer.commit.normalize_with_stage();
        if let Some(changes) = &mut answer.commit.ok {
            changes.retain(|id, value| input.dictionary.get(id) != value.as_ref());
        }
    }

    fn needs(input: &CommitInput) -> Vec<&'static str> {
        needs(input)
    }

    fn without_gate(input: &CommitInput) -> Option<CommitInput> {
        without_gate(input)
    }

    fn judge(
        input: &CommitInput,
        _: Level,
        expected: &CommitAnswer,
        actual: &CommitAnswer,
    ) -> Judged {
        let judged = same("the answer", expected, actual);
        if judged.is_err() && expected.arrival == actual.arrival && is_open(input, expected, actual)
        {
            return Ok(());
        }
        judged
    }

    fn core_rule(expected: &CommitAnswer, actual: &CommitAnswer) -> Option<&'static str> {
        if expected.arrival != actual.arrival {
            return Some("REG-18");
        }
        // The two part at the first stage at which either refuses.
        Some(match expected.commit.stage.into_iter().chain(actual.commit.stage).min() {
            Some(Stage::Floor) => "REG-19",
            Some(Stage::Reference) => "REG-20",
            Some(Stage::Apply) | None => "REG-21",
            Some(Stage::Order | Stage::Validate) => "REG-22",
        })
    }
}

/// Whether the specification leaves the choice between these two results of a commit open.
fn is_open(input: &CommitInput, expected: &CommitAnswer, actual: &CommitAnswer) -> bool {
    let Parts { dictionary, client, body, .. } = Parts::of(input);
    let Ok(group) = Group::open(&dictionary, &client) else { return false };
    if !has_registry(&dictionary) {
        // With no proposal, it is an ordinary commit of an unmigrated group.
        let is_unmigrated = dictionary.get(ComponentId::REGISTRY).is_none();
        return actual.commit.is_refused() || (is_unmigrated && body.is_empty());
    }
    let applied = group.apply(body.iter().map(|proposed| proposed.proposal));
    expected.commit.is(Error::MissingProposal)
        && applied.is_err_and(|error| actual.commit == Outcome::refused(error, Some(Stage::Apply)))
}

fn has_registry(dictionary: &Dictionary) -> bool {
    dictionary.get(ComponentId::REGISTRY).is_some_and(|bytes| Registry::decode(bytes).is_ok())
}

pub(super) fn receive(
    group: Result<Group, Error>,
    body: &[Proposed],
    moved: &[InboxId],
    references_held: bool,
) -> Result<Changes, (Stage, Error)> {
    let group = group.map_err(|error| (Stage::Floor, error))?;
    if !references_held {
        return Err((Stage::Reference, Error::MissingProposal));
    }
    let proposals = body.iter().map(|proposed| proposed.proposal);
    let changes = group.apply(proposals).map_err(|error| (Stage::Apply, error))?;
    match group.validate(body, moved, &changes) {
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

    const FAMILIES: &'static [Family<CommitInput>] = random::BATCH;

    fn answer(input: &CommitInput) -> Outcome<Travel> {
        let Parts { dictionary, client, body, moved } = Parts::of(input);
        let plan = Group::open(&dictionary, &client).and_then(|group| group.plan(&body, &moved));
        Outcome::from(plan.map(|travel| match travel {
            components::Travel::Standalone => Travel::Standalone,
            components::Travel::ByValue => Travel::ByValue,
        }))
    }

    fn normalize(_: &CommitInput, answer: &mut Self::Answer) {
        answer.normalize();
    }

    fn needs(input: &CommitInput) -> Vec<&'static str> {
        needs(input)
    }

    fn without_gate(input: &CommitInput) -> Option<CommitInput> {
        without_gate(input)
    }

    /// The core rules give a sender only the size limits. Its other checks, and how its proposals
    /// travel, are hardened (REG-35, REG-36).
    fn judge(
        input: &CommitInput,
        level: Level,
        expected: &Self::Answer,
        actual: &Self::Answer,
    ) -> Judged {
        if level == Level::Hardened {
            return same("the answer", expected, actual);
        }
        let Parts { dictionary, client, .. } = Parts::of(input);
        // REG-19 and REG-27 each come first, so a paused sender may give either error.
        if Group::open(&dictionary, &client).is_err() {
            return Ok(());
        }
        require!(
            actual.is(Error::TooManyCharacters) == expected.is(Error::TooManyCharacters),
            "REG-27",
            [expected, actual],
            "the sender does not keep exactly to the size limits"
        );
        let builds = matches!(actual.ok, Some(Travel::Standalone | Travel::ByValue));
        if builds || expected.is_refused() { Ok(()) } else { same("the answer", expected, actual) }
    }
}

/// Which of the proposals that it holds a sender takes.
pub(crate) struct Select;

impl Question for Select {
    const NAME: &'static str = "select";
    type Input = CommitInput;
    type Answer = Outcome<Vec<usize>>;

    const FAMILIES: &'static [Family<CommitInput>] = random::SELECT;

    fn answer(input: &CommitInput) -> Self::Answer {
        let Parts { dictionary, client, body, moved } = Parts::of(input);
        let (held, own) = body.split_at(count_held(input));
        Group::open(&dictionary, &client).map(|group| group.select(held, own, &moved)).into()
    }

    fn normalize(_: &CommitInput, answer: &mut Self::Answer) {
        answer.normalize();
    }

    fn needs(input: &CommitInput) -> Vec<&'static str> {
        needs(input)
    }

    /// REG-36 does not say what a sender takes if it would refuse its own proposals alone.
    fn judge(
        input: &CommitInput,
        _: Level,
        expected: &Self::Answer,
        actual: &Self::Answer,
    ) -> Judged {
        let Parts { dictionary, client, body, moved } = Parts::of(input);
        let own = &body[count_held(input)..];
        if Group::open(&dictionary, &client).is_ok_and(|group| group.plan(own, &moved).is_err()) {
            return Ok(());
        }
        same("the answer", expected, actual)
    }
}

fn count_held(input: &CommitInput) -> usize {
    input.proposals.iter().take_while(|proposed| proposed.by == Some(By::Reference)).count()
}

fn needs(input: &CommitInput) -> Vec<&'static str> {
    if input.adds.is_empty() && input.removes.is_empty() { vec![] } else { vec![ADDS_AND_REMOVES] }
}

fn without_gate(input: &CommitInput) -> Option<CommitInput> {
    input.hardened_floor.as_ref()?;
    Some(CommitInput { hardened_floor: None, ..input.clone() })
}

/// An input as the reference takes it.
pub(super) struct Parts<'a> {
    pub(super) dictionary: Dictionary,
    pub(super) client: Client,
    body: Vec<Proposed<'a>>,
    moved: Vec<InboxId>,
}

impl<'a> Parts<'a> {
    pub(super) fn of(input: &'a CommitInput) -> Self {
        let dictionary = input.dictionary.iter().map(|(id, value)| (id.0, value.to_vec()));
        let mut client = Client::new(input.client_version.0.clone());
        client.hardened_floor = input.hardened_floor.clone().map(|floor| floor.0);
        let body = input.proposals.iter().map(proposed).collect();
        let moved = input.adds.iter().chain(&input.removes).map(|inbox| inbox.0).collect();
        Self { dictionary: dictionary.collect(), client, body, moved }
    }
}

pub(super) fn proposed(given: &super::format::Proposed) -> Proposed<'_> {
    Proposal { component: given.component.0, payload: given.payload.as_deref() }
        .by(given.proposer.0)
}
