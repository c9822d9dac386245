//! The `seam` model in the words of `subscribe` cases.

use std::collections::{BTreeMap, BTreeSet};

use lockstep_model::define::{Protocol, Story};
use lockstep_model::models::subscribe::{self as model, Action, Event, Move, Seam, State, Topic};
use lockstep_reference::subscribe::WriteQueue;

use super::format::{
    Add, Binding, Cursor, Ending, Envelope, Expect, Frame, Input, Mutate, Request,
};
use super::format::{Position, Sequence, Setup, Signal, Step};
use super::model_subject::ModelSubject;
use super::{Driver, Reference};
use crate::harness::bridge::{Bridge, Draft, Followed, core_only, events, unassumed};
use crate::harness::json::{Hex, Id, to_value};
use crate::harness::{Handlers, Judged, Level, same};

/// The reference's two cores: its session, which the runner plays to, and its queue of writes.
#[derive(Clone)]
pub(crate) struct Twin {
    driver: Driver<Reference>,
    writes: Writes,
}

impl Bridge for Seam {
    type Twin = Twin;

    const BEYOND_VECTORS: &[&str] = &["NotFollowed", "Replicated"];

    fn shrink(bounds: &mut model::Bounds) {
        let choices = bounds.moves.iter().filter(|&&request| request == Move::Any).count();
        bounds.envelopes = bounds.envelopes.min(2);
        if choices > 1 {
            bounds.sequences = 1;
        }
        if choices > 2 {
            bounds.envelopes = 0;
        }
    }

    fn are_related(&self, first: Action, second: Action) -> bool {
        reaches_session(first) && reaches_session(second)
    }

    fn twin(&self) -> Judged<Twin> {
        let driver =
            Driver::start(&input(self, Vec::new()), Level::Hardened, Reference::default())?;
        Ok(Twin { driver, writes: Writes::default() })
    }

    fn follow(&self, state: &mut State, twin: &mut Twin, action: Action) -> Judged<Followed> {
        let Twin { driver, writes } = twin;
        if self.bounds.slow_commits && matches!(action, Action::Publish(_) | Action::Commit(_)) {
            if let Action::Commit(committed) = action {
                driver.take(&Step::Store { envelope: envelope(self, committed) })?;
            }
            writes.take(action);
            self.step(state, action, &mut Story::muted());
            same("what may commit next", &next_commits(self, state), &writes.next_commits(self))?;
            return Ok(Followed::Compared);
        }

        let actual = driver.take(&step(self, state, action, &mut Vec::new())?)?;
        let frames = self.step_with_frames(state, action, &mut Story::muted());
        let expected = frames.iter().map(|sent| frame(self, sent)).collect();
        same("what is sent", &unframed(expected), &unframed(actual))?;
        let session = &state.session;
        same("the ending", &session.ended.map(ending), &driver.ended())?;
        // The store and the feed are the runner's. Of their steps, only an overflow reaches the
        // reference, and it ends the stream.
        if !reaches_session(action) && session.ended.is_none() {
            return Ok(Followed::Alone);
        }

        let watched = Topic::all().filter(|&t| session.watches(t)).map(|t| topic(self, t));
        same("what is watched", &watched.collect(), driver.watched())?;
        same("what is being read", &reads_of_model(self, state), &reads_of_reference(driver))?;
        Ok(Followed::Compared)
    }

