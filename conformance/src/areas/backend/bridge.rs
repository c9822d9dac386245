//! The `backend` model in the words of `backend` cases.
//!
//! The runner plays the store and the tailer, so of those it is told only what a stream can see: which
//! envelopes are visible, which are dispatched, and which a read lacks.

use lockstep_model::define::Protocol;
use lockstep_model::models::backend::{self as model, Action, Entry, Snapshot, State, Topic};

use super::format::{Expect, Frame, Input, Mark, Request, Setup, Step, Update};
use super::model_subject::ModelSubject;
use super::{Driver, Reference};
use crate::harness::bridge::{Bridge, Draft, Followed, core_only, events, unassumed};
use crate::harness::json::{Hex, Id, to_value};
use crate::harness::{Handlers, Judged, Level, handler, same};

impl Bridge for model::Backend {
    type Twin = Driver<Reference>;

    const BEYOND_VECTORS: &[&str] = &["Lost", "Pruned", "ToldOfPruning"];

    fn shrink(bounds: &mut model::Bounds) {
        bounds.publishes.truncate(3);
    }

    fn are_related(&self, first: Action, second: Action) -> bool {
        reaches_stream(first) && reaches_stream(second)
    }

    fn twin(&self) -> Judged<Self::Twin> {
        Driver::start(&Setup::default(), Level::Hardened, Reference::default())
    }

    fn follow(&self, state: &mut State, twin: &mut Self::Twin, action: Action) -> Judged<Followed> {
        let before = *state;
        let frames = self.step_and_tell(state, action, &mut lockstep_model::define::Story::muted());
        let mut seen = Vec::new();
        let mut followed = Followed::Alone;
        for step in steps(self, &before, action, state)? {
            if let Some(frames) = twin.take(&step)? {
                seen.extend(frames);
                followed = Followed::Compared;
            }
        }
        seen.retain(|frame| !matches!(frame, Frame::Started { .. }));
        // The model's client has one Update open at a time, and so needs no ids.
        for frame in &mut seen {
            if let Frame::Applied { id, .. } = frame {
                *id = Id(0);
            }
        }
        let expected =
            frames.iter().map(|frame| self::frame(frame, Id(0), hex)).collect::<Judged<_>>()?;
        same("the frames", &expected, &seen)?;
        Ok(followed)
    }

    fn cases(&self, schedule: &[Action], requirements: &[&'static str]) -> Judged<Vec<Draft>> {
        let mut state = self.initial();
        let mut input = Input { setup: Setup::default(), steps: Vec::new() };
        for &action in schedule {
            let before = state;
            events(self, &mut state, action);
            input.steps.extend(steps(self, &before, action, &state)?);
        }

        let mut requirements = [core_only(requirements), vec!["BKD-22", "BKD-24"]].concat();
        // The store is the runner's, so a case says nothing of the rules about it.
        requirements.retain(|id| !["BKD-1", "BKD-3", "BKD-5"].contains(id));
        let mut twin = self.twin()?;
        for step in &input.steps {
            twin.take(step)?;
        }
        if twin.has_read_stale() {
            requirements.push("BKD-40");
        }
        let expect = to_value(&Expect::default());
        Ok(vec![Draft {
            suffix: "",
            kind: "backend",
            requirements,
            input: to_value(&input),
            expect,
        }])
    }

    fn handlers(switches: model::Switches) -> Handlers {
        vec![("backend", handler(ModelSubject::new(switches)))]
    }
}

fn reaches_stream(action: Action) -> bool {
    use Action::*;
    matches!(action, Dispatch | Update | Reopen | ReadHeads(_) | ReadPage(_) | Fail)
}

fn steps(
    model: &model::Backend,
    before: &State,
    action: Action,
    after: &State,
) -> Judged<Vec<Step>> {
    let store = &after.store;
    Ok(match action {
        Action::Failover | Action::Prune(_) => return Err(unassumed()),
        Action::Commit(publish) => {
            let rows = store.rows.iter().filter(|row| row.publish == publish);
            rows.map(|row| Step::Store { topic: hex(row.topic), id: id(row.id), more: 0 }).collect()
        }
        Action::Dispatch => vec![dispatch(before.found().iter().copied())],
        // No stream is open, so what the tailer passes over is as good as dispatched.
        Action::Resume => {
            vec![dispatch(store.read(store.primary()).filter(|it| it.id <= after.mark()))]
        }
        Action::Fail => vec![Step::Interrupt {}],
        Action::Update => vec![update(model.update(before, action), 1 + after.updates_sent())],
        Action::Reopen => vec![Step::Reopen {}, update(model.update(before, action), 1)],
        Action::ReadHeads(server) => {
            vec![Step::Heads { hidden: hidden(before, model.snapshot_for_heads(before, server)) }]
        }
        Action::ReadPage(server) => vec![Step::Page {
            hidden: hidden(before, store.snapshot(server)),
            ranges: Some(1),
            rows: Some(model.bounds.page.into()),
        }],
        _ => Vec::new(),
    })
}

fn dispatch(entries: impl Iterator<Item = Entry>) -> Step {
    Step::Dispatch { ids: Some(entries.map(|entry| id(entry.id)).collect()) }
}

fn update(update: model::Update, number: u8) -> Step {
    let adds =
        update.adds.iter().map(|add| Mark { topic: hex(add.topic), id: id(add.id) }).collect();
    let removes = update.removes.iter().map(hex).collect();
    Step::Request { request: Request::Update(Update { id: id(number), adds, removes }) }
}

fn hidden(State { store, .. }: &State, snapshot: Snapshot) -> Vec<Id> {
    let lacked =
        store.read(store.primary()).filter(|entry| store.read(snapshot).all(|it| it != *entry));
    lacked.map(|entry| id(entry.id)).collect()
}

/// `update` is the id of the Update that is open.
pub(super) fn frame(
    frame: &model::Frame,
    update: Id,
    name: impl Fn(Topic) -> Hex,
) -> Judged<Frame> {
    let (model::Frame::Applied(entries) | model::Frame::Messages(entries)) = frame else {
        return Err(unassumed());
    };
    let marks =
        entries.iter().map(|entry| Mark { topic: name(entry.topic), id: id(entry.id) }).collect();
    Ok(match frame {
        model::Frame::Applied(_) => Frame::Applied { id: update, targets: marks },
        _ => Frame::Messages(marks),
    })
}

pub(super) fn id(id: model::Id) -> Id {
    Id(id.into())
}

/// Each topic is of another kind.
fn hex(topic: Topic) -> Hex {
    [&[topic.0][..], &[0xaa + 0x11 * topic.0; 32]].concat().into()
}
