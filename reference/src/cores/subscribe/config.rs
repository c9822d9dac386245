//! What a node chooses before it opens a stream.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// Which of XMTP's two APIs a stream speaks. It displays and parses as `v3` or `d14n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = String, parse_err_fn = unknown_binding)]
#[non_exhaustive]
pub enum Binding {
    /// `xmtp.mls.api.v1`, with one sequence per topic kind.
    V3,
    /// `xmtp.xmtpv4.message_api`, with one sequence per originator.
    D14n,
}

impl Binding {
    /// Whether topics of `kind` may be named on this binding (SUB-25).
    pub(super) fn serves(self, kind: u8) -> bool {
        match self {
            Self::V3 => kind <= 1,
            Self::D14n => kind <= 5,
        }
    }
}

fn unknown_binding(_: &str) -> String {
    "choose from: v3, d14n".into()
}

/// The settings of one stream. An envelope's size is the length of its payload.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// The API that the stream speaks.
    pub binding: Binding,
    /// K, the length of every timer. 30 s by default.
    pub keepalive: Duration,
    /// The most rows to ask the store for at once. 2,000 by default, and 0 counts as 1.
    pub page_rows: usize,
    /// The size at which frames are split (SUB-30). 2 MiB by default.
    pub frame_bytes: usize,
    /// The size above which an envelope is skipped (SUB-31). 25 MiB by default.
    pub message_bytes: usize,
    /// What the client may ask for.
    pub limits: Limits,
}

impl Config {
    /// The specification's defaults.
    pub fn new(binding: Binding) -> Self {
        Self {
            binding,
            keepalive: Duration::from_secs(30),
            page_rows: 2_000,
            frame_bytes: 2 * MIB,
            message_bytes: 25 * MIB,
            limits: Limits::default(),
        }
    }
}

/// The most that one stream may use. Passing a limit ends the stream (SUB-29).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Adds in one Mutate, duplicates included. 100,000 by default.
    pub adds: usize,
    /// Cursor entries in one Mutate. 1,000,000 by default.
    pub cursor_entries: usize,
    /// Registered topics. 1,000,000 by default.
    pub topics: usize,
    /// Bytes of topics and cursors that the stream keeps. 256 MiB by default.
    ///
    /// An add that takes effect counts its topic's length, 32 bytes, and 16 for each cursor entry:
    /// once while its registration lasts, and once more until its wave ends.
    pub topic_bytes: usize,
    /// Unfinished waves. 256 by default.
    pub waves: usize,
    /// Bytes of held envelopes, over all waves. 64 MiB by default.
    pub gated_bytes: usize,
    /// Mutates in a second that starts with the first of them. 1,000 by default.
    pub mutates_per_second: usize,
    /// Pings in a second that starts with the first of them. 1,000 by default.
    pub pings_per_second: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            adds: 100_000,
            cursor_entries: 1_000_000,
            topics: 1_000_000,
            topic_bytes: 256 * MIB,
            waves: 256,
            gated_bytes: 64 * MIB,
            mutates_per_second: 1_000,
            pings_per_second: 1_000,
        }
    }
}
