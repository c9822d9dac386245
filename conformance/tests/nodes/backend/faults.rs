//! For each case, a fault that it must fail, and the requirement that the failure must name.

use std::collections::HashSet;
use std::sync::Mutex;

use lockstep_reference::wire::backend::client_envelope::Payload;
use lockstep_reference::wire::backend::subscribe_response::Messages;
use lockstep_reference::wire::backend::*;
use prost::Message;
use tonic::Status;

use super::proxy::Fault::{self, Accepts, IgnoresHalfClose, OneByOne};
use super::proxy::{Ask, Frame, StaticFrame};

/// Changes each of the metas of a response.
macro_rules! metas {
    ($meta:ident => $change:expr) => {
        Fault::Metas(|metas| {
            for $meta in metas {
                $change;
            }
        })
    };
}

/// Changes each Update.
macro_rules! updates {
    ($update:ident => $change:expr) => {
        Fault::Request(|request| {
            if let Some(Ask::Update($update)) = request {
                $change;
            }
        })
    };
}

/// Changes each frame that matches.
macro_rules! frames {
    ($kind:ident, $pattern:pat => $change:expr) => {
        Fault::$kind(|mut frame| {
            if let $pattern = &mut frame {
                $change;
            }
            vec![frame]
        })
    };
}

macro_rules! drops {
    ($kind:ident, $pattern:pat) => {
        Fault::$kind(|frame| if matches!(frame, $pattern) { Vec::new() } else { vec![frame] })
    };
}

