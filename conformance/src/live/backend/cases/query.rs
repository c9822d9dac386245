//! Query and QueryNewest.

use lockstep_reference::backend::{Kind, Mark};
use lockstep_reference::subscribe::Topic;
use lockstep_reference::wire::backend::ServerEnvelope;
use tonic::Code;

use super::bounds::affordable;
use super::isolation::flush;
use crate::harness::{Judged, require};
use crate::live::backend::envelopes::{Group, from_start, groups, identifier, welcome};
use crate::live::backend::rig::{Rig, accepted, refused};

pub(super) async fn cursor_is_exclusive(rig: &mut Rig) -> Judged {
    let [group, other] = groups();
    let metas =
        rig.publish(&[group.message(), other.message(), group.message(), group.message()]).await?;
    for meta in metas {
        rig.read_all(vec![group.above(meta.mark().id)], 100, "BKD-14").await?;
    }
    Ok(())
}

/// Each topic has a cursor of its own.
pub(super) async fn limit_counts_all_topics(rig: &mut Rig) -> Judged {
    let [a, b, c] = groups();
    let metas = rig.publish(&[&a, &b, &a, &c, &b, &a, &b, &a].map(Group::message)).await?;
    let cursors = vec![b.above(metas[4].mark().id), c.above(0), a.above(0)];
    rig.read_all(cursors, 2, "BKD-14").await.map(drop)
}

pub(super) async fn full_last_page(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    rig.publish(&group.messages(4)).await?;
    rig.read_all(vec![group.above(0)], 2, "BKD-14").await.map(drop)
}

/// Gives a topic one envelope more than a page of `size` holds.
async fn overfill(rig: &mut Rig, size: u32) -> Judged<Vec<Mark>> {
    let key = identifier();
    let welcomes: Vec<_> = (0..=affordable(size, 5_000)?).map(|_| welcome(&key)).collect();
    rig.publish_many(&welcomes).await?;
    Ok(from_start(&[Kind::Welcome.topic(&key)]))
}

pub(super) async fn default_limit(rig: &mut Rig) -> Judged {
    let size = rig.limits.default_query_limit;
    let cursors = overfill(rig, size).await?;
    rig.page(&cursors, 0, size as usize, "BKD-15").await?;
    // With one envelope fewer, it is the last page.
    let second = Mark { id: rig.above(&cursors[0].topic, 0)[0].0, ..cursors[0].clone() };
    rig.page(&[second], 0, size as usize, "BKD-15").await.map(drop)
}

pub(super) async fn limit_is_clamped(rig: &mut Rig) -> Judged {
    let size = rig.limits.max_query_limit;
    let cursors = overfill(rig, size).await?;
    rig.page(&cursors, size + 1, size as usize, "BKD-15").await?;
    let second = Mark { id: rig.above(&cursors[0].topic, 0)[0].0, ..cursors[0].clone() };
    rig.page(&[second], u32::MAX, size as usize, "BKD-15").await.map(drop)
}

pub(super) async fn repeated_topic(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let metas = rig.publish(&group.messages(4)).await?;
    let [low, high] = [0, 2].map(|index| metas[index].mark().id);
    for cursors in [&[low, high][..], &[high, low], &[0, high], &[high, 0], &[high, low, high]] {
        rig.read_all(cursors.iter().map(|&id| group.above(id)).collect(), 100, "BKD-16").await?;
    }
    Ok(())
}

pub(super) async fn key_packages_are_not_paged(rig: &mut Rig) -> Judged {
    let topics = [Group::fresh().topic, Kind::KeyPackage.topic(&identifier())];
    let answer = rig.api.query(&from_start(&topics), 0).await;
    refused(answer, Code::InvalidArgument, "BKD-17", "a Query for key packages")?;
    accepted(rig.api.newest(&topics, true).await, "BKD-17", "a QueryNewest for key packages")
        .map(drop)
}

