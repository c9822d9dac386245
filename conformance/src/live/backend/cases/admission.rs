//! What a publish is refused for, and what it is not.

use bytes::Bytes;
use lockstep_reference::wire::backend::publish_error::Reason;
use lockstep_reference::wire::backend::{ClientEnvelope, GroupMessage, SealedCommitLogEntry};
use lockstep_reference::wire::{ContentType, private_message};

use crate::harness::{Judged, require};
use crate::live::backend::envelopes::{Group, groups, noise, of_welcome, welcome, welcome_pointer};
use crate::live::backend::rig::Rig;

async fn is_malformed(rig: &Rig, envelope: ClientEnvelope, what: &str) -> Judged {
    rig.refuse(&[envelope], (Reason::MalformedPayload, Some(0)), "BKD-11", what).await
}

async fn is_badly_signed(rig: &Rig, envelope: ClientEnvelope, what: &str) -> Judged {
    rig.refuse(&[envelope], (Reason::InvalidSignature, Some(0)), "BKD-12", what).await
}

/// The envelope that only a signature check can fault comes before one that parsing does.
pub(super) async fn lowest_failing_index(rig: &mut Rig) -> Judged {
    let [group, other] = groups();
    let forged = other.key.sign(group.signed(ContentType::Application, 16)).into_envelope();
    let request = [group.message(), group.message(), forged, ClientEnvelope::default()];
    rig.refuse(
        &request,
        (Reason::InvalidSignature, Some(2)),
        "BKD-10",
        "a publish with two bad envelopes",
    )
    .await
}

pub(super) async fn no_payload(rig: &mut Rig) -> Judged {
    is_malformed(rig, ClientEnvelope::default(), "an envelope without a payload").await
}

pub(super) async fn not_mls(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let data = group.signed(ContentType::Application, 16).data;
    let as_welcome = [&data[..3], &[3], &data[4..]].concat().into();
    for (data, what) in [
        (Bytes::new(), "a group message without data"),
        (data.slice(..data.len() - 1), "an MLS message that is cut short"),
        (as_welcome, "an MLS message of another wire format"),
    ] {
        is_malformed(rig, group.key.message(data).into_envelope(), what).await?;
    }
    Ok(())
}

pub(super) async fn short_group_id(rig: &mut Rig) -> Judged {
    let data = private_message(&noise(16), 0, ContentType::Application, &noise(16));
    is_malformed(rig, Group::fresh().key.message(data).into_envelope(), "a group id of 16 bytes")
        .await
}

pub(super) async fn malformed_welcome(rig: &mut Rig) -> Judged {
    is_malformed(rig, welcome(&noise(31)), "an installation key of 31 bytes").await?;
    is_malformed(rig, welcome_pointer(&noise(33)), "an installation key of 33 bytes").await?;
    is_malformed(rig, of_welcome(None), "a welcome without a version").await
}

pub(super) async fn malformed_log_entry(rig: &mut Rig) -> Judged {
    let key = Group::fresh().key;
    let valid = key.entry(noise(12), noise(16));
    for (entry, what) in [
        (key.entry(noise(11), noise(16)), "a nonce of 11 bytes"),
        (key.entry(noise(12), noise(15)), "a ciphertext of 15 bytes"),
        (SealedCommitLogEntry { signature: noise(63), ..valid.clone() }, "a signature of 63 bytes"),
        (
            SealedCommitLogEntry { commit_log_id: noise(31), ..valid },
            "a commit log's id of 31 bytes",
        ),
    ] {
        is_malformed(rig, entry.into_envelope(), what).await?;
    }
    Ok(())
}

/// Epochs that fall and jump, two commits for one epoch, and bytes after the message.
pub(super) async fn no_further_checks(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    for (epoch, trailing) in [(7, 0), (7, 0), (0, 0), (u64::MAX, 0), (8, 5)] {
        let data = private_message(&group.key.id(), epoch, ContentType::Commit, &noise(16));
        rig.publish_one(group.key.message([data, noise(trailing)].concat().into()).into_envelope())
            .await?;
    }
    rig.verify(&group.topic, "BKD-11").await.map(drop)
}