    fn cases(&self, schedule: &[Action], requirements: &[&'static str]) -> Judged<Vec<Draft>> {
        if !self.has_assumed_store() {
            return Err(unassumed());
        }
        let mut state = self.initial();
        let mut writes = Vec::new();
        let mut steps = Vec::new();
        let mut all_events = Vec::new();
        let mut ends_with_leftover = false;
        for &action in schedule {
            let step = step(self, &state, action, &mut writes)?;
            let events = events(self, &mut state, action);
            // Another implementation may need more reads to get this far.
            let last = events.iter().any(|event| matches!(event, Event::ScansLast { .. }));
            steps.push(match step {
                Step::Answer { wave } if last => Step::Finish { wave },
                other => other,
            });
            ends_with_leftover = events.iter().any(|event| matches!(event, Event::Leftover {}));
            all_events.extend(events);
        }

        let input = to_value(&input(self, steps));
        let expect = to_value(&expect(self, &all_events));
        let draft = |suffix, rules: &[&'static str]| Draft {
            suffix,
            kind: "subscribe",
            requirements: [&core_only(requirements), &["SUB-9", "SUB-10"][..], rules].concat(),
            input: input.clone(),
            expect: expect.clone(),
        };
        let in_wave = all_events.iter().filter(|event| matches!(event, Event::SentInWave { .. }));
        let mut drafts = match (self.bounds.binding, in_wave.count() > 1) {
            _ if self.bounds.slow_commits => vec![draft("", &["SUB-32"])],
            (model::Binding::D14n, true) => vec![draft("", &["SUB-12"])],
            (model::Binding::V3, true) => vec![draft("", &[]), draft("-merged", &["SUB-13"])],
            (_, false) => vec![draft("", &[])],
        };
        // The model drops what the feed had queued before a remove, as only a hardened node must.
        if ends_with_leftover {
            drafts.push(draft("-hardened", &["SUB-43"]));
        }
        Ok(drafts)
    }

    fn handlers(switches: model::Switches) -> Handlers {
        vec![("subscribe", crate::harness::handler(ModelSubject::new(switches)))]
    }
}

/// The reference's queue of writes, and the transaction that it has started in each sequence.
///
/// The reference commits all the envelopes of a transaction at once, and the model one at a time,
/// which allows more schedules. So here they become visible one by one, and the reference hears of
/// the commit after the last.
#[derive(Clone, Default)]
struct Writes {
    queue: WriteQueue<model::Envelope>,
    /// What is not visible yet of each transaction, in the order of its ids.
    started: BTreeMap<u32, Vec<model::Envelope>>,
}

impl Writes {
    fn take(&mut self, action: Action) {
        let (Action::Publish(write) | Action::Commit(write)) = action else { return };
        let sequence = write.sequence.0.into();
        let started = self.started.entry(sequence).or_default();
        if action == Action::Publish(write) {
            started.extend(self.queue.push(sequence, write).unwrap_or_default());
            return;
        }
        started.retain(|&other| other != write);
        if started.is_empty() {
            *started = self.queue.done(sequence).unwrap_or_default();
        }
    }

