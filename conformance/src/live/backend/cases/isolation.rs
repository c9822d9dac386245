//! What must not leak: between topics that share an identifier, and between streams that share a topic.

use lockstep_reference::backend::{Kind, Request};

use crate::harness::Judged;
use crate::live::backend::call::Call;
use crate::live::backend::envelopes::{Group, from_start, groups, welcome};
use crate::live::backend::rig::Rig;

/// Publishes to a registered topic, and waits for that. What was wrongly sent before comes first.
pub(super) async fn flush(rig: &mut Rig, call: &mut Call, registered: &Group) -> Judged {
    call.settle(rig).await?;
    rig.publish_one(registered.message()).await?;
    call.settle(rig).await
}

pub(super) async fn kinds_are_apart(rig: &mut Rig) -> Judged {
    let [group, sentinel] = groups();
    let id = group.key.id();
    let topics =
        [Kind::Group, Kind::Welcome, Kind::CommitLog, Kind::Identity].map(|kind| kind.topic(&id));
    rig.publish(&[group.message(), welcome(&id), group.log_entry()]).await?;
    for topic in topics.chunks(1) {
        let mut call = rig.subscribe().await?;
        call.add(&[from_start(topic), vec![sentinel.above(0)]].concat());
        call.settle(rig).await?;
        rig.publish(&[welcome(&id), group.log_entry(), group.message()]).await?;
        flush(rig, &mut call, &sentinel).await?;
        rig.verify(&topic[0], "BKD-14").await?;
    }
    rig.await_replica(&topics).await
}

/// Other streams leave a topic in every way there is, and those that stay must not notice.
pub(super) async fn streams_are_apart(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let mut staying = [rig.subscribe().await?, rig.subscribe_static(&[group.above(0)]).await?];
    staying[0].add(&[group.above(0)]);
    let ways: [fn(&mut Call, &Group); 4] = [
        |call, group| call.update(&[], std::slice::from_ref(&group.topic)),
        |call, _| call.half_close(),
        |call, _| call.send(Request::Unset),
        // Dropping a call cancels it.
        |_, _| {},
    ];
    for leave in ways {
        let mut leaving = rig.subscribe().await?;
        leaving.add(&[group.above(0)]);
        leaving.settle(rig).await?;
        leave(&mut leaving, &group);
        leaving.settle(rig).await?;
        drop(leaving);
        for call in &mut staying {
            flush(rig, call, &group).await?;
        }
    }
    Ok(())
}
