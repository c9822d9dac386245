//! Events: the branches that a step takes, each with a sentence and its requirements.
//!
//! One table per model serves three ends. It narrates counterexamples, it defines the coverage
//! that searches and vectors must reach, and it ties each vector to requirements.

use std::fmt::Display;

/// One branch of a transition. Declared with [`events!`](crate::events).
pub trait Event: Display + Clone + PartialEq + Send + Sync + 'static {
    /// The name of every branch.
    const BRANCHES: &'static [&'static str];

    /// This branch's name.
    fn branch(&self) -> &'static str;

    /// This branch's place in [`BRANCHES`](Self::BRANCHES).
    fn number(&self) -> usize {
        let place = Self::BRANCHES.iter().position(|&name| name == self.branch());
        place.expect("`BRANCHES` names every branch")
    }

    /// The requirements that govern this branch.
    fn requirements(&self) -> &'static [&'static str];
}

/// Collects the events of a step.
#[derive(Debug)]
pub struct Story<E>(Option<Vec<E>>);

impl<E> Story<E> {
    /// A story that keeps its events.
    pub fn recorded() -> Self {
        Self(Some(Vec::new()))
    }

    /// A story that drops them, for a search.
    pub fn muted() -> Self {
        Self(None)
    }

    /// Adds an event.
    pub fn tell(&mut self, event: E) {
        if let Some(events) = &mut self.0 {
            events.push(event);
        }
    }

    /// Takes a step of another model that this one is built on, and adds its events through `wrap`.
    pub fn retell<F>(&mut self, wrap: fn(F) -> E, step: impl FnOnce(&mut Story<F>)) {
        let Some(events) = &mut self.0 else { return step(&mut Story::muted()) };
        let mut inner = Story::recorded();
        step(&mut inner);
        events.extend(inner.into_events().into_iter().map(wrap));
    }

    /// The events so far.
    pub fn into_events(self) -> Vec<E> {
        self.0.unwrap_or_default()
    }
}

/// The events of one step as one sentence.
pub fn sentence(events: &[impl Event]) -> String {
    let clauses = events.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    let mut letters = clauses.chars();
    let capital = letters.next().map(|first| first.to_ascii_uppercase());
    capital.into_iter().chain(letters).chain(['.']).collect()
}

/// Declares a model's `Event` enum from rows of `Name { fields } [requirements] "sentence"`.
/// The sentence must name every field, as `{field}`.
#[macro_export]
macro_rules! events {
    ($($name:ident { $($field:ident: $type:ty),* } [$($id:literal),*] $text:literal,)*) => {
        /// A branch that a step took.
        #[derive(Clone, Debug, PartialEq)]
        #[allow(missing_docs)]
        pub enum Event {
            $(#[doc = $text] $name { $($field: $type),* },)*
        }

        impl std::fmt::Display for Event {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $(Self::$name { $($field),* } => write!(f, $text),)*
                }
            }
        }

        impl $crate::define::Event for Event {
            const BRANCHES: &'static [&'static str] = &[$(stringify!($name)),*];

            fn branch(&self) -> &'static str {
                match self {
                    $(Self::$name { .. } => stringify!($name),)*
                }
            }

            // A search asks this of every event, so it must not compare names.
            fn number(&self) -> usize {
                enum Branch { $($name),* }
                match self {
                    $(Self::$name { .. } => Branch::$name as usize,)*
                }
            }

            fn requirements(&self) -> &'static [&'static str] {
                match self {
                    $(Self::$name { .. } => &[$($id),*],)*
                }
            }
        }
    };
}
