//! The `callbacks` model in the words of `callbacks` cases, and its reporter behind the adapter
//! interface.

use std::collections::BTreeMap;

use lockstep_model::define::{MemberId, Protocol, Story};
use lockstep_model::models::callbacks::{
    self as model, Action, Callbacks, Event, Report, Reporter,
};
use lockstep_model::models::callbacks::{ReplicaId, State, Value};

use super::format::{self, Answer, Call, Expect, Fault, Input, Op, Output, Setup, Step};
use super::host::{Host, HostReport, HostWrite, Reports, Writes};
use super::{Driver, Reference};
use crate::areas::callbacks;
use crate::areas::intents::format::Guard;
use crate::harness::bridge::{Bridge, Draft, Followed, beyond, core_only, events};
use crate::harness::json::to_value;
use crate::harness::{Handlers, Judged, Level, Stop, Subject, same};

const TIMEOUT_MS: u32 = 10_000;

/// The member that plays the implementation, where a design stands in for one.
const SUBJECT: MemberId = MemberId(0);

impl Bridge for Callbacks {
    type Twin = Driver<Reference>;

    const BEYOND_VECTORS: &[&str] = &["QueueFull"];

    fn shrink(bounds: &mut model::Bounds) {
        bounds.changes = bounds.changes.min(if bounds.members > 1 { 1 } else { 2 });
    }

    fn are_related(&self, first: Action, second: Action) -> bool {
        ![first, second].iter().any(|action| {
            matches!(
                action,
                Action::PeerWrites(_)
                    | Action::PeerRepeats(_)
                    | Action::PeerClears(_)
                    | Action::Sync(_)
            )
        })
    }

    fn twin(&self) -> Judged<Self::Twin> {
        Driver::start(&setup(self), Level::Hardened, Reference::default())
    }

    fn follow(&self, state: &mut State, twin: &mut Self::Twin, action: Action) -> Judged<Followed> {
        let before = *state;
        let mut story = Story::recorded();
        let told = self.step_and_tell(state, action, &mut story);
        let events = story.into_events();
        compare_outputs(told, twin, &steps(self, &before, action, &events))?;

        match action {
            Action::EndSync(_) | Action::EndStream(_) | Action::Expire(_) => {}
            // These steps have no outputs, so what they did shows only in the reports that follow.
            Action::Join(seat) | Action::Process(seat, _) | Action::Stream(seat) => {
                compare_next_reports(self, state, twin.clone(), seat)?;
            }
            Action::Crash(member) => {
                // No round ends in a group that the member has yet to join.
                let mut followed = Followed::Alone;
                for seat in self.seats().filter(|&seat| seat.member == member) {
                    if state[seat].has_joined() {
                        compare_next_reports(self, state, twin.clone(), seat)?;
                        followed = Followed::Compared;
                    }
                }
                return Ok(followed);
            }
            Action::Stall(seat) => compare_timer(self, state, twin.clone(), seat)?,
            Action::Run(seat) => compare_answer(self, &before, seat, &events)?,
            Action::Write(seat) => compare_write(self, &before, state, seat)?,
            // A reporter ignores a late return, so the reference shows nothing of it.
            Action::RunLate(_) => return Ok(Followed::Alone),
            Action::PeerWrites(_)
            | Action::PeerRepeats(_)
            | Action::PeerClears(_)
            | Action::Sync(_)
            | Action::Resume(_) => return Ok(Followed::Alone),
        }
        Ok(Followed::Compared)
    }

