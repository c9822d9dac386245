//! The commit that migrates a group. It drops the four legacy extensions, and seeds the dictionary with
//! what they said. Every member derives the seeds for itself, so migration can change nothing.

use std::collections::{BTreeMap, BTreeSet};

use openmls::prelude::{
    Extension, ExtensionType, Extensions, GroupContext, RequiredCapabilitiesExtension,
};

use super::legacy::{ATTRIBUTES, Permissions, encode_set, ids};
use super::listing::{encode_entry, parse_inbox};
use super::objection::require;
use super::{Installation, Legacy, Listing, Objection, proto};
use crate::cores::components::{
    Changes, ComponentId as Id, ComponentType as Type, Entry, Error, InboxId, Key, Mutation,
    Policy, Proposal, Registry, Role, Shape,
};

/// The first version of libxmtp that reads a dictionary. A commit of its own sets this floor first,
/// which pauses older members before they meet a commit that they would skip.
pub(in crate::shells::mls) const FLOOR: &str = "1.11.0-dev";

/// The group's state or permissions have no counterpart in the dictionary.
const NOT_MIGRATABLE: Objection = Objection::Invalid("NotMigratable");
const MISMATCH: Objection = Objection::Invalid("BootstrapMismatch");

/// A collection without elements.
const EMPTY: &[u8] = &[0];

/// Whether the group's floor is [`FLOOR`] or higher.
pub(in crate::shells::mls) fn has_floor(legacy: &Legacy) -> bool {
    legacy.floor().is_ok_and(|floor| floor >= FLOOR.parse().ok())
}

/// The payload of each AppDataUpdate of a bootstrap. `committer`'s entry lists the failed installations.
pub(in crate::shells::mls) fn seeds(
    legacy: &Legacy,
    committer: InboxId,
) -> Result<BTreeMap<Id, Vec<u8>>, Objection> {
    let mut seeds = exact_seeds(legacy)?;
    let entries =
        entries(legacy)?.into_iter().map(|(id, entry)| (Key::Component(id), entry.encode()));
    seeds.insert(Id::REGISTRY, inserts(Shape::Registry, entries.collect())?);

    let failed = &legacy.listing.failed;
    let mut members = Vec::new();
    for (&inbox, &sequence_id) in &legacy.listing.sequence_ids {
        let failed = if inbox == committer { failed.iter().cloned().collect() } else { Vec::new() };
        members.push((Key::Inbox(inbox), encode_entry(sequence_id, failed)));
    }
    seeds.insert(Id::MEMBERSHIP, inserts(Shape::InboxMap, members)?);
    Ok(seeds)
}

/// The extensions of a bootstrap's GroupContextExtensions proposal.
pub(in crate::shells::mls) fn extensions(
    legacy: &Legacy,
) -> Result<Extensions<GroupContext>, Objection> {
    let mut extensions = legacy.extensions().clone();
    let old = extensions.required_capabilities().cloned().unwrap_or_default();
    let mut types = old.extension_types().to_vec();
    types.retain(|kind| !Legacy::TYPES.contains(kind) && *kind != ExtensionType::AppDataDictionary);
    types.push(ExtensionType::AppDataDictionary);
    for kind in Legacy::TYPES {
        extensions.remove(kind);
    }
    let required =
        RequiredCapabilitiesExtension::new(&types, old.proposal_types(), old.credential_types());
    extensions
        .add_or_replace(Extension::RequiredCapabilities(required))
        .map_err(|_| NOT_MIGRATABLE)?;
    Ok(extensions)
}

/// What these proposals make of an empty dictionary. There is no registry yet, so only the built-in
/// types are known.
pub(in crate::shells::mls) fn fold<'a>(
    proposals: impl IntoIterator<Item = Proposal<'a>>,
) -> Result<Changes, Error> {
    let registry = Registry::decode(EMPTY)?;
    let mut changes = Changes::new();
    for proposal in proposals {
        let prior = changes.get(&proposal.component).and_then(Option::as_deref);
        changes.insert(proposal.component, registry.apply(proposal, prior)?);
    }
    Ok(changes)
}

/// Whether a commit that leaves these extensions is meant as a bootstrap.
pub(in crate::shells::mls) fn drops_legacy(after: &Extensions<GroupContext>) -> bool {
    !Legacy::TYPES.into_iter().any(|kind| after.contains(kind))
}

/// Judges a bootstrap that has no proposals but `body` and the one that leaves the extensions `after`.
pub(in crate::shells::mls) fn check(
    legacy: &Legacy,
    committer: InboxId,
    body: &[Proposal],
    after: &Extensions<GroupContext>,
) -> Result<(), Objection> {
    require(legacy.role(committer) == Role::SuperAdmin, Error::InsufficientPermissions)?;
    let required = after.required_capabilities().ok_or(MISMATCH)?.extension_types();
    require(required.contains(&ExtensionType::AppDataDictionary), MISMATCH)?;
    require(!Legacy::TYPES.iter().any(|kind| required.contains(kind)), MISMATCH)?;

    let mut payloads = BTreeMap::new();
    for proposal in body {
        let payload = proposal.payload.ok_or(MISMATCH)?;
        require(payloads.insert(proposal.component, payload.to_vec()).is_none(), MISMATCH)?;
    }
    // The order of these two deltas is free, and so is the spelling of their protobuf.
    let registry = payloads.remove(&Id::REGISTRY).ok_or(MISMATCH)?;
    let membership = payloads.remove(&Id::MEMBERSHIP).ok_or(MISMATCH)?;
    require(payloads == exact_seeds(legacy)?, MISMATCH)?;

    let mut given = BTreeMap::new();
    for (key, bytes) in Shape::Registry.decode(&inserted(Shape::Registry, &registry)?)? {
        if let Key::Component(id) = key {
            given.insert(id, Entry::decode(id, bytes)?);
        }
    }
    require(given == entries(legacy)?, MISMATCH)?;

    let listing = Listing::decode(&inserted(Shape::InboxMap, &membership)?)?;
    require(listing.sequence_ids == legacy.listing.sequence_ids, MISMATCH)?;
    require(listing.failed.is_subset(&legacy.listing.failed), MISMATCH)
}

