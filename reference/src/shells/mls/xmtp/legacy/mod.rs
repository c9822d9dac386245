//! A group before migration, whose state is in four extensions of its context.

mod attributes;
mod permissions;

use std::collections::BTreeSet;

use openmls::prelude::tls_codec::{Deserialize as _, Serialize as _, VLBytes};
use openmls::prelude::{
    CredentialType, Extension, ExtensionType, Extensions, GroupContext, ProposalType,
    RequiredCapabilitiesExtension, UnknownExtension,
};
use prost::Message;

pub(in crate::shells::mls) use attributes::SEEDED;
pub(super) use attributes::{ATTRIBUTES, encode_set};
pub(super) use permissions::{Permissions, allows};

use super::listing::parse_inbox;
use super::{Listing, Objection, Obstacle, proto};
use crate::cores::components::{Error, InboxId, Role};

const IMMUTABLE_METADATA: u16 = 0xf000;
const MUTABLE_METADATA: u16 = 0xff00;
const MEMBERSHIP: u16 = 0xff01;
const PERMISSIONS: u16 = 0xff02;

/// The conversation type of a group that is not a DM. The last known type is 4.
const GROUP: i32 = 1;

#[derive(Clone, Debug)]
pub(in crate::shells::mls) struct Legacy {
    /// All of them as they came, so that a commit copies what it does not change.
    extensions: Extensions<GroupContext>,
    pub(super) immutable: proto::ImmutableMetadata,
    pub(super) metadata: proto::MutableMetadata,
    pub(super) listing: Listing,
    pub(super) permissions: Permissions,
}

impl Legacy {
    /// The extensions that a member must support, and that migration drops.
    pub(in crate::shells::mls) const TYPES: [ExtensionType; 4] = [
        ExtensionType::Unknown(IMMUTABLE_METADATA),
        ExtensionType::Unknown(MUTABLE_METADATA),
        ExtensionType::Unknown(MEMBERSHIP),
        ExtensionType::Unknown(PERMISSIONS),
    ];

    /// The extensions of a new group with XMTP's default permissions, and `creator` as its super admin.
    pub(in crate::shells::mls) fn preset(
        creator: InboxId,
        sequence_id: u64,
    ) -> Result<Extensions<GroupContext>, Error> {
        let creator = hex::encode(creator.0);
        let immutable = proto::ImmutableMetadata {
            conversation_type: GROUP,
            creator: creator.clone(),
            ..Default::default()
        };
        let immutable = VLBytes::new(immutable.encode_to_vec()).tls_serialize_detached();
        let metadata = proto::MutableMetadata {
            attributes: attributes::preset(),
            admins: Some(proto::Inboxes::default()),
            super_admins: Some(proto::Inboxes { ids: vec![creator.clone()] }),
        };
        let membership = proto::GroupMembership {
            members: [(creator, sequence_id)].into(),
            failed_installations: Vec::new(),
        };
        let always = [ExtensionType::LastResort, ExtensionType::ApplicationId];
        let required = RequiredCapabilitiesExtension::new(
            &[&Self::TYPES[..], &always].concat(),
            &[ProposalType::GroupContextExtensions],
            &[CredentialType::Basic],
        );
        Extensions::from_vec(vec![
            extension(IMMUTABLE_METADATA, immutable.map_err(|_| Error::Malformed)?),
            extension(MUTABLE_METADATA, metadata.encode_to_vec()),
            extension(MEMBERSHIP, membership.encode_to_vec()),
            extension(PERMISSIONS, permissions::preset().encode_to_vec()),
            Extension::RequiredCapabilities(required),
        ])
        .map_err(|_| Error::Malformed)
    }

