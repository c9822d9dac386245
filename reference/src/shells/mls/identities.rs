//! The identity logs of XMTP inboxes: this member's own, and those that its groups name.

use std::collections::{BTreeMap, BTreeSet};

use tonic::Status;

use super::engine::{Engine, Lookup, Scheme};
use super::{Client, Error, Group, InstallationId, Owner};
use crate::cores::components::InboxId;
use crate::cores::intents::IntentId;

impl Client {
    /// The installations that an XMTP inbox has now, by its verified identity log.
    ///
    /// # Errors
    ///
    /// [`Error::CannotFollow`] if the log cannot be verified to its end, and
    /// [`Error::NeedsXmtpIdentity`] for a member with a plain identity.
    pub async fn installations(&self, inbox: InboxId) -> Result<Vec<InstallationId>, Error> {
        self.check_is_xmtp()?;
        self.read_identity_logs(vec![inbox]).await?;
        self.0.engine.run(move |engine| engine.installations(inbox)).await
    }

    /// Takes an installation out of this member's inbox. It leaves each group with the next request
    /// that another installation makes there, or with [`UpdateInstallations`].
    ///
    /// # Errors
    ///
    /// [`Error::NotTheOwner`] unless `owner` has the inbox's recovery address, which is at first that of
    /// its creator. Nothing is published then.
    ///
    /// [`UpdateInstallations`]: super::Request::UpdateInstallations
    pub async fn revoke(&self, owner: &Owner, installation: InstallationId) -> Result<(), Error> {
        self.check_is_xmtp()?;
        let owner = owner.clone();
        self.update_own_log(move |engine| engine.revocation(&owner, installation.0)).await
    }

    /// Makes this member an installation of its inbox, unless it is one.
    pub(super) async fn publish_grant(&self) -> Result<(), Error> {
        let owner = self.0.options.owner.clone();
        self.update_own_log(move |engine| engine.grant(owner.as_ref())).await
    }

    pub(super) fn is_xmtp(&self) -> bool {
        self.snapshot().scheme == Scheme::Xmtp
    }

    /// Reads these logs to their ends.
    pub(super) async fn read_identity_logs(&self, inboxes: Vec<InboxId>) -> Result<(), Error> {
        let engine = &self.0.engine;
        let cursors = engine.run(move |engine| engine.identity_cursors(inboxes)).await?;
        let answers = self.0.api.identity_updates(cursors).await?;
        engine.run(move |engine| engine.store_identity_updates(answers)).await
    }

    /// Fails unless each inbox has an installation with a valid key package.
    pub(super) async fn check_can_be_added(&self, inboxes: Vec<InboxId>) -> Result<(), Error> {
        self.read_identity_logs(inboxes.clone()).await?;
        let mut owners = BTreeMap::new();
        for &inbox in &inboxes {
            let installations =
                self.0.engine.run(move |engine| engine.installations(inbox)).await?;
            owners.extend(installations.into_iter().map(|installation| (installation.0, inbox)));
        }
        let packages = self.0.api.key_packages(owners.keys().copied().collect()).await?;
        let check = move |engine: &mut Engine| {
            let mut lacking = BTreeSet::from_iter(inboxes);
            for (key, package) in packages {
                if engine.is_key_package_of(owners[&key], key, &package) {
                    lacking.remove(&owners[&key]);
                }
            }
            lacking.pop_first().map_or(Ok(()), |inbox| Err(Error::NoKeyPackage(inbox)))
        };
        self.0.engine.run(check).await
    }

    /// Publishes the update that `next` asks for, if any, and sees that the log has taken it.
    async fn update_own_log(
        &self,
        next: impl Fn(&mut Engine) -> Result<Option<Vec<u8>>, Error> + Clone + Send + 'static,
    ) -> Result<(), Error> {
        let own = vec![self.inbox()];
        self.read_identity_logs(own.clone()).await?;
        let Some(update) = self.0.engine.run(next.clone()).await? else { return Ok(()) };
        self.0.api.publish_identity_update(update).await?;
        self.read_identity_logs(own).await?;
        match self.0.engine.run(next).await? {
            None => Ok(()),
            Some(_) => {
                Err(Status::unavailable("the identity log lacks what the node has taken").into())
            }
        }
    }

    fn check_is_xmtp(&self) -> Result<(), Error> {
        if self.is_xmtp() { Ok(()) } else { Err(Error::NeedsXmtpIdentity) }
    }
}

impl Group {
    /// Finds the installations that the members have gained or lost, and those of the inboxes `entering`.
    pub(super) async fn look_up(&self, entering: Vec<InboxId>) -> Result<Lookup, Error> {
        let shared = &self.client.0;
        let id = self.id;
        let inboxes = [self.state()?.members, entering].concat();
        self.client.read_identity_logs(inboxes.clone()).await?;
        let mut lookup = shared.engine.run(move |engine| engine.look_up(id, inboxes)).await?;
        let newcomers = lookup.key_packages.keys().copied().collect();
        lookup.key_packages = shared.api.key_packages(newcomers).await?;
        Ok(lookup)
    }

    /// The inboxes that `intent` adds, if it is a change of members that waits to be built.
    pub(super) async fn entering(&self, intent: IntentId) -> Result<Option<Vec<InboxId>>, Error> {
        let id = self.id;
        self.client.0.engine.run(move |engine| engine.entering(id, intent)).await
    }
}
