//! One member: what it stores, and how its intents begin and end.

use super::{Event, IntentId, Keys, MAX_CALLS, MemberId, Membership, Node, Package, Position};
use super::{RENEWAL, Request, Welcome, WelcomeId};
use crate::define::{List, Set, Story};
use crate::models::intents::{self, Change, Envelope, Intent, Operation, Status, Value};

/// A member, in the group or not. All of it survives a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Member {
    /// Its cursor, the commits that it has applied, the messages that it has shown, and the intents
    /// that have not ended.
    pub queue: intents::Member,
    /// What it knows of its place in the group.
    pub standing: Standing,
    /// The commit that began its present or last stay, or 0 for a founder. It has no earlier keys.
    pub anchor: Position,
    /// The anchors of all the stays that it has begun. Only properties read this.
    pub(super) stays: Set<Position>,
    /// The last welcome that it has dealt with.
    pub welcome_cursor: WelcomeId,
    /// The welcomes that it has saved, and has neither joined by nor dropped.
    pub kept: Set<WelcomeId>,
    /// The key package for which its Published Add has a welcome ready.
    pub(super) prepared_for: Option<Package>,
    /// The welcomes that it owes.
    pub owed: List<Welcome, 5>,
    /// Its key packages.
    pub keys: Keys,
    /// What each of its callers has been told for good.
    pub endings: [Option<Ending>; MAX_CALLS],
    /// The open intents from before it last started. Its file may not be the newest, so it cannot
    /// know all that became of them.
    pub(super) inherited: Set<IntentId>,
    /// The epochs of this stay in which it has met an own message that it has no record of.
    pub(super) lost_epochs: Set<u8>,
}

/// What a member knows of its place in the group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    /// It does not hold the group.
    #[default]
    Outside,
    /// It reads and publishes.
    Active,
    /// It has read its removal.
    Removed,
    /// It has read an own commit that it cannot apply.
    Forked,
}

/// What a caller is told for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Ending {
    /// It took effect, or had nothing to do.
    Applied,
    /// The call made no intent.
    Refused,
    /// It never takes effect.
    Failed,
    /// It will not be sent again, and may or may not have taken effect.
    Abandoned,
}

impl Member {
    /// A founder of the group, or somebody who has only uploaded a key package.
    pub fn new(id: MemberId, is_founder: bool) -> Self {
        let mut member = Self { queue: intents::Member::new(id, Value::ABSENT), ..Self::default() };
        if is_founder {
            member.standing = Standing::Active;
            member.stays.insert(member.anchor);
        }
        member
    }

    /// Who it is.
    pub fn id(&self) -> MemberId {
        self.queue.id
    }

    /// The members, by the commits that it has applied.
    pub fn members(&self, model: &Membership, node: &Node) -> Set<MemberId> {
        model.members_after(node, self.queue.applied)
    }

    /// Its intents that are ToPublish or Published.
    pub fn open_intents(&self) -> impl Iterator<Item = &Intent> {
        let intents = self.queue.intents.iter();
        intents.filter(|intent| matches!(intent.status, Status::ToPublish | Status::Published))
    }

    /// What it has told its callers for good.
    pub fn told(&self) -> impl Iterator<Item = (IntentId, Ending)> {
        let numbered = (0..).map(IntentId).zip(self.endings);
        numbered.filter_map(|(intent, ending)| Some((intent, ending?)))
    }

    /// Whether it has an intent or a welcome in hand.
    pub(super) fn has_work(&self) -> bool {
        !self.queue.intents.is_empty() || !self.owed.is_empty() || !self.kept.is_empty()
    }

    /// Whether these are the bytes of one of its attempts.
    pub(super) fn has_attempt(&self, envelope: Envelope) -> bool {
        self.queue.intents.iter().any(|intent| intent.envelopes(self.id()).contains(&envelope))
    }

    /// Queues an intent. A member that is not active could never publish it, so it refuses (MEM-19).
    pub fn call(
        &mut self,
        model: &Membership,
        node: &Node,
        intent: IntentId,
        story: &mut Story<Event>,
    ) {
        let request = model.call(intent).request;
        story.tell(Event::Called { member: self.id(), request, intent });
        if self.standing != Standing::Active {
            self.endings[intent.index()] = Some(Ending::Refused);
            story.tell(Event::CallRefused { standing: self.standing });
            return;
        }
        let change = change_for(request, self.members(model, node));
        let operation = Operation { intent, change, replaces: None };
        self.queue.call(&model.intents, operation, None, &mut Story::muted());
    }

    /// Tells the callers of the intents that the queue has decided. An Add that took effect waits until
    /// its welcome is no longer owed, because its newcomer is not in the group before that (MEM-7).
    pub(super) fn report(&mut self, model: &Membership, node: &Node, story: &mut Story<Event>) {
        for intent in self.queue.intents {
            let id = intent.id();
            let mut must_wait = self.owed.iter().any(|owed| node.log[owed.anchor].intent == id);
            if model.switches(self.id()).reports_add_at_echo() {
                // Mistake: the commit is taken for the whole of an Add.
                must_wait = false;
            }
            match intent.status {
                Status::ToPublish | Status::Published => {}
                Status::Committed if must_wait => {}
                Status::Committed | Status::Processed => self.end(id, Ending::Applied, story),
                Status::Error | Status::Superseded => self.end(id, Ending::Failed, story),
            }
        }
    }

    /// Takes an intent out of the queue, and tells its caller.
    pub(super) fn end(&mut self, intent: IntentId, ending: Ending, story: &mut Story<Event>) {
        self.queue.intents.retain(|other| other.id() != intent);
        self.inherited.remove(intent);
        if intent == RENEWAL {
            return;
        }
        self.endings[intent.index()] = Some(ending);
        story.tell(match ending {
            Ending::Applied => Event::Applied { intent },
            Ending::Refused | Ending::Failed => Event::Failed { intent },
            Ending::Abandoned => Event::Abandoned { intent },
        });
    }

    /// Restarts from its file, which holds everything.
    pub fn crash(&mut self, model: &Membership, node: &Node, story: &mut Story<Event>) {
        let switches = model.switches(self.id());
        story.tell(Event::Crashed { member: self.id() });
        self.start();

        if switches.loses_owed_welcomes_in_crash() && !self.owed.is_empty() {
            // Mistake: what is owed was only in memory.
            self.owed.clear();
            story.tell(Event::OwedWelcomesLost {});
            self.report(model, node, story);
        }
        if switches.loses_kept_welcomes_in_crash() && !self.kept.is_empty() {
            // Mistake: the welcome cursor was saved, and the welcomes before it were not.
            self.kept = Set::default();
            story.tell(Event::KeptWelcomesLost {});
        }
    }

    /// A member cannot tell a crash from a restored file, so it starts in one way after both.
    pub fn start(&mut self) {
        self.inherited = self.open_intents().map(Intent::id).collect();
    }
}

/// What the queue must publish for `request`, in a group of these members. To the queue, an Add or a
/// Remove is a commit like any other. One that the group already meets has nothing to do (MEM-9).
pub(super) fn change_for(request: Request, members: Set<MemberId>) -> Change {
    if request == Request::Message {
        Change::Message
    } else if request.is_met_by(members) {
        Change::Nothing
    } else {
        Change::Rotate
    }
}