    pub(in crate::shells::mls) fn read(
        extensions: &Extensions<GroupContext>,
    ) -> Result<Self, Objection> {
        let metadata = proto::MutableMetadata::decode(data(extensions, MUTABLE_METADATA)?)?;
        if metadata.admins.is_none() || metadata.super_admins.is_none() {
            return Err(Error::Malformed.into());
        }
        let membership = proto::GroupMembership::decode(data(extensions, MEMBERSHIP)?)?;
        let mut listing = Listing::default();
        for (inbox, sequence_id) in membership.members {
            listing.sequence_ids.insert(parse_inbox(&inbox).ok_or(Error::Malformed)?, sequence_id);
        }
        listing.failed.extend(membership.failed_installations);
        let permissions = proto::MutablePermissions::decode(data(extensions, PERMISSIONS)?)?;
        Ok(Self {
            permissions: Permissions::read(permissions).ok_or(Error::InvalidPolicy)?,
            // A commit is not judged by this one, so libxmtp may take a commit that damages it.
            immutable: read_immutable(extensions).ok_or(Obstacle::GroupContextExtensions)?,
            extensions: extensions.clone(),
            metadata,
            listing,
        })
    }

    pub(in crate::shells::mls) fn extensions(&self) -> &Extensions<GroupContext> {
        &self.extensions
    }

    pub(super) fn role(&self, inbox: InboxId) -> Role {
        let inbox = hex::encode(inbox.0);
        if ids(&self.metadata.super_admins).contains(&inbox) {
            Role::SuperAdmin
        } else if ids(&self.metadata.admins).contains(&inbox) {
            Role::Admin
        } else {
            Role::Member
        }
    }

    pub(super) fn dm_members(&self) -> Vec<InboxId> {
        let Some(proto::DmMembers { one, two }) = &self.immutable.dm_members else {
            return Vec::new();
        };
        one.iter().chain(two).filter_map(|inbox| parse_inbox(&inbox.id)).collect()
    }

    pub(in crate::shells::mls) fn set_listing(&mut self, listing: Listing) -> Result<(), Error> {
        let members = listing.sequence_ids.iter().map(|(inbox, &id)| (hex::encode(inbox.0), id));
        let membership = proto::GroupMembership {
            members: members.collect(),
            failed_installations: listing.failed.iter().cloned().collect(),
        };
        self.listing = listing;
        self.replace(MEMBERSHIP, membership.encode_to_vec())
    }

    /// Whether `after` differs in nothing but the three extensions that permissions cover.
    pub(super) fn has_the_same_frame_as(&self, after: &Self) -> bool {
        let before = self.frame();
        let after = after.frame();
        before.len() == after.len() && before.iter().all(|extension| after.contains(extension))
    }

    fn frame(&self) -> Vec<&Extension> {
        let mutable = [MUTABLE_METADATA, MEMBERSHIP, PERMISSIONS].map(ExtensionType::Unknown);
        self.extensions.iter().filter(|it| !mutable.contains(&it.extension_type())).collect()
    }

    fn replace(&mut self, id: u16, data: Vec<u8>) -> Result<(), Error> {
        self.extensions.add_or_replace(extension(id, data)).map_err(|_| Error::Malformed)?;
        Ok(())
    }
}

/// The inboxes of a list of admins, which can hold any text.
pub(super) fn ids(list: &Option<proto::Inboxes>) -> BTreeSet<&String> {
    list.iter().flat_map(|list| &list.ids).collect()
}

fn read_immutable(extensions: &Extensions<GroupContext>) -> Option<proto::ImmutableMetadata> {
    let inner = VLBytes::tls_deserialize_exact(data(extensions, IMMUTABLE_METADATA).ok()?).ok()?;
    let immutable = proto::ImmutableMetadata::decode(inner.as_slice()).ok()?;
    Some(immutable).filter(|immutable| (GROUP..=4).contains(&immutable.conversation_type))
}

fn data(extensions: &Extensions<GroupContext>, id: u16) -> Result<&[u8], Error> {
    Ok(&extensions.unknown(id).ok_or(Error::MissingExtension)?.0)
}

fn extension(id: u16, data: Vec<u8>) -> Extension {
    Extension::Unknown(id, UnknownExtension(data))
}
