//! Each limit that GetConfiguration gives is met exactly, and then passed by one.

use lockstep_reference::backend::Limits;
use lockstep_reference::wire::backend::publish_error::Reason;
use tonic::Code;

use crate::harness::{Judged, Stop, require};
use crate::live::backend::envelopes::{
    fresh_topics, from_start, identifier, welcome, welcome_of_length,
};
use crate::live::backend::rig::{Rig, accepted, refused};

/// The most topics that a case names, and the most bytes that it sends at once.
const MOST_TOPICS: u64 = 250_000;
const MOST_BYTES: u64 = 64 << 20;

/// Skips the case if a limit is too high to be worth reaching.
pub(super) fn affordable(limit: impl Into<u64>, most: u64) -> Judged<usize> {
    match limit.into() {
        limit if limit > most => Err(Stop::skipped(format!(
            "it would have to pass a limit of {limit}, and goes up to {most}"
        ))),
        limit => Ok(limit as usize),
    }
}

/// Skips the case if so many topics would pass the limit on a request's size first.
fn topic_count(rig: &Rig, limit: u32) -> Judged<usize> {
    const BYTES_EACH: u64 = 48;
    affordable(limit, MOST_TOPICS.min(rig.limits.max_request_bytes / BYTES_EACH))
}

pub(super) async fn configuration(rig: &mut Rig) -> Judged {
    let configuration = accepted(rig.api.configuration().await, "BKD-33", "GetConfiguration")?;
    require!(!configuration.identifier.is_empty(), "BKD-33", "the configuration has no identifier");
    Ok(())
}

pub(super) async fn envelope_size(rig: &mut Rig) -> Judged {
    let limit = affordable(
        rig.limits.max_envelope_bytes,
        MOST_BYTES.min(rig.limits.max_request_bytes.saturating_sub(256)),
    )?;
    let key = identifier();
    rig.publish_under("BKD-13", &[welcome_of_length(&key, limit)]).await?;
    let sizes = (limit + 1..).map(|length| welcome_of_length(&key, length));
    let larger = sizes.take(8).find(|envelope| prost::Message::encoded_len(envelope) > limit);
    let request = [welcome(&key), larger.unwrap_or_default()];
    rig.refuse(
        &request,
        (Reason::TooLarge, Some(1)),
        "BKD-13",
        "an envelope above max_envelope_bytes",
    )
    .await
}

/// They are duplicates, which count all the same.
pub(super) async fn envelope_count(rig: &mut Rig) -> Judged {
    let copies = vec![welcome(&identifier()); Limits::PUBLISH_ENVELOPES + 1];
    rig.publish_under("BKD-13", &copies[1..]).await?;
    // XMTP's rate limit admits 1,000 envelopes a minute, and this case is inconclusive if it counts these first.
    rig.refuse(&copies, (Reason::TooLarge, None), "BKD-13", "a publish of 1,001 envelopes").await
}

pub(super) async fn publish_topics(rig: &mut Rig) -> Judged {
    let limit = Limits::PUBLISH_ENVELOPES.min(rig.limits.max_publish_topics as usize);
    let welcomes: Vec<_> = (0..=limit).map(|_| welcome(&identifier())).collect();
    rig.publish_under("BKD-13", &welcomes[1..]).await?;
    rig.refuse(&welcomes, (Reason::TooLarge, None), "BKD-13", "a publish on too many topics").await
}

pub(super) async fn request_size(rig: &mut Rig) -> Judged {
    let limit = affordable(rig.limits.max_request_bytes, MOST_BYTES)?;
    let answer = rig.api.publish(&[welcome_of_length(&identifier(), limit + 16)]).await;
    refused(answer, Code::OutOfRange, "BKD-32", "a request above max_request_bytes").map(drop)
}

/// The one too many is a repeat, which counts all the same.
pub(super) async fn query_topics(rig: &mut Rig) -> Judged {
    let mut cursors = from_start(&fresh_topics(topic_count(rig, rig.limits.max_query_topics)?));
    accepted(rig.api.query(&cursors, 0).await, "BKD-13", "a Query at max_query_topics")?;
    cursors.push(cursors[0].clone());
    refused(
        rig.api.query(&cursors, 0).await,
        Code::InvalidArgument,
        "BKD-13",
        "a Query for too many topics",
    )
    .map(drop)
}

pub(super) async fn newest_topics(rig: &mut Rig) -> Judged {
    for (limit, is_full) in
        [(rig.limits.max_newest_metadata_topics, false), (rig.limits.max_newest_full_topics, true)]
    {
        let topics = fresh_topics(topic_count(rig, limit)? + 1);
        accepted(
            rig.api.newest(&topics[1..], is_full).await,
            "BKD-13",
            "a QueryNewest at its limit",
        )?;
        refused(
            rig.api.newest(&topics, is_full).await,
            Code::InvalidArgument,
            "BKD-13",
            "a QueryNewest for too many topics",
        )?;
    }
    Ok(())
}

/// The monitor knows the limits of a stream, and so which of these must end it.
pub(super) async fn update_lists(rig: &mut Rig) -> Judged {
    let removes = fresh_topics(topic_count(rig, rig.limits.max_update_removes)? + 1);
    let mut call = rig.subscribe().await?;
    for removes in [&removes[1..], &removes] {
        call.update(&[], removes);
        call.settle(rig).await?;
    }
    let mut call = rig.subscribe().await?;
    call.add(&from_start(&fresh_topics(topic_count(rig, rig.limits.max_update_adds)? + 1)));
    call.settle(rig).await
}

/// A full stream exchanges one topic, and then asks for another in exchange for one that it lacks.
pub(super) async fn stream_topics(rig: &mut Rig) -> Judged {
    let topics = fresh_topics(topic_count(rig, rig.limits.max_stream_topics)?);
    let mut call = rig.subscribe().await?;
    // It needs its Updates to fit in one burst.
    let updates = topics.len().div_ceil(rig.limits.max_update_adds as usize) + 2;
    affordable(updates as u64, rig.limits.max_update_burst.into())?;
    for batch in topics.chunks(rig.limits.max_update_adds as usize) {
        call.add(&from_start(batch));
        call.settle(rig).await?;
    }
    for removes in [&topics[..1], &fresh_topics(1)] {
        call.update(&from_start(&fresh_topics(1)), removes);
        call.settle(rig).await?;
    }
    Ok(())
}

pub(super) async fn static_topics(rig: &mut Rig) -> Judged {
    let topics = from_start(&fresh_topics(topic_count(rig, rig.limits.max_static_topics)? + 1));
    for topics in [&topics[1..], &topics] {
        rig.subscribe_static(topics).await?.settle(rig).await?;
    }
    Ok(())
}
