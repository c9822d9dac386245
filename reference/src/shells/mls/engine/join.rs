//! The ways into a group. The kept welcomes are the table of invitations, and the core judges them.

use std::time::{Duration, SystemTime};

use openmls::prelude::{MlsGroup, OpenMlsProvider};
use rusqlite::{Connection, OptionalExtension, Transaction, params};

use super::database::{Durability, Provider, begin, from_json, seconds, to_json};
use super::identity::{MemberKey, Scheme};
use super::provenance::{Provenance, load_admission, save_admission};
use super::record::{self, Record};
use super::reports::START;
use super::transaction::{Input, PendingState};
use super::welcomes;
use super::{Engine, HeldGroup, context, group_snapshot, identity_logs, mls_group_id};
use crate::cores::callbacks::{self, Mark, Reporter};
use crate::cores::components::{ComponentId, InboxId};
use crate::cores::intents::Landmark;
use crate::cores::membership::{self, Admission, GRACE, Held, Verdict};
use crate::shells::mls::{Error, GroupId, Invitation};

type Welcome = membership::Welcome<MemberKey>;

impl Engine {
    /// The anchors that the node must show before the member joins a group without asking, from the
    /// last in the log to the first. It drops the invitations that are old.
    pub(in crate::shells::mls) fn anchors_to_check(
        &mut self,
        id: GroupId,
    ) -> Result<Vec<Landmark>, Error> {
        let held = self.held_group(id)?;
        let mut anchors = Vec::new();
        for invitation in invitations_to(&self.db, id)? {
            let welcome = welcome_of(&self.db, &invitation)?;
            match welcome.verdict(held.as_ref()) {
                Verdict::Joinable => anchors.extend(welcome.anchor),
                Verdict::Old => self.decline(&invitation)?,
                Verdict::Early | Verdict::Foreign => {}
            }
        }
        anchors.sort_by_key(|anchor| std::cmp::Reverse(anchor.position()));
        Ok(anchors)
    }

    /// Joins a group by the invitation that the core chooses, given the anchors that the node has
    /// `shown`. It says whether there was one.
    pub(in crate::shells::mls) fn join(
        &mut self,
        id: GroupId,
        shown: &[Landmark],
    ) -> Result<bool, Error> {
        let held = self.held_group(id)?;
        let invitations = invitations_to(&self.db, id)?;
        let mut kept = Vec::new();
        for invitation in &invitations {
            kept.push(welcome_of(&self.db, invitation)?);
        }
        let Some(index) = membership::choose(held.as_ref(), &kept, |anchor| shown.contains(anchor))
        else {
            return Ok(false);
        };
        let admission = Admission::new(&kept[index], held.as_ref());
        self.replace(&invitations[index], kept[index].anchor, &admission)?;
        Ok(true)
    }

    /// Joins by an invitation on the caller's word. It may be to another group than the one that
    /// the member holds, so without an anchor the member reads the log from its start.
    pub(in crate::shells::mls) fn accept(&mut self, invitation: &Invitation) -> Result<(), Error> {
        let welcome = welcome_of(&self.db, invitation)?;
        let mut verified = invitations_to(&self.db, invitation.group)?.into_iter();
        if !verified.any(|it| it.digest == invitation.digest) {
            return Err(Error::UnverifiedInvitation);
        }
        let held = self.held_group(invitation.group)?;
        if !welcome.verdict(held.as_ref()).may_be_accepted() {
            self.decline(invitation)?;
            return Err(Error::UnknownInvitation);
        }
        let start = welcome.anchor.unwrap_or(Landmark::START);
        self.replace(invitation, Some(start), &Admission::new(&welcome, held.as_ref()))?;
        self.scrub()
    }

    pub(in crate::shells::mls) fn decline(&mut self, invitation: &Invitation) -> Result<(), Error> {
        let transaction = begin(&self.db, Durability::Now)?;
        transaction.execute("DELETE FROM invitations WHERE digest = ?", [invitation.digest])?;
        transaction.commit()?;
        self.unlist(invitation);
        Ok(())
    }

    fn unlist(&self, invitation: &Invitation) {
        let digest = invitation.digest;
        self.snapshot.send_modify(|snapshot| snapshot.invitations.retain(|it| it.digest != digest));
    }

    /// Drops the invitations whose time is up.
    pub(super) fn expire_invitations(&mut self, now: SystemTime) -> Result<(), Error> {
        let aged: Vec<(Invitation, u64)> = self
            .db
            .prepare_cached(
                "SELECT group_id, inviter, epoch, digest, claims IS NULL, ?1 - received
                 FROM invitations WHERE ?1 - received >= ?2",
            )?
            .query_map([seconds(now), GRACE.as_secs()], |row| {
                Ok((invitation_of(row)?, row.get(5)?))
            })?
            .collect::<Result<_, _>>()?;
        for (invitation, age) in aged {
            // A group whose state cannot be read says so when it is synced, and stops no other.
            let Ok(held) = self.held_group(invitation.group) else { continue };
            let verdict = welcome_of(&self.db, &invitation)?.verdict(held.as_ref());
            if !invitation.is_verified || verdict.drops_after(Duration::from_secs(age)) {
                self.decline(&invitation)?;
            }
        }
        Ok(())
    }

    /// What the member holds under this id, if anything.
    pub(super) fn held_group(&self, id: GroupId) -> Result<Option<Held<MemberKey>>, Error> {
        let snapshot = self.snapshot.borrow();
        let Ok(group) = snapshot.group(id) else { return Ok(None) };
        let state = group.state.as_ref().map_err(Clone::clone)?;
        let mut roster: Vec<_> = state.installations.iter().map(|key| key.0).collect();
        // A member's new installation speaks for it, and may be the one that adds this member back.
        if self.identity.scheme == Scheme::Xmtp {
            for log in identity_logs::load_all(&self.db, state.members.clone())?.0.values() {
                roster.extend(log.installations());
            }
        }
        Ok(Some(Held {
            standing: group.standing,
            epoch: state.epoch,
            roster: roster.into_iter().collect(),
            cursor: group.cursor,
            admission: load_admission(&self.db, id)?,
        }))
    }

