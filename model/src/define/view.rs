//! How a model shows itself: the variables of a state, and the place of an event in a diagram.

use std::fmt::{self, Display};

use crate::define::{Protocol, in_words};

/// The variables of one state, each under the party that has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View(pub(crate) Vec<Variable>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variable {
    pub(crate) party: String,
    pub(crate) name: String,
    pub(crate) datum: Datum,
    /// The fields of a list's items. Only questions read them.
    pub(crate) columns: Vec<(&'static str, Column)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Datum {
    Flag(bool),
    Number(u64),
    Text(String),
    List(Vec<String>),
}

/// One field of each item of a list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Column {
    Flags(Vec<bool>),
    Numbers(Vec<u64>),
    Texts(Vec<String>),
}

/// A list in a [`View`] whose items can be given fields, so that a question need not take their text apart.
pub struct Table<'a, T> {
    rows: Vec<T>,
    columns: &'a mut Vec<(&'static str, Column)>,
}

impl<T> Table<'_, T> {
    /// Gives each item a field that is true or false.
    pub fn flag(self, name: &'static str, of: impl Fn(&T) -> bool) -> Self {
        self.columns.push((name, Column::Flags(self.rows.iter().map(of).collect())));
        self
    }

    /// Gives each item a number.
    pub fn number<N: Into<u64>>(self, name: &'static str, of: impl Fn(&T) -> N) -> Self {
        let numbers = self.rows.iter().map(|row| of(row).into());
        self.columns.push((name, Column::Numbers(numbers.collect())));
        self
    }

    /// Gives each item a text.
    pub fn text<D: Display>(self, name: &'static str, of: impl Fn(&T) -> D) -> Self {
        let texts = self.rows.iter().map(|row| of(row).to_string());
        self.columns.push((name, Column::Texts(texts.collect())));
        self
    }
}

/// A name as questions and saved traces spell it: "True history" is `true_history`.
pub(crate) fn identifier(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

impl View {
    /// What `protocol` shows of `state`.
    pub(crate) fn of<P: Protocol>(protocol: &P, state: &P::State) -> Self {
        let mut view = Self::default();
        protocol.view(state, &mut view);
        view
    }

    /// Adds something that is true or false.
    pub fn flag(&mut self, party: impl Display, name: impl Display, is_true: bool) {
        self.add(party, name, Datum::Flag(is_true));
    }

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

    /// Adds a list whose items have fields. A trace shows each item as `text` gives it.
    pub fn table<T, D: Display>(
        &mut self,
        party: impl Display,
        name: impl Display,
        items: impl IntoIterator<Item = T>,
        text: impl Fn(&T) -> D,
    ) -> Table<'_, T> {
        let rows: Vec<_> = items.into_iter().collect();
        self.list(party, name, rows.iter().map(text));
        let added = self.0.len() - 1;
        Table { rows, columns: &mut self.0[added].columns }
    }

    fn add(&mut self, party: impl Display, name: impl Display, datum: Datum) {
        let party = party.to_string();
        self.0.push(Variable { party, name: name.to_string(), datum, columns: Vec::new() });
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

    /// A line for each party with its `wanted` variables. One that differs from `before` has both values.
    pub(crate) fn excerpt(&self, before: &Self, wanted: impl Fn(&Variable) -> bool) -> Vec<String> {
        self.by_party(|variable @ Variable { name, datum, .. }| match before.get(variable) {
            _ if !wanted(variable) => None,
            Some(old) if old != datum => Some(format!("{name} {old} → {datum}")),
            _ => Some(format!("{name} = {datum}")),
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
            Self::Flag(is_true) => is_true.fmt(f),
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
