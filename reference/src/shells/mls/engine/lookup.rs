//! What a member of an XMTP group asks the node before it builds: who has new installations, and their
//! key packages.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::database::Provider;
use super::identity::MemberKey;
use super::{Engine, identity_logs, load, record};
use crate::cores::components::InboxId;
use crate::cores::intents::IntentId;
use crate::shells::mls::request::Change;
use crate::shells::mls::xmtp::{Objection, Planner};
use crate::shells::mls::{Error, GroupId};

/// The default finds nothing new.
#[derive(Clone, Debug, Default)]
pub(in crate::shells::mls) struct Lookup {
    /// The last entry of each identity log that was read.
    pub(super) latest: BTreeMap<InboxId, u64>,
    /// For each installation that those entries bring. It is empty if the node has none.
    pub(in crate::shells::mls) key_packages: BTreeMap<MemberKey, Bytes>,
    /// Whether any entry is later than the group's.
    pub(in crate::shells::mls) has_news: bool,
}

impl Engine {
    /// The inboxes that a waiting intent adds, if it is a change of members at all.
    pub(in crate::shells::mls) fn entering(
        &self,
        id: GroupId,
        intent: IntentId,
    ) -> Result<Option<Vec<InboxId>>, Error> {
        Ok(match record::waiting_change(&self.db, id, intent)? {
            Some(Change::Members { add, .. }) => Some(add.into_iter().map(InboxId).collect()),
            _ => None,
        })
    }

    /// Compares the group with the logs of `inboxes`, which have just been read. The key packages are
    /// left for the caller to fill in.
    pub(in crate::shells::mls) fn look_up(
        &mut self,
        id: GroupId,
        inboxes: Vec<InboxId>,
    ) -> Result<Lookup, Error> {
        let mls = match self.loaded.take() {
            Some((loaded, mls)) if loaded == id => mls,
            _ => load(&Provider::new(&self.db, &self.crypto), id)?,
        };
        let settings = super::context::settings(mls.extensions());
        let tree = tree(&mls);
        self.loaded = Some((id, mls));

        let logs = identity_logs::load_all(&self.db, inboxes)?;
        let latest = logs.0.iter().map(|(&inbox, log)| (inbox, log.latest())).collect();
        let settings = settings.map_err(unreadable)?;
        let listing = settings.listing();
        let planner = Planner {
            own: self.identity.leaf(),
            listing,
            tree: &tree,
            logs: &logs,
            latest: &latest,
        };
        let newcomers = planner.newcomers().map_err(unreadable)?;
        Ok(Lookup {
            key_packages: newcomers.into_iter().map(|key| (key, Bytes::new())).collect(),
            has_news: latest.iter().any(|(inbox, id)| listing.sequence_ids.get(inbox) < Some(id)),
            latest,
        })
    }
}

/// The keys of a group's leaves.
pub(super) fn tree(mls: &openmls::group::MlsGroup) -> BTreeSet<MemberKey> {
    mls.members().filter_map(|member| member.signature_key.try_into().ok()).collect()
}

/// The member has checked the group's state and its logs as each came in.
fn unreadable(objection: Objection) -> Error {
    Error::storage(format!("a group's members can no longer be read: {objection:?}"))
}