    /// Takes the keys and state of an invitation, in place of any that the member has under its id.
    fn replace(
        &mut self,
        invitation: &Invitation,
        anchor: Option<Landmark>,
        admission: &Admission<MemberKey>,
    ) -> Result<(), Error> {
        let id = invitation.group;
        self.loaded = None;
        let transaction = begin(&self.db, Durability::Now)?;
        let provider = Provider::new(&transaction, &self.crypto);
        let take = "DELETE FROM invitations WHERE digest = ? RETURNING welcome";
        let welcome: Vec<u8> =
            transaction.query_row(take, [invitation.digest], |row| row.get(0))?;
        let Ok(valid) = welcomes::open(&provider, self.identity.scheme, &welcome)? else {
            return Err(Error::storage("an invitation's welcome can no longer be opened"));
        };
        if let Some(mut old) = MlsGroup::load(provider.storage(), &mls_group_id(id))? {
            old.delete(provider.storage())?;
        }
        let mls = valid.staged.into_group(&provider).map_err(Error::storage)?;
        let first = context::value(mls.extensions(), ComponentId::APP_DATA);
        let record = self.enter(transaction, id, Some(invitation), anchor, admission)?;

        self.unlist(invitation);
        let reporter = &mut self.hold(id, record).reporter;
        reporter.step(START, callbacks::Input::Joined(&|| Ok(first.clone())));
        Ok(())
    }

    /// Commits the record of a group whose MLS state is new. From an earlier stay it keeps the
    /// intents' numbers and the welcomes that are owed (MEM-8).
    pub(super) fn enter(
        &self,
        transaction: Transaction,
        id: GroupId,
        invitation: Option<&Invitation>,
        anchor: Option<Landmark>,
        admission: &Admission<MemberKey>,
    ) -> Result<Record, Error> {
        let mut record = self.record(id).cloned().unwrap_or_else(|_| Record::new());
        record::take_backlog(&transaction, id, &mut record.queue)?;
        let epoch = invitation.map_or(0, |invitation| invitation.epoch);
        let joined = Input::Joined { epoch, anchor: anchor.map(|anchor| anchor.position()) };
        record.membership.step(&mut record.queue, joined)?;
        record.landmark = anchor.unwrap_or(record.landmark);
        record.pending = PendingState::default();
        record.former_leaves.clear();
        transaction.execute(
            "INSERT INTO groups (id, record, mark, inviter) VALUES (?, '', ?, ?)
             ON CONFLICT DO UPDATE SET inviter = excluded.inviter",
            params![id.0, to_json(&Mark::Seen(None))?, invitation.map(|it| it.invited_by.0)],
        )?;
        record.save(&transaction, id)?;
        save_admission(&transaction, id, admission)?;
        let provider = Provider::new(&transaction, &self.crypto);
        let group = group_snapshot(&provider, self.identity.scheme, id, &record)?;
        transaction.commit()?;
        self.snapshot.send_modify(|snapshot| snapshot.insert(id, group));
        Ok(record)
    }

    /// A member that rejoins keeps its reporter, which knows what the callback has seen.
    pub(super) fn hold(&mut self, id: GroupId, record: Record) -> &mut HeldGroup {
        let reporter = match self.groups.remove(&id) {
            Some(old) => old.reporter,
            None => Reporter::new(&self.callbacks, Mark::Seen(None)),
        };
        self.groups.entry(id).or_insert(HeldGroup { record, reporter })
    }
}

/// All of them, oldest first.
pub(super) fn invitations(db: &Connection) -> Result<Vec<Invitation>, Error> {
    let mut query = db.prepare_cached(
        "SELECT group_id, inviter, epoch, digest, claims IS NULL FROM invitations ORDER BY serial",
    )?;
    Ok(query.query_map([], invitation_of)?.collect::<Result<_, _>>()?)
}

/// Only those that are verified.
fn invitations_to(db: &Connection, id: GroupId) -> Result<Vec<Invitation>, Error> {
    let mut query = db.prepare_cached(
        "SELECT group_id, inviter, epoch, digest, true FROM invitations
         WHERE group_id = ? AND claims IS NULL ORDER BY serial",
    )?;
    Ok(query.query_map([id.0], invitation_of)?.collect::<Result<_, _>>()?)
}

fn invitation_of(row: &rusqlite::Row) -> rusqlite::Result<Invitation> {
    Ok(Invitation {
        group: GroupId(row.get(0)?),
        invited_by: InboxId(row.get(1)?),
        epoch: row.get::<_, i64>(2)?.cast_unsigned(),
        digest: row.get(3)?,
        is_verified: row.get(4)?,
    })
}

/// What an invitation says of its group.
pub(super) fn welcome_of(db: &Connection, invitation: &Invitation) -> Result<Welcome, Error> {
    let stored: Option<(MemberKey, String, String)> = db
        .prepare_cached("SELECT coalesce(author, inviter), provenance, members FROM invitations WHERE digest = ?")?
        .query_row([invitation.digest], |row| row.try_into())
        .optional()?;
    let (author, provenance, members) = stored.ok_or(Error::UnknownInvitation)?;
    let Provenance { anchor, lineage } = from_json(&provenance)?;
    Ok(Welcome {
        author,
        epoch: invitation.epoch,
        members: from_json(&members)?,
        anchor,
        introductions: lineage,
    })
}
