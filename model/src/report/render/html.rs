//! Self-contained pages. They have no script: links and `:target` do the stepping.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Exhibit, svg};
use crate::define::View;

/// A whole page around `body`.
pub(super) fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main { (body) } }
        }
    };
    page.into_string() + "\n"
}

/// A schedule beside its diagram. The step that is chosen shows the whole state after it.
pub(super) fn section(exhibit @ Exhibit { trace, .. }: &Exhibit) -> Markup {
    let id = "trace";
    let count = trace.steps.len();
    let views = &trace.detail.views;
    let anchor = |step: usize| format!("{id}-{step}");
    let chosen = (1..=count).map(|step| format!("#{id}:has(#{id}-{step}:target) .b{step}"));
    html! {
        section class="trace" id=(id) {
            h2 { (exhibit.title) }
            p { (exhibit.claim) }
            @for rule in exhibit.rules { blockquote { (rule) } }
            p class="muted" { (trace.origin()) @for line in trace.footer() { br; (line) } }
            @if count > 0 {
                style { (chosen.collect::<Vec<_>>().join(",")) "{fill:var(--chosen)}" }
            }
            div class="columns" {
                figure { (svg::draw(&exhibit.diagram(), id)) }
                div {
                    @if count > 0 { p { a href={ "#" (anchor(1)) } { "Step through it" } } }
                    ol {
                        @for (index, (step, changes)) in trace.steps.iter().zip(&trace.changes).enumerate() {
                            @let number = index + 1;
                            li id=(anchor(number)) class=[trace.repeats_from.filter(|&first| index >= first).map(|_| "loop")] {
                                a class="step" href={ "#" (anchor(number)) } { (step) }
                                @for line in changes { div class="change" { (line) } }
                                div class="state" {
                                    nav {
                                        @if number > 1 { a href={ "#" (anchor(index)) } { "Previous" } }
                                        @if number < count { a href={ "#" (anchor(number + 1)) } { "Next" } }
                                    }
                                    (table(&views[number], &views[index]))
                                }
                            }
                        }
                    }
                    @if let Some(ending) = trace.ending() { p class="violated" { (ending) } }
                }
            }
        }
    }
}

fn table(view: &View, before: &View) -> Markup {
    html! {
        table {
            @for variable in &view.0 {
                tr class=[(before.get(variable) != Some(&variable.datum)).then_some("changed")] {
                    td { (variable.party) } td { (variable.name) } td { (variable.datum) }
                }
            }
        }
    }
}