/// Each kind of sender has a header of its own (RFC 9420, section 6).
pub(super) async fn public_messages(rig: &mut Rig) -> Judged {
    const MEMBER: &[u8] = &[1, 0, 0, 0, 2];
    const EXTERNAL: &[u8] = &[2, 0, 0, 0, 0];
    const NEW_MEMBER_COMMIT: &[u8] = &[4];
    // The removal of leaf 1, and a commit with no proposal and no path.
    const PROPOSAL: &[u8] = &[2, 0, 3, 0, 0, 0, 1];
    const COMMIT: &[u8] = &[3, 0, 0];

    let group = Group::fresh();
    for (sender, content) in
        [(MEMBER, PROPOSAL), (MEMBER, COMMIT), (EXTERNAL, PROPOSAL), (NEW_MEMBER_COMMIT, COMMIT)]
    {
        let header = [&[0; 8][..], sender, &[0]].concat();
        let mut data = [&[0, 1, 0, 1, 32][..], &group.key.id(), &header, content].concat();
        // A signature, and the tags that this sender and this content have.
        for _ in 0..1 + usize::from(content == COMMIT) + usize::from(sender == MEMBER) {
            data.push(32);
            data.extend(noise(32));
        }
        let meta = rig.publish(&[group.key.message(data.into()).into_envelope()]).await?.remove(0);
        require!(
            meta.is_commit_or_proposal,
            "BKD-6",
            "a public commit or proposal is not marked as one"
        );
    }
    rig.verify(&group.topic, "BKD-11").await.map(drop)
}

pub(super) async fn signature_by_another_key(rig: &mut Rig) -> Judged {
    let [group, other] = groups();
    let forged = other.key.sign(group.signed(ContentType::Application, 16));
    is_badly_signed(rig, forged.into_envelope(), "a message that another group's key has signed")
        .await?;
    rig.verify(&group.topic, "BKD-12").await.map(drop)
}

/// The true message is stored first, in case a backend takes the others for its duplicates.
pub(super) async fn signature_covers_every_field(rig: &mut Rig) -> Judged {
    let group = Group::fresh();
    let message = group.signed(ContentType::Application, 16);
    rig.publish_one(message.clone().into_envelope()).await?;
    let longer = [message.data.clone(), noise(1)].concat().into();
    for (changed, what) in [
        (
            GroupMessage { should_push: true, ..message.clone() },
            "a message whose should_push was changed",
        ),
        (
            GroupMessage { sender_hmac: noise(32), ..message.clone() },
            "a message whose sender_hmac was changed",
        ),
        (GroupMessage { data: longer, ..message }, "a message whose data was changed"),
    ] {
        is_badly_signed(rig, changed.into_envelope(), what).await?;
    }
    Ok(())
}

/// With the neutral point as the key and as R, and an S of 0, a check that is not strict passes any message.
pub(super) async fn key_of_small_order(rig: &mut Rig) -> Judged {
    let neutral = [&[1][..], &[0; 31]].concat();
    let message = GroupMessage {
        data: private_message(&neutral, 0, ContentType::Application, &noise(16)),
        signature: [neutral, vec![0; 32]].concat().into(),
        ..GroupMessage::default()
    };
    is_badly_signed(rig, message.into_envelope(), "a message under a key of small order").await
}

pub(super) async fn log_entry_signature(rig: &mut Rig) -> Judged {
    let entry = Group::fresh().key.entry(noise(12), noise(16));
    for (changed, what) in [
        (
            SealedCommitLogEntry { nonce: noise(12), ..entry.clone() },
            "an entry whose nonce was changed",
        ),
        (
            SealedCommitLogEntry { ciphertext: noise(16), ..entry },
            "an entry whose ciphertext was changed",
        ),
    ] {
        is_badly_signed(rig, changed.into_envelope(), what).await?;
    }
    Ok(())
}
