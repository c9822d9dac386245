//! A counterexample as cues for a stage: what the callers, the node and the network do in each step.
//!
//! A script says nothing of what a client must do. Its positions are those of the model's log.

mod intents;
mod membership;

use lockstep_model::define::{MemberId, Protocol, Story};
use lockstep_model::models::intents::{Change, Event, IntentId, Kind, Log, Position};
use lockstep_model::{SavedTrace, UsageError, models};

use crate::areas::client_protocol::{Action, Guard};
use crate::live::client::group::{ALICE, BOB, CAROL, DAVE, PAIR, Setup};
use crate::live::client::history::Who;
use crate::live::client::monitor::WINDOW;
use crate::live::client::network::WelcomeFate;

/// The models whose traces have a script.
pub(super) const MODELS: [&str; 3] = ["intents", "guard", "membership"];

/// Makes the moves of the model's peer, and whatever else the runner needs a member for.
pub(super) const PEER: Who = "peer";

/// A member whose request is held can do nothing else, so each move of the peer that leaves one has a
/// member of its own. Any setup's members besides Alice are a slice of this.
static CAST: [Who; 8] = ["peer-5", "peer-4", "peer-3", "peer-2", PEER, BOB, CAROL, DAVE];
const FIRST_MEMBER: usize = 5;

pub(super) struct Script {
    /// In the order of play, each with the index of its step.
    pub(super) cues: Vec<(usize, Cue)>,
    /// Those of the model, whether or not they begin in the group.
    pub(super) members: Vec<Who>,
    pub(super) setup: Setup,
    /// Those whom Alice must first allow to remove others.
    pub(super) super_admins: Vec<Who>,
    /// The model's window, if it decides the fate of a message and is shorter than a real one.
    pub(super) window: Option<usize>,
    /// The stays whose welcome the trace's design loses or passes over, by member and anchor.
    pub(super) lost_stays: Vec<(Who, Position)>,
    pub(super) requirements: &'static [&'static str],
}

