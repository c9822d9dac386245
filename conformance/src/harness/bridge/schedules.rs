//! Chooses the schedules that become vectors.

use std::collections::{BTreeMap, BTreeSet};

use heck::ToKebabCase;
use lockstep_model::define::{Definition, Event, Story};
use lockstep_model::internals::{Graph, sentence};
use lockstep_model::{Query, SavedTrace};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::{Bridge, Draft};
use crate::harness::{Line, Requirement};

pub(crate) struct Generated {
    /// By id.
    pub(crate) lines: Vec<Line>,
    /// Every branch of the model, and those that the vectors take.
    pub(crate) branches: &'static [&'static str],
    pub(crate) taken: BTreeSet<&'static str>,
}

/// A schedule of one design within one scenario's bounds.
struct Schedule<P: Bridge> {
    model: P,
    actions: Vec<P::Action>,
    purpose: Purpose,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    /// The last step takes these branches.
    Branches(Vec<&'static str>),
    /// The last two steps end in these branches.
    Pair([&'static str; 2]),
    /// It is a counterexample, and breaks these requirements.
    Named { name: String, note: String, broken: &'static [&'static str] },
}

/// Every faulty design's counterexample, and in each scenario the shortest schedule to each
/// combination of branches that one step can take. Each pair of related steps comes once a model.
pub(super) fn generate<P: Bridge>(definition: &Definition<P>) -> Result<Generated, String> {
    let mut models = Vec::new();
    for design in definition.designs.iter().filter(|it| it.breaks.is_none() && it.has_vector) {
        for scenario in &definition.scenarios {
            models.push(P::new(scenario.bounds.clone(), definition.switches(design)));
        }
    }
    let mut schedules: Vec<_> = models.into_par_iter().flat_map(covering).collect();
    let mut pairs = BTreeSet::new();
    schedules.retain(|schedule| match schedule.purpose {
        Purpose::Pair(pair) => pairs.insert(pair),
        _ => true,
    });
    for design in definition.designs.iter().filter(|design| design.has_vector) {
        let Some((broken, _)) = design.breaks else { continue };
        let (bounds, actions) = definition
            .counterexample(design)
            .ok_or(format!("the design {} does not break {broken}", design.name))?;
        let purpose = Purpose::Named {
            name: format!("design-{}", design.name),
            note: format!("Exposes this mistake: {}.", design.about),
            broken: definition.requirements_of(broken),
        };
        schedules.push(Schedule {
            model: P::new(bounds, definition.switches(design)),
            actions,
            purpose,
        });
    }

    let mut lines = BTreeMap::new();
    let mut taken = BTreeSet::from_iter(P::BEYOND_VECTORS.iter().copied());
    for schedule in schedules {
        let cases = schedule.cases(definition.name, &mut taken)?;
        lines.extend(cases.into_iter().map(|line| (line.id.clone(), line)));
    }
    Ok(Generated { lines: lines.into_values().collect(), branches: P::Event::BRANCHES, taken })
}

pub(super) fn of_trace<P: Bridge>(
    definition: &Definition<P>,
    saved: &SavedTrace,
    query: &Query,
) -> Result<Vec<Line>, String> {
    let (model, actions, broken) = definition.schedule(saved, query).map_err(|e| e.to_string())?;
    let digest = hex::encode(&Sha256::digest(format!("{actions:?}"))[..3]);
    let note = format!("A schedule that breaks {} in a faulty design.", saved.property());
    let purpose = Purpose::Named { name: format!("trace-{digest}"), note, broken };
    Schedule { model, actions, purpose }.cases(definition.name, &mut BTreeSet::new())
}

impl<P: Bridge> Schedule<P> {
    /// Adds the branches that it takes to `taken`.
    fn cases(
        self,
        model_name: &str,
        taken: &mut BTreeSet<&'static str>,
    ) -> Result<Vec<Line>, String> {
        let Self { model, actions, purpose } = self;
        let mut state = model.initial();
        let steps: Vec<_> =
            actions.iter().map(|&action| events(&model, &mut state, action)).collect();
        taken.extend(steps.iter().flatten().map(Event::branch));
        let last = steps.last().map_or(&[][..], Vec::as_slice);
        let mut requirements: Vec<_> = last.iter().flat_map(Event::requirements).copied().collect();
        if let Purpose::Named { broken, .. } = purpose {
            requirements.extend(broken);
        }

        let drafts = model.cases(&actions, &requirements).map_err(|stop| stop.failure.message)?;
        let mut lines = Vec::new();
        for Draft { suffix, kind, requirements, input, expect } in drafts {
            // An id depends on nothing but its own case, so it does not move when others come.
            let (name, note) = match &purpose {
                Purpose::Named { name, note, .. } => (name.clone(), note.clone()),
                _ => {
                    let branch = last.last().map_or("", Event::branch).to_kebab_case();
                    let digest = hex::encode(&Sha256::digest(input.to_string())[..3]);
                    (format!("{branch}-{digest}"), format!("Last step: {}", sentence(last)))
                }
            };
            let id = format!("{model_name}-{name}{suffix}");
            let requirements = in_page_order(&requirements)?;
            lines.push(Line { id, kind: kind.into(), note, requirements, input, expect });
        }
        Ok(lines)
    }
}

/// The first schedule to each transition that takes new branches, or known ones after a new branch.
fn covering<P: Bridge>(model: P) -> Vec<Schedule<P>> {
    let graph = Graph::explore(&model);
    let mut seen = BTreeSet::new();
    let mut schedules = Vec::new();
    for (from, action) in graph.transitions() {
        let branches = branches_of(&model, graph.state(from), action);
        let before =
            graph.reached_by(from).filter(|&(_, earlier)| model.are_related(earlier, action));
        let pair = before.and_then(|(state, earlier)| {
            let first = *branches_of(&model, graph.state(state), earlier).last()?;
            Some([first, *branches.last()?])
        });
        let purpose = if seen.insert(Purpose::Branches(branches.clone())) {
            Purpose::Branches(branches)
        } else if let Some(pair) = pair
            && seen.insert(Purpose::Pair(pair))
        {
            Purpose::Pair(pair)
        } else {
            continue;
        };
        let actions = [graph.path_to(from), vec![action]].concat();
        schedules.push(Schedule { model: model.clone(), actions, purpose });
    }
    schedules
}

/// The names of the branches that `action` takes from `state`.
fn branches_of<P: Bridge>(model: &P, state: &P::State, action: P::Action) -> Vec<&'static str> {
    events(model, &mut state.clone(), action).iter().map(Event::branch).collect()
}

/// Takes `action`, and returns the branches that it took.
pub(crate) fn events<P: Bridge>(
    model: &P,
    state: &mut P::State,
    action: P::Action,
) -> Vec<P::Event> {
    let mut story = Story::recorded();
    model.step(state, action, &mut story);
    story.into_events()
}

/// The core ones among `ids`.
pub(crate) fn core_only(ids: &[&'static str]) -> Vec<&'static str> {
    let hardened =
        |id| Requirement::named(id).is_some_and(|r| r.level == crate::harness::Level::Hardened);
    ids.iter().copied().filter(|id| !hardened(id)).collect()
}

fn in_page_order(ids: &[&str]) -> Result<Vec<String>, String> {
    if let Some(unknown) = ids.iter().find(|id| Requirement::named(id).is_none()) {
        return Err(format!("a model names the unknown requirement {unknown}"));
    }
    let all = Requirement::all().iter().map(|requirement| &requirement.id);
    Ok(all.filter(|id| ids.contains(&id.as_str())).cloned().collect())
}
