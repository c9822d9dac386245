//! The world around the members: their callers, the clock, Carol's backup, and the intruder.

use super::history::History;
use super::{Action, BOB, CAROL, Event, IntentId, Member, MemberId, Membership, OUTSIDER, Origin};
use super::{Package, Request, Standing, State, Welcome};
use crate::choices;
use crate::define::{Set, Story};
use crate::models::intents::{Change, Envelope, Kind, Status};

choices! {
    /// What the intruder can publish. The node asks nobody who they are.
    pub enum Forgery {
        /// A welcome that nobody can open
        Garbage,
        /// Junk in the group's log, which claims to be a commit of a later epoch
        Junk,
        /// That junk, and an outsider's welcome to another group of the same id, with the junk as its anchor
        Outsider,
        /// The same, made by Bob while he and Carol are members
        Insider,
    }
}

impl Membership {
    /// What can happen to the members, whatever they do.
    pub(super) fn world_actions(&self, state: &State, actions: &mut Vec<Action>) {
        if self.may_call(state) {
            actions.push(Action::Call(IntentId(state.calls)));
        }
        if state.packages < self.bounds.packages {
            actions.push(Action::NewPackage(CAROL));
        }
        if self.may_grace_pass(state, &state.members[CAROL.index()]) {
            actions.push(Action::GracePasses(CAROL));
        }
        if state.copy.is_some() {
            actions.push(Action::Restore(CAROL));
        } else if self.bounds.restore && state.lost.is_none() {
            actions.push(Action::Backup(CAROL));
        }
        if self.next_forgery(state).is_some_and(|forgery| self.may_forge(state, forgery)) {
            actions.push(Action::Intrude);
        }
    }

    /// The calls are made in order, each once its caller holds the group. None waits for a result.
    fn may_call(&self, state: &State) -> bool {
        let Some(call) = self.bounds.calls.get(usize::from(state.calls)) else { return false };
        let caller = &state.members[call.caller.index()];
        // After a restore, the queue may need a place for a renewal.
        let room = caller.queue.intents.capacity() - usize::from(self.bounds.restore);
        let active = state.members.iter().filter(|member| member.standing == Standing::Active);
        let unstored = active
            .flat_map(Member::open_intents)
            .filter(|intent| intent.status == Status::ToPublish || intent.is_due());
        caller.standing != Standing::Outside
            && caller.queue.intents.len() < room
            && unstored.count() < self.bounds.overlap.into()
    }

    /// The grace is long enough for every adder to deliver what it has built for a replaced package.
    fn may_grace_pass(&self, state: &State, member: &Member) -> bool {
        if self.switches.of(member.id()).outlasts_grace() {
            // Dropped assumption: the clock waits for no adder.
            return member.keys.waiting().next().is_some();
        }
        member.keys.waiting().next().is_some()
            && member.keys.waiting().all(|package| !self.is_in_use(state, member.id(), package))
    }

    /// Whether a member has made a welcome for this package of `newcomer`, and not yet delivered it.
    fn is_in_use(&self, state: &State, newcomer: MemberId, package: Package) -> bool {
        state.members.iter().any(|adder| {
            let mut requests = adder.open_intents().map(|intent| self.call(intent.id()).request);
            (adder.prepared_for == Some(package) && requests.any(|it| it == Request::Add(newcomer)))
                || adder.owed.iter().any(|owed| owed.to == newcomer && owed.package == package)
        })
    }

    /// The intruder's next move, if it has one left.
    pub fn next_forgery(&self, state: &State) -> Option<Forgery> {
        self.bounds.intruder.get(usize::from(state.forgeries)).copied()
    }

    /// The intruder keeps to the assumptions of spec/membership.md. It forges no first welcome, and an
    /// insider forges none for a member that is removed or may fork.
    fn may_forge(&self, state: &State, forgery: Forgery) -> bool {
        let carol = &state.members[CAROL.index()];
        let holds_group = [Some(carol), state.copy.as_ref()]
            .into_iter()
            .flatten()
            .all(|file| file.standing != Standing::Outside);
        match forgery {
            Forgery::Garbage | Forgery::Junk => true,
            // Dropped assumptions: the intruder does not wait for its turn.
            Forgery::Outsider if self.switches.of(CAROL).forges_first_welcome() => true,
            Forgery::Insider if self.switches.of(CAROL).insider_forges_at_will() => holds_group,
            Forgery::Outsider => holds_group,
            Forgery::Insider => {
                let history = History::of(self, state);
                let stay = history.present_stay(CAROL);
                holds_group
                    && !self.bounds.restore
                    && history.members.contains(BOB)
                    && stay.is_some_and(|stay| stay.anchor == carol.anchor)
            }
        }
    }

    /// Makes the intruder's next move.
    pub(super) fn intrude(&self, state: &mut State, story: &mut Story<Event>) {
        let Some(forgery) = self.next_forgery(state) else { return };
        let mut welcome = Welcome {
            to: CAROL,
            package: state.node.packages[CAROL.index()],
            author: OUTSIDER,
            // No two of its welcomes are the same bytes.
            commits: Set::from_iter([state.forgeries.into()]),
            ..Welcome::default()
        };
        state.forgeries += 1;
        if forgery == Forgery::Garbage {
            story.tell(Event::GarbageStored { welcome: state.node.store_welcome(welcome) });
            return;
        }

        let history = History::of(self, state);
        let junk = Envelope {
            kind: Kind::Commit,
            sender: OUTSIDER,
            intent: IntentId(31),
            build: state.forgeries,
            epoch: history.commits.len() + 1,
            change: Change::Forbidden,
            references: Set::default(),
        };
        // It is sealed with keys that no member has.
        let at = state.node.store(junk, state.node.log.end().next(), &mut Story::muted());
        story.tell(Event::JunkStored { at, epoch: junk.epoch });
        if forgery == Forgery::Junk {
            return;
        }

        welcome.origin = Origin::Forged;
        welcome.anchor = at;
        welcome.commits = history.commits.iter().chain([at]).collect();
        if forgery == Forgery::Insider {
            welcome.author = BOB;
            story.tell(Event::InsiderForges { welcome: state.node.store_welcome(welcome) });
        } else {
            story.tell(Event::OutsiderForges { welcome: state.node.store_welcome(welcome) });
        }
    }
}

impl State {
    /// Copies a member's file.
    pub(super) fn back_up(&mut self, member: MemberId, story: &mut Story<Event>) {
        self.copy = Some(self.members[member.index()]);
        story.tell(Event::BackedUp { member });
    }

    /// Puts the copy back. Nothing tells the member.
    pub(super) fn restore(&mut self, member: MemberId, story: &mut Story<Event>) {
        let Some(mut copy) = self.copy.take() else { return };
        copy.start();
        let lost = self.node.log.iter().filter(|&(at, &envelope)| {
            at > copy.queue.cursor && envelope.sender == member && !copy.has_attempt(envelope)
        });
        self.lost = Some(lost.map(|(at, _)| at).collect());
        self.members[member.index()] = copy;
        story.tell(Event::Restored { member });
    }

    /// Whether this member's file has been replaced by an old copy.
    pub(super) fn was_restored(&self, member: MemberId) -> bool {
        member == CAROL && self.lost.is_some()
    }
}