/// The seeds whose bytes are fixed, if the group's state can be migrated.
fn exact_seeds(legacy: &Legacy) -> Result<BTreeMap<Id, Vec<u8>>, Objection> {
    let mut failed = legacy.listing.failed.iter();
    require(failed.all(|key| key.len() == size_of::<Installation>()), NOT_MIGRATABLE)?;

    let mut seeds = BTreeMap::new();
    let proto::MutableMetadata { attributes, admins, super_admins } = &legacy.metadata;
    for attribute in &ATTRIBUTES {
        if let Some(text) = attributes.get(attribute.key) {
            seeds.insert(attribute.component, attribute.to_bytes(text).ok_or(NOT_MIGRATABLE)?);
        }
    }
    for (id, list) in [(Id::ADMINS, admins), (Id::SUPER_ADMINS, super_admins)] {
        let inboxes: Option<_> = ids(list).into_iter().map(|id| read_inbox(id)).collect();
        seeds.insert(id, encode_set(inboxes.ok_or(NOT_MIGRATABLE)?)?);
    }

    let immutable = &legacy.immutable;
    let creator = read_inbox(&immutable.creator).ok_or(NOT_MIGRATABLE)?;
    // An inbox id in the dictionary begins with its version.
    seeds.insert(Id::CREATOR, [&[0], &creator.0[..]].concat());
    seeds.insert(Id::CONVERSATION_TYPE, immutable.conversation_type.to_be_bytes().into());
    if immutable.dm_members.is_some() {
        let members = BTreeSet::from_iter(legacy.dm_members());
        require(members.len() == 2, NOT_MIGRATABLE)?;
        seeds.insert(Id::DM_MEMBERS, encode_set(members)?);
    }
    if let Some(message) = &immutable.oneshot_message {
        seeds.insert(Id::ONESHOT_MESSAGE, message.clone());
    }
    Ok(seeds)
}

/// Here alone libxmtp decodes an inbox id, and so takes capitals too.
fn read_inbox(text: &str) -> Option<InboxId> {
    parse_inbox(&text.to_ascii_lowercase())
}

/// The registry that says what the legacy permissions did.
fn entries(legacy: &Legacy) -> Result<BTreeMap<Id, Entry>, Objection> {
    let Permissions { add_member, remove_member, attributes, add_admin, remove_admin, .. } =
        legacy.permissions.clone();
    let is_migratable = legacy.permissions.change_permissions == Policy::SUPER_ADMIN
        && [&add_member, &remove_member].iter().all(|policy| matches!(policy, Policy::Base(_)))
        && [&add_admin, &remove_admin]
            .iter()
            .all(|policy| [Policy::ADMIN, Policy::SUPER_ADMIN].contains(policy));
    require(is_migratable, NOT_MIGRATABLE)?;

    let mut entries = BTreeMap::new();
    let mut policies = attributes;
    for attribute in &ATTRIBUTES {
        let write = match attribute.component {
            Id::COMMIT_LOG_SIGNER => Policy::SUPER_ADMIN,
            _ => policies.remove(attribute.key).unwrap_or(Policy::ALLOW),
        };
        let kind = if attribute.is_text() { Type::String } else { Type::Bytes };
        let entry = Entry::new(kind, [write.clone(), write, Policy::SUPER_ADMIN]);
        entries.insert(attribute.component, entry);
    }
    require(policies.is_empty(), NOT_MIGRATABLE)?;
    let admins = [add_admin.clone(), add_admin, remove_admin];
    entries.insert(Id::ADMINS, Entry::new(Type::InboxSet, admins));
    let members = [add_member, Policy::ALLOW, remove_member];
    entries.insert(Id::MEMBERSHIP, Entry::new(Type::InboxMap, members));

    let mut immutable = vec![(Id::CONVERSATION_TYPE, Type::Bytes), (Id::CREATOR, Type::Bytes)];
    if legacy.immutable.oneshot_message.is_some() {
        immutable.push((Id::ONESHOT_MESSAGE, Type::Bytes));
    }
    if legacy.immutable.dm_members.is_some() {
        immutable.push((Id::DM_MEMBERS, Type::InboxSet));
    }
    for (id, kind) in immutable {
        entries.insert(id, Entry::new(kind, [Policy::SUPER_ADMIN, Policy::DENY, Policy::DENY]));
    }
    Ok(entries)
}

fn inserts(shape: Shape, pairs: Vec<(Key, Vec<u8>)>) -> Result<Vec<u8>, Error> {
    let inserts: Vec<_> = pairs.iter().map(|(key, value)| Mutation::Insert(*key, value)).collect();
    shape.encode_delta(&inserts)
}

/// The collection that `delta` makes, if it has nothing but inserts.
fn inserted(shape: Shape, delta: &[u8]) -> Result<Vec<u8>, Objection> {
    let mutations = shape.decode_delta(delta)?;
    require(mutations.iter().all(|mutation| matches!(mutation, Mutation::Insert(..))), MISMATCH)?;
    Ok(shape.apply(None, delta)?)
}