pub(super) async fn newest_is_the_head(rig: &mut Rig) -> Judged {
    let [a, b] = groups();
    rig.publish(&[&a, &b, &a, &b, &b].map(Group::message)).await?;
    rig.await_replica(&[a.topic, b.topic]).await
}

/// A duplicate is not stored, so it is neither the newest envelope nor sent to a stream again.
pub(super) async fn duplicate_is_not_new(rig: &mut Rig) -> Judged {
    let [group, other] = groups();
    let messages = group.messages(2);
    let mut call = rig.subscribe().await?;
    call.add(&[group.above(0), other.above(0)]);
    rig.publish(&messages).await?;
    call.settle(rig).await?;
    rig.publish(&messages[..1]).await?;
    flush(rig, &mut call, &other).await?;
    rig.await_replica(&[group.topic]).await
}

pub(super) async fn newest_leaves_out_empty_topics(rig: &mut Rig) -> Judged {
    let [a, b, empty] = groups();
    rig.publish(&[a.message(), b.message()]).await?;
    rig.await_replica(&[a.topic.clone(), b.topic.clone()]).await?;
    let asked = [&empty, &a, &b, &a].map(|group| group.topic.clone());
    let newest = accepted(rig.api.newest(&asked, false).await, "BKD-18", "a valid QueryNewest")?;

    let mut given = Vec::new();
    for result in newest.results {
        let topic = Topic::from(result.topic.unwrap_or_default());
        let is_its_own = result.meta.is_some_and(|meta| meta.mark().topic == topic);
        require!(is_its_own, "BKD-18", "a result does not have the metadata of its topic");
        given.push(topic.to_string());
    }
    let mut expected = [a.topic.to_string(), b.topic.to_string()];
    expected.sort();
    given.sort();
    require!(
        given == expected,
        "BKD-18",
        [expected, given],
        "the results are not one for each topic with an envelope"
    );
    Ok(())
}

pub(super) async fn newest_has_the_envelope_if_asked(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    rig.publish(&group.messages(2)).await?;
    let topics = [group.topic];
    rig.await_replica(&topics).await?;
    for is_full in [false, true] {
        for result in
            accepted(rig.api.newest(&topics, is_full).await, "BKD-18", "a valid QueryNewest")?
                .results
        {
            let has_envelope = result.envelope.is_some();
            require!(
                has_envelope == is_full,
                "BKD-18",
                [is_full, has_envelope],
                "whether a result has its envelope is wrong"
            );
            if is_full {
                rig.check(&ServerEnvelope { meta: result.meta, envelope: result.envelope })?;
            }
        }
    }
    Ok(())
}

/// Each with what is wrong with it.
pub(super) fn malformed() -> [(Topic, &'static str); 4] {
    let id = identifier();
    [
        (Topic::new([&[0], &id[..16]].concat()), "a topic of 17 bytes"),
        (Topic::new([&[1], &id[..], &[0]].concat()), "a topic of 34 bytes"),
        (Topic::new([&[5], &id[..]].concat()), "a topic of kind 5"),
        (Topic::new(Vec::new()), "an empty topic"),
    ]
}

pub(super) async fn malformed_topics(rig: &mut Rig) -> Judged {
    for (topic, what) in malformed() {
        let topics = [Group::fresh().topic, topic];
        refused(
            rig.api.query(&from_start(&topics), 0).await,
            Code::InvalidArgument,
            "BKD-19",
            what,
        )?;
        refused(rig.api.newest(&topics, false).await, Code::InvalidArgument, "BKD-19", what)?;
    }
    Ok(())
}

pub(super) async fn highest_cursor(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    rig.publish_one(group.message()).await?;
    rig.page(&[group.above((1 << 63) - 1)], 1, 1, "BKD-19").await?;
    let answer = rig.api.query(&[group.above(1 << 63)], 1).await;
    refused(answer, Code::InvalidArgument, "BKD-19", "a cursor of 2^63").map(drop)
}
