//! The encoding of a frame, in pieces that share the envelopes' payloads.

use bytes::Bytes;
use prost::Message;

use super::subscribe_response::{self as both_ways, Response};
use super::subscribe_static_response as one_way;
use super::{Ping, Pong, SubscribeResponse, SubscribeStaticResponse};
use crate::cores::backend::Frame;
use crate::shells::wire::pieces::list_pieces;

/// The pieces that, joined, are the response with `frame`.
pub(crate) fn frame_pieces(frame: Frame, is_static: bool) -> Vec<Bytes> {
    let response = match frame {
        Frame::Messages(envelopes) => return list_pieces(if is_static { 2 } else { 3 }, envelopes),
        Frame::Keepalive => return of_static(one_way::Response::Keepalive(one_way::Keepalive {})),
        Frame::Started { keepalive, targets } => {
            let keepalive_interval_ms = keepalive.as_millis().try_into().unwrap_or(u32::MAX);
            if is_static {
                let targets = targets.iter().map(Into::into).collect();
                return of_static(one_way::Response::Started(one_way::Started {
                    keepalive_interval_ms,
                    targets,
                }));
            }
            Response::Started(both_ways::Started { keepalive_interval_ms })
        }
        Frame::Applied { id, targets } => Response::Applied(both_ways::Applied {
            id,
            added_targets: targets.iter().map(Into::into).collect(),
        }),
        Frame::Ping(nonce) => Response::Ping(Ping { nonce }),
        Frame::Pong(nonce) => Response::Pong(Pong { nonce }),
    };
    vec![SubscribeResponse { response: Some(response) }.encode_to_vec().into()]
}

fn of_static(response: one_way::Response) -> Vec<Bytes> {
    vec![SubscribeStaticResponse { response: Some(response) }.encode_to_vec().into()]
}
