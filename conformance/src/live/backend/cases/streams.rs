//! Updates, delivery, and the static stream.

use lockstep_reference::backend::{Kind, Request, Update};

use super::isolation::flush;
use super::query::malformed;
use crate::harness::json::Id;
use crate::harness::{Judged, require};
use crate::live::backend::call::Call;
use crate::live::backend::envelopes::{
    Group, from_start, groups, identifier, welcome, welcome_of_length,
};
use crate::live::backend::rig::Rig;

/// Sends these on a stream of their own. The monitor knows which must end it.
async fn on_new_stream(rig: &Rig, requests: impl IntoIterator<Item = Request>) -> Judged {
    let mut call = rig.subscribe().await?;
    for request in requests {
        call.send(request);
        call.settle(rig).await?;
    }
    Ok(())
}

fn empty_update(id: u64) -> Request {
    Request::Update(Update { id, ..Update::default() })
}

pub(super) async fn started_first(rig: &mut Rig) -> Judged {
    let mut call = rig.subscribe().await?;
    call.settle(rig).await?;
    require!(!call.keepalive().is_zero(), "BKD-20", "Started gives no keepalive interval");
    Ok(())
}

pub(super) async fn history_then_live(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let id = group.key.id();
    rig.publish(&[group.message(), welcome(&id), group.message(), group.log_entry()]).await?;
    let mut call = rig.subscribe().await?;
    call.add(&from_start(
        &[Kind::Group, Kind::Welcome, Kind::CommitLog, Kind::KeyPackage]
            .map(|kind| kind.topic(&id)),
    ));
    call.settle(rig).await?;
    rig.publish(&[group.log_entry(), group.message(), welcome(&id)]).await?;
    flush(rig, &mut call, &group).await
}

pub(super) async fn resume_from_a_cursor(rig: &mut Rig) -> Judged {
    let [middle, head, ahead] = groups();
    let metas = rig.publish(&[&middle, &head, &middle, &head].map(Group::message)).await?;
    let mut call = rig.subscribe().await?;
    call.add(&[
        middle.above(metas[0].mark().id),
        head.above(metas[3].mark().id),
        ahead.above((1 << 63) - 1),
    ]);
    call.settle(rig).await?;
    rig.publish(&[ahead.message(), head.message()]).await?;
    flush(rig, &mut call, &middle).await
}

/// Each topic is added while a publish to it is on its way.
pub(super) async fn publish_during_catch_up(rig: &mut Rig) -> Judged {
    let all: [Group; 8] = groups();
    let mut call = rig.subscribe().await?;
    for group in &all {
        rig.publish(&group.messages(3)).await?;
        call.add(&[group.above(0)]);
        for _ in 0..2 {
            rig.publish_one(group.message()).await?;
        }
    }
    flush(rig, &mut call, &all[0]).await
}

fn check_targets(rig: &Rig, call: &Call, groups: &[&Group], rule: &'static str) -> Judged {
    let heads: Vec<_> = groups.iter().map(|group| Id(rig.head(&group.topic))).collect();
    require!(
        call.targets() == heads,
        rule,
        [heads, call.targets()],
        "the targets are not the heads"
    );
    Ok(())
}

pub(super) async fn targets(rig: &mut Rig) -> Judged {
    let [a, b, empty] = groups();
    rig.publish(&[&a, &b, &a, &b].map(Group::message)).await?;
    rig.await_replica(&[a.topic.clone(), b.topic.clone()]).await?;
    let mut call = rig.subscribe().await?;
    call.add(&[b.above(0), empty.above(0), a.above(rig.head(&b.topic))]);
    call.settle(rig).await?;
    check_targets(rig, &call, &[&b, &empty, &a], "BKD-22")
}

/// An Update that needs no read must not overtake one that does.
pub(super) async fn updates_in_order(rig: &mut Rig) -> Judged {
    let [a, b] = groups();
    let mut call = rig.subscribe().await?;
    call.add(&[a.above(0)]);
    call.update(&[], &[]);
    call.add(&[b.above(0), a.above(0)]);
    call.update(&[], &[Group::fresh().topic]);
    call.settle(rig).await
}

pub(super) async fn add_again(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let first = rig.publish(&group.messages(3)).await?[0].mark().id;
    let mut call = rig.subscribe().await?;
    for cursor in [first, 0, (1 << 63) - 1] {
        call.add(&[group.above(cursor)]);
        flush(rig, &mut call, &group).await?;
    }
    Ok(())
}