pub(super) const FAULTS: &[(&str, &str, Fault)] = &[
    ("configuration", "BKD-33", Fault::Configuration(|it| it.identifier.clear())),
    ("ids-are-unique", "BKD-1", metas!(meta => meta.cursor = cursor(1))),
    (
        "ids-do-not-change",
        "BKD-1",
        metas!(meta => meta.cursor = cursor(meta.mark().id + 1_000_000)),
    ),
    (
        "later-publish-comes-later",
        "BKD-2",
        metas!(meta => meta.cursor = cursor(meta.mark().id - 1_000_000 * kind(meta))),
    ),
    ("concurrent-publishes", "BKD-3", Fault::Page(|page| page.envelopes.reverse())),
    ("own-writes", "BKD-4", Fault::Page(|page| _ = page.envelopes.pop())),
    ("payload-is-kept", "BKD-6", Fault::Page(drop_hmacs)),
    ("topic-follows-payload", "BKD-6", metas!(meta => meta.topic = None)),
    ("one-time-for-a-request", "BKD-6", metas!(meta => meta.server_ns += meta.mark().id)),
    (
        "commits-are-marked",
        "BKD-6",
        metas!(meta => meta.is_commit_or_proposal = meta.expiry_ns == 0),
    ),
    ("commits-never-expire", "BKD-6", metas!(meta => meta.expiry_ns = meta.server_ns + 1)),
    ("all-or-nothing", "BKD-7", OneByOne),
    ("metas-in-order", "BKD-8", Fault::Metas(|metas| metas.sort_by_key(|meta| meta.mark().topic))),
    ("duplicate", "BKD-9", Fault::Metas(number_repeats_anew)),
    ("duplicate-in-one-request", "BKD-8", Fault::Envelopes(|envelopes| envelopes.truncate(2))),
    ("concurrent-duplicates", "BKD-9", Fault::Metas(number_repeats_anew)),
    ("duplicate-in-another-encoding", "BKD-9", Fault::Metas(number_repeats_anew)),
    ("near-duplicate", "BKD-6", metas!(meta => meta.message_hash = hash_of_nothing())),
    ("lowest-failing-index", "BKD-10", Fault::Envelopes(|envelopes| envelopes.reverse())),
    ("no-payload", "BKD-10", Fault::Status(|status| Status::invalid_argument(status.message()))),
    ("not-mls", "BKD-11", Accepts("cut short")),
    ("short-group-id", "BKD-11", Accepts("the group's id")),
    ("malformed-welcome", "BKD-11", Accepts("the installation key")),
    ("malformed-log-entry", "BKD-11", Accepts("a nonce of 12")),
    ("no-further-checks", "BKD-11", Fault::Envelopes(cut_trailing_bytes)),
    ("public-messages", "BKD-6", metas!(meta => meta.is_commit_or_proposal = false)),
    ("signature-by-another-key", "BKD-12", Accepts("not by the topic's key")),
    ("signature-covers-every-field", "BKD-12", Fault::Envelopes(clear_should_push)),
    ("key-of-small-order", "BKD-12", Accepts("not by the topic's key")),
    ("log-entry-signature", "BKD-12", Accepts("not by the topic's key")),
    ("cursor-is-exclusive", "BKD-14", Fault::Query(|query| lower(&mut query.queries))),
    (
        "limit-counts-all-topics",
        "BKD-14",
        Fault::Query(|query| query.limit *= query.queries.len() as u32),
    ),
    (
        "full-last-page",
        "BKD-14",
        Fault::Page(|page| {
            page.continuation = Some(Continuation { has_more: page.envelopes.len() == 2 })
        }),
    ),
    ("default-limit", "BKD-15", Fault::Query(|query| query.limit = u32::MAX)),
    ("limit-is-clamped", "BKD-15", Fault::Query(|query| query.limit = 0)),
    ("repeated-topic", "BKD-16", Fault::Query(|query| query.queries.truncate(1))),
    ("key-packages-are-not-paged", "BKD-17", Accepts("key packages")),
    ("newest-is-the-head", "BKD-18", Fault::Newest(Vec::clear)),
    ("duplicate-is-not-new", "BKD-18", Fault::Newest(|results| give_the_one_before(results))),
    (
        "newest-leaves-out-empty-topics",
        "BKD-18",
        Fault::Newest(|results| results.push(Default::default())),
    ),
    (
        "newest-has-the-envelope-if-asked",
        "BKD-18",
        Fault::Newest(|results| results[0].envelope = None),
    ),
    ("malformed-topics", "BKD-19", Accepts("32 bytes")),
    ("highest-cursor", "BKD-19", Accepts("above 2^63")),
    ("started-first", "BKD-20", drops!(Frame, Frame::Started(_))),
    (
        "history-then-live",
        "BKD-24",
        frames!(Frame, Frame::Messages(it) => it.envelopes.truncate(1)),
    ),
    ("resume-from-a-cursor", "BKD-24", updates!(update => lower(&mut update.adds))),
    (
        "publish-during-catch-up",
        "BKD-24",
        frames!(Frame, Frame::Messages(it) => it.envelopes.push(it.envelopes[0].clone())),
    ),
    (
        "targets",
        "BKD-22",
        frames!(Frame, Frame::Applied(it) => it.added_targets[0].through_sequence_id = 0),
    ),
    ("updates-in-order", "BKD-22", Fault::Frame(drop_empty_applied)),
    (
        "add-again",
        "BKD-22",
        frames!(Frame, Frame::Applied(it) => it.added_targets.resize(1, CatchupTarget::default())),
    ),
    ("remove", "BKD-23", updates!(update => update.removes.clear())),
    ("reset", "BKD-22", updates!(update => update.removes.clear())),
    ("update-ids", "BKD-21", Accepts("must be above")),
    ("topic-named-twice", "BKD-21", updates!(update => update.adds.dedup())),
    (
        "unset-request",
        "BKD-21",
        Fault::Request(|request| _ = request.get_or_insert(Ask::Pong(Pong::default()))),
    ),
    ("malformed-update", "BKD-19", updates!(update => update.removes.clear())),
    ("half-close", "BKD-29", IgnoresHalfClose),
    ("no-topic-left", "BKD-29", Fault::Request(end_at_a_remove)),
    ("fair-catch-up", "BKD-31", Fault::Frame(one_frame_each)),
    (
        "static-stream",
        "BKD-30",
        frames!(StaticFrame, StaticFrame::Started(it) => it.targets.retain(|it| it.through_sequence_id > 0)),
    ),
    ("static-refusals", "BKD-30", Accepts("needs a topic")),
    ("kinds-are-apart", "BKD-14", Fault::Query(read_welcomes_too)),
    ("streams-are-apart", "BKD-24", Fault::SharedRegistrations),
    ("pong", "BKD-26", frames!(Frame, Frame::Pong(it) => it.nonce &= 0xffff_ffff)),
    ("idle-ping", "BKD-25", drops!(Frame, Frame::Ping(_))),
    ("missed-pong", "BKD-27", Accepts("not answered")),
    ("static-keepalive", "BKD-25", drops!(StaticFrame, StaticFrame::Keepalive(_))),
    ("whole-burst", "BKD-28", Fault::Configuration(|it| limits(it).max_ping_burst *= 50)),
    ("ping-rate", "BKD-28", Accepts("Pings come too fast")),
    ("update-rate", "BKD-28", Fault::Status(|status| Status::invalid_argument(status.message()))),
    ("envelope-size", "BKD-13", Fault::Configuration(|it| limits(it).max_envelope_bytes += 1)),
    ("envelope-count", "BKD-13", Accepts("envelopes in one publish")),
    ("publish-topics", "BKD-13", Fault::Configuration(|it| limits(it).max_publish_topics -= 1)),
    (
        "request-size",
        "BKD-32",
        Fault::Status(|status| Status::resource_exhausted(status.message())),
    ),
    ("query-topics", "BKD-13", Fault::Query(|query| query.queries.truncate(super::TOPICS))),
    ("newest-topics", "BKD-13", Fault::Configuration(|it| limits(it).max_newest_full_topics += 1)),
    ("update-lists", "BKD-13", Fault::Configuration(|it| limits(it).max_update_adds -= 1)),
    ("stream-topics", "BKD-13", Fault::Configuration(|it| limits(it).max_stream_topics -= 1)),
    ("static-topics", "BKD-13", Fault::Configuration(|it| limits(it).max_static_topics += 1)),
    (
        "random-0-1",
        "BKD-24",
        updates!(update => for add in &mut update.adds { add.cursor = cursor(1 << 62) }),
    ),
];

