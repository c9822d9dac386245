//! How a model shows itself: the variables of a state, and the place of an event in a diagram.

use std::fmt::{self, Display};

use crate::define::in_words;

/// The variables of one state, each under the party that has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View(pub(crate) Vec<Variable>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variable {
    pub(crate) party: String,
    pub(crate) name: String,
    pub(crate) datum: Datum,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Datum {
    Number(u64),
    Text(String),
    List(Vec<String>),
}

impl View {
    /// Adds a number.
    pub fn number(&mut self, party: impl Display, name: impl Display, number: impl Into<u64>) {
        self.add(party, name, Datum::Number(number.into()));
    }

    /// Adds anything that has a text.
    pub fn text(&mut self, party: impl Display, name: impl Display, text: impl Display) {
        self.add(party, name, Datum::Text(text.to_string()));
    }

    /// Adds a list.
    pub fn list(
        &mut self,
        party: impl Display,
        name: impl Display,
        items: impl IntoIterator<Item = impl Display>,
    ) {
        self.add(
            party,
            name,
            Datum::List(items.into_iter().map(|item| item.to_string()).collect()),
        );
    }

    fn add(&mut self, party: impl Display, name: impl Display, datum: Datum) {
        self.0.push(Variable { party: party.to_string(), name: name.to_string(), datum });
    }

    pub(crate) fn get(&self, like: &Variable) -> Option<&Datum> {
        let found = self.0.iter().find(|it| it.party == like.party && it.name == like.name)?;
        Some(&found.datum)
    }

    /// A line for each party. Empty lists are left out.
    pub(crate) fn lines(&self) -> Vec<String> {
        self.by_party(|Variable { name, datum, .. }| {
            (*datum != Datum::List(Vec::new())).then(|| format!("{name} = {datum}"))
        })
    }

    /// A line for each party that differs from `before`.
    pub(crate) fn changes(&self, before: &Self) -> Vec<String> {
        self.by_party(|variable @ Variable { name, datum, .. }| {
            match (before.get(variable), datum) {
                (Some(old), new) if old == new => None,
                (Some(Datum::List(old)), Datum::List(new)) if new.starts_with(old) => {
                    Some(format!("{name} + {}", in_words(&new[old.len()..])))
                }
                (Some(old), new) => Some(format!("{name} {old} → {new}")),
                (None, new) => Some(format!("{name} = {new}")),
            }
        })
    }

    fn by_party(&self, clause: impl Fn(&Variable) -> Option<String>) -> Vec<String> {
        let mut lines = Vec::new();
        for variables in self.0.chunk_by(|a, b| a.party == b.party) {
            let clauses: Vec<_> = variables.iter().filter_map(&clause).collect();
            if !clauses.is_empty() {
                lines.push(format!("{}: {}", variables[0].party, clauses.join("; ")));
            }
        }
        lines
    }
}

impl Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&in_words(items)),
        }
    }
}

/// Where an event is drawn. Events of one step that follow each other in one place share a label.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) lost: bool,
}

impl Place {
    /// A note on one party's lane.
    pub fn at(party: impl Display) -> Self {
        Self::between(&party, &party)
    }

    /// An arrow.
    pub fn between(from: impl Display, to: impl Display) -> Self {
        Self { from: from.to_string(), to: to.to_string(), lost: false }
    }

    /// An arrow that does not arrive.
    pub fn lost(from: impl Display, to: impl Display) -> Self {
        Self { lost: true, ..Self::between(from, to) }
    }
}
