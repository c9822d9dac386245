//! The `connection` model in the words of `connection` cases for its client, and of `subscribe`
//! cases for its node's timers.

use std::collections::BTreeSet;

use lockstep_model::define::Topic;
use lockstep_model::define::{Protocol, Story};
use lockstep_model::models::connection::{
    self as model, Action, Cause, Connection, Event, Fault, State, Timers,
};

use super::format::{Command, Condition, Expect, Input, Output, Setup, Step};
use super::model_subject::{ClientSubject, TimersSubject};
use crate::areas::connection;
use crate::areas::subscribe;
use crate::areas::subscribe::format::{self as node, Sequence};
use crate::areas::subscribe::format::{Add, Binding, Ending, Envelope, Frame, Mutate, Request};
use crate::harness::bridge::{Bridge, Draft, Followed, core_only, events};
use crate::harness::json::{Hex, Id, to_value};
use crate::harness::{Handlers, Judged, Level, handler, same};

pub(super) const KEEPALIVE_MS: u32 = 30_000;

/// The reference subscription, and the reference session that times its current call.
#[derive(Clone)]
pub(crate) struct Twin(
    connection::Driver<connection::Reference>,
    subscribe::Driver<subscribe::Reference>,
);

impl Bridge for Connection {
    type Twin = Twin;

    fn shrink(bounds: &mut model::Bounds) {
        bounds.messages = bounds.messages.min(2);
    }

    fn are_related(&self, first: Action, second: Action) -> bool {
        ![first, second].iter().any(|action| matches!(action, Action::Publish(_)))
    }

    fn twin(&self) -> Judged<Twin> {
        let (mut client, _) = connection::Driver::start(
            &input(self, Vec::new()),
            Level::Hardened,
            Default::default(),
        )?;
        client.serve_in_any_order();
        Ok(Twin(client, new_session()?))
    }

    fn follow(
        &self,
        state: &mut State,
        Twin(client, session): &mut Twin,
        action: Action,
    ) -> Judged<Followed> {
        let mut story = Story::recorded();
        let told = self.step_and_tell(state, action, &mut story);
        let events = story.into_events();

        let mut actual = Vec::new();
        for step in steps(action, &events, &told) {
            actual.extend(client.take(&step)?);
        }
        let dial = (action == Action::Dial).then_some(Output::Dial);
        let expected: Vec<_> = told.into_iter().map(output).chain(dial).collect();
        same("what the client does", &expected, &in_model_terms(actual))?;

        if action == Action::Dial {
            *session = new_session()?;
        }
        if let Some(step) = node_step(&events) {
            let pinged = session.take(&step)?.iter().any(|frame| matches!(frame, Frame::Ping(_)));
            same("whether the node pings", &events.contains(&Event::NodePings {}), &pinged)?;
            let reaped = state.link.as_ref().is_none_or(|link| link.timers == Timers::Reaped);
            let ending = reaped.then_some(Ending::DeadlineExceeded);
            same("how the node ends", &ending, &session.ended())?;
        }

        let Some(link) = &state.link else {
            // An add between calls shows only in the next call's Mutate.
            return Ok(if expected.is_empty() { Followed::Alone } else { Followed::Compared });
        };
        if link.waiting() > 0 && !state.client.reads() {
            // The model takes no step to refuse a frame, so a copy of the reference is offered it.
            let actual = client.clone().take(&Step::Read {})?;
            same("what the client does with the next frame", &Vec::new(), &actual)?;
        }
        if !involves_client(action) {
            return Ok(Followed::Alone);
        }
        if expected.is_empty() {
            compare_next_request(self, state, client)?;
        }
        Ok(Followed::Compared)
    }

