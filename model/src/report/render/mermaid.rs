//! A sequence diagram in Mermaid's language.

use super::Diagram;
use crate::report::text::wrap;

pub(super) fn draw(diagram: &Diagram) -> String {
    let Diagram { caption, parties, .. } = diagram;
    let mut lines = vec!["sequenceDiagram".to_owned()];
    for party in parties {
        lines.push(format!("    participant {} as {}", id(party, parties), label(party)));
    }
    lines.push(banner(caption, parties));

    let repeats_from = diagram.repeats_from.filter(|&first| first < diagram.steps.len());
    for (index, strokes) in diagram.steps.iter().enumerate() {
        if Some(index) == repeats_from {
            lines.push("    loop for ever".into());
        }
        if Some(index) == diagram.marked {
            lines.push("    rect rgb(255, 215, 213)".into());
        }
        for (nth, (place, text)) in strokes.iter().enumerate() {
            let number = if nth == 0 { format!("{}. ", index + 1) } else { String::new() };
            let text = wrapped(&(number + text), 36);
            let from = id(&place.from, parties);
            let to = id(&place.to, parties);
            if from == to {
                lines.push(format!("    Note over {from}: {text}"));
            } else {
                let arrow = if place.lost { "--x" } else { "->>" };
                lines.push(format!("    {from}{arrow}{to}: {text}"));
            }
        }
        if Some(index) == diagram.marked {
            lines.push("    end".into());
        }
    }

    if repeats_from.is_some() {
        lines.push("    end".into());
    }
    let below = diagram.ending.iter().chain(&diagram.outcome).chain(&diagram.footer);
    let last: Vec<_> = below.cloned().collect();
    if !last.is_empty() {
        lines.push(banner(&last, parties));
    }
    lines.join("\n") + "\n"
}

/// A name that could be taken for syntax is given by its number.
fn id(party: &str, parties: &[String]) -> String {
    if party.chars().all(|c| c.is_ascii_alphabetic()) && !is_keyword(party) {
        return party.into();
    }
    format!("p{}", parties.iter().position(|other| other == party).unwrap_or(0))
}

/// A note across all the lanes.
fn banner(text: &[String], parties: &[String]) -> String {
    let across = match parties {
        [] => "Start".to_owned(),
        [only] => id(only, parties),
        [first, .., last] => format!("{},{}", id(first, parties), id(last, parties)),
    };
    let text: Vec<_> = text.iter().map(|line| wrapped(line, 30 * parties.len().max(2))).collect();
    format!("    Note over {across}: {}", text.join("<br/>"))
}

fn is_keyword(name: &str) -> bool {
    const KEYWORDS: &str = "activate actor alt and autonumber box break create critical deactivate \
        destroy details else end link links loop note off opt option over par participant properties rect title";
    name.is_empty() || KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(name))
}

fn wrapped(text: &str, width: usize) -> String {
    wrap(text, width).iter().map(|line| label(line)).collect::<Vec<_>>().join("<br/>")
}

/// Mermaid ends a statement at `;`, starts a comment at `#` or `%%`, and reads markup.
fn label(text: &str) -> String {
    let mut label = String::new();
    for c in text.chars() {
        if "#;<>&%$`{}".contains(c) || c.is_control() {
            label += &format!("#{};", u32::from(c));
        } else {
            label.push(c);
        }
    }
    label
}
