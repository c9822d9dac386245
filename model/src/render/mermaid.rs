//! A sequence diagram in Mermaid's language.

use crate::Trace;

pub(super) fn draw(trace: &Trace, caption: &[String]) -> String {
    let parties = &trace.detail.parties;
    // A name that could be taken for syntax is given by its number.
    let id = |party: &String| match party.chars().all(|c| c.is_ascii_alphabetic())
        && !is_keyword(party)
    {
        true => party.clone(),
        false => format!("p{}", parties.iter().position(|other| other == party).unwrap_or(0)),
    };
    let mut lines = vec!["sequenceDiagram".to_owned()];
    lines.extend(
        parties.iter().map(|party| format!("    participant {} as {}", id(party), label(party))),
    );
    let across = match &parties[..] {
        [] => "Start".to_owned(),
        [only] => id(only),
        [first, .., last] => format!("{},{}", id(first), id(last)),
    };
    let banner = |text: &[String]| {
        let text: Vec<_> =
            text.iter().map(|line| wrapped(line, 30 * parties.len().max(2))).collect();
        format!("    Note over {across}: {}", text.join("<br/>"))
    };
    lines.push(banner(caption));

    let repeats_from = trace.repeats_from.filter(|&first| first < trace.steps.len());
    for (index, strokes) in trace.detail.strokes.iter().enumerate() {
        lines.extend((Some(index) == repeats_from).then(|| "    loop for ever".into()));
        for (nth, (place, text)) in strokes.iter().enumerate() {
            let number = if nth == 0 { format!("{}. ", index + 1) } else { String::new() };
            let (from, to, text) = (id(&place.from), id(&place.to), wrapped(&(number + text), 36));
            lines.push(match place.lost {
                _ if from == to => format!("    Note over {from}: {text}"),
                true => format!("    {from}--x{to}: {text}"),
                false => format!("    {from}->>{to}: {text}"),
            });
        }
    }
    lines.extend(repeats_from.map(|_| "    end".into()));
    let ending = trace.ending().filter(|_| repeats_from.is_none());
    let last: Vec<_> = ending.into_iter().chain(trace.outcome.iter().cloned()).collect();
    lines.extend((!last.is_empty()).then(|| banner(&last)));
    lines.join("\n") + "\n"
}

fn is_keyword(name: &str) -> bool {
    const KEYWORDS: &str = "activate actor alt and autonumber box break create critical deactivate \
        destroy details else end link links loop note off opt option over par participant properties rect title";
    name.is_empty() || KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(name))
}

fn wrapped(text: &str, width: usize) -> String {
    textwrap::wrap(text, width).iter().map(|line| label(line)).collect::<Vec<_>>().join("<br/>")
}

/// Mermaid ends a statement at `;`, starts a comment at `#` or `%%`, and reads markup.
fn label(text: &str) -> String {
    let escape = |c: char| match "#;<>&%$`{}".contains(c) || c.is_control() {
        true => format!("#{};", u32::from(c)),
        false => c.into(),
    };
    text.chars().map(escape).collect()
}