    fn cases(&self, schedule: &[Action], requirements: &[&'static str]) -> Judged<Vec<Draft>> {
        let mut client_steps = Vec::new();
        let mut node_steps = Vec::new();
        let mut all_events = Vec::new();
        let mut state = self.initial();
        for (number, &action) in (1..).zip(schedule) {
            // A withheld Pong shows only if there is room for it before the node ends the call.
            if number == schedule.len() && action == Action::Tick && requirements.contains(&"CON-4")
            {
                client_steps.push(Step::Pull {});
            }
            let mut next = state;
            let told = self.step_and_tell(&mut next, action, &mut Story::muted());
            let events = events(self, &mut state, action);
            client_steps.extend(steps(action, &events, &told));
            // The node's case covers only the last call.
            if action == Action::Dial {
                node_steps.clear();
            }
            node_steps.extend(node_step(&events));
            all_events.extend(events);
        }

        // Settling would free the request stream first, and hide a client that has stopped reading.
        client_steps
            .extend(vec![Step::Read {}; state.link.as_ref().map_or(0, model::Link::waiting)]);

        let (of_client, of_node): (Vec<_>, Vec<_>) =
            requirements.iter().partition(|id| id.starts_with("CON"));
        let core = core_only(&of_client);
        let client_input = input(self, client_steps);
        let mut drafts = vec![draft("", &core, &client_input)];
        if core != of_client {
            drafts.push(draft("-hardened", &of_client, &client_input));
        }
        if replays_out_of_order(&all_events) {
            drafts.push(draft("-by-topic", &["CON-32"], &Input { by_topic: true, ..client_input }));
        }
        if !of_node.is_empty() {
            // The client goes on talking, and answers no further Ping.
            let talk = [
                node::Step::Request { request: Request::Unknown },
                node::Step::Wait { ms: KEEPALIVE_MS / 2 },
            ];
            node_steps.extend(talk.iter().cycle().take(16).cloned());
            let expect =
                node::Expect { ending: vec![Some(Ending::DeadlineExceeded)], ..Default::default() };
            drafts.push(Draft {
                suffix: "-node",
                kind: "subscribe",
                // The deadline and the status that it expects are not XIP-83's.
                requirements: [of_node, vec!["SUB-41", "SUB-46"]].concat(),
                input: to_value(&node_input(node_steps)),
                expect: to_value(&expect),
            });
        }
        Ok(drafts)
    }

    fn handlers(switches: model::Switches) -> Handlers {
        let model = Self::new(model::connection().scenarios.swap_remove(0).bounds, switches);
        vec![
            ("connection", handler(ClientSubject::new(model.clone()))),
            ("subscribe", handler(TimersSubject::new(model))),
        ]
    }
}

/// Every case ends by settling, which shows any gap.
fn draft(suffix: &'static str, requirements: &[&'static str], input: &Input) -> Draft {
    Draft {
        suffix,
        kind: "connection",
        requirements: [requirements, &["CON-12"]].concat(),
        input: to_value(input),
        expect: to_value(&Expect::default()),
    }
}

/// Whether a wave passes over a message that the node has not sent. The runner's node does so only
/// in a case that asks for it.
fn replays_out_of_order(events: &[Event]) -> bool {
    let mut unsent = BTreeSet::new();
    for event in events {
        match *event {
            Event::Stored { id, .. } => {
                unsent.insert(id);
            }
            Event::Replays { id, .. } if unsent.first().is_some_and(|&first| first < id) => {
                return true;
            }
            Event::Replays { id, .. } | Event::SendsLive { id, .. } => {
                unsent.remove(&id);
            }
            _ => {}
        }
    }
    false
}

/// The other actions move only the runner's store, node and link.
fn involves_client(action: Action) -> bool {
    use Action::*;
    matches!(action, Add(_) | AddAgain(_) | Dial | Pull | Read | Tick | Break)
}

/// A step that has no output may still have queued a request. So a copy of each client is given room
/// for one.
fn compare_next_request(
    model: &Connection,
    state: &State,
    client: &connection::Driver<connection::Reference>,
) -> Judged {
    let mut modelled = state.client;
    let told = modelled.pull(model, &mut Story::muted());
    let mut client = client.clone();
    if state.link.as_ref().is_some_and(model::Link::is_stalled) {
        client.take(&Step::Link { condition: Condition::Healthy })?;
    }
    let actual = in_model_terms(client.take(&Step::Pull {})?);
    same("what the client would send next", &told.into_iter().map(output).collect(), &actual)
}

/// Leaves out what the model has no words for.
fn in_model_terms(mut outputs: Vec<Output>) -> Vec<Output> {
    for output in &mut outputs {
        match output {
            // The monitor has judged the nonces.
            Output::Send(Request::Ping(nonce) | Request::Pong(nonce)) => *nonce = Id(0),
            // The model's adds always start a topic over. On the wire that takes a remove (SUB-8).
            Output::Send(Request::Mutate(Mutate { adds, removes, .. })) => {
                removes.retain(|removed| adds.iter().all(|add| add.topic != *removed));
            }
            _ => {}
        }
    }
    outputs
}

fn input(model: &Connection, steps: Vec<Step>) -> Input {
    let topics = (0..model.bounds.topics).map(|number| add(Topic(number), 0)).collect();
    let setup = Setup { binding: Binding::V3, topics };
    Input { setup, keepalive_ms: KEEPALIVE_MS, late_started: false, by_topic: false, steps }
}

