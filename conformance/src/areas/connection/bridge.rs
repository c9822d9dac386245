//! The `connection` model in the words of `connection` cases for its client, and of `subscribe`
//! cases for its node's timers.

use lockstep_model::define::Topic;
use lockstep_model::define::{Protocol, Story};
use lockstep_model::models::connection::{
    self as model, Action, Connection, Event, Fault, State, Timers,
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
        let (client, _) = connection::Driver::start(
            &input(self, Vec::new()),
            Level::Hardened,
            Default::default(),
        )?;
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
        // The model has no nonces and no reasons. The monitor has judged both.
        for output in &mut actual {
            match output {
                Output::Send(Request::Ping(nonce) | Request::Pong(nonce)) => *nonce = Id(0),
                Output::Disconnected(reason) => reason.clear(),
                _ => {}
            }
        }
        let dial = (action == Action::Dial).then_some(Output::Dial);
        same("what the client does", &told.into_iter().map(output).chain(dial).collect(), &actual)?;

        // The reference has no way to refuse a frame.
        same("whether it reads", &state.client.reads(), &state.client.is_calling())?;

        if action == Action::Dial {
            *session = new_session()?;
        }
        let Some(step) = node_step(&events) else { return Ok(Followed::Compared) };
        let pinged = session.take(&step)?.iter().any(|frame| matches!(frame, Frame::Ping(_)));
        same("whether the node pings", &events.contains(&Event::NodePings {}), &pinged)?;
        let reaped = state.link.as_ref().is_none_or(|link| link.timers == Timers::Reaped);
        same("how the node ends", &reaped.then_some(Ending::DeadlineExceeded), &session.ended())?;
        Ok(Followed::Compared)
    }

    fn cases(&self, schedule: &[Action], requirements: &[&'static str]) -> Judged<Vec<Draft>> {
        let mut client_steps = Vec::new();
        let mut node_steps = Vec::new();
        let mut state = self.initial();
        for &action in schedule {
            let mut next = state;
            let told = self.step_and_tell(&mut next, action, &mut Story::muted());
            let events = events(self, &mut state, action);
            client_steps.extend(steps(action, &events, &told));
            // The node's case covers only the last call.
            if action == Action::Dial {
                node_steps.clear();
            }
            node_steps.extend(node_step(&events));
        }

        // Settling would free the request stream first, and hide a client that has stopped reading.
        client_steps
            .extend(vec![Step::Read {}; state.link.as_ref().map_or(0, model::Link::waiting)]);

        let (of_client, of_node): (Vec<_>, Vec<_>) =
            requirements.iter().partition(|id| id.starts_with("CON"));
        let draft = |suffix, requirements: Vec<_>| Draft {
            suffix,
            kind: "connection",
            requirements: [requirements, vec!["CON-12", "CON-13", "CON-14"]].concat(),
            input: to_value(&input(self, client_steps.clone())),
            expect: to_value(&Expect::default()),
        };
        let mut drafts = vec![draft("", core_only(&of_client))];
        if core_only(&of_client) != of_client {
            drafts.push(draft("-hardened", of_client));
        }
        if of_node.contains(&"SUB-23") {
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
                requirements: of_node,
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

fn input(model: &Connection, steps: Vec<Step>) -> Input {
    let topics = (0..model.bounds.topics).map(|number| add(Topic(number), 0)).collect();
    Input { setup: Setup { binding: Binding::V3, topics }, keepalive_ms: KEEPALIVE_MS, steps }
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
        (_, &[Event::Stored { topic, id }]) => Step::Store { envelope: envelope(topic, id) },
        (Action::Add(added), _) => Step::Caller { command: Command::Add(vec![add(added, 0)]) },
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
        steps.push(Step::Ping {});
    }
    if events.contains(&Event::Reaps {}) && told.contains(&model::Output::Disconnected) {
        steps.push(Step::End { status: Ending::DeadlineExceeded });
    }
    steps
}

/// What the node's timers get to know of a step.
fn node_step(events: &[Event]) -> Option<node::Step> {
    let timed = |event: &Event| matches!(event, Event::NodePings {} | Event::Reaps {});
    match events.first()? {
        _ if events.contains(&Event::RequestLost {}) => None,
        Event::TimePasses {} if events.iter().any(timed) => {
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
        model::Output::Disconnected => Output::Disconnected(String::new()),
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
