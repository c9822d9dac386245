//! The session of a design of the `backend` model, behind the adapter interface.

use lockstep_model::define::Story;
use lockstep_model::models::backend::{self as model, Entry, PerTopic, Session, Switches, Topic};

use super::Backend;
use super::bridge::{frame, id};
use super::format::{
    Answer, Ending, Event, Frame, Head, Mark, Op, Output, Range, Request, Setup, Update,
};
use super::requests::Requests;
use crate::harness::bridge::beyond;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Subject};

pub(super) struct ModelSubject {
    switches: Switches,
    stream: Stream,
}

#[derive(Default)]
struct Stream {
    session: Session,
    /// The model takes every request for a valid one.
    requests: Requests,
    /// The names of the model's topics, in the order in which they were first met.
    names: Vec<Hex>,
    /// The id of the last Update.
    update: Id,
    is_fetching: bool,
}

impl ModelSubject {
    pub(super) fn new(switches: Switches) -> Self {
        Self { switches, stream: Stream::default() }
    }
}

impl Subject<Backend> for ModelSubject {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        if *setup != Setup::default() {
            return Err(beyond());
        }
        self.stream = Stream::default();
        let started = Frame::Started { keepalive_ms: setup.keepalive_ms, targets: Vec::new() };
        Ok(Answer { outputs: vec![Output::Send(started)] })
    }

    fn apply(&mut self, Op { event, now_ms }: &Op) -> Judged<Answer> {
        let Self { switches, stream } = self;
        let story = &mut Story::muted();
        let mut outputs = Vec::new();
        let frames = match event {
            Event::Request { request: Request::Update(update) }
                if !stream.session.awaits_heads() =>
            {
                let update = stream.update(update)?;
                let frames = stream.session.update(switches, &update, story);
                if stream.session.awaits_heads() {
                    let topics: Vec<_> =
                        stream.session.unapplied().iter().map(|&it| stream.name(it)).collect();
                    outputs.push(Output::Watch(topics.clone()));
                    outputs.push(Output::ReadHeads { read: Id(1), topics });
                }
                frames
            }
            Event::Heads { heads, .. } => {
                let heads = stream.heads(heads)?;
                stream.session.heads(switches, heads, story)
            }
            Event::Page { ids, .. } => {
                stream.is_fetching = false;
                let ids = ids.iter().flatten().map(|&id| small(id)).collect::<Judged<Vec<_>>>()?;
                stream.session.page(switches, &ids, 0, story)
            }
            Event::Live { envelopes } => {
                let entries =
                    envelopes.iter().map(|it| stream.entry(it)).collect::<Judged<Vec<_>>>()?;
                let frames = stream.session.dispatched(switches, &entries, story);
                // A design that switches late lets one dispatch come between.
                for topic in stream.session.switching().iter() {
                    stream.session.switch(topic, story);
                }
                frames
            }
            Event::Interrupted => {
                return Ok(Answer { outputs: vec![Output::End(Ending::Unavailable)] });
            }
            Event::Tick if *now_ms < Setup::default().keepalive_ms.into() => Vec::new(),
            _ => return Err(beyond()),
        };

        for sent in &frames {
            outputs.push(Output::Send(frame(sent, stream.update, |topic| stream.name(topic))?));
        }
        if let Some(fetch) = stream.session.fetch().filter(|_| !stream.is_fetching) {
            stream.is_fetching = true;
            let range = Range {
                topic: stream.name(fetch.topic),
                after: id(fetch.after),
                through: Some(id(fetch.through)),
            };
            outputs.push(Output::Fetch { read: Id(2), ranges: vec![range] });
        }
        Ok(Answer { outputs })
    }
}

impl Stream {
    fn update(&mut self, update: &Update) -> Judged<model::Update> {
        let limits = Setup::default().limits;
        if self.requests.update(update, &limits).is_err()
            || update.id.0 > limits.max_update_burst.into()
        {
            return Err(beyond());
        }
        self.update = update.id;
        let mut translated = model::Update::default();
        for add in &update.adds {
            translated.adds.push(self.entry(add)?);
        }
        for topic in &update.removes {
            translated.removes.insert(self.topic(topic)?);
        }
        Ok(translated)
    }

    fn heads(&self, heads: &[Head]) -> Judged<PerTopic<model::Head>> {
        let mut translated = PerTopic::default();
        for (&topic, head) in self.session.unapplied().iter().zip(heads) {
            translated[topic] =
                model::Head { stored: small(head.stored)?, dispatched: small(head.dispatched)? };
        }
        Ok(translated)
    }

    fn entry(&mut self, mark: &Mark) -> Judged<Entry> {
        Ok(Entry { topic: self.topic(&mark.topic)?, id: small(mark.id)? })
    }

    fn topic(&mut self, name: &Hex) -> Judged<Topic> {
        if !self.names.contains(name) {
            self.names.push(name.clone());
        }
        let place = self.names.iter().position(|known| known == name);
        place.and_then(|place| Topic::ALL.get(place).copied()).ok_or_else(beyond)
    }

    fn name(&self, topic: Topic) -> Hex {
        self.names[topic.index()].clone()
    }
}

/// The model's sets hold numbers below 32.
fn small(id: Id) -> Judged<model::Id> {
    if id.0 < 32 { Ok(id.0 as u8) } else { Err(beyond()) }
}
