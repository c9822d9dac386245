//! One page for a protocol's maintainers: the verdicts on their design, and then each finding in full.

use itertools::Itertools;
use maud::{Markup, html};

use super::{page, svg};
use crate::check::Verdict;
use crate::define::{Setting, in_words};
use crate::report::text::{bounds_text, count};
use crate::report::{Assessment, Finding, Report, Violation};

/// The assessments as one self-contained HTML page.
pub fn dossier(assessments: &[Assessment]) -> String {
    let names = in_words(assessments.iter().map(|assessment| assessment.report.model));
    let title = format!("Lockstep report on {names}");
    let numbered = (1..).zip(assessments);
    page(
        &title,
        html! {
            h1 { (title) }
            @for (model, assessment) in numbered.clone() { (verdicts(assessment, model)) }
            p class="muted" {
                "Lockstep " (env!("CARGO_PKG_VERSION")) " searched every order of steps within the bounds "
                "given, in models that were written from the source. Nothing is claimed beyond those bounds. "
                "A repair was searched in the same way, and also survived random walks in wider bounds."
            }
            @for (model, assessment) in numbered {
                @for (number, finding) in (1..).zip(&assessment.findings) {
                    (in_full(finding, assessment, &anchor(model, number)))
                }
            }
        },
    )
}

fn anchor(model: usize, finding: usize) -> String {
    format!("finding-{model}-{finding}")
}

/// One model's part of the opening.
fn verdicts(assessment: &Assessment, model: usize) -> Markup {
    let Assessment { report, findings, repair, .. } = assessment;
    let undecided = having(report, Verdict::Incomplete);
    let holding = having(report, Verdict::Holds);
    html! {
        h2 id={ "model-" (model) } {
            "Model " (report.model) ", design " (report.design_label) ": " span class=(report.verdict) { (report.verdict) }
        }
        p {
            (assessment.about) "."
            @for member in report.members.iter().filter(|member| member.is_named) { " " (member) "." }
            @if let Some(revision) = assessment.revision { " Revision: " (revision) "." }
        }
        @if !findings.is_empty() {
            div class="wide" { table {
                tr { th { "Violated" } th { "Repair" } th { "Evidence" } th { "Bounds and command" } }
                @for (number, finding) in (1..).zip(findings) { (row(finding, &anchor(model, number))) }
            } }
        }
        dl {
            @if findings.len() > 1 && !repair.is_empty() {
                dt { "All of them are repaired together by" }
                dd { (keys(repair)) }
            }
            @if !holding.is_empty() { dt class="holds" { "These hold" } dd { (holding.join(", ")) } }
            @if !undecided.is_empty() {
                dt { "These are undecided" @if let Some(reason) = report.cut_off { ", because " (reason) } }
                dd { (undecided.join(", ")) }
            } @else if let Some(reason) = report.cut_off.filter(|_| findings.is_empty()) {
                dt { "This is no pass" } dd { (reason) }
            }
            dt { "Command" }
            dd { code { (assessment.command) } }
        }
        details {
            summary { "The bounds, within which " (count(report.states)) " states were searched" }
            @for bounds in &report.bounds { div { code { (bounds_text(bounds)) } } }
            @for note in &report.notes { p { (note) } }
        }
    }
}

fn having(report: &Report, verdict: Verdict) -> Vec<&'static str> {
    let results = report.properties.iter().filter(|result| result.verdict == verdict);
    results.map(|result| result.property).collect()
}

fn keys(switches: &[Setting]) -> Markup {
    html! { code { (switches.iter().map(|switch| switch.key).join(", ")) } }
}

fn row(finding: &Finding, anchor: &str) -> Markup {
    let gravest = &finding.violations[0];
    html! {
        tr {
            td {
                span class="violated" { a href={ "#" (anchor) } { (gravest.property) } }
                div { (gravest.about) "." }
                @if finding.violations.len() > 1 {
                    div class="muted" { "Also: " (finding.violations[1..].iter().map(|it| it.property).join(", ")) }
                }
            }
            td { (repair(finding)) }
            td { (evidence(finding)) }
            td {
                div class="muted" { code { (gravest.trace.bounds()) } }
                code { (gravest.trace.command.as_deref().unwrap_or_default()) }
            }
        }
    }
}

fn repair(finding: &Finding) -> Markup {
    html! {
        @if finding.repair.is_empty() {
            "No set of switches is known to restore it within these bounds."
        } @else {
            ul { @for switch in &finding.repair { li { (switch.about) } } }
            @if !finding.is_smallest { div class="muted" { "Fewer of these may do." } }
        }
    }
}

fn evidence(Finding { violations, sightings, .. }: &Finding) -> Markup {
    let mut unseen: Vec<_> = violations.iter().map(|violation| violation.property).collect();
    unseen.retain(|&property| sightings.iter().all(|sighting| sighting.property != property));
    html! {
        @for alike in sightings.chunk_by(|a, b| (a.property, a.software) == (b.property, b.software)) {
            div {
                b { "Seen on real code" }
                @if violations.len() > 1 { " (" (alike[0].property) ")" }
                ": " (alike[0].software) ", in " code { (alike.iter().map(|it| it.case).unique().join(", ")) } "."
            }
        }
        @if sightings.is_empty() {
            "Found in the model, and not run on real code."
        } @else if !unseen.is_empty() {
            div class="muted" { "Found in the model: " (unseen.join(", ")) "." }
        }
    }
}

fn in_full(finding: &Finding, assessment: &Assessment, anchor: &str) -> Markup {
    let [gravest, others @ ..] = &finding.violations[..] else { return html! {} };
    let exhibit = gravest.exhibit();
    html! {
        section class="trace" id=(anchor) {
            h2 { (exhibit.title) }
            p class="muted" { "Model " (assessment.report.model) ", design " (assessment.report.design_label) }
            div class="columns" {
                figure { (svg::draw(&exhibit.diagram(), "")) }
                div {
                    p { (exhibit.claim) }
                    @for rule in &gravest.rules { blockquote { (rule) } }
                    dl {
                        @if let Some(command) = &finding.repair_command {
                            dt { "With the repair, it holds" }
                            dd { code { (command) } }
                        }
                        @if !others.is_empty() { dt { "The same repair restores" } }
                        @for other in others { dd { (in_brief(other)) } }
                    }
                }
            }
        }
    }
}

fn in_brief(violation: &Violation) -> Markup {
    let requirements = violation.requirements;
    html! {
        b { (violation.property) }
        @if !requirements.is_empty() { " (" (requirements.join(", ")) ")" }
        ": " (violation.about) ". "
        code { (violation.trace.command.as_deref().unwrap_or_default()) }
    }
}
