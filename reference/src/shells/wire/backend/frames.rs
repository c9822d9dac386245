//! The frames of the two Subscribe calls.

use super::{CatchupTarget, Ping, Pong, SubscribeRequest, subscribe_request};
use crate::cores::backend::{Mark, Request, Update};

impl From<SubscribeRequest> for Request {
    fn from(request: SubscribeRequest) -> Self {
        match request.request {
            Some(subscribe_request::Request::Update(update)) => Self::Update(Update {
                id: update.id,
                adds: update.adds.into_iter().map(Into::into).collect(),
                removes: update.removes.into_iter().map(Into::into).collect(),
            }),
            Some(subscribe_request::Request::Ping(ping)) => Self::Ping(ping.nonce),
            Some(subscribe_request::Request::Pong(pong)) => Self::Pong(pong.nonce),
            None => Self::Unset,
        }
    }
}

impl From<&Request> for SubscribeRequest {
    fn from(request: &Request) -> Self {
        let request = match *request {
            Request::Update(ref update) => {
                Some(subscribe_request::Request::Update(subscribe_request::Update {
                    id: update.id,
                    adds: update.adds.iter().map(Into::into).collect(),
                    removes: update.removes.iter().map(Into::into).collect(),
                }))
            }
            Request::Ping(nonce) => Some(subscribe_request::Request::Ping(Ping { nonce })),
            Request::Pong(nonce) => Some(subscribe_request::Request::Pong(Pong { nonce })),
            Request::Unset => None,
        };
        Self { request }
    }
}

impl From<&Mark> for CatchupTarget {
    fn from(mark: &Mark) -> Self {
        Self { topic: Some((&mark.topic).into()), through_sequence_id: mark.id }
    }
}

impl From<CatchupTarget> for Mark {
    fn from(target: CatchupTarget) -> Self {
        Self { topic: target.topic.unwrap_or_default().into(), id: target.through_sequence_id }
    }
}