fn node_input(steps: Vec<node::Step>) -> node::Input {
    let setup = node::Setup {
        binding: Binding::V3,
        keepalive_ms: KEEPALIVE_MS,
        limits: Default::default(),
    };
    node::Input { setup, page: None, queue: None, steps }
}

fn new_session() -> Judged<subscribe::Driver<subscribe::Reference>> {
    subscribe::Driver::start(&node_input(Vec::new()), Level::Hardened, Default::default())
}

/// What the runner does for an action that took these branches.
fn steps(action: Action, events: &[Event], told: &[model::Output]) -> Vec<Step> {
    let link = |condition| Step::Link { condition };
    let step = match (action, events) {
        (_, &[Event::Stored { topic, id }]) => {
            Step::Store { envelope: envelope(topic, id), more: 0 }
        }
        (_, &[Event::AddsAgain { topic, cursor }]) => {
            Step::Caller { command: Command::Add(vec![add(topic, cursor)]) }
        }
        (Action::Add(added) | Action::AddAgain(added), _) => {
            Step::Caller { command: Command::Add(vec![add(added, 0)]) }
        }
        (Action::Dial, _) => Step::AwaitDial {},
        (Action::Pull, _) => Step::Pull {},
        (Action::Serve(served), _) => Step::Serve { topic: topic(served) },
        (Action::Complete(wave), _) => Step::Complete { wave: Id(wave.into()) },
        (Action::Read, _) => Step::Read {},
        (Action::Tick | Action::Publish(_), _) => Step::Wait { ms: KEEPALIVE_MS },
        (Action::Fail(Fault::Stalled), _) => link(Condition::Stalled),
        (Action::Fail(Fault::Deaf), _) => link(Condition::Deaf),
        (Action::Fail(Fault::Silent), _) => link(Condition::Silent),
        (Action::Recover, _) => link(Condition::Healthy),
        (Action::Break, _) => Step::End { status: Ending::Unavailable },
    };
    let mut steps = vec![step];
    if events.contains(&Event::NodePings {}) {
        steps.push(Step::Ping { nonce: None });
    }
    if told.contains(&model::Output::Disconnected(Cause::Reaped)) {
        steps.push(Step::End { status: Ending::DeadlineExceeded });
    }
    steps
}

/// What the node's timers get to know of a step.
fn node_step(events: &[Event]) -> Option<node::Step> {
    match events.first()? {
        _ if events.contains(&Event::RequestLost {}) => None,
        Event::TimePasses {} if !events.contains(&Event::WatchdogFires {}) => {
            Some(node::Step::Wait { ms: KEEPALIVE_MS })
        }
        Event::SendsPong {} | Event::PongOvertakes {} => Some(node::Step::Pong {}),
        Event::SendsMutate { .. } | Event::SendsPing {} => {
            Some(node::Step::Request { request: Request::Unknown })
        }
        _ => None,
    }
}

pub(super) fn output(told: model::Output) -> Output {
    match told {
        model::Output::Sent(model::Request::Mutate { id, cursors }) => {
            let adds =
                Topic::all().zip(cursors).filter_map(|(topic, from)| Some(add(topic, from?)));
            let mutate =
                Mutate { mutate_id: Id(id.into()), adds: adds.collect(), ..Mutate::default() };
            Output::Send(Request::Mutate(mutate))
        }
        model::Output::Sent(model::Request::Ping) => Output::Send(Request::Ping(Id(0))),
        model::Output::Sent(model::Request::Pong) => Output::Send(Request::Pong(Id(0))),
        model::Output::Connected => Output::Connected,
        model::Output::Message { topic, id } => Output::Envelope(envelope(topic, id)),
        model::Output::CaughtUp => Output::CaughtUp,
        model::Output::Disconnected(cause) => Output::Disconnected(match cause {
            Cause::Broken => Ending::Unavailable.to_string(),
            Cause::Reaped => Ending::DeadlineExceeded.to_string(),
            Cause::Silence => "silent".into(),
        }),
    }
}

pub(super) fn topic(topic: Topic) -> Hex {
    Hex([0, 0xaa + 0x11 * topic.0].into())
}

fn add(added: Topic, from: u8) -> Add {
    let cursor = (from > 0).then_some((Sequence(0), Id(from.into())));
    Add { topic: topic(added), cursor: cursor.into_iter().collect() }
}

fn envelope(of: Topic, id: u8) -> Envelope {
    Envelope { topic: topic(of), sequence: 0, id: Id(id.into()), size: 0, unusable: false }
}
