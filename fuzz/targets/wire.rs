//! MLS headers, frames with their envelopes, and requests with their topics and cursors.

#![no_main]

use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::subscribe::{Binding, Config, Frame, Input, Session};
use lockstep_reference::wire::*;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = mls_header(data);
    let bytes = Bytes::copy_from_slice(data);
    for binding in [Binding::V3, Binding::D14n] {
        if let Ok(Some(frame)) = decode_frame(binding, bytes.clone()) {
            let again = decode_frame(binding, encode_frame(binding, &frame));
            assert_eq!(again, Ok(Some(frame.clone())));
            if let Frame::Envelopes { envelopes, .. } = frame {
                for envelope in &envelopes {
                    body(binding, envelope);
                }
            }
        }
        if let Ok(request) = decode_request(binding, bytes.clone()) {
            let (mut session, _) = Session::open(Config::new(binding), Duration::ZERO);
            session.step(Duration::ZERO, Input::Request(request.clone()));
            session.step(Duration::ZERO, Input::Request(request));
        }
    }
});