    fn cases(&self, schedule: &[Action], requirements: &[&'static str]) -> Judged<Vec<Draft>> {
        let mut state = self.initial();
        let mut taken = Vec::new();
        let mut played = Vec::new();
        for &action in schedule {
            let before = state;
            let events = events(self, &mut state, action);
            played.extend(steps(self, &before, action, &events));
            taken.push((action, events));
        }
        if requirements.contains(&"CBK-14") {
            return Ok(vec![host_case(self, &taken)]);
        }
        // A slow callback stays slow, where settling would let it return.
        if let Some(&Action::Stall(seat)) = schedule.last() {
            played.push(Step::Wait { ms: TIMEOUT_MS + 1, group: name(seat) });
        }
        let input = to_value(&Input { setup: setup(self), steps: played });
        let draft = |suffix, requirements| Draft {
            suffix,
            kind: "callbacks",
            requirements,
            input: input.clone(),
            expect: to_value(&Expect::default()),
        };
        let own: Vec<_> = requirements.iter().copied().filter(|id| id.starts_with("CBK")).collect();
        Ok(vec![
            draft("", [core_only(&own), vec!["CBK-1", "CBK-2"]].concat()),
            draft("-hardened", [own, vec!["CBK-13"]].concat()),
        ])
    }

    fn handlers(switches: model::Switches) -> Handlers {
        let bounds = model::callbacks().scenarios.swap_remove(0).bounds;
        let model = Self::new(model::Bounds { overlap: true, ..bounds }, switches);
        let host = model.clone();
        let host = move |line: &serde_json::Value| {
            let reports =
                crate::harness::json::parse("input", &line["input"]).map_err(Stop::failed)?;
            writes(&host, &reports).map(|writes| to_value(&writes)).ok_or_else(beyond)
        };
        let reporter = crate::harness::handler(ModelSubject { model, groups: BTreeMap::new() });
        vec![("callbacks", reporter), ("host", Box::new(host))]
    }
}

/// Has the reference take `steps`, in which it must do what the model's reporter did.
fn compare_outputs(
    told: Vec<model::Output>,
    twin: &mut Driver<Reference>,
    steps: &[Step],
) -> Judged {
    let mut actual = Vec::new();
    for step in steps {
        actual.extend(twin.take(step)?.into_iter().filter_map(unnumbered));
    }
    let expected: Vec<_> = told.into_iter().map(|told| output(told, 0, 0)).collect();
    same("what the reporter does", &expected, &actual)
}

/// Compares what copies of the two reporters would report if a round ended now, and every callback
/// returned.
fn compare_next_reports(
    model: &Callbacks,
    state: &State,
    mut twin: Driver<Reference>,
    seat: ReplicaId,
) -> Judged {
    let story = &mut Story::muted();
    let mut reporter = state[seat].reporter();
    let client = model.client(seat.member);
    let told = reporter.end_round(client, state[seat].value(), story);
    compare_outputs(told, &mut twin, &[Step::End { group: name(seat) }])?;
    while reporter.is_running() {
        let told = reporter.returned(client, story);
        compare_outputs(told, &mut twin, &[Step::Return { group: name(seat) }])?;
    }
    Ok(())
}

/// Compares whether a callback that has turned slow would be abandoned, if it stayed so.
fn compare_timer(
    model: &Callbacks,
    state: &State,
    mut twin: Driver<Reference>,
    seat: ReplicaId,
) -> Judged {
    let mut enabled = Vec::new();
    model.actions(state, &mut enabled);
    let outputs = twin.take(&Step::Wait { ms: TIMEOUT_MS + 1, group: name(seat) })?;
    let expires = outputs.iter().any(|output| matches!(output, Output::Expired(_)));
    same("whether a slow callback times out", &enabled.contains(&Action::Expire(seat)), &expires)
}

/// Compares whether the host answers its report with a write. A callback that only returns has
/// been compared by the reporter's outputs.
fn compare_answer(model: &Callbacks, before: &State, seat: ReplicaId, events: &[Event]) -> Judged {
    let Some(basis) = model.basis(before, seat).filter(|_| before[seat].is_starting()) else {
        return Ok(());
    };
    let writes = events.iter().any(|event| matches!(event, Event::WritesBack { .. }));
    same("whether the host writes", &writes, &reference_write(seat, basis)?.is_some())
}

/// Compares the field with what the write of the reference's host would make of it. The runner
/// applies the guard, and has a host of another group try again.
fn compare_write(model: &Callbacks, before: &State, after: &State, seat: ReplicaId) -> Judged {
    let present = before.field(seat.group);
    let basis = before[seat].pending_write().unwrap_or(present);
    let mut write = reference_write(seat, basis)?;
    write.take_if(|write| write.guard.as_ref().is_some_and(|guard| *guard != guard_of(present)));
    if write.is_none() && model.bounds.host == model::Host::Cross {
        write = reference_write(seat, present)?;
    }
    let field = write.map(|write| write.value).or(present.text());
    same("the field after the host's write", &after.field(seat.group).text(), &field)
}

/// The write with which the reference's host answers `value`, if any.
fn reference_write(seat: ReplicaId, value: Value) -> Judged<Option<HostWrite>> {
    let reports = Reports { reports: vec![host_report(seat, value)] };
    Ok(Host.start(&reports)?.writes.pop().flatten())
}

fn host_report(seat: ReplicaId, value: Value) -> HostReport {
    HostReport { wants: char::from(b'a' + seat.letter()), new: value.text() }
}

fn guard_of(value: Value) -> Guard {
    value.text().map_or(Guard::Absent, Guard::Equals)
}

/// The model has no reads, and no numbers for rounds and reports. The monitor has judged them.
fn unnumbered(output: Output) -> Option<Output> {
    match output {
        Output::Read => None,
        Output::Unlock => Some(Output::Unlock),
        Output::Call(call) => Some(Output::Call(Call { call: 0, ..call })),
        Output::Expired(_) => Some(Output::Expired(0)),
        Output::Done(_) => Some(Output::Done(0)),
    }
}

/// The reports of a schedule, as a case for a host.
fn host_case(model: &Callbacks, taken: &[(Action, Vec<Event>)]) -> Draft {
    let mut reports = Vec::new();
    for (action, events) in taken {
        if let Action::EndSync(seat) | Action::EndStream(seat) | Action::Run(seat) = action
            && let Some(Event::Reports { new, .. } | Event::CatchesUp { new }) = events.last()
        {
            reports.push(host_report(*seat, *new));
        }
    }
    let input = Reports { reports };
    let expect =
        to_value(&writes(&Callbacks::new(model.bounds.clone(), Default::default()), &input));
    Draft {
        suffix: "",
        kind: "host",
        requirements: vec!["CBK-14"],
        input: to_value(&input),
        expect,
    }
}

/// A host cannot tell whether it will be late, so it guards every write or none.
fn writes(model: &Callbacks, Reports { reports }: &Reports) -> Option<Writes> {
    let client = model.client(SUBJECT);
    let mut writes = Vec::new();
    for HostReport { wants, new } in reports {
        let letter = letters(Some(&wants.to_string()))?.0.iter().next()?;
        let value = letters(new.as_deref())?;
        let merged = client.merge(letter, value);
        let guard = client.guards_late_writes().then(|| guard_of(value));
        let write = HostWrite { value: merged.text().unwrap_or_default(), guard };
        writes.push((merged != value).then_some(write));
    }
    Some(Writes { writes })
}

/// Each member's copy of a group is a group of its own in the case.
fn name(seat: ReplicaId) -> String {
    format!("{}-{}", seat.member, seat.group + 1).to_lowercase()
}

fn setup(model: &Callbacks) -> Setup {
    Setup { groups: model.seats().map(name).collect(), registered: true, timeout_ms: None }
}

/// The runner's steps for an action that caused `events` in the state `before`.
fn steps(model: &Callbacks, before: &State, action: Action, events: &[Event]) -> Vec<Step> {
    let fault = match action {
        Action::Process(_, Some(model::Fault::Unreadable)) => Some(Fault::ReadAfter),
        Action::Process(_, Some(model::Fault::Rollback)) => Some(Fault::Rollback),
        Action::Process(_, Some(model::Fault::AfterCommit)) => Some(Fault::AfterCommit),
        _ => None,
    };
    let mut steps = Vec::new();
    for event in events {
        match *event {
            Event::Joins { seat, value } => {
                steps.push(Step::Join { value: value.text(), group: name(seat) })
            }
            Event::Processes { seat, new } => {
                steps.push(Step::Message { value: new.text(), fault, group: name(seat) })
            }
            Event::SyncEnds { seat } | Event::StreamEnds { seat } => {
                steps.push(Step::End { group: name(seat) })
            }
            Event::Returns { seat } => steps.push(Step::Return { group: name(seat) }),
            Event::Expires { seat } => {
                // A callback that is not slow takes less than the timeout, whatever a design does.
                let ms = if before[seat].is_slow() { TIMEOUT_MS + 1 } else { TIMEOUT_MS / 2 };
                steps.push(Step::Wait { ms, group: name(seat) })
            }
            Event::WritesLate { seat } => {
                steps.push(Step::ReturnLate { skip: 0, group: name(seat) })
            }
            Event::Crashes { member } => {
                for seat in model.seats().filter(|seat| seat.member == member) {
                    steps.push(Step::Crash { group: name(seat) });
                }
            }
            _ => {}
        }
    }
    steps
}

fn output(told: model::Output, call: u32, round: u32) -> Output {
    match told {
        model::Output::Unlock => Output::Unlock,
        model::Output::Call(Report { old, new }) => Output::Call(Call {
            call,
            old: old.and_then(Value::text),
            new: new.text(),
            catch_up: old.is_none(),
        }),
        model::Output::Expired => Output::Expired(call),
        model::Output::Done | model::Output::Drained => Output::Done(round),
    }
}

struct ModelSubject {
    model: Callbacks,
    groups: BTreeMap<String, Group>,
}

/// A reporter, with the numbers and the time that the model leaves out.
#[derive(Default)]
struct Group {
    reporter: Reporter,
    value: Value,
    /// The messages so far. The model has room for eight changes.
    messages: usize,
    call: u32,
    since: Option<u64>,
    waiting: u32,
}

impl Subject<callbacks::Callbacks> for ModelSubject {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        self.groups = setup.groups.iter().map(|name| (name.clone(), Group::default())).collect();
        if !setup.registered || setup.timeout_ms.is_some() {
            return Err(beyond());
        }
        Ok(Answer::default())
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let outputs = self.groups.get_mut(&op.group).and_then(|group| group.apply(&self.model, op));
        Ok(Answer { outputs: outputs.ok_or_else(beyond)? })
    }
}