#[derive(Clone, Debug)]
pub(super) enum Cue {
    Call {
        who: Who,
        intent: IntentId,
        request: Request,
    },
    /// The member works on these intents, and in the trace `sends` an attempt.
    Publish {
        who: Who,
        intents: Vec<IntentId>,
        sends: Option<Attempt>,
    },
    /// In the trace, the member cannot build this intent.
    FailBuild {
        who: Who,
        intent: IntentId,
        is_last: bool,
    },
    /// The node stores a part of the member's request, after which the log ends at `end`.
    Store {
        who: Who,
        part: Part,
        end: Position,
    },
    /// With `last_of`, this failure is the last that the trace allows that intent.
    Reply {
        who: Who,
        reply: Reply,
        last_of: Option<IntentId>,
    },
    /// The member reads the log as far as `cursor`.
    Read {
        who: Who,
        cursor: Position,
    },
    /// The newest envelope reaches the member on a stream.
    Stream {
        who: Who,
        at: Position,
    },
    Peer {
        who: Who,
        moves: PeerMove,
        end: Position,
    },
    /// What happens to the member's welcomes for `to` from now on.
    RouteWelcomes {
        who: Who,
        to: Who,
        fate: WelcomeFate,
    },
    SendWelcome {
        who: Who,
        to: Who,
        anchor: Position,
        fate: WelcomeFate,
    },
    /// The next cue stores a further welcome of the model for this member.
    CountWelcome {
        who: Who,
    },
    /// The member is given the welcomes that the node has for it, or `only` the first so many.
    ReadWelcomes {
        who: Who,
        only: Option<usize>,
    },
    /// The member acts on the welcomes that it has been given, and may read as far as `cursor`.
    Join {
        who: Who,
        cursor: Position,
    },
    GarbageWelcome {
        who: Who,
    },
    /// The peer sends a message, by which the stay that the last commit began can be told.
    MarkStay {
        anchor: Position,
    },
    Crash {
        who: Who,
    },
    BackUp {
        who: Who,
    },
    Restore {
        who: Who,
        cursor: Position,
    },
    /// The step is the client's own business, and nothing outside the client takes part.
    Leave(&'static str),
    /// Why no client can be made to take the step.
    Impossible(&'static str),
}

/// What a caller asks for. An inbox is known only on the stage.
#[derive(Clone, Debug)]
pub(super) enum Request {
    Do(Action),
    Add(Who),
    Remove(Who),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub(super) intent: IntentId,
    pub(super) is_message: bool,
    pub(super) is_resend: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Proposal,
    Message,
    /// It `wins` if it is new, and the first for its epoch.
    Commit {
        wins: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reply {
    Ok,
    Refused,
    /// A transport error.
    Lost,
}

#[derive(Clone, Debug)]
pub(super) enum PeerMove {
    /// In the trace it `sweeps` the pending proposals.
    Commit {
        sweeps: bool,
    },
    Propose(Action),
    /// The node does not answer one that `is_repeated` later.
    Message {
        text: String,
        is_repeated: bool,
    },
    Repeat,
    Garbage,
}

impl Script {
    /// Nothing, for a trace of another model than [`MODELS`].
    pub(super) fn of(saved: &SavedTrace) -> Result<Option<Self>, UsageError> {
        let mut script = match saved.model() {
            "intents" => intents::script(&models::intents::intents(), saved)?,
            "guard" => intents::script(&models::intents::guard(), saved)?,
            "membership" => membership::script(saved)?,
            _ => return Ok(None),
        };
        script.delay_calls();
        Ok(Some(script))
    }

    /// The members that have a stream.
    pub(super) fn listeners(&self) -> Vec<Who> {
        let mut listeners = self.members.clone();
        listeners.retain(|member| {
            self.cues.iter().any(|(_, cue)| matches!(cue, Cue::Stream { who, .. } if who == member))
        });
        listeners
    }

    /// A client may build an intent as soon as it is called. So a call whose time nobody can tell is
    /// made when the trace first builds it, and the client cannot build it in too early an epoch.
    fn delay_calls(&mut self) {
        for index in (0..self.cues.len()).rev() {
            queue_before_a_kill(&mut self.cues[index..]);
            if let Some(distance) = latest_time(&self.cues[index..]) {
                refuse_second_life(&mut self.cues[index..], distance);
                self.cues[index..index + distance].rotate_left(1);
            }
        }
    }

    /// Gives each message an idempotency key, by which its caller can ask again after a kill.
    pub(super) fn add_keys(&mut self) {
        for (_, cue) in &mut self.cues {
            if let Cue::Call { request: Request::Do(action), .. } = cue
                && let Action::Send { text, key } | Action::Queue { text, key } = action
            {
                *key = Some(text.clone());
            }
        }
    }
}

/// If the first of `cues` sends a message that is still unbuilt at a kill, it only queues that.
fn queue_before_a_kill(cues: &mut [(usize, Cue)]) {
    let [(_, Cue::Call { who, intent, request: Request::Do(action) }), later @ ..] = cues else {
        return;
    };
    let mut until_built = later.iter().take_while(|(_, cue)| !cue.takes_up(*intent));
    if let Action::Send { text, .. } = action
        && until_built.any(|(_, cue)| cue.restarts(who))
    {
        *action = Action::queue(text.clone());
    }
}

/// If the first of `cues` is a call that can wait: the index of the cue before which it must be made.
fn latest_time(cues: &[(usize, Cue)]) -> Option<usize> {
    let (_, Cue::Call { who: caller, intent, request }) = &cues[0] else { return None };
    // A guard is checked at the call too, and a queued message is not built before a sync.
    if matches!(request, Request::Do(Action::Write { guard: Some(_), .. } | Action::Queue { .. })) {
        return None;
    }
    let mut next_call = None;
    for (index, (_, cue)) in cues.iter().enumerate().skip(1) {
        match cue {
            _ if cue.takes_up(*intent) => return next_call.or(Some(index)),
            Cue::Call { who, .. } if who == caller => next_call = next_call.or(Some(index)),
            Cue::Join { who, .. } if who == caller => return None,
            _ => {}
        }
    }
    None
}

/// The first of `cues` is a call that will wait for so long. A copy that is made meanwhile lacks it,
/// and so cannot publish it once it has been put back.
fn refuse_second_life(cues: &mut [(usize, Cue)], delay: usize) {
    let (_, Cue::Call { who: caller, intent, .. }) = cues[0] else { return };
    if !cues[..delay].iter().any(|(_, cue)| matches!(cue, Cue::BackUp { who } if *who == caller)) {
        return;
    }
    let later = cues[delay..].iter_mut().map(|(_, cue)| cue);
    let mut restored = later.skip_while(|cue| !matches!(cue, Cue::Restore { .. }));
    if let Some(cue) = restored.find(|cue| cue.takes_up(intent)) {
        *cue = Cue::Impossible("a copy can hold no unbuilt intent but a message");
    }
}

impl Cue {
    fn takes_up(&self, wanted: IntentId) -> bool {
        match self {
            Self::Publish { intents, .. } => intents.contains(&wanted),
            Self::FailBuild { intent, .. } => *intent == wanted,
            _ => false,
        }
    }

    fn restarts(&self, member: Who) -> bool {
        matches!(self, Self::Crash { who } | Self::BackUp { who } | Self::Restore { who, .. }
            if *who == member)
    }

    /// What an adapter must support for it.
    pub(super) fn needs(&self) -> &'static [&'static str] {
        match self {
            Self::Call { request: Request::Do(Action::Write { guard, .. }), .. } => match guard {
                Some(Guard::Absent) => &["guard", "expect-absent"],
                Some(Guard::Equals(_)) => &["guard"],
                None => &[],
            },
            Self::Call { request: Request::Do(Action::Queue { .. }), .. } => &["queue"],
            Self::Stream { .. } => &["stream"],
            Self::Crash { .. } | Self::BackUp { .. } | Self::Restore { .. } => &["reopen"],
            _ => &[],
        }
    }
}

/// One step of a trace.
struct Taken<P: Protocol> {
    before: P::State,
    action: P::Action,
    events: Vec<P::Event>,
    after: P::State,
}

fn take<P: Protocol>(model: &P, actions: &[P::Action]) -> Vec<Taken<P>> {
    let mut steps = Vec::new();
    let mut state = model.initial();
    for &action in actions {
        let before = state.clone();
        let mut story = Story::recorded();
        model.step(&mut state, action, &mut story);
        steps.push(Taken { before, action, events: story.into_events(), after: state.clone() });
    }
    steps
}

fn name(member: MemberId) -> Who {
    [ALICE, BOB, CAROL, DAVE][member.index()]
}

/// A group of so many of the model's members, and so many peers.
fn setup(founders: u8, peers: usize) -> Setup {
    let others = &CAST[FIRST_MEMBER - peers..FIRST_MEMBER + usize::from(founders) - 1];
    Setup { others, ..PAIR }
}

/// The peer with this number, counted from 1.
fn peer(number: usize) -> Who {
    CAST[FIRST_MEMBER - number]
}

fn text_of(intent: IntentId) -> String {
    format!("message {}", intent.0 + 1)
}

/// No call of the protocol only updates keys, and a new name leaves the field alone too.
fn key_update(intent: IntentId) -> Action {
    Action::Rename { name: format!("name {}", intent.0 + 1) }
}

/// The publishing step in which a member's queue took these branches.
fn publish<'a>(who: Who, events: impl Iterator<Item = &'a Event>, messages: &[IntentId]) -> Cue {
    let mut intents = Vec::new();
    let mut sends = None;
    for event in events {
        match *event {
            Event::SentMessage { intent, .. }
            | Event::SentCommit { intent, .. }
            | Event::SentProposalAndCommit { intent, .. }
            | Event::Resent { intent } => {
                let is_resend = matches!(event, Event::Resent { .. });
                sends = Some(Attempt { intent, is_message: messages.contains(&intent), is_resend });
                intents.push(intent);
            }
            Event::NothingToDo { intent } | Event::Superseded { intent } => intents.push(intent),
            _ => {}
        }
    }
    Cue::Publish { who, intents, sends }
}

/// The model's window, if the real one must be scaled to it.
fn window_to_scale(window: u8, cues: &[(usize, Cue)]) -> Option<usize> {
    let has_message = cues.iter().any(
        |(_, cue)| matches!(cue, Cue::Publish { sends: Some(attempt), .. } if attempt.is_message),
    );
    let has_commit = cues.iter().any(|(_, cue)| {
        matches!(
            cue,
            Cue::Store { part: Part::Commit { .. }, .. }
                | Cue::Peer { moves: PeerMove::Commit { .. }, .. }
        )
    });
    let window = usize::from(window);
    if has_message && has_commit && window < WINDOW { Some(window) } else { None }
}

/// Whether the log has just gained a commit that begins an epoch.
fn has_won(before: &Log, after: &Log) -> bool {
    epoch_of(after) > epoch_of(before)
}

fn epoch_of(log: &Log) -> u8 {
    let mut epoch = 0;
    for (_, envelope) in log.iter() {
        let is_valid = envelope.kind == Kind::Commit && envelope.change != Change::Forbidden;
        if is_valid && envelope.epoch == epoch {
            epoch += 1;
        }
    }
    epoch
}
