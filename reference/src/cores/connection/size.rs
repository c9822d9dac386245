//! The memory that queued values hold, for the limits of CON-21.

#[cfg(feature = "client")]
use super::{Ending, Notice};
use crate::cores::subscribe::{Add, Mutate, Position, Topic};
#[cfg(feature = "client")]
use crate::cores::subscribe::{Envelope, Frame};

pub(crate) fn of_mutate(mutate: &Mutate) -> usize {
    let adds: usize = mutate.adds.iter().map(of_add).sum();
    let removes: usize = mutate.removes.iter().map(of_topic).sum();
    size_of::<Mutate>() + adds + removes
}

#[cfg(feature = "client")]
pub(crate) fn of_frame(frame: &Frame) -> usize {
    match frame {
        Frame::Envelopes { envelopes, .. } => envelopes.iter().map(of_envelope).sum(),
        Frame::TopicsLive(topics) => topics.iter().map(of_topic).sum(),
        _ => 0,
    }
}

#[cfg(feature = "client")]
pub(crate) fn of_notice(notice: &Notice) -> usize {
    match notice {
        Notice::Envelope(envelope) => of_envelope(envelope),
        Notice::Disconnected(Ending::Status { message, .. }) => message.len(),
        _ => 0,
    }
}

#[cfg(feature = "client")]
fn of_envelope(envelope: &Envelope) -> usize {
    size_of::<Envelope>() + envelope.topic.as_bytes().len() + envelope.payload.len()
}

fn of_add(add: &Add) -> usize {
    size_of::<Add>() + add.topic.as_bytes().len() + add.cursor.iter().len() * size_of::<Position>()
}

fn of_topic(topic: &Topic) -> usize {
    size_of::<Topic>() + topic.as_bytes().len()
}
