//! Ids, metadata and duplicates.

use futures_util::future::{join, join_all};
use lockstep_reference::backend::{Kind, Mark};
use lockstep_reference::wire::ContentType::{Application, Commit, Proposal};
use lockstep_reference::wire::backend::message_hash::Hash;
use lockstep_reference::wire::backend::{ClientEnvelope, EnvelopeMeta, GroupMessage};
use prost::Message;
use tonic::Code;

use crate::harness::json::Id;
use crate::harness::{Judged, require};
use crate::live::backend::envelopes::{Group, groups, identifier, noise, welcome, welcome_pointer};
use crate::live::backend::rig::{Rig, accepted, refused};

pub(super) async fn ids_are_unique(rig: &mut Rig) -> Judged {
    let [a, b] = groups();
    for envelope in [a.message(), b.message(), welcome(&a.key.id()), a.log_entry()] {
        rig.publish_one(envelope).await?;
    }
    Ok(())
}

pub(super) async fn ids_do_not_change(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    rig.publish(&group.messages(3)).await?;
    rig.verify(&group.topic, "BKD-1").await.map(drop)
}

pub(super) async fn later_publish_comes_later(rig: &mut Rig) -> Judged {
    let [a, b] = groups();
    let mut last = 0;
    for envelope in [a.message(), welcome(&identifier()), b.message(), a.log_entry(), a.message()] {
        let id = rig.publish_one(envelope).await?;
        require!(id > last, "BKD-2", "a publish gets the id {id}, after one that got {last}");
        last = id;
    }
    Ok(())
}

/// A reader pages through a topic while several writers publish to it, and must miss nothing.
pub(super) async fn concurrent_publishes(rig: &mut Rig) -> Judged {
    const WRITERS: usize = 6;
    const ROUNDS: usize = 4;
    let [group, other] = groups();
    let mut read = Vec::new();
    let mut cursor = group.above(0);
    for _ in 0..ROUNDS {
        let requests: Vec<_> = (0..WRITERS).map(|_| [other.message(), group.message()]).collect();
        let writers = join_all(requests.iter().map(|request| rig.api.publish(request)));
        let reader = async {
            for _ in 0..WRITERS {
                let page =
                    accepted(rig.api.query(&[cursor.clone()], 0).await, "BKD-14", "a valid Query")?;
                for Mark { id, .. } in
                    page.envelopes.into_iter().flat_map(|it| it.meta).map(|it| it.mark())
                {
                    cursor.id = cursor.id.max(id);
                    read.push(Id(id));
                }
            }
            Judged::Ok(())
        };
        let (answers, reading) = join(writers, reader).await;
        reading?;
        for (request, answer) in requests.iter().zip(answers) {
            rig.note(request, &accepted(answer, "BKD-11", "a valid publish")?)?;
        }
    }
    let passed: Vec<_> =
        rig.above(&group.topic, 0).iter().copied().filter(|id| id.0 <= cursor.id).collect();
    require!(
        read == passed,
        "BKD-3",
        [passed, read],
        "a reader that follows a topic does not get it as a prefix"
    );
    rig.verify(&group.topic, "BKD-3").await.map(drop)
}

pub(super) async fn own_writes(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let mut last = 0;
    for _ in 0..10 {
        let id = rig.publish_one(group.message()).await?;
        rig.page(&[group.above(last)], 1, 1, "BKD-4").await?;
        last = id;
    }
    Ok(())
}

pub(super) async fn payload_is_kept(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let id = group.key.id();
    let message = GroupMessage {
        sender_hmac: noise(32),
        should_push: true,
        ..group.signed(Application, 300)
    };
    let envelopes = [
        group.key.sign(message).into_envelope(),
        welcome(&id),
        welcome_pointer(&id),
        group.log_entry(),
    ];
    for envelope in envelopes {
        rig.publish_one(envelope).await?;
    }
    for kind in [Kind::Group, Kind::Welcome, Kind::CommitLog] {
        rig.verify(&kind.topic(&id), "BKD-6").await?;
    }
    Ok(())
}

pub(super) async fn topic_follows_payload(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let id = group.key.id();
    for (envelope, kind) in [
        (group.message(), Kind::Group),
        (welcome(&id), Kind::Welcome),
        (welcome_pointer(&id), Kind::Welcome),
        (group.log_entry(), Kind::CommitLog),
    ] {
        let given = rig.publish(&[envelope]).await?[0].mark().topic.to_string();
        let topic = kind.topic(&id).to_string();
        require!(given == topic, "BKD-6", [topic, given], "an envelope gets the wrong topic");
    }
    Ok(())
}

pub(super) async fn one_time_for_a_request(rig: &mut Rig) -> Judged {
    let [a, b] = groups();
    let metas = rig.publish(&[a.messages(10), b.messages(10)].concat()).await?;
    let time = metas[0].server_ns;
    require!(time > 0, "BKD-6", "an envelope has no server_ns");
    require!(
        metas.iter().all(|meta| meta.server_ns == time),
        "BKD-6",
        "the envelopes of one request differ in server_ns"
    );
    Ok(())
}

