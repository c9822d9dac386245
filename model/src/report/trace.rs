//! A schedule, told for a reader.

use serde::Serialize;

use super::{MemberDesign, origin};
use crate::check::schedule::Schedule;
use crate::check::{Plan, SavedMember};
use crate::define::{Event, Place, Property, Protocol, Setting, Settings, Story, View};
use crate::define::{by_key, sentence};

/// A schedule in plain words. It displays as numbered steps.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// The scenario that it belongs to.
    pub scenario: &'static str,
    /// One sentence a step.
    #[serde(rename = "trace")]
    pub steps: Vec<String>,
    /// For each step, a line for each party whose variables it changes.
    pub changes: Vec<Vec<String>>,
    /// For a liveness failure, the index of the step from which the schedule repeats for ever.
    /// It equals the number of steps if nothing more happens at all.
    pub repeats_from: Option<usize>,
    /// The last state.
    pub outcome: Vec<String>,
    /// The part of it that the property or the expression compares, if that is known. A claim about a
    /// step has what that step changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compared: Vec<String>,
    /// The command that finds it, if it is the answer to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip)]
    pub(crate) detail: Box<Detail>,
}

/// What the files need.
#[derive(Clone, Debug)]
pub(crate) struct Detail {
    pub(crate) model: &'static str,
    /// The design that was asked for, and what to call it now that it has `switches`.
    pub(crate) design: &'static str,
    pub(crate) label: String,
    pub(crate) bounds: Vec<Setting>,
    pub(crate) switches: Vec<Setting>,
    /// Those in its scenario that ran designs of their own, in place of `design` and `switches`.
    pub(crate) own_designs: Vec<SavedMember>,
    /// If there are any, what each member ran.
    pub(crate) members: Vec<MemberDesign>,
    pub(crate) actions: Vec<String>,
    /// The first state, and that after each step.
    pub(crate) views: Vec<View>,
    /// The lanes in order, and what each step draws on them.
    pub(crate) parties: Vec<String>,
    pub(crate) strokes: Vec<Vec<(Place, String)>>,
}

impl Trace {
    pub(crate) fn new<P: Protocol>(
        plan: &Plan<P>,
        scenario: usize,
        schedule: &Schedule<P::Action>,
    ) -> Self {
        let protocol = plan.protocol(scenario);
        let mut state = protocol.initial();
        let mut steps = Vec::new();
        let mut strokes = Vec::new();
        let mut views = vec![View::of(&protocol, &state)];
        for &action in &schedule.actions {
            let before = state.clone();
            let mut story = Story::recorded();
            protocol.step(&mut state, action, &mut story);
            let events = story.into_events();
            strokes.push(strokes_of(&events, |event| protocol.place(&before, action, event)));
            steps.push(sentence(&events));
            views.push(View::of(&protocol, &state));
        }

        let mut parties = Vec::new();
        for party in strokes.iter().flatten().flat_map(|(place, _)| [&place.from, &place.to]) {
            if !parties.contains(party) {
                parties.push(party.clone());
            }
        }
        parties
            .sort_by_key(|party| P::PARTIES.iter().position(|p| p == party).unwrap_or(usize::MAX));
        Self {
            scenario: plan.scenarios[scenario].name,
            steps,
            changes: views.windows(2).map(|pair| pair[1].changes(&pair[0])).collect(),
            repeats_from: schedule.repeats_from,
            outcome: View::of(&protocol, &state).lines(),
            compared: Vec::new(),
            command: None,
            detail: Box::new(Detail {
                model: plan.definition.name,
                design: plan.design,
                label: origin::label(plan.definition, plan.design, &plan.switches),
                bounds: plan.scenarios[scenario].bounds.list(),
                switches: plan.switches.list(),
                own_designs: own_designs(plan, &protocol),
                members: MemberDesign::of_group(plan, protocol.members()),
                actions: schedule.actions.iter().map(|action| format!("{action:?}")).collect(),
                views,
                parties,
                strokes,
            }),
        }
    }

    /// A schedule that breaks `property`, or is its witness.
    pub(crate) fn about<P: Protocol>(
        property: &Property<P>,
        plan: &Plan<P>,
        scenario: usize,
        schedule: &Schedule<P::Action>,
    ) -> Self {
        let mut trace = Self::new(plan, scenario, schedule);
        let views = &trace.detail.views;
        let last = schedule.actions.len();
        let is_of_steps = property.invariant().is_some_and(|invariant| invariant.is_of_steps());
        let before = if is_of_steps { last.saturating_sub(1) } else { last };
        trace.compared = views[last].excerpt(&views[before], |variable| property.reads(variable));
        trace.command = Some(origin::command(plan, Some((property, scenario))));
        trace
    }

    /// Its scenario and bounds, as `--set` takes them.
    pub(crate) fn bounds(&self) -> String {
        let bounds =
            self.detail.bounds.iter().map(|bound| format!(" {}={}", bound.key, bound.text()));
        format!("scenario={}{}", self.scenario, bounds.collect::<String>())
    }

    /// What a liveness failure does after its last step.
    pub(crate) fn ending(&self) -> Option<String> {
        let first = self.repeats_from?;
        let count = self.steps.len();
        if first < count {
            Some(format!("Steps {} to {count} repeat for ever.", first + 1))
        } else {
            Some("It can stay like this for ever.".into())
        }
    }
}

fn own_designs<P: Protocol>(plan: &Plan<P>, protocol: &P) -> Vec<SavedMember> {
    let mut saved = Vec::new();
    for own in plan.members.iter().filter(|own| own.member.is_in(protocol)) {
        saved.push(SavedMember {
            member: own.member.name.into(),
            design: own.design.name.into(),
            switches: by_key(&own.switches.list()),
        });
    }
    saved
}

/// Events that follow each other in one place of the diagram are drawn as one sentence.
fn strokes_of<E: Event>(events: &[E], place: impl Fn(&E) -> Place) -> Vec<(Place, String)> {
    let together = events.chunk_by(|one, next| place(one) == place(next));
    together.map(|events| (place(&events[0]), sentence(events))).collect()
}
