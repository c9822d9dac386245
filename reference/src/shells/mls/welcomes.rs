//! Being added to groups: key packages out, welcomes in.

use std::time::SystemTime;

use tonic::{Code, Status};

use super::api::Log;
use super::{Client, Error, Group, GroupId, Invitation, Obstacle, Standing};
use crate::cores::intents::Landmark;

impl Client {
    /// Gives the node a key package, which others need to add this member. It is a fresh one, unless
    /// the last is less than a day old and no welcome has used it. An XMTP member is then granted its
    /// place in its inbox, which is created if it is new.
    ///
    /// # Errors
    ///
    /// [`Error::NotRegistered`] if that takes an owner and the options have none, and [`Error::Revoked`]
    /// if the installation has had its place and lost it.
    pub async fn register(&self) -> Result<(), Error> {
        let package = self.0.engine.run(|engine| engine.key_package(SystemTime::now())).await?;
        // An adder that saw the grant before the package would list this installation as failed.
        self.upload(package).await?;
        if self.is_xmtp() {
            self.publish_grant().await?;
        }
        Ok(())
    }

    /// The welcomes that a sync has not joined by. One that does not continue the group that this
    /// member knows under its id expires after 30 days (MEM-17). Others wait for the group's log to
    /// show the member's removal (MEM-15), or their commit.
    pub fn invitations(&self) -> Vec<Invitation> {
        self.snapshot().invitations.clone()
    }

    /// Joins by an invitation, on the caller's word that its sender is to be trusted.
    ///
    /// This syncs the group that the member holds under that id, and then replaces its keys and state.
    /// Its messages stay. A request that was sent is abandoned, and others end as by a removal.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownInvitation`] also if the sync shows that the invitation is out of date (MEM-13),
    /// and [`Error::UnverifiedInvitation`] if its members cannot be confirmed.
    pub async fn accept(&self, invitation: &Invitation) -> Result<Group, Error> {
        let invitation = invitation.clone();
        let group = Group::new(self, invitation.group);
        // An attempt that is in flight may have taken effect, and only the old keys can tell.
        match group.sync().await {
            Ok(())
            | Err(
                Error::UnknownGroup
                | Error::Removed
                | Error::Forked(_)
                | Error::Paused
                | Error::CannotFollow(_)
                | Error::IdentityLogsLag(_)
                | Error::LogLost(_),
            ) => {}
            Err(other) => return Err(other),
        }
        let _round = self.lock_group(group.id).await;
        self.verify_invitations(group.id).await?;
        self.0.engine.run(move |engine| engine.accept(&invitation)).await?;
        Ok(group)
    }

    /// Drops an invitation for good.
    pub async fn decline(&self, invitation: &Invitation) -> Result<(), Error> {
        let invitation = invitation.clone();
        self.0.engine.run(move |engine| engine.decline(&invitation)).await
    }

    /// Uploads a key package if the node may lack the right one, or if the last has served its time.
    pub(super) async fn upload_if_due(&self) -> Result<(), Error> {
        match self.0.engine.run(|engine| engine.due_key_package(SystemTime::now())).await? {
            Some(package) => self.upload(package).await,
            None => Ok(()),
        }
    }

    async fn upload(&self, package: Vec<u8>) -> Result<(), Error> {
        self.0.api.upload_key_package(package.clone()).await?;
        self.0.engine.run(move |engine| engine.uploaded(&package, SystemTime::now())).await
    }

    /// Stores every new welcome as an invitation, and returns the last position read.
    pub(super) async fn read_welcomes(&self) -> Result<u64, Error> {
        let started = SystemTime::now();
        let log = Log::Welcomes(self.installation());
        // `None` after a welcome of an unknown version, which cannot be a landmark.
        let mut landmark = Some(self.snapshot().welcome_cursor);
        let mut cursor = landmark.map_or(0, |landmark| landmark.position());
        let mut was_lost = false;
        loop {
            let page = match landmark {
                Some(landmark) => self.0.api.read_from(log, landmark).await?,
                None => Some(self.0.api.read_after(log, cursor).await?),
            };
            let Some(page) = page else {
                if was_lost {
                    return Err(Status::unavailable("the welcomes keep changing").into());
                }
                self.0.engine.run(move |engine| engine.welcomes_were_lost(started)).await?;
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
        self.upload_if_due().await?;
        Ok(cursor)
    }

    /// Syncs a group if it is held, and joins by each of its welcomes that follows on from there.
    pub(super) async fn sync_and_join(&self, id: GroupId) -> Result<(), Error> {
        loop {
            let stay = self.stay(id);
            // A sync that fails may have read the removal all the same.
            let synced = match self.group(id) {
                Ok(group) => group.sync().await,
                Err(_) => Ok(()),
            };
            // Whichever call has made the join, this one must read what follows it.
            if !self.join(id).await? && self.stay(id) == stay {
                return synced;
            }
        }
    }

    /// A number that changes with each join of the group.
    fn stay(&self, id: GroupId) -> Option<u64> {
        self.snapshot().group(id).ok().map(|group| group.joined_at)
    }

    /// Joins by a welcome that needs no asking, and says whether there was one.
    async fn join(&self, id: GroupId) -> Result<bool, Error> {
        if !self.snapshot().invitations.iter().any(|invitation| invitation.group == id) {
            return Ok(false);
        }
        let _round = self.lock_group(id).await;
        let obstacle = self.verify_invitations(id).await?;
        let anchors = self.0.engine.run(move |engine| engine.anchors_to_check(id)).await?;
        let shown = self.shown_anchors(id, anchors).await?;
        let has_joined = self.0.engine.run(move |engine| engine.join(id, &shown)).await?;
        // Anyone can send a welcome, so one must not fail the syncs of a group that works.
        let is_active = self.group(id).is_ok_and(|group| group.standing() == Standing::Active);
        match obstacle {
            Some(obstacle) if !is_active => Err(Error::CannotFollow(obstacle)),
            _ => Ok(has_joined),
        }
    }

    /// Checks the members of a group's welcomes against their identity logs, and gives what keeps this
    /// client from judging one, if anything.
    async fn verify_invitations(&self, id: GroupId) -> Result<Option<Obstacle>, Error> {
        if self.snapshot().invitations.iter().all(|it| it.group != id || it.is_verified) {
            return Ok(None);
        }
        let inboxes = self.0.engine.run(move |engine| engine.claimed_inboxes(id)).await?;
        self.read_identity_logs(inboxes).await?;
        self.0.engine.run(move |engine| engine.verify_claims(id)).await
    }

    /// Those of `anchors`, which descend, that the node's log holds (MEM-17).
    async fn shown_anchors(
        &self,
        id: GroupId,
        anchors: Vec<Landmark>,
    ) -> Result<Vec<Landmark>, Error> {
        let mut shown = Vec::new();
        for anchor in anchors {
            let page = match self.0.api.read_after(Log::Group(id), anchor.query_cursor()).await {
                Ok(page) => page,
                // Anyone can name a position that no log has, and that must hold up no other welcome.
                Err(Error::Node(status)) if status.code() == Code::InvalidArgument => continue,
                Err(error) => return Err(error),
            };
            let first = page.entries.first().and_then(Option::as_ref);
            if anchor.is_confirmed_by(first.map(|entry| &entry.landmark)) {
                shown.push(anchor);
            } else if page.entries.is_empty() && !shown.is_empty() {
                // The log has a later envelope, so this answer is from a replica that lags. To
                // believe it would skip a stay (MEM-16).
                let message = format!("the log of group {id:?} is shorter than it was");
                return Err(Status::unavailable(message).into());
            }
        }
        Ok(shown)
    }
}
