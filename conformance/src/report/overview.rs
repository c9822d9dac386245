//! One page of everything: designs against properties, counterexamples, and requirements.

use lockstep_model::internals::{page, section};
use lockstep_model::{DesignInfo, Model, ModelInfo, Query, Report, UsageError, Verdict, Violation};
use maud::{Markup, html};
use rayon::prelude::*;

use crate::harness::Requirement;
use crate::vectors::Vectors;

/// The vectors that are named for each requirement.
const NAMED: usize = 12;

/// A model with the search of each of its designs.
struct Searched {
    info: ModelInfo,
    reports: Vec<Report>,
}

/// The result of [`overview`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overview {
    /// The page.
    pub html: String,
    /// Whether a search was cut off before it had a verdict on its design.
    pub incomplete: bool,
}

/// Searches every design of `models`, and writes the results as one self-contained HTML page.
/// `query` gives the search of a design, by name.
pub fn overview(
    models: &[Model],
    vectors: &Vectors,
    query: impl Fn(&str) -> Query + Sync,
) -> Result<Overview, UsageError> {
    let searched = models.par_iter().map(|model| search_all(model, &query));
    let searched: Vec<_> = searched.collect::<Result<_, _>>()?;
    let mut reports = searched.iter().flat_map(|model| &model.reports);
    let incomplete = reports.any(|report| report.verdict == Verdict::Incomplete);
    let html = page(
        "Lockstep report",
        html! {
            h1 { "Lockstep report" }
            p {
                "Version " (env!("CARGO_PKG_VERSION")) ". Each design against each property, within the bounds given. "
                span class="holds" { "Holds" } " means that every state was searched. "
                span class="violated" { "Violated" } " links to the shortest schedule found. "
                span class="incomplete" { "Incomplete" } " means that the search stopped first, as it does soon after a design's first violation."
            }
            nav {
                @for Searched { info, .. } in &searched { a href={ "#model-" (info.name) } { (info.name) } }
                a href="#requirements" { "Requirements" }
                a href="#counterexamples" { "Counterexamples" }
            }
            @for model in &searched { (matrix(model)) (details(&model.info)) }
            (requirements(&searched, vectors))
            h1 id="counterexamples" { "Counterexamples" }
            @for report in searched.iter().flat_map(|model| &model.reports) {
                @for violation in &report.violations { (section(violation, &anchor(report, violation), false)) }
            }
        },
    );
    Ok(Overview { html, incomplete })
}

fn search_all(
    model: &Model,
    query: &(impl Fn(&str) -> Query + Sync),
) -> Result<Searched, UsageError> {
    let info = model.info();
    let reports = info.designs.par_iter().map(|design| search(model, design, query(design.name)));
    Ok(Searched { reports: reports.collect::<Result<_, _>>()?, info })
}

fn search(model: &Model, design: &DesignInfo, query: Query) -> Result<Report, UsageError> {
    let mut report = model.check(&query)?;
    // An earlier violation may have cut the search off before the one that the design is known for.
    let known = report
        .properties
        .iter_mut()
        .find(|p| Some(p.property) == design.breaks && p.verdict == Verdict::Incomplete);
    if let Some(known) = known {
        let found = model.check(&query.first_violation())?.violations;
        if !found.is_empty() {
            known.verdict = Verdict::Violated;
        }
        report.violations.extend(found);
    }
    for violation in &mut report.violations {
        Requirement::explain(violation);
    }
    Ok(report)
}

fn anchor(report: &Report, violation: &Violation) -> String {
    let words = format!("{}--{}--{}", report.model, report.design, violation.property);
    words.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

fn matrix(Searched { info, reports }: &Searched) -> Markup {
    html! {
        h2 id={ "model-" (info.name) } { "Model " (info.name) }
        p { (info.about) "." }
        div class="wide" { table {
            tr {
                th { "Design" }
                @for result in &reports[0].properties { th { (result.property) } }
                th { "States" }
            }
            @for (design, report) in info.designs.iter().zip(reports) {
                tr {
                    td { b { (design.name) } div class="muted" { (design.about) } }
                    @for result in &report.properties {
                        td class=(result.verdict) {
                            @match report.violations.iter().find(|v| v.property == result.property) {
                                Some(violation) => a href={ "#" (anchor(report, violation)) } { (result.verdict) },
                                None => (result.verdict),
                            }
                        }
                    }
                    td class="number" { (grouped(report.states)) }
                }
            }
        } }
    }
}

fn details(info: &ModelInfo) -> Markup {
    html! {
        div class="wide" { table {
            tr { th { "Property" } th { "Kind" } th { "Claim" } th { "Requirements" } }
            @for property in &info.properties {
                tr id={ (info.name) "--" (property.name) } {
                    td { (property.name) }
                    td { (property.kind) }
                    td { (property.about) @if let Some(fairness) = property.fairness { ", assuming that " (fairness) } }
                    td { @for id in property.requirements { a href={ "#" (id) } { (id) } " " } }
                }
            }
        } }
        div class="wide" { table {
            tr { th { "Scenario" } th { "Bounds" } }
            @for scenario in &info.scenarios {
                tr {
                    td { b { (scenario.name) } div class="muted" { (scenario.about) } }
                    td { @for bound in &scenario.bounds { code { (bound.key) "=" (bound.text()) } " " } }
                }
            }
        } }
    }
}

fn requirements(searched: &[Searched], vectors: &Vectors) -> Markup {
    html! {
        h1 id="requirements" { "Requirements" }
        div class="wide" { table {
            tr { th { "Id" } th { "Level" } th { "Rule" } th { "Properties" } th { "Vectors" } }
            @for requirement @ Requirement { id, .. } in Requirement::all() {
                @let cases: Vec<_> = vectors.iter().filter(|case| case.requirements().contains(id)).collect();
                tr id=(id) {
                    td { (id.replace('-', "\u{2011}")) }
                    td { (requirement.level) }
                    td { b { (requirement.title) ". " } (requirement.text) }
                    td {
                        @for Searched { info, .. } in searched {
                            @for property in info.properties.iter().filter(|p| p.requirements.contains(&id.as_str())) {
                                div { a href={ "#" (info.name) "--" (property.name) } { (info.name) ": " (property.name) } }
                            }
                        }
                    }
                    td { @if cases.is_empty() { "0" } @else { details {
                        summary { (grouped(cases.len())) }
                        @for case in cases.iter().take(NAMED) { div { code { (case.id()) } } }
                        div class="muted" { "All of them: " code { "lockstep conform --only " (id) } }
                    } } }
                }
            }
        } }
    }
}

/// 1234567 as 1,234,567.
fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
