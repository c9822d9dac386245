//! The ways into a group, and which invitations may be joined without asking (MEM-17).

use std::time::SystemTime;

use openmls::prelude::{MlsGroup, OpenMlsProvider, OpenMlsRand};
use rusqlite::{Connection, OptionalExtension, Transaction, params};

use super::database::{Durability, Provider, begin, from_json, seconds, to_json};
use super::key_packages::GRACE;
use super::provenance::{Admission, Provenance};
use super::record::{self, Record};
use super::reports::START;
use super::transaction::{Input, PendingState};
use super::welcomes::{self, Reading};
use super::{Engine, HARDENED_FLOOR, HeldGroup, group_snapshot, mls_group_id};
use crate::cores::callbacks::{self, Mark, Reporter};
use crate::cores::components::{ComponentId, Dictionary, InboxId, Rules};
use crate::cores::intents::Landmark;
use crate::shells::mls::{Error, GroupId, Invitation};

/// What an invitation is to the group that the member holds under its id.
enum Standing {
    /// It is the member's way in. The log goes on from this landmark.
    Joinable(Landmark),
    /// It is from the same group, after a removal that the member has not read yet.
    Early,
    /// It is from the same group, and the member has been added since.
    OutOfDate,
    /// Nothing shows that it is from the same group.
    Foreign,
}

impl Engine {
    pub(in crate::shells::mls) fn create_group(&mut self, rules: Rules) -> Result<GroupId, Error> {
        let inbox = self.identity.inbox;
        let mut dictionary = Dictionary::default_preset(inbox, [(inbox, 1)]).map_err(Error::mls)?;
        if rules == Rules::Hardened {
            dictionary
                .merge([(ComponentId::FLOOR, Some(HARDENED_FLOOR.to_string().into()))].into());
        }
        let transaction = begin(&self.db, Durability::Now)?;
        let id = GroupId(self.crypto.random_array().map_err(Error::mls)?);
        self.identity.create_group(&Provider::new(&transaction, &self.crypto), id, &dictionary)?;
        let record = self.enter(transaction, id, Landmark::START, &Admission::default())?;
        self.hold(id, record);
        Ok(id)
    }

    /// The invitations to a group that may be joined once the node has shown their landmarks, oldest
    /// first. Those that are out of date are dropped.
    pub(in crate::shells::mls) fn joinable(
        &mut self,
        id: GroupId,
    ) -> Result<Vec<(Invitation, Landmark)>, Error> {
        let mut offered = self.snapshot.borrow().invitations.clone();
        offered.retain(|invitation| invitation.group == id);
        let mut joinable = Vec::new();
        for invitation in offered {
            match self.standing(&invitation)? {
                Standing::Joinable(landmark) => joinable.push((invitation, landmark)),
                Standing::OutOfDate => self.decline(&invitation)?,
                Standing::Early | Standing::Foreign => {}
            }
        }
        Ok(joinable)
    }

    /// Joins by an invitation that [`joinable`](Self::joinable) gave, if it still is.
    pub(in crate::shells::mls) fn join(&mut self, invitation: &Invitation) -> Result<(), Error> {
        match self.standing(invitation)? {
            Standing::Joinable(landmark) => self.replace(invitation, landmark),
            _ => Ok(()),
        }
    }

    /// Joins by any invitation. Without an anchor, the member reads the log from its start and skips
    /// what precedes its epoch.
    pub(in crate::shells::mls) fn accept(&mut self, invitation: &Invitation) -> Result<(), Error> {
        let anchor = provenance(&self.db, invitation)?.anchor;
        self.replace(invitation, anchor.unwrap_or(Landmark::START))?;
        self.scrub()
    }

    pub(in crate::shells::mls) fn decline(&mut self, invitation: &Invitation) -> Result<(), Error> {
        let transaction = begin(&self.db, Durability::Now)?;
        transaction.execute("DELETE FROM invitations WHERE digest = ?", [invitation.digest])?;
        transaction.commit()?;
        self.snapshot.send_modify(|snapshot| snapshot.invitations.retain(|it| it != invitation));
        Ok(())
    }

    /// Drops the old invitations, but not one that only waits for a paused member's upgrade.
    pub(super) fn expire_invitations(&mut self, now: SystemTime) -> Result<(), Error> {
        let old: Vec<_> = self
            .db
            .prepare_cached(
                "SELECT group_id, inviter, epoch, digest FROM invitations WHERE received + ? <= ?",
            )?
            .query_map([GRACE.as_secs(), seconds(now)], invitation_of)?
            .collect::<Result<_, _>>()?;
        for invitation in old {
            if !matches!(self.standing(&invitation), Ok(Standing::Early) | Err(_)) {
                self.decline(&invitation)?;
            }
        }
        Ok(())
    }