impl Group {
    fn apply(&mut self, model: &Callbacks, op: &Op) -> Option<Vec<Output>> {
        let story = &mut Story::muted();
        let client = model.client(SUBJECT);
        let mut told = Vec::new();
        let mut ending = 0;
        match &op.event {
            format::Event::Join { value } => {
                self.value = letters(value.as_deref())?;
                self.reporter.join(client, self.value, story);
            }
            format::Event::Message { value, fault } => {
                self.messages += 1;
                let new = letters(value.as_deref()).filter(|_| self.messages < 8)?;
                let model_fault = match fault {
                    None | Some(Fault::OtherMalformed) => None,
                    Some(Fault::ReadBefore | Fault::ReadAfter) => Some(model::Fault::Unreadable),
                    Some(Fault::Rollback) => Some(model::Fault::Rollback),
                    Some(Fault::AfterCommit) => Some(model::Fault::AfterCommit),
                };
                self.reporter.message(client, self.value, new, model_fault, story);
                if model_fault != Some(model::Fault::Rollback) {
                    self.value = new;
                }
            }
            format::Event::End { round } => {
                told = self.reporter.end_round(client, self.value, story);
                ending = *round;
                if !told.contains(&model::Output::Done) {
                    self.waiting = ending;
                }
            }
            format::Event::Returned { call } if *call == self.call && self.since.is_some() => {
                told = self.reporter.returned(client, story);
            }
            format::Event::Tick if self.reporter.can_expire(client, self.is_overdue(op.now_ms)) => {
                told = self.reporter.expire(client, story);
            }
            format::Event::Returned { .. } | format::Event::Tick => {}
            format::Event::Crash => {
                self.reporter.crash();
                self.since = None;
            }
        }
        let mut outputs = Vec::new();
        for told in told {
            match told {
                model::Output::Call(_) => {
                    self.call += 1;
                    self.since = Some(op.now_ms);
                }
                model::Output::Drained => self.since = None,
                _ => {}
            }
            let round = if told == model::Output::Drained { self.waiting } else { ending };
            outputs.push(output(told, self.call, round));
        }
        Some(outputs)
    }

    fn is_overdue(&self, now_ms: u64) -> bool {
        self.since.is_some_and(|since| now_ms >= since + u64::from(TIMEOUT_MS))
    }
}

/// The model's value for a text, if it is a set of letters in order.
fn letters(text: Option<&str>) -> Option<Value> {
    let letters = text.unwrap_or_default().bytes().filter(u8::is_ascii_lowercase);
    Some(Value(letters.map(|letter| letter - b'a').collect()))
        .filter(|value| value.text().as_deref() == text)
}