    fn next_commits(&self, model: &Seam) -> Vec<Envelope> {
        let first = self.started.values().filter_map(|started| started.first());
        first.map(|&write| envelope(model, write)).collect()
    }
}

/// The writes that the model lets commit, by sequence.
fn next_commits(model: &Seam, state: &State) -> Vec<Envelope> {
    let mut actions = Vec::new();
    model.actions(state, &mut actions);
    let commits = actions.into_iter().filter_map(|action| match action {
        Action::Commit(write) => Some(envelope(model, write)),
        _ => None,
    });
    commits.collect()
}

/// A wave's outstanding read. One of a page has its topics with their cursors, its ceiling, and the
/// row that it starts after.
type Reading = (Id, Option<(BTreeMap<Hex, Cursor>, Cursor, Option<Position>)>);

fn reads_of_model(model: &Seam, state: &State) -> BTreeSet<Reading> {
    let mut reads = BTreeSet::new();
    for wave in &state.session.waves {
        let planned = Topic::all()
            .zip(wave.plan)
            .filter_map(|(one, from)| Some((topic(model, one), cursor(model, from?))));
        let after = wave.after.map(|row| envelope(model, row).position());
        let scan = wave.ceiling.map(|ceiling| (planned.collect(), cursor(model, ceiling), after));
        reads.insert((Id(wave.id.into()), scan));
    }
    reads
}

fn reads_of_reference(driver: &Driver<Reference>) -> BTreeSet<Reading> {
    let mut reads = BTreeSet::new();
    for read in driver.reads() {
        let scan = read.scan.clone().map(|scan| {
            let mut topics = BTreeMap::new();
            for Add { topic, mut cursor } in scan.topics {
                // A missing sequence means 0, and the model never writes it out.
                cursor.retain(|_, id| *id != Id(0));
                topics.insert(topic, cursor);
            }
            (topics, scan.ceiling, scan.after)
        });
        reads.insert((read.wave, scan));
    }
    reads
}

/// The store and the feed act without the session's knowledge.
fn reaches_session(action: Action) -> bool {
    !matches!(action, Action::Publish(_) | Action::Commit(_) | Action::Dispatch(_))
}

/// What every legal node shows after a schedule with these events, and after settling.
fn expect(model: &Seam, events: &[Event]) -> Expect {
    let mut completed = Vec::new();
    let mut closed = false;
    let mut may_overlap = false;
    let mut may_fail = model.bounds.queue < model.bounds.envelopes;
    for event in events {
        match event {
            Event::Mutates { mutate } => {
                completed.push(Id(mutate.id.into()));
                // Whether it overlaps depends on how fast the node is.
                may_overlap |= mutate.history_only;
            }
            Event::HalfCloses {} | Event::HalfClosesMidWave {} => closed = true,
            Event::ReadFails { .. } => may_fail = true,
            _ => {}
        }
    }
    let ending = closed.then_some(Ending::Ok);
    if may_fail {
        // A failed read and an overflow may have any status.
        Expect::default()
    } else if may_overlap {
        Expect { ending: vec![Some(Ending::InvalidArgument), ending], ..Expect::default() }
    } else {
        Expect { ending: vec![ending], completed: Some(completed), delivered: Vec::new() }
    }
}

/// One envelope a frame, since framing is open to implementations.
fn unframed(frames: Vec<Frame>) -> Vec<Frame> {
    let mut split = Vec::new();
    for frame in frames {
        match frame {
            Frame::Envelopes { tag, envelopes } => {
                for one in envelopes {
                    split.push(Frame::Envelopes { tag, envelopes: vec![one] });
                }
            }
            other => split.push(other),
        }
    }
    split
}

fn input(model: &Seam, steps: Vec<Step>) -> Input {
    let bounds = &model.bounds;
    let binding = if bounds.binding == model::Binding::V3 { Binding::V3 } else { Binding::D14n };
    Input {
        setup: Setup { binding, keepalive_ms: 30_000, limits: Default::default() },
        page: Some(bounds.page.into()),
        queue: (bounds.queue < bounds.envelopes).then_some(bounds.queue.into()),
        steps,
    }
}

fn step(
    model: &Seam,
    state: &State,
    action: Action,
    writes: &mut Vec<model::Envelope>,
) -> Judged<Step> {
    Ok(match action {
        Action::Publish(published) if model.bounds.slow_commits => {
            writes.push(published);
            let Envelope { topic, sequence, .. } = envelope(model, published);
            Step::Publish { topic, sequence }
        }
        Action::Publish(published) => Step::Store { envelope: envelope(model, published) },
        Action::Commit(committed) => {
            let earlier = writes.iter().take_while(|&&write| write != committed).count();
            Step::Commit { write: earlier as u32 + 1 }
        }
        Action::Dispatch(number) => Step::Dispatch { sequence: sequence(model, number) },
        Action::Deliver => Step::Deliver {},
        Action::Request(Move::Close, _) => Step::Signal { signal: Signal::HalfClose },
        Action::Request(request, on) => {
            let mutate = model.mutate(state, request, on);
            let request = Request::Mutate(Mutate {
                mutate_id: Id(mutate.id.into()),
                removes: mutate.removes.iter().map(|removed| topic(model, removed)).collect(),
                adds: mutate.added().map(|added| add(model, added)).collect(),
                history_only: mutate.history_only,
            });
            Step::Request { request }
        }
        Action::Answer(wave) => Step::Answer { wave: Id(wave.into()) },
        Action::Fail(wave) => Step::Fail { wave: Id(wave.into()) },
        Action::Replicate(_) => return Err(unassumed()),
    })
}

/// The kind, then `aa`, `bb` or `cc`.
pub(super) fn topic(model: &Seam, topic: Topic) -> Hex {
    let kind = model.sequences_of(topic).next().unwrap_or_default();
    Hex([kind.0, 0xaa + 0x11 * topic.0].into())
}

/// Originators are 100, 200 and 300.
pub(super) fn sequence(model: &Seam, sequence: model::Sequence) -> u32 {
    match model.bounds.binding {
        model::Binding::V3 => sequence.0.into(),
        model::Binding::D14n => 100 * (u32::from(sequence.0) + 1),
    }
}

pub(super) fn cursor(model: &Seam, cursor: model::Cursor) -> Cursor {
    let seen = model::Sequence::all().filter(|&number| cursor.id(number) > 0);
    seen.map(|number| (Sequence(sequence(model, number)), Id(cursor.id(number).into()))).collect()
}

pub(super) fn add(model: &Seam, (added, from): (Topic, model::Cursor)) -> Add {
    Add { topic: topic(model, added), cursor: cursor(model, from) }
}

pub(super) fn envelope(model: &Seam, envelope: model::Envelope) -> Envelope {
    Envelope {
        topic: topic(model, envelope.topic),
        sequence: sequence(model, envelope.sequence),
        id: Id(envelope.id.into()),
        size: 0,
        unusable: false,
    }
}

pub(super) fn frame(model: &Seam, frame: &model::Frame) -> Frame {
    match frame {
        model::Frame::Envelopes(tag, sent) => Frame::Envelopes {
            tag: Id((*tag).into()),
            envelopes: sent.iter().map(|&one| envelope(model, one)).collect(),
        },
        model::Frame::TopicsLive(live) => {
            Frame::TopicsLive(live.iter().map(|one| topic(model, one)).collect())
        }
        model::Frame::CatchupComplete(id) => Frame::CatchupComplete(Id((*id).into())),
    }
}

pub(super) fn ending(ending: model::Ending) -> Ending {
    match ending {
        model::Ending::Ok => Ending::Ok,
        model::Ending::InvalidArgument => Ending::InvalidArgument,
        model::Ending::Aborted => Ending::Aborted,
        model::Ending::Unavailable => Ending::Unavailable,
    }
}