    fn standing(&self, invitation: &Invitation) -> Result<Standing, Error> {
        let provenance = provenance(&self.db, invitation)?;
        let snapshot = self.snapshot.borrow();
        let Ok(group) = snapshot.group(invitation.group) else {
            return Ok(Standing::Joinable(provenance.anchor.unwrap_or(Landmark::START)));
        };
        let known = group.state.as_ref().map_err(Clone::clone)?;
        let admission = Admission::load(&self.db, invitation.group)?;
        // The creator needed no welcome, and a file of version 1 does not say which it has used.
        if invitation.epoch <= known.epoch && admission.invited_by().is_none() {
            return Ok(Standing::OutOfDate);
        }
        if !provenance.vouches_for(invitation.invited_by, known) {
            return Ok(Standing::Foreign);
        }
        if invitation.epoch <= known.epoch {
            // A commit that came after the member's own admission did not add it again.
            return Ok(match provenance.anchor {
                Some(anchor) if anchor.position() > admission.position => Standing::Foreign,
                _ => Standing::OutOfDate,
            });
        }
        Ok(match provenance.anchor {
            Some(anchor) if anchor.position() <= group.cursor => Standing::Foreign,
            _ if !group.is_removed => Standing::Early,
            Some(anchor) => Standing::Joinable(anchor),
            None => Standing::Joinable(self.record(invitation.group)?.landmark),
        })
    }

    /// Takes the keys and state of an invitation, in place of any that the member has under its id.
    fn replace(&mut self, invitation: &Invitation, landmark: Landmark) -> Result<(), Error> {
        let id = invitation.group;
        self.loaded = None;
        let transaction = begin(&self.db, Durability::Now)?;
        let provider = Provider::new(&transaction, &self.crypto);
        let admission = Admission::new(
            invitation.invited_by,
            landmark.position(),
            provenance(&transaction, invitation)?,
        );
        let take = "DELETE FROM invitations WHERE digest = ? RETURNING welcome";
        let welcome: Vec<u8> =
            transaction.query_row(take, [invitation.digest], |row| row.get(0))?;
        let Reading::Valid(valid) = welcomes::read(&provider, &welcome)? else {
            return Err(Error::storage("an invitation's welcome can no longer be opened"));
        };
        if let Some(mut old) = MlsGroup::load(provider.storage(), &mls_group_id(id))? {
            old.delete(provider.storage())?;
        }
        let mls = valid.staged.into_group(&provider).map_err(Error::storage)?;
        let first = super::transaction::value(&mls, ComponentId::APP_DATA);
        let record = self.enter(transaction, id, landmark, &admission)?;

        self.snapshot.send_modify(|snapshot| snapshot.invitations.retain(|it| it != invitation));
        let reporter = &mut self.hold(id, record).reporter;
        reporter.step(START, callbacks::Input::Joined(&|| Ok(first.clone())));
        Ok(())
    }

    /// Commits the record of a group whose MLS state is new. From an earlier stay it keeps the
    /// intents' numbers and the welcomes that are owed (MEM-8).
    fn enter(
        &self,
        transaction: Transaction,
        id: GroupId,
        landmark: Landmark,
        admission: &Admission,
    ) -> Result<Record, Error> {
        let mut record = self.record(id).cloned().unwrap_or_else(|_| Record::new());
        record::leave(&transaction, id, &mut record.queue)?;
        record.queue.step(Input::Rejoined { cursor: landmark.position() })?;
        record.landmark = landmark;
        record.pending = PendingState { outbox: record.pending.outbox, ..PendingState::default() };
        transaction.execute(
            "INSERT INTO groups (id, record, mark) VALUES (?, '', ?) ON CONFLICT DO NOTHING",
            params![id.0, to_json(&Mark::Seen(None))?],
        )?;
        record.save(&transaction, id)?;
        admission.save(&transaction, id)?;
        let group = group_snapshot(&Provider::new(&transaction, &self.crypto), id, &record)?;
        transaction.commit()?;
        self.snapshot.send_modify(|snapshot| {
            snapshot.groups.insert(id, group);
        });
        Ok(record)
    }

    /// A member that rejoins keeps its reporter, which knows what the callback has seen.
    fn hold(&mut self, id: GroupId, record: Record) -> &mut HeldGroup {
        let reporter = match self.groups.remove(&id) {
            Some(old) => old.reporter,
            None => Reporter::new(&self.callbacks, Mark::Seen(None)),
        };
        self.groups.entry(id).or_insert(HeldGroup { record, reporter, syncs: 0 })
    }
}

/// All of them, oldest first.
pub(super) fn invitations(db: &Connection) -> Result<Vec<Invitation>, Error> {
    let mut query = db.prepare_cached(
        "SELECT group_id, inviter, epoch, digest FROM invitations ORDER BY serial",
    )?;
    Ok(query.query_map([], invitation_of)?.collect::<Result<_, _>>()?)
}

fn invitation_of(row: &rusqlite::Row) -> rusqlite::Result<Invitation> {
    Ok(Invitation {
        group: GroupId(row.get(0)?),
        invited_by: InboxId(row.get(1)?),
        epoch: row.get::<_, i64>(2)?.cast_unsigned(),
        digest: row.get(3)?,
    })
}

fn provenance(db: &Connection, invitation: &Invitation) -> Result<Provenance, Error> {
    let query = "SELECT provenance FROM invitations WHERE digest = ?";
    let stored: Option<String> =
        db.query_row(query, [invitation.digest], |row| row.get(0)).optional()?;
    from_json(&stored.ok_or(Error::UnknownInvitation)?)
}
