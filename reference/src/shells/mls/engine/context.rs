//! Reads the extensions of a group's context, whichever way they hold its state.

use openmls::prelude::{Extensions, GroupContext, MlsGroup};

use super::identity::Scheme;
use crate::cores::components::{ComponentId, Dictionary};
use crate::shells::mls::xmtp::{Legacy, Objection, Settings};
use crate::shells::mls::{GroupState, InstallationId};

/// As for libxmtp, it is the registry that counts, and not the extension that holds it.
pub(super) fn is_migrated(extensions: &Extensions<GroupContext>) -> bool {
    let stored = extensions.app_data_dictionary();
    stored.is_some_and(|stored| stored.dictionary().contains(&ComponentId::REGISTRY.0))
}

/// The components of a group, or before migration those that its attributes stand for.
pub(super) fn dictionary(extensions: &Extensions<GroupContext>) -> Dictionary {
    if !is_migrated(extensions)
        && let Ok(legacy) = Legacy::read(extensions)
    {
        return legacy.dictionary();
    }
    let stored = extensions.app_data_dictionary().into_iter();
    let entries = stored.flat_map(|extension| extension.dictionary().entries());
    entries.map(|entry| (ComponentId(entry.id()), entry.data().into())).collect()
}

pub(super) fn value(extensions: &Extensions<GroupContext>, id: ComponentId) -> Option<Vec<u8>> {
    if !is_migrated(extensions) {
        return dictionary(extensions).get(id).map(Vec::from);
    }
    Some(extensions.app_data_dictionary()?.dictionary().get(&id.0)?.into())
}

/// For an XMTP group.
pub(super) fn settings(extensions: &Extensions<GroupContext>) -> Result<Settings, Objection> {
    if is_migrated(extensions) {
        Ok(Settings::migrated(dictionary(extensions))?)
    } else {
        Ok(Settings::Legacy(Box::new(Legacy::read(extensions)?)))
    }
}

pub(super) fn state(mls: &MlsGroup, scheme: Scheme) -> GroupState {
    let leaves: Vec<_> =
        mls.members().filter_map(|member| scheme.leaf_of_member(&member)).collect();
    let mut members: Vec<_> = leaves.iter().map(|leaf| leaf.inbox).collect();
    // An inbox is a member while it is listed, however many leaves it has.
    if scheme == Scheme::Xmtp
        && let Ok(settings) = settings(mls.extensions())
    {
        members = settings.listing().sequence_ids.keys().copied().collect();
    }
    GroupState {
        epoch: mls.epoch().as_u64(),
        epoch_authenticator: mls.epoch_authenticator().as_slice().into(),
        members,
        installations: leaves.iter().map(|leaf| InstallationId(leaf.key)).collect(),
        dictionary: dictionary(mls.extensions()),
        is_migrated: is_migrated(mls.extensions()),
    }
}
