//! A sequence diagram as SVG. Its own colours are for a light page, and it brings its background.
//! A page that holds it inline may restyle it by class.

use maud::{Markup, html};

use super::Diagram;
use crate::define::Place;
use crate::report::text::wrap;

/// Lengths in pixels. `LETTER` is a generous width for the 12 px font.
const LANE: usize = 240;
const MARGIN: usize = 36;
const LINE: usize = 15;
const LETTER: usize = 7;

const INK: &str = "#1f2328";
const RULE: &str = "#8c959f";
const ALARM: &str = "#cf222e";

/// `id` is the prefix of the anchors that each step links to, if it is not empty.
pub(super) fn draw(diagram: &Diagram, id: &str) -> Markup {
    let Diagram { caption, parties, .. } = diagram;
    let width = MARGIN + LANE * parties.len().max(2);
    let mut pen = Pen { parties, width, y: 12 };
    let caption_lines: Vec<_> =
        caption.iter().enumerate().map(|(n, line)| pen.paragraph(line, n == 0)).collect();

    let top = pen.y + 10;
    pen.y = top + 34;
    let mut bands = Vec::new();
    let mut strokes = Vec::new();
    let mut tops = Vec::new();
    for (index, step) in diagram.steps.iter().enumerate() {
        let from = pen.y;
        pen.y += 6;
        strokes.extend(step.iter().map(|(place, text)| pen.stroke(place, text)));
        let band = html! {
            rect class={ "band b" (index + 1) @if index % 2 == 0 { " odd" } } x="0" y=(from) width=(width) height=(pen.y - from)
                fill=(if index % 2 == 0 { "#f6f8fa" } else { "#fff" }) {}
            text class="muted" x=(MARGIN - 8) y=(from + 20) text-anchor="end" fill="#59636e" { (index + 1) }
        };
        bands.push(html! { @if id.is_empty() { (band) } @else { a href={ "#" (id) "-" (index + 1) } { (band) } } });
        tops.push(from);
    }
    let bottom = pen.y;
    pen.y += 8;
    let ending = diagram.ending.as_ref().map(|ending| pen.paragraph(ending, true));
    let outcome: Vec<_> = diagram.outcome.iter().map(|line| pen.paragraph(line, false)).collect();
    pen.y += 4;
    let footer: Vec<_> = diagram.footer.iter().map(|line| pen.paragraph(line, false)).collect();
    let height = pen.y + 12;

    html! {
        svg xmlns="http://www.w3.org/2000/svg" class="diagram" role="img" width=(width) height=(height)
            viewBox={ "0 0 " (width) " " (height) } font-family="Helvetica, Arial, sans-serif" font-size="12" fill=(INK) {
            title { (diagram.title) }
            desc { (diagram.description) }
            rect class="paper" width=(width) height=(height) fill="#fff" {}
            @for part in caption_lines.iter().chain(&bands) { (part) }
            @for party in parties {
                @let x = pen.x(party);
                line x1=(x) y1=(top) x2=(x) y2=(bottom) stroke=(RULE) {}
                rect class="party" x=(x - 70) y=(top) width="140" height="26" rx="5" fill="#ddf4ff" stroke=(RULE) {}
                text x=(x) y=(top + 17) text-anchor="middle" font-weight="bold" { (party) }
            }
            @for part in strokes.iter().chain(&ending).chain(&outcome) { (part) }
            g class="muted" fill="#59636e" { @for part in &footer { (part) } }
            @if let Some(&from) = diagram.repeats_from.and_then(|first| tops.get(first)) {
                rect class="alarm" x="3" y=(from) width=(width - 6) height=(bottom - from) rx="6" fill="none"
                    stroke=(ALARM) stroke-width="2" stroke-dasharray="6 4" {}
            }
            @if let Some(step) = diagram.marked.filter(|&step| step < tops.len()) {
                @let to = tops.get(step + 1).unwrap_or(&bottom);
                rect class="alarm" x="3" y=(tops[step]) width=(width - 6) height=(to - tops[step]) rx="6" fill="none"
                    stroke=(ALARM) stroke-width="2" {}
            }
        }
    }
}

/// Draws from the top down.
struct Pen<'a> {
    parties: &'a [String],
    width: usize,
    y: usize,
}

impl Pen<'_> {
    fn x(&self, party: &String) -> usize {
        let lane = (self.width - MARGIN) / self.parties.len().max(1);
        MARGIN + lane * self.parties.iter().position(|other| other == party).unwrap_or(0) + lane / 2
    }

    fn lines(&mut self, text: &str, x: usize, width: usize) -> Markup {
        let lines = wrap(text, width / LETTER);
        let top = self.y;
        self.y += LINE * lines.len();
        html! { @for (n, line) in lines.iter().enumerate() { text x=(x) y=(top + LINE * n + 11) { (line) } } }
    }

    fn paragraph(&mut self, text: &str, bold: bool) -> Markup {
        self.y += 3;
        html! { g font-weight=[bold.then_some("bold")] { (self.lines(text, 12, self.width - 24)) } }
    }

    fn stroke(&mut self, place: &Place, text: &str) -> Markup {
        let from = self.x(&place.from);
        let to = self.x(&place.to);
        let top = self.y;
        if from == to {
            self.y += 4;
            let label = self.lines(text, from, LANE - 24);
            self.y += 11;
            return html! {
                rect class="note" x=(from - LANE / 2 + 8) y=(top) width=(LANE - 16) height=(self.y - top - 6) rx="4"
                    fill="#fff8c5" stroke="#d4a72c" {}
                g text-anchor="middle" { (label) }
            };
        }
        // The label stays between the sender and its neighbour, so that it crosses no lane.
        let label = self.lines(text, towards(from, to, LANE / 2), LANE - 10);
        let y = self.y + 5;
        self.y += 17;
        let tip = if place.lost { towards(to, from, 40) } else { to };
        let head = if place.lost {
            format!("M{} {}l10 10m0 -10l-10 10", tip - 5, y - 5)
        } else {
            format!("M{0} {1}L{tip} {y}L{0} {2}", towards(tip, from, 8), y - 4, y + 4)
        };
        html! {
            g text-anchor="middle" { (label) }
            g class=(if place.lost { "alarm" } else { "arrow" }) fill="none" stroke=(if place.lost { ALARM } else { INK }) stroke-width="1.5" {
                line x1=(from) y1=(y) x2=(tip) y2=(y) stroke-dasharray=[place.lost.then_some("5 3")] {}
                path d=(head) {}
            }
        }
    }
}

/// The point that lies `distance` from `x`, in the direction of `goal`.
fn towards(x: usize, goal: usize, distance: usize) -> usize {
    if goal > x { x + distance } else { x - distance }
}
