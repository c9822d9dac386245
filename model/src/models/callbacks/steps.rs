//! What groups, rounds and hosts do.

use super::{
    Action, Callbacks, Caller, Event, Hitch, Host, Round, Seat, Stage, State, Told, Value,
};
use crate::define::Story;

const PLAIN: Round = Round { caller: Caller::Application, write: None, ended: false };

impl Callbacks {
    /// Takes an action, and returns what the reporter of its seat does in it.
    pub fn step_and_tell(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Told> {
        state.faults += u8::from(action.is_fault());
        match action {
            Action::PeerWrites(group) => {
                let value = state.fields[usize::from(group)].with(state.changes);
                state.changes += 1;
                state.commit(group, value);
                story.tell(Event::PeerWrites { group: group + 1, value });
            }
            Action::Join(seat) => {
                let replica = &mut state[seat];
                (replica.joined, replica.sync) = (true, Some(PLAIN));
                story.tell(Event::Joins { seat, value: replica.value });
                replica.observer.change(Value::default(), replica.value);
                replica.reporter.join(self, replica.value, story);
            }
            Action::Sync(seat) => {
                state[seat].sync = Some(PLAIN);
                story.tell(Event::Syncs { seat });
            }
            Action::Process(seat, hitch) => self.process(state, seat, hitch, story),
            Action::Stream(seat) => {
                state[seat].stream = Some(PLAIN);
                story.tell(Event::Streams {});
                self.process(state, seat, None, story);
            }
            Action::Write(seat) => self.write(state, seat, story),
            Action::EndSync(seat) | Action::EndStream(seat) => {
                return self.end_round(state, seat, action == Action::EndSync(seat), story);
            }
            Action::Run(seat) => return self.run(state, seat, story),
            Action::Stall(seat) => {
                state[seat].callback = Some(Stage::Slow);
                story.tell(Event::Stalls { seat });
            }
            Action::Resume(seat) => {
                state[seat].callback = Some(Stage::Starting);
                story.tell(Event::Resumes { seat });
            }
            Action::Expire(seat) => {
                story.tell(Event::Expires { seat });
                let reported = state[seat]
                    .reporter
                    .running
                    .filter(|&value| self.wants_to_write(state, seat, value));
                state[seat].abandoned.extend(reported);
                let told = state[seat].reporter.expire(self, story);
                return state.follow(seat, told);
            }
            Action::RunLate(seat) => {
                let write = Some(state[seat].abandoned.remove(0));
                state[self.target(seat)].sync = Some(Round { write, ..PLAIN });
                story.tell(Event::WritesLate { seat });
            }
            Action::Crash(member) => {
                story.tell(Event::Crashes { member });
                for replica in
                    state.replicas.iter_mut().filter(|replica| replica.seat.member == member)
                {
                    replica.observer.crash(replica.callback.take().is_some());
                    replica.reporter.crash();
                    (replica.sync, replica.stream, replica.waiter) = (None, None, None);
                    replica.abandoned.clear();
                }
            }
        }
        Vec::new()
    }

    /// One storage transaction.
    fn process(
        &self,
        state: &mut State,
        seat: Seat,
        hitch: Option<Hitch>,
        story: &mut Story<Event>,
    ) {
        let replica = &mut state[seat];
        let (old, new) = (replica.value, replica.inbox[0]);
        story.tell(Event::Processes { seat, new });
        match hitch {
            None => {}
            Some(Hitch::Unreadable) => story.tell(Event::ReadFails {}),
            Some(Hitch::Rollback) => story.tell(Event::RollsBack {}),
            Some(Hitch::AfterCommit) => story.tell(Event::FailsAfterCommit {}),
        }
        if hitch != Some(Hitch::Rollback) {
            replica.value = replica.inbox.remove(0);
        }
        if matches!(hitch, None | Some(Hitch::AfterCommit)) {
            replica.observer.change(old, new);
        }
        replica.reporter.message(self, old, new, hitch, story);
    }

    fn end_round(
        &self,
        state: &mut State,
        seat: Seat,
        is_sync: bool,
        story: &mut Story<Event>,
    ) -> Vec<Told> {
        story.tell(if is_sync { Event::SyncEnds { seat } } else { Event::StreamEnds { seat } });
        let replica = &mut state[seat];
        replica.observer.round_ends();
        let told = replica.reporter.end_round(self, replica.value, story);

        let lock = if is_sync { &mut replica.sync } else { &mut replica.stream };
        let round = lock.take().unwrap_or(PLAIN);
        *lock = (!told.contains(&Told::Unlock)).then_some(Round { ended: true, ..round });
        match told.contains(&Told::Done) {
            true => state.returns_to(round.caller),
            false => replica.waiter = Some(round.caller),
        }
        state.follow(seat, told)
    }

    fn run(&self, state: &mut State, seat: Seat, story: &mut Story<Event>) -> Vec<Told> {
        let reported =
            state[seat].reporter.running.filter(|_| state[seat].callback == Some(Stage::Starting));
        if let Some(value) = reported.filter(|&value| self.wants_to_write(state, seat, value)) {
            let target = self.target(seat);
            state[seat].callback = Some(Stage::Writing);
            state[target].sync =
                Some(Round { caller: Caller::Callback(seat), write: Some(value), ended: false });
            story.tell(Event::WritesBack { seat, group: target.group + 1 });
            return Vec::new();
        }
        story.tell(Event::Returns { seat });
        let told = state[seat].reporter.returned(story);
        state.follow(seat, told)
    }

    /// The group that the callback of `seat` writes to.
    pub(super) fn target(&self, seat: Seat) -> Seat {
        let step = u8::from(self.bounds.host == Host::Cross);
        Seat { group: (seat.group + step) % self.bounds.groups, ..seat }
    }

    pub(super) fn wants_to_write(&self, state: &State, seat: Seat, reported: Value) -> bool {
        match self.bounds.host {
            Host::Listen => false,
            Host::Merge => self.merge(seat.letter(), reported) != reported,
            Host::Cross => !state[self.target(seat)].value.0.contains(seat.letter()),
        }
    }

    /// Whether the host guards a write that may come late.
    pub fn guards_late_writes(&self) -> bool {
        self.switches.guard_late_writes
    }

    /// The host's merge of its own letter with `value`.
    pub fn merge(&self, letter: u8, mut value: Value) -> Value {
        if !self.switches.commutative_merge {
            return Value::default().with(letter);
        }
        if !value.0.insert(letter) && !self.switches.idempotent_merge {
            value.0.remove(letter);
        }
        value
    }

    /// The member is up to date, so its guard is compared with the group's value (GRD-4).
    fn write(&self, state: &mut State, seat: Seat, story: &mut Story<Event>) {
        let Some(base) = state[seat].sync.as_mut().and_then(|round| round.write.take()) else {
            return;
        };
        let present = state[seat].value;
        let is_late = state[seat].sync.is_some_and(|round| round.caller == Caller::Application);
        let value = match self.bounds.host {
            Host::Cross => present.with(seat.letter()),
            _ if base != present && (self.guards_late_writes() || !is_late) => {
                return story.tell(Event::Superseded { seat });
            }
            _ => self.merge(seat.letter(), base),
        };
        state.commit(seat.group, value);
        story.tell(Event::Writes { seat, value });
    }
}

impl State {
    fn commit(&mut self, group: u8, value: Value) {
        let replaced = std::mem::replace(&mut self.fields[usize::from(group)], value);
        self.lost_update |= !replaced.0.is_subset(value.0);
        let replicas = self.replicas.iter_mut().filter(|replica| replica.seat.group == group);
        replicas.for_each(|replica| replica.inbox.push(value));
    }

    /// Starts callbacks and wakes waiters, as the reporter of `seat` has said.
    fn follow(&mut self, seat: Seat, told: Vec<Told>) -> Vec<Told> {
        for &told in &told {
            let replica = &mut self[seat];
            replica.observer.hear(told, replica.value);
            match told {
                Told::Call(_) => replica.callback = Some(Stage::Starting),
                Told::Drained => {
                    replica.callback = None;
                    replica.sync.take_if(|round| round.ended);
                    replica.stream.take_if(|round| round.ended);
                    if let Some(caller) = replica.waiter.take() {
                        self.returns_to(caller);
                    }
                }
                Told::Unlock | Told::Done | Told::Expired => {}
            }
        }
        told
    }

    fn returns_to(&mut self, caller: Caller) {
        if let Caller::Callback(seat) = caller {
            self[seat].callback = Some(Stage::Returning);
        }
    }
}
