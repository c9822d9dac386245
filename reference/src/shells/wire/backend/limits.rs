//! The limits as GetConfiguration gives them (BKD-33).

use prost::Message;

use super::LimitsConfiguration;
use crate::cores::backend::Limits;
use crate::shells::wire::MAX_MESSAGE_BYTES;

impl From<&Limits> for LimitsConfiguration {
    fn from(limits: &Limits) -> Self {
        Self {
            max_envelope_bytes: limits.envelope_bytes as u64,
            max_request_bytes: MAX_MESSAGE_BYTES as u64,
            max_response_bytes: MAX_MESSAGE_BYTES as u64,
            max_publish_topics: count(limits.publish_topics),
            max_query_topics: count(limits.query_topics),
            max_query_limit: count(limits.query_limit),
            default_query_limit: count(limits.default_query_limit),
            max_newest_metadata_topics: count(limits.newest_metadata_topics),
            max_newest_full_topics: count(limits.newest_full_topics),
            max_update_adds: count(limits.update_adds),
            max_update_removes: count(limits.update_removes),
            max_stream_topics: count(limits.stream_topics),
            max_static_topics: count(limits.static_topics),
            max_update_frames_per_second: limits.updates_per_second,
            max_update_burst: limits.update_burst,
            max_ping_frames_per_second: limits.pings_per_second,
            max_ping_burst: limits.ping_burst,
        }
    }
}

fn count(limit: usize) -> u32 {
    limit.try_into().unwrap_or(u32::MAX)
}

impl LimitsConfiguration {
    /// The same, with XMTP's default in place of each limit that is 0.
    pub fn or_defaults(&self) -> Self {
        // Protobuf leaves out a field that is 0, so merging keeps the default there.
        let mut limits = Self::from(&Limits::default());
        limits.merge(&self.encode_to_vec()[..]).expect("a message decodes its own encoding");
        limits
    }
}
