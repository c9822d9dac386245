//! One entry of an identity log: its text, and its signatures in both directions.

use std::time::{Duration, SystemTime};

use ed25519_dalek::{SigningKey, VerifyingKey};
use prost::Message;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha512};

use super::proto::{self, ActionKind, MemberKind, SignatureKind};
use super::{Installation, Owner, owner};
use crate::cores::components::InboxId;

/// The context of an installation's Ed25519ph signature, which sets it apart from all that MLS signs.
const CONTEXT: &[u8] = b"IDENTITY UPDATE SIGNATURE";

/// The kind of an Ethereum address. Old updates leave the kind out, and mean the same.
const ETHEREUM: i32 = 1;

/// Each action's signatures cover the text of all, so the work grows with the square of this.
const MAX_ACTIONS: usize = 256;

/// A key that can belong to an inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Member {
    Address(String),
    Installation(Installation),
}

/// Why an update cannot be applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Flaw {
    /// It has a passkey, a contract wallet, a legacy key, or something newer.
    UnknownScheme,
    Invalid,
}

/// What an update does, in order.
#[derive(Clone, Debug)]
pub(super) enum Action {
    Create { address: String, nonce: u64 },
    Add(Member),
    Revoke(Member),
    ChangeRecovery(String),
}

/// An update whose signatures are true. Whether their makers had the right is the log's to say.
pub(super) struct Verified {
    /// Each with the member on whose word it is taken.
    pub(super) actions: Vec<(Action, Member)>,
    pub(super) signatures: Vec<Vec<u8>>,
}

/// The update that makes `installation` one of the owner's inbox, and first creates that if it `is_new`.
pub(in crate::shells::mls) fn grant(
    owner: &Owner,
    installation: &SigningKey,
    is_new: bool,
    time_ns: u64,
) -> Vec<u8> {
    let mut actions = Vec::new();
    if is_new {
        actions.push(Action::Create { address: owner.address(), nonce: owner::NONCE });
    }
    actions.push(Action::Add(Member::Installation(installation.verifying_key().to_bytes())));
    let newcomer = Signer::Installation(installation);
    sign(owner.inbox(), time_ns, &actions, Signer::Owner(owner), newcomer)
}

/// The update by which `owner` takes an installation out of `inbox`.
pub(in crate::shells::mls) fn revoke(
    owner: &Owner,
    inbox: InboxId,
    installation: Installation,
    time_ns: u64,
) -> Vec<u8> {
    let actions = [Action::Revoke(Member::Installation(installation))];
    sign(inbox, time_ns, &actions, Signer::Owner(owner), Signer::Owner(owner))
}

