//! The mutable metadata, read and written as the components that migration makes of it.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;

use super::{Legacy, MUTABLE_METADATA, ids};
use crate::cores::components::{
    ComponentId as Id, Dictionary, Error, InboxId, Key, Mutation, Proposal, Shape,
};
use crate::shells::mls::xmtp::listing::parse_inbox;
use crate::shells::mls::xmtp::proto;

/// An attribute that has a component.
pub(in crate::shells::mls::xmtp) struct Attribute {
    pub(in crate::shells::mls::xmtp) key: &'static str,
    pub(in crate::shells::mls::xmtp) component: Id,
    form: Form,
    /// The most bytes that a commit may give it.
    pub(super) limit: usize,
}

/// How an attribute's text stands for its component's bytes.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    /// A big-endian `i64`, in decimal.
    Number,
    /// 32 bytes, in hex.
    Key,
}

pub(super) const FLOOR: &str = "minimum_supported_protocol_version";

pub(in crate::shells::mls::xmtp) const ATTRIBUTES: [Attribute; 8] = [
    Attribute::new("group_name", Id::NAME, Form::Text, 100),
    Attribute::new("description", Id::DESCRIPTION, Form::Text, 1_000),
    Attribute::new("group_image_url_square", Id::IMAGE_URL, Form::Text, 2_048),
    Attribute::new("app_data", Id::APP_DATA, Form::Text, 8_192),
    Attribute::new("message_disappear_from_ns", Id::DISAPPEAR_FROM, Form::Number, usize::MAX),
    Attribute::new("message_disappear_in_ns", Id::DISAPPEAR_IN, Form::Number, usize::MAX),
    Attribute::new(FLOOR, Id::FLOOR, Form::Text, usize::MAX),
    Attribute::new("_commit_log_signer", Id::COMMIT_LOG_SIGNER, Form::Key, usize::MAX),
];

/// XMTP's SDKs fail to read these while they are absent, so a new group has them empty.
pub(in crate::shells::mls) const SEEDED: [Id; 4] =
    [Id::NAME, Id::DESCRIPTION, Id::IMAGE_URL, Id::APP_DATA];

pub(super) fn preset() -> BTreeMap<String, String> {
    let seeded = ATTRIBUTES.iter().filter(|attribute| SEEDED.contains(&attribute.component));
    seeded.map(|attribute| (attribute.key.into(), String::new())).collect()
}

impl Attribute {
    const fn new(key: &'static str, component: Id, form: Form, limit: usize) -> Self {
        Self { key, component, form, limit }
    }

    pub(in crate::shells::mls::xmtp) fn is_text(&self) -> bool {
        self.form == Form::Text
    }

    /// `None` if the text does not have the attribute's form.
    pub(in crate::shells::mls::xmtp) fn to_bytes(&self, text: &str) -> Option<Vec<u8>> {
        match self.form {
            Form::Text => Some(text.into()),
            Form::Number => Some(text.parse::<i64>().ok()?.to_be_bytes().into()),
            Form::Key => Some(hex::decode_to_array::<_, 32>(text).ok()?.into()),
        }
    }

    fn to_text(&self, bytes: &[u8]) -> Option<String> {
        match self.form {
            Form::Text => String::from_utf8(bytes.into()).ok(),
            Form::Number => Some(i64::from_be_bytes(bytes.try_into().ok()?).to_string()),
            Form::Key => Some(hex::encode(<[u8; 32]>::try_from(bytes).ok()?)),
        }
    }
}

impl Legacy {
    /// The attributes and the two lists of admins. What has no component is left out.
    pub(in crate::shells::mls) fn dictionary(&self) -> Dictionary {
        let mut components = Vec::new();
        for attribute in &ATTRIBUTES {
            if let Some(text) = self.metadata.attributes.get(attribute.key)
                && let Some(bytes) = attribute.to_bytes(text)
            {
                components.push((attribute.component, bytes));
            }
        }
        let metadata = &self.metadata;
        for (id, list) in
            [(Id::ADMINS, &metadata.admins), (Id::SUPER_ADMINS, &metadata.super_admins)]
        {
            if let Ok(set) = snapshot(list) {
                components.push((id, set));
            }
        }
        components.into_iter().collect()
    }

    /// Makes the change that `proposal` would make after migration, whoever asks for it.
    pub(in crate::shells::mls) fn write(&mut self, proposal: Proposal) -> Result<(), Error> {
        let metadata = &mut self.metadata;
        let attribute = ATTRIBUTES.iter().find(|it| it.component == proposal.component);
        match (attribute, proposal.component, proposal.payload) {
            (Some(attribute), _, Some(bytes)) => {
                let text = attribute.to_text(bytes).ok_or(Error::Malformed)?;
                metadata.attributes.insert(attribute.key.into(), text);
            }
            (Some(attribute), _, None) => {
                metadata.attributes.remove(attribute.key);
            }
            (_, Id::ADMINS, Some(delta)) => apply(&mut metadata.admins, delta)?,
            (_, Id::SUPER_ADMINS, Some(delta)) => apply(&mut metadata.super_admins, delta)?,
            _ => return Err(Error::ProposalsNotEnabled),
        }
        self.replace(MUTABLE_METADATA, self.metadata.encode_to_vec())
    }
}

/// The delta that makes this set out of nothing.
pub(in crate::shells::mls::xmtp) fn encode_set(
    inboxes: BTreeSet<InboxId>,
) -> Result<Vec<u8>, Error> {
    let inserts = inboxes.into_iter().map(|inbox| Mutation::Insert(Key::Inbox(inbox), &[]));
    Shape::InboxSet.encode_delta(&Vec::from_iter(inserts))
}

fn snapshot(list: &Option<proto::Inboxes>) -> Result<Vec<u8>, Error> {
    let inboxes = ids(list).into_iter().filter_map(|id| parse_inbox(id));
    Shape::InboxSet.apply(None, &encode_set(inboxes.collect())?)
}

fn apply(list: &mut Option<proto::Inboxes>, delta: &[u8]) -> Result<(), Error> {
    let after = Shape::InboxSet.apply(Some(&snapshot(list)?), delta)?;
    let ids = &mut list.get_or_insert_default().ids;
    // No delta can name an entry that is not an inbox id, so those stay.
    ids.retain(|id| parse_inbox(id).is_none());
    for (key, _) in Shape::InboxSet.decode(&after)? {
        if let Key::Inbox(inbox) = key {
            ids.push(hex::encode(inbox.0));
        }
    }
    Ok(())
}
