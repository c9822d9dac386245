//! Where a result comes from: what its design is called, and the command that gives it again.

use std::collections::BTreeSet;

use crate::check::{Method, Plan, needs, off_in};
use crate::define::{Definition, Design, Property, Protocol, Settings, in_words};

/// What to call these switches, which were asked for as `design` with some of them set. A design's name
/// promises its verdict, so it is kept only for the very same switches.
pub(super) fn label<P: Protocol>(
    definition: &Definition<P>,
    design: &str,
    switches: &P::Switches,
) -> String {
    let off = BTreeSet::from_iter(off_in(switches));
    let mut twins: Vec<_> = definition.designs.iter().collect();
    twins.retain(|twin| BTreeSet::from_iter(twin.off.iter().copied()) == off);
    if let Some(twin) = twins.iter().find(|twin| twin.name == design).or(twins.first()) {
        return twin.name.into();
    }

    let changes = changed_switches(definition, design, switches);
    let mut clauses = Vec::new();
    for value in ["on", "off"] {
        let keys: Vec<_> = changes.iter().filter(|it| it.1 == value).map(|it| it.0).collect();
        if !keys.is_empty() {
            clauses.push(format!("{} {value}", in_words(keys)));
        }
    }
    let base = if design == Design::REFERENCE.name { "custom" } else { design };
    if clauses.is_empty() { base.into() } else { format!("{base} with {}", clauses.join(", and ")) }
}

fn changed_switches<P: Protocol>(
    definition: &Definition<P>,
    design: &str,
    switches: &P::Switches,
) -> Vec<(&'static str, String)> {
    let own = definition.design_named(design).and_then(|design| definition.try_switches(design));
    own.map_or(Vec::new(), |own| needs::changes(&own.list(), &switches.list()))
}

/// The command that finds what `plan` has found of `property` in a scenario. Without those, it is the
/// command that asks the whole of `plan`.
pub(super) fn command<P: Protocol>(plan: &Plan<P>, found: Option<(&Property<P>, usize)>) -> String {
    let verb = if let Method::Simulation(_) = plan.method { "simulate" } else { "check" };
    let mut words = vec![quoted(&plan.program), verb.into(), quoted(plan.definition.name)];
    if plan.design != Design::REFERENCE.name {
        words.push(format!("--design {}", quoted(plan.design)));
    }
    let switches = changed_switches(plan.definition, plan.design, &plan.switches);
    for (key, value) in switches.into_iter().chain(bounds(plan, found.map(|(_, at)| at))) {
        words.push(format!("--set {key}={}", quoted(&value)));
    }
    for own in &plan.members {
        if found.is_none_or(|(_, scenario)| own.member.is_in(&plan.protocol(scenario))) {
            let member = quoted(&own.member.name.to_lowercase());
            words.push(format!("--member {member}={}", quoted(own.design.name)));
        }
    }
    if let Some(member) = plan.concerning {
        words.push(format!("--concerning {}", quoted(&member.name.to_lowercase())));
    }
    if let Some((property, _)) = found {
        words.push(match &property.expression {
            Some(expression) => format!("--{} {}", property.name, quoted(&expression.text)),
            None => format!("--property {}", quoted(property.name)),
        });
    }
    if let Method::Simulation(seed) = plan.method {
        words.push(format!("--seed {seed}"));
    }
    words.join(" ")
}

/// The settings that lead to the bounds of one scenario, or of all the plan's.
fn bounds<P: Protocol>(plan: &Plan<P>, scenario: Option<usize>) -> Vec<(&'static str, String)> {
    // Those walks follow only a search of the model's own bounds.
    if plan.method == Method::WiderWalks {
        return Vec::new();
    }
    let first = &plan.scenarios[scenario.unwrap_or(0)];
    let listed = first.bounds.list();
    let mut settings = Vec::new();
    // A seed leads to the same walks only among the same scenarios.
    let is_walked = matches!(plan.method, Method::Simulation(_));
    if (scenario.is_some() && !is_walked) || (plan.has_own_bounds && plan.scenarios.len() == 1) {
        settings.push(("scenario", first.name.into()));
    }
    if plan.method == Method::Replay
        && let Ok(named) = plan.definition.scenario_named(first.name)
    {
        settings.extend(needs::changes(&named.bounds.list(), &listed));
        return settings;
    }
    let given = listed.iter().filter(|bound| plan.given.contains(&bound.key));
    settings.extend(given.map(|bound| (bound.key, bound.text())));
    settings
}

/// One word for a shell.
fn quoted(word: &str) -> String {
    // shlex would quote a list, which no shell needs.
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-,".contains(c)) {
        return word.into();
    }
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into()
}