#[derive(Clone, Copy)]
pub(super) enum Signer<'a> {
    Owner(&'a Owner),
    Installation(&'a SigningKey),
}

/// `authority` signs every action, and `newcomer` each addition too.
pub(super) fn sign(
    inbox: InboxId,
    time_ns: u64,
    actions: &[Action],
    authority: Signer,
    newcomer: Signer,
) -> Vec<u8> {
    let text = text(inbox, time_ns, actions);
    let mut update = proto::IdentityUpdate {
        actions: Vec::new(),
        client_timestamp_ns: time_ns,
        inbox_id: hex::encode(inbox.0),
    };
    for action in actions {
        let signature = Some(authority.sign(&text));
        let kind = match action.clone() {
            Action::Create { address, nonce } => ActionKind::CreateInbox(proto::CreateInbox {
                identifier: address,
                nonce,
                signature,
                identifier_kind: ETHEREUM,
            }),
            Action::Add(member) => ActionKind::Add(proto::AddAssociation {
                new_member: Some(member.into()),
                existing_member_signature: signature,
                new_member_signature: Some(newcomer.sign(&text)),
            }),
            Action::Revoke(member) => ActionKind::Revoke(proto::RevokeAssociation {
                member: Some(member.into()),
                recovery_signature: signature,
            }),
            Action::ChangeRecovery(address) => ActionKind::ChangeRecovery(proto::ChangeRecovery {
                identifier: address,
                recovery_signature: signature,
                identifier_kind: ETHEREUM,
            }),
        };
        update.actions.push(proto::IdentityAction { kind: Some(kind) });
    }
    update.encode_to_vec()
}

/// Reads an update of `inbox`, and finds out who has signed it.
pub(super) fn verify(inbox: InboxId, bytes: &[u8]) -> Result<Verified, Flaw> {
    let update = proto::IdentityUpdate::decode(bytes).map_err(|_| Flaw::Invalid)?;
    if update.inbox_id != hex::encode(inbox.0) || update.actions.len() > MAX_ACTIONS {
        return Err(Flaw::Invalid);
    }
    let mut actions = Vec::new();
    let mut signatures = Vec::new();
    for action in update.actions {
        let (action, authority, newcomer) = read_action(action.kind.ok_or(Flaw::UnknownScheme)?)?;
        actions.push(action);
        signatures.push((authority, newcomer));
    }

    let text = text(inbox, update.client_timestamp_ns, &actions);
    let mut verified = Verified { actions: Vec::new(), signatures: Vec::new() };
    for (action, (authority, newcomer)) in actions.into_iter().zip(signatures) {
        let (authority, signature) = signer_of(&text, authority)?;
        verified.signatures.push(signature);
        if let Action::Add(member) = &action {
            let (newcomer, signature) = signer_of(&text, newcomer)?;
            if newcomer != *member {
                return Err(Flaw::Invalid);
            }
            verified.signatures.push(signature);
        }
        verified.actions.push((action, authority));
    }
    Ok(verified)
}

type Signature = Option<proto::Signature>;

/// An action, the signature of its authority, and that of its newcomer.
fn read_action(kind: ActionKind) -> Result<(Action, Signature, Signature), Flaw> {
    Ok(match kind {
        ActionKind::CreateInbox(create) => {
            let address = read_address(create.identifier, create.identifier_kind)?;
            (Action::Create { address, nonce: create.nonce }, create.signature, None)
        }
        ActionKind::Add(add) => (
            Action::Add(read_member(add.new_member)?),
            add.existing_member_signature,
            add.new_member_signature,
        ),
        ActionKind::Revoke(revoke) => {
            (Action::Revoke(read_member(revoke.member)?), revoke.recovery_signature, None)
        }
        ActionKind::ChangeRecovery(change) => {
            let address = read_address(change.identifier, change.identifier_kind)?;
            (Action::ChangeRecovery(address), change.recovery_signature, None)
        }
    })
}

fn read_address(identifier: String, kind: i32) -> Result<String, Flaw> {
    if matches!(kind, 0 | ETHEREUM) { Ok(identifier) } else { Err(Flaw::UnknownScheme) }
}

fn read_member(member: Option<proto::MemberIdentifier>) -> Result<Member, Flaw> {
    match member.ok_or(Flaw::Invalid)?.kind.ok_or(Flaw::UnknownScheme)? {
        MemberKind::Address(address) => Ok(Member::Address(address)),
        MemberKind::Installation(key) => {
            key.try_into().map(Member::Installation).map_err(|_| Flaw::Invalid)
        }
    }
}

/// Who has made a signature of `text`, and the bytes by which a second use of it is known.
fn signer_of(text: &str, signature: Signature) -> Result<(Member, Vec<u8>), Flaw> {
    match signature.ok_or(Flaw::Invalid)?.kind.ok_or(Flaw::UnknownScheme)? {
        SignatureKind::Erc191(signature) => {
            let (address, bytes) = owner::recover(text, &signature.bytes).ok_or(Flaw::Invalid)?;
            Ok((Member::Address(address), bytes))
        }
        SignatureKind::Installation(proto::Ed25519Signature { bytes, public_key }) => {
            let key = VerifyingKey::try_from(&public_key[..]).map_err(|_| Flaw::Invalid)?;
            let signature = bytes[..].try_into().map_err(|_| Flaw::Invalid)?;
            key.verify_prehashed(Sha512::new_with_prefix(text), Some(CONTEXT), &signature)
                .map_err(|_| Flaw::Invalid)?;
            Ok((Member::Installation(key.to_bytes()), bytes))
        }
    }
}

/// What a wallet shows its user, and what every signer signs. XMTP fixes each byte of it.
pub(super) fn text(inbox: InboxId, time_ns: u64, actions: &[Action]) -> String {
    let inbox = hex::encode(inbox.0);
    let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(time_ns);
    let time = humantime::format_rfc3339_seconds(time);
    let actions = actions.iter().map(Action::text).collect::<Vec<_>>().join("\n");
    format!(
        "XMTP : Authenticate to inbox\n\nInbox ID: {inbox}\nCurrent time: {time}\n\n{actions}\n\n\
         For more info: https://xmtp.org/signatures"
    )
}

impl Action {
    fn text(&self) -> String {
        match self {
            Self::Create { address, .. } => format!("- Create inbox\n  (Owner: {address})"),
            Self::Add(Member::Installation(key)) => {
                format!("- Grant messaging access to app\n  (ID: {})", hex::encode(key))
            }
            Self::Add(Member::Address(address)) => {
                format!("- Link address to inbox\n  (Address: {address})")
            }
            Self::Revoke(Member::Installation(key)) => {
                format!("- Revoke messaging access from app\n  (ID: {})", hex::encode(key))
            }
            Self::Revoke(Member::Address(address)) => {
                format!("- Unlink address from inbox\n  (Address: {address})")
            }
            Self::ChangeRecovery(address) => {
                format!("- Change inbox recovery address\n  (Address: {address})")
            }
        }
    }
}

impl Signer<'_> {
    fn sign(self, text: &str) -> proto::Signature {
        let kind = match self {
            Self::Owner(owner) => {
                SignatureKind::Erc191(proto::EcdsaSignature { bytes: owner.sign(text) })
            }
            Self::Installation(key) => {
                let signature = key
                    .sign_prehashed(Sha512::new_with_prefix(text), Some(CONTEXT))
                    .expect("only a context of more than 255 bytes is refused");
                SignatureKind::Installation(proto::Ed25519Signature {
                    bytes: signature.to_vec(),
                    public_key: key.verifying_key().to_bytes().into(),
                })
            }
        };
        proto::Signature { kind: Some(kind) }
    }
}

impl From<Member> for proto::MemberIdentifier {
    fn from(member: Member) -> Self {
        let kind = match member {
            Member::Address(address) => MemberKind::Address(address),
            Member::Installation(key) => MemberKind::Installation(key.into()),
        };
        Self { kind: Some(kind) }
    }
}
