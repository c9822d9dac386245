//! What a backend chooses before it opens a stream.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// The settings of one stream. An envelope's size is the length of its payload.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// K, the silence after which a Ping is sent. 30 s by default.
    pub keepalive: Duration,
    /// How long a Ping may go unanswered, and the store may lag behind the feed. 90 s by default.
    pub pong_wait: Duration,
    /// The size at which frames are split. 2 MiB by default.
    pub frame_bytes: usize,
    /// What the client may ask for.
    pub limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            keepalive: Duration::from_secs(30),
            pong_wait: Duration::from_secs(90),
            frame_bytes: 2 * MIB,
            limits: Limits::default(),
        }
    }
}

/// The limits that GetConfiguration gives (BKD-13, BKD-33). The defaults are XMTP's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of one encoded envelope. 1 MiB by default.
    pub envelope_bytes: usize,
    /// Distinct topics in one publish. 1,000 by default.
    pub publish_topics: usize,
    /// Topics in one Query, repeats included. 1,000 by default.
    pub query_topics: usize,
    /// The largest page of a Query. 1,000 by default.
    pub query_limit: usize,
    /// The page of a Query that gives no limit. 100 by default.
    pub default_query_limit: usize,
    /// Topics in a QueryNewest for metadata. 1,000 by default.
    pub newest_metadata_topics: usize,
    /// Topics in a QueryNewest for whole envelopes. 100 by default.
    pub newest_full_topics: usize,
    /// Adds in one Update. 100,000 by default.
    pub update_adds: usize,
    /// Removes in one Update. 100,000 by default.
    pub update_removes: usize,
    /// Registered topics of one stream. 100,000 by default.
    pub stream_topics: usize,
    /// Topics of one static stream. 10,000 by default.
    pub static_topics: usize,
    /// The tokens that the bucket of Updates gains each second. 10 by default.
    pub updates_per_second: u32,
    /// The tokens that it holds. 100 by default.
    pub update_burst: u32,
    /// The tokens that the bucket of Pings gains each second. 10 by default.
    pub pings_per_second: u32,
    /// The tokens that it holds. 100 by default.
    pub ping_burst: u32,
}

impl Limits {
    /// The most envelopes in one publish, duplicates included. It cannot be configured.
    pub const PUBLISH_ENVELOPES: usize = 1_000;
    /// The most identity updates among them.
    pub const PUBLISH_IDENTITY_UPDATES: usize = 5;

    /// The size of the page of a Query that asks for this many envelopes (BKD-15).
    pub fn page(&self, asked: usize) -> usize {
        if asked == 0 { self.default_query_limit } else { asked.min(self.query_limit) }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            envelope_bytes: MIB,
            publish_topics: 1_000,
            query_topics: 1_000,
            query_limit: 1_000,
            default_query_limit: 100,
            newest_metadata_topics: 1_000,
            newest_full_topics: 100,
            update_adds: 100_000,
            update_removes: 100_000,
            stream_topics: 100_000,
            static_topics: 10_000,
            updates_per_second: 10,
            update_burst: 100,
            pings_per_second: 10,
            ping_burst: 100,
        }
    }
}