fn cursor(sequence_id: u64) -> Option<Cursor> {
    Some(Cursor { sequence_id })
}

fn kind(meta: &EnvelopeMeta) -> u64 {
    meta.mark().topic.as_bytes()[0].into()
}

fn limits(configuration: &mut GetConfigurationResponse) -> &mut LimitsConfiguration {
    configuration.limits.as_mut().unwrap()
}

/// Makes each cursor inclusive.
fn lower(queries: &mut [TopicQuery]) {
    for cursor in queries.iter_mut().flat_map(|query| &mut query.cursor) {
        cursor.sequence_id = cursor.sequence_id.saturating_sub(1);
    }
}

fn hash_of_nothing() -> Option<MessageHash> {
    Some(MessageHash { hash: Some(message_hash::Hash::Sha256(vec![0; 32].into())) })
}

fn messages<'a>(
    envelopes: impl IntoIterator<Item = &'a mut ClientEnvelope>,
) -> impl Iterator<Item = &'a mut GroupMessage> {
    envelopes.into_iter().filter_map(|envelope| match &mut envelope.payload {
        Some(Payload::GroupMessage(message)) => Some(message),
        _ => None,
    })
}

fn drop_hmacs(page: &mut QueryResponse) {
    for message in messages(page.envelopes.iter_mut().flat_map(|it| &mut it.envelope)) {
        message.sender_hmac.clear();
    }
}

/// As a backend does whose signature leaves that field out.
fn clear_should_push(envelopes: &mut Vec<ClientEnvelope>) {
    for message in messages(envelopes) {
        message.should_push = false;
    }
}

/// The case's messages have 65 bytes, but for the one with more after it.
fn cut_trailing_bytes(envelopes: &mut Vec<ClientEnvelope>) {
    for message in messages(envelopes) {
        message.data.truncate(65);
    }
}

/// As a backend does that stores each copy.
fn number_repeats_anew(metas: &mut Vec<EnvelopeMeta>) {
    static SEEN: Mutex<Option<HashSet<Vec<u8>>>> = Mutex::new(None);
    for meta in metas {
        if !SEEN.lock().unwrap().get_or_insert_default().insert(meta.encode_to_vec()) {
            meta.cursor = cursor(meta.mark().id + 1_000_000);
        }
    }
}

fn drop_empty_applied(frame: Frame) -> Vec<Frame> {
    match frame {
        Frame::Applied(applied) if applied.added_targets.is_empty() => Vec::new(),
        frame => vec![frame],
    }
}

fn end_at_a_remove(request: &mut Option<Ask>) {
    request.take_if(|request| matches!(request, Ask::Update(update) if !update.removes.is_empty()));
}

fn one_frame_each(frame: Frame) -> Vec<Frame> {
    let Frame::Messages(messages) = frame else { return vec![frame] };
    messages
        .envelopes
        .into_iter()
        .map(|it| Frame::Messages(Messages { envelopes: vec![it] }))
        .collect()
}

fn give_the_one_before(results: &mut [query_newest_response::Result]) {
    for meta in results.iter_mut().flat_map(|result| &mut result.meta) {
        meta.cursor = cursor(meta.mark().id - 1);
    }
}

/// As a backend does whose index leaves out the kind.
fn read_welcomes_too(request: &mut QueryRequest) {
    let mut other = request.queries[0].clone();
    if let Some(Topic { topic }) = &mut other.topic {
        *topic = [&[1], &topic[1..]].concat().into();
    }
    request.queries.push(other);
}