pub(super) async fn remove(rig: &mut Rig) -> Judged {
    let [kept, removed] = groups();
    let mut call = rig.subscribe().await?;
    call.add(&[kept.above(0), removed.above(0)]);
    flush(rig, &mut call, &removed).await?;
    call.update(&[], std::slice::from_ref(&removed.topic));
    call.settle(rig).await?;
    rig.publish_one(removed.message()).await?;
    flush(rig, &mut call, &kept).await
}

pub(super) async fn reset(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let metas = rig.publish(&group.messages(4)).await?;
    let mut call = rig.subscribe().await?;
    call.add(&[group.above(metas[2].mark().id)]);
    for cursor in [metas[0].mark().id, 0] {
        call.update(&[], std::slice::from_ref(&group.topic));
        call.add(&[group.above(cursor)]);
        flush(rig, &mut call, &group).await?;
    }
    Ok(())
}

pub(super) async fn update_ids(rig: &mut Rig) -> Judged {
    for ids in [&[1, 5, u64::MAX][..], &[0], &[3, 3], &[3, 2]] {
        on_new_stream(rig, ids.iter().copied().map(empty_update)).await?;
    }
    Ok(())
}

pub(super) async fn topic_named_twice(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    for (adds, removes) in [(2, 0), (1, 1), (0, 2)] {
        let update = Update {
            id: 1,
            adds: vec![group.above(0); adds],
            removes: vec![group.topic.clone(); removes],
        };
        on_new_stream(rig, [Request::Update(update)]).await?;
    }
    Ok(())
}

pub(super) async fn unset_request(rig: &mut Rig) -> Judged {
    on_new_stream(rig, [empty_update(1), Request::Unset]).await
}

pub(super) async fn malformed_update(rig: &mut Rig) -> Judged {
    let mut updates =
        vec![Update { id: 1, adds: vec![Group::fresh().above(1 << 63)], removes: Vec::new() }];
    for (topic, _) in malformed() {
        let topics = vec![topic];
        updates.push(Update { id: 1, adds: from_start(&topics), removes: Vec::new() });
        updates.push(Update { id: 1, adds: Vec::new(), removes: topics });
    }
    for update in updates {
        on_new_stream(rig, [Request::Update(update)]).await?;
    }
    Ok(())
}

pub(super) async fn half_close(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let mut call = rig.subscribe().await?;
    call.add(&[group.above(0)]);
    flush(rig, &mut call, &group).await?;
    call.half_close();
    call.settle(rig).await
}

pub(super) async fn no_topic_left(rig: &mut Rig) -> Judged {
    let [first, second] = groups();
    let mut call = rig.subscribe().await?;
    call.add(&[first.above(0)]);
    call.update(&[], &[first.topic]);
    call.settle(rig).await?;
    call.add(&[second.above(0)]);
    flush(rig, &mut call, &second).await
}

/// Each topic has more history than a frame of 2 MiB holds.
pub(super) async fn fair_catch_up(rig: &mut Rig) -> Judged {
    let length = (rig.limits.max_envelope_bytes as usize).min(800 << 10);
    let keys = [identifier(), identifier(), identifier()];
    for key in &keys {
        for _ in 0..6 {
            rig.publish_one(welcome_of_length(key, length)).await?;
        }
    }
    let topics = keys.map(|key| Kind::Welcome.topic(&key));
    rig.await_replica(&topics).await?;
    let mut call = rig.subscribe().await?;
    call.add(&from_start(&topics));
    call.settle(rig).await
}

pub(super) async fn static_stream(rig: &mut Rig) -> Judged {
    let [a, b, empty] = groups();
    let metas = rig.publish(&[&a, &b, &a, &b].map(Group::message)).await?;
    rig.await_replica(&[a.topic.clone(), b.topic.clone()]).await?;
    let mut call =
        rig.subscribe_static(&[b.above(metas[1].mark().id), empty.above(0), a.above(0)]).await?;
    call.settle(rig).await?;
    check_targets(rig, &call, &[&b, &empty, &a], "BKD-30")?;
    flush(rig, &mut call, &empty).await
}

pub(super) async fn static_refusals(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let [(short, _), ..] = malformed();
    for topics in [
        Vec::new(),
        vec![group.above(0), group.above(1)],
        from_start(&[short]),
        vec![group.above(1 << 63)],
    ] {
        rig.subscribe_static(&topics).await?.settle(rig).await?;
    }
    Ok(())
}
