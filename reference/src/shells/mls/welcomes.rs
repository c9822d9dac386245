//! Being added to groups: key packages out, welcomes in.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::api::Log;
use super::engine::Engine;
use super::{Client, Error, Group, GroupId, Invitation};
use crate::cores::intents::Landmark;

impl Client {
    /// Gives the node a key package, which others need to add this member. It is a fresh one, unless
    /// the last is less than a day old and no welcome has used it.
    pub async fn register(&self) -> Result<(), Error> {
        let package = self.0.engine.run(|engine| engine.key_package(SystemTime::now())).await?;
        self.0.api.upload_key_package(package.clone()).await?;
        self.0.engine.run(move |engine| engine.uploaded(&package, SystemTime::now())).await
    }

    /// The welcomes that a sync has not joined, because they do not continue the group that this
    /// member knows under their id (MEM-17). They expire after 30 days.
    pub fn invitations(&self) -> Vec<Invitation> {
        self.snapshot().invitations.clone()
    }

    /// Joins by an invitation, on the caller's word that its sender is to be trusted.
    ///
    /// This syncs the group that the member holds under that id, and then replaces its keys and state.
    /// It ends any unfinished requests as a removal does. Its messages stay.
    pub async fn accept(&self, invitation: &Invitation) -> Result<Group, Error> {
        let invitation = invitation.clone();
        let group = Group::new(self, invitation.group);
        // An attempt that is in flight may have taken effect, and only the old keys can tell.
        match group.sync().await {
            Ok(())
            | Err(Error::UnknownGroup | Error::Removed | Error::Paused | Error::LogLost(_)) => {}
            Err(other) => return Err(other),
        }
        let _round = self.lock_group(group.id).await;
        self.0.engine.run(move |engine| engine.accept(&invitation)).await?;
        Ok(group)
    }

    /// Drops an invitation for good.
    pub async fn decline(&self, invitation: &Invitation) -> Result<(), Error> {
        let invitation = invitation.clone();
        self.0.engine.run(move |engine| engine.decline(&invitation)).await
    }

    pub(super) fn welcomed_groups(&self) -> Vec<GroupId> {
        let groups: BTreeSet<_> = self.snapshot().invitations.iter().map(|it| it.group).collect();
        groups.into_iter().collect()
    }

    /// Stores every new welcome as an invitation, and returns the last position read.
    pub(super) async fn read_welcomes(&self) -> Result<u64, Error> {
        let started = SystemTime::now();
        let log = Log::Welcomes(self.inbox());
        // `None` after a welcome of an unknown version, which cannot be a landmark.
        let mut landmark = Some(self.0.engine.run(|engine| Ok(engine.welcome_landmark())).await?);
        let mut cursor = landmark.map_or(0, |landmark| landmark.position());
        let mut was_lost = false;
        loop {
            let page = match landmark {
                Some(landmark) => self.0.api.read_from(log, landmark).await?,
                None => Some(self.0.api.read_after(log, cursor).await?),
            };
            let Some(page) = page else {
                if was_lost {
                    return Err(tonic::Status::unavailable("the welcomes keep changing").into());
                }
                // Welcomes do not depend on each other, so the new log is read from its start.
                self.0.engine.run(Engine::welcomes_were_lost).await?;
                was_lost = true;
                landmark = Some(Landmark::START);
                cursor = 0;
                continue;
            };
            let Some(last) = page.entries.last() else { break };
            let before = landmark;
            landmark = last.as_ref().map(|entry| entry.landmark);
            let reached = page.entries.iter().flatten().map(|entry| entry.landmark.position());
            cursor = reached.fold(cursor, u64::max);
            self.0
                .engine
                .run(move |engine| engine.store_welcomes(before, page.entries, started))
                .await?;
            if landmark.is_none() {
                // Only the node can say where a page of unknown versions ends.
                if page.full_at <= cursor {
                    break;
                }
                cursor = page.full_at;
            }
        }

        self.0.engine.run(move |engine| engine.expire(landmark, started)).await?;
        if self.0.engine.run(move |engine| engine.needs_registering(started)).await? {
            self.register().await?;
        }
        Ok(cursor)
    }

    /// Syncs a group if it is held, and joins by each of its welcomes that follows on from there.
    pub(super) async fn sync_and_join(&self, id: GroupId) -> Result<(), Error> {
        loop {
            // A sync that fails may have read the removal all the same.
            let synced = match self.group(id) {
                Ok(group) => group.sync().await,
                Err(_) => Ok(()),
            };
            if !self.join(id).await? {
                return synced;
            }
        }
    }

    /// Joins by the oldest welcome that may be joined without asking, and says whether there was one.
    async fn join(&self, id: GroupId) -> Result<bool, Error> {
        if !self.snapshot().invitations.iter().any(|invitation| invitation.group == id) {
            return Ok(false);
        }
        let _round = self.lock_group(id).await;
        for (invitation, anchor) in self.0.engine.run(move |engine| engine.joinable(id)).await? {
            // A welcome whose commit the node does not have is from some other log.
            if self.0.api.read_from(Log::Group(id), anchor).await?.is_some() {
                self.0.engine.run(move |engine| engine.join(&invitation)).await?;
                return Ok(true);
            }
        }
        Ok(false)
    }
}