/// The metadata of an application message, a proposal, a commit and a commit-log entry.
async fn one_of_each(rig: &mut Rig) -> Judged<Vec<EnvelopeMeta>> {
    let group = Group::fresh();
    let messages =
        [Application, Proposal, Commit].map(|content| group.signed(content, 16).into_envelope());
    rig.publish(&[&messages[..], &[group.log_entry()]].concat()).await
}

pub(super) async fn commits_are_marked(rig: &mut Rig) -> Judged {
    let marks: Vec<_> =
        one_of_each(rig).await?.iter().map(|meta| meta.is_commit_or_proposal).collect();
    let expected = [false, true, true, false];
    require!(
        marks == expected,
        "BKD-6",
        [expected, marks],
        "a message, a proposal, a commit and a log entry are marked wrongly"
    );
    Ok(())
}

pub(super) async fn commits_never_expire(rig: &mut Rig) -> Judged {
    let metas = one_of_each(rig).await?;
    require!(
        metas[1..].iter().all(|meta| meta.expiry_ns == 0),
        "BKD-6",
        "a proposal, a commit or a log entry expires"
    );
    Ok(())
}

pub(super) async fn all_or_nothing(rig: &mut Rig) -> Judged {
    let [a, b] = groups();
    let request = [a.message(), b.message(), ClientEnvelope::default(), a.message()];
    refused(
        rig.api.publish(&request).await,
        Code::InvalidArgument,
        "BKD-7",
        "a publish with an empty envelope",
    )?;
    rig.verify(&a.topic, "BKD-7").await?;
    rig.verify(&b.topic, "BKD-7").await.map(drop)
}

/// The topics come in neither sorted order, so a backend that sorts them must sort back.
pub(super) async fn metas_in_order(rig: &mut Rig) -> Judged {
    let mut sorted: [Group; 3] = groups();
    sorted.sort_by(|a, b| a.topic.cmp(&b.topic));
    let order = [1, 2, 0, 1, 0].map(|index| &sorted[index]);
    let metas = rig.publish(&order.map(Group::message)).await?;
    let is_in_order =
        order.iter().zip(&metas).all(|(group, meta)| meta.mark().topic == group.topic);
    require!(is_in_order, "BKD-8", "the metas are not in the order of the envelopes");
    Ok(())
}

fn check_same(first: &EnvelopeMeta, again: &EnvelopeMeta) -> Judged {
    let [id, other] = [first, again].map(|meta| Id(meta.mark().id));
    require!(
        first == again,
        "BKD-9",
        [id, other],
        "a duplicate does not get the metadata of the stored envelope"
    );
    Ok(())
}

pub(super) async fn duplicate(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let message = group.message();
    let first = rig.publish(std::slice::from_ref(&message)).await?;
    let again = rig.publish_under("BKD-9", &[group.message(), message, group.message()]).await?;
    check_same(&first[0], &again[1])?;
    rig.verify(&group.topic, "BKD-9").await.map(drop)
}

pub(super) async fn duplicate_in_one_request(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let message = group.message();
    let metas = rig.publish_under("BKD-9", &[message.clone(), group.message(), message]).await?;
    check_same(&metas[0], &metas[2])?;
    rig.verify(&group.topic, "BKD-9").await.map(drop)
}

pub(super) async fn concurrent_duplicates(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    for _ in 0..3 {
        let request = [group.message()];
        let mut all = Vec::new();
        for answer in join_all((0..6).map(|_| rig.api.publish(&request))).await {
            let metas = accepted(answer, "BKD-9", "a publish that races its own copy")?;
            rig.note(&request, &metas)?;
            all.extend(metas);
        }
        for meta in &all {
            check_same(&all[0], meta)?;
        }
    }
    rig.verify(&group.topic, "BKD-9").await.map(drop)
}

/// The second request spells out that `should_push` is false, which an encoder leaves out.
pub(super) async fn duplicate_in_another_encoding(rig: &mut Rig) -> Judged {
    let message = Group::fresh().signed(Application, 16);
    let first = rig.publish(&[message.clone().into_envelope()]).await?;

    let mut encoded = [message.encode_to_vec(), vec![3 << 3, 0]].concat();
    // The message is field 1 of its envelope, and that is field 1 of the request.
    for _ in 0..2 {
        let inner = std::mem::take(&mut encoded);
        prost::encoding::bytes::encode(1, &inner, &mut encoded);
    }
    let again = accepted(
        rig.api.publish_encoded(encoded.into()).await,
        "BKD-9",
        "a duplicate in another encoding",
    )?;
    check_same(&first[0], &again.first().cloned().unwrap_or_default())
}

/// The hash covers the whole envelope, and not only its MLS message.
pub(super) async fn near_duplicate(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let message = group.signed(Application, 16);
    let pushed = group.key.sign(GroupMessage { should_push: true, ..message.clone() });
    let mut hashes = Vec::new();
    for message in [message, pushed] {
        let meta = rig.publish(&[message.into_envelope()]).await?.remove(0);
        hashes.extend(meta.message_hash.and_then(|it| it.hash).map(|Hash::Sha256(hash)| hash));
    }
    let are_hashes = hashes.len() == 2 && hashes.iter().all(|hash| hash.len() == 32);
    require!(
        are_hashes && hashes[0] != hashes[1],
        "BKD-6",
        "two envelopes do not get two SHA-256 hashes"
    );
    rig.verify(&group.topic, "BKD-9").await.map(drop)
}
