//! What a publish on `xmtp.backend.v1` must satisfy, and what is stored for it.

use std::collections::HashSet;
use std::time::Duration;

use prost::Message;
use sha2::{Digest, Sha256};

use crate::cores::backend::{Kind, Limits, check_count};
use crate::cores::subscribe::Topic;
use crate::shells::node::refusal::too_large;
use crate::shells::node::store::Draft;
use crate::shells::wire::associations::IdentityUpdate;
use crate::shells::wire::backend::client_envelope::Payload;
use crate::shells::wire::backend::publish_error::Reason;
use crate::shells::wire::backend::{self as api, ClientEnvelope, PublishError, welcome_message};
use crate::shells::wire::{ContentType, mls, mls_header};

/// XMTP's default. It is only stated: this node deletes nothing.
pub(super) const RETENTION: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// An envelope that may be stored.
pub(super) struct Admitted {
    pub(super) topic: Topic,
    pub(super) hash: [u8; 32],
    envelope: ClientEnvelope,
    is_commit_or_proposal: bool,
    expires: bool,
}

/// Why one envelope is refused.
struct Fault(Reason, String);

fn malformed(problem: impl ToString) -> Fault {
    Fault(Reason::MalformedPayload, problem.to_string())
}

/// Admits all the envelopes of a request, or names the first that fails (BKD-7, BKD-10).
pub(super) fn admit(
    envelopes: Vec<ClientEnvelope>,
    limits: &Limits,
) -> Result<Vec<Admitted>, PublishError> {
    let updates =
        envelopes.iter().filter(|it| matches!(it.payload, Some(Payload::IdentityUpdate(_))));
    check_bound(envelopes.len(), Limits::PUBLISH_ENVELOPES, "envelopes in one publish")?;
    check_bound(
        updates.count(),
        Limits::PUBLISH_IDENTITY_UPDATES,
        "identity updates in one publish",
    )?;

    let mut admitted = Vec::with_capacity(envelopes.len());
    for (index, envelope) in (0..).zip(envelopes) {
        admitted.push(admit_one(envelope, limits).map_err(|Fault(reason, message)| {
            PublishError { index: Some(index), reason: reason.into(), message }
        })?);
    }
    let topics: HashSet<_> = admitted.iter().map(|envelope| &envelope.topic).collect();
    check_bound(topics.len(), limits.publish_topics, "topics in one publish")?;
    Ok(admitted)
}

fn check_bound(count: usize, limit: usize, what: &'static str) -> Result<(), PublishError> {
    check_count(count, limit, what).map_err(too_large)
}

/// A duplicate has the bytes of an envelope that has passed, and none of these checks depends on time or on the
/// store. So it passes too, unless a bound has been lowered (BKD-9).
fn admit_one(envelope: ClientEnvelope, limits: &Limits) -> Result<Admitted, Fault> {
    check_count(envelope.encoded_len(), limits.envelope_bytes, "bytes in one envelope")
        .map_err(|error| Fault(Reason::TooLarge, error.to_string()))?;
    let mut is_commit_or_proposal = false;
    let (kind, id) = match envelope
        .payload
        .as_ref()
        .ok_or_else(|| malformed("the envelope has no payload"))?
    {
        Payload::GroupMessage(message) => {
            let header = mls_header(&message.data).map_err(malformed)?;
            mls::ciphertext(&message.data).map_err(malformed)?;
            let group = identifier(header.group_id, "the group's id")?;
            check_signature(&message.signature, || api::is_signed_message(&group, message))?;
            is_commit_or_proposal = header.content_type != ContentType::Application;
            (Kind::Group, group)
        }
        Payload::WelcomeMessage(welcome) => {
            let key = match welcome
                .version
                .as_ref()
                .ok_or_else(|| malformed("the welcome has no version"))?
            {
                welcome_message::Version::V1(welcome) => &welcome.installation_key,
                welcome_message::Version::WelcomePointer(pointer) => &pointer.installation_key,
            };
            (Kind::Welcome, identifier(key, "the installation key")?)
        }
        Payload::KeyPackage(package) => {
            let key =
                mls::installation_key(&package.key_package_tls_serialized).map_err(malformed)?;
            (Kind::KeyPackage, identifier(key, "the package's signature key")?)
        }
        Payload::IdentityUpdate(update) => {
            let inbox = IdentityUpdate::decode(update.clone()).map_err(malformed)?.inbox_id;
            (Kind::Identity, identifier(&hex::decode(inbox).map_err(malformed)?, "the inbox's id")?)
        }
        Payload::SealedCommitLogEntry(entry) => {
            let log = identifier(&entry.commit_log_id, "the commit log's id")?;
            if entry.nonce.len() != 12 || entry.ciphertext.len() < 16 {
                return Err(malformed(
                    "an entry needs a nonce of 12 bytes and a ciphertext of at least 16",
                ));
            }
            check_signature(&entry.signature, || api::is_signed_entry(&log, entry))?;
            (Kind::CommitLog, log)
        }
    };
    Ok(Admitted {
        topic: kind.topic(&id),
        hash: Sha256::digest(envelope.encode_to_vec()).into(),
        envelope,
        is_commit_or_proposal,
        expires: !is_commit_or_proposal && !matches!(kind, Kind::Identity | Kind::CommitLog),
    })
}

fn identifier(bytes: &[u8], what: &str) -> Result<[u8; 32], Fault> {
    bytes.try_into().map_err(|_| malformed(format!("{what} has {} bytes, and not 32", bytes.len())))
}

fn check_signature(signature: &[u8], verifies: impl FnOnce() -> bool) -> Result<(), Fault> {
    if signature.len() != 64 {
        return Err(malformed(format!("the signature has {} bytes, and not 64", signature.len())));
    }
    if !verifies() {
        return Err(Fault(
            Reason::InvalidSignature,
            "the signature is not by the topic's key".into(),
        ));
    }
    Ok(())
}

impl Admitted {
    /// `server_ns` is the same for all of a request (BKD-6).
    pub(super) fn into_draft(self, server_ns: u64) -> Draft {
        let mut meta = api::EnvelopeMeta {
            cursor: None,
            server_ns,
            message_hash: Some(api::MessageHash {
                hash: Some(api::message_hash::Hash::Sha256(self.hash.to_vec().into())),
            }),
            topic: Some((&self.topic).into()),
            expiry_ns: if self.expires {
                server_ns.saturating_add(RETENTION.as_nanos() as u64)
            } else {
                0
            },
            is_commit_or_proposal: self.is_commit_or_proposal,
        };
        Draft {
            topic: self.topic,
            digest: Some(self.hash),
            seal: Box::new(move |position| {
                meta.cursor = Some(api::Cursor { sequence_id: position.id });
                api::ServerEnvelope { meta: Some(meta), envelope: Some(self.envelope) }
                    .encode_to_vec()
                    .into()
            }),
        }
    }
}
