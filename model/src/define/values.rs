//! The types that a bound can have, and how `--set` spells their values.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use heck::ToKebabCase;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

/// One value of a bound that is given by name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Meaning {
    /// The value, as `--set` takes it.
    pub name: String,
    /// What it means.
    pub about: &'static str,
}

impl Meaning {
    /// What `lockstep list` says of a value, or of a family of values.
    pub fn new(name: impl Display, about: &'static str) -> Self {
        Self { name: name.to_string(), about: about.trim() }
    }
}

/// A type whose values are given by name. It can be a bound, alone or in a `Vec`.
/// [`choices!`](crate::choices!) implements this for an enum.
pub trait Named: FromStr + Display {
    /// Its values.
    fn meanings() -> Vec<Meaning>;

    /// Those values in a few words, for an error to give.
    fn accepts() -> String {
        format!("one of {}", Self::meanings().iter().map(|meaning| &meaning.name).join(", "))
    }
}

/// The type of a bound or a switch.
#[diagnostic::on_unimplemented(
    message = "a bound cannot have the type `{Self}`",
    label = "`--set` has no way to spell this",
    note = "use `bool`, `u8`, `u16`, `u32`, `usize`, an enum from `choices!`, or a `Vec` of one of those"
)]
pub trait Parse: Sized {
    /// Reads what `--set` gives.
    fn parse(text: &str) -> Option<Self>;
    /// The values that it can take, in words.
    fn accepts() -> String;
    /// Its value in reports.
    fn to_json(&self) -> Value;
    /// What each value means, if they have names.
    fn meanings() -> Vec<Meaning> {
        Vec::new()
    }
}

impl Parse for bool {
    fn parse(text: &str) -> Option<Self> {
        match text {
            "on" | "true" => Some(true),
            "off" | "false" => Some(false),
            _ => None,
        }
    }

    fn accepts() -> String {
        "on or off".into()
    }

    fn to_json(&self) -> Value {
        (*self).into()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Named> Parse for T {
    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn accepts() -> String {
        <T as Named>::accepts()
    }

    fn to_json(&self) -> Value {
        self.to_string().into()
    }

    fn meanings() -> Vec<Meaning> {
        <T as Named>::meanings()
    }
}

/// What a list can hold. A list of lists could not be told from one list.
pub trait Item: Parse {}

impl Item for bool {}
impl<T: Named> Item for T {}

#[diagnostic::do_not_recommend]
impl<T: Item> Parse for Vec<T> {
    fn parse(text: &str) -> Option<Self> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(T::parse).collect()
    }

    fn accepts() -> String {
        format!("a comma-separated list, each item {}", T::accepts())
    }

    fn to_json(&self) -> Value {
        self.iter().map(T::to_json).collect()
    }

    fn meanings() -> Vec<Meaning> {
        T::meanings()
    }
}

/// A bound that a range can limit.
#[diagnostic::on_unimplemented(
    message = "a range cannot limit a bound of the type `{Self}`",
    label = "take the range after this type away",
    note = "a range limits a number, or the length of a `Vec`"
)]
pub trait Limit {
    /// Whether it is within `range`.
    fn is_within(&self, range: RangeInclusive<usize>) -> bool;
    /// That limit in words.
    fn describe(range: RangeInclusive<usize>) -> String;
}

impl<T> Limit for Vec<T> {
    fn is_within(&self, range: RangeInclusive<usize>) -> bool {
        range.contains(&self.len())
    }

    fn describe(range: RangeInclusive<usize>) -> String {
        format!("; {} to {} items", range.start(), range.end())
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Parse for $number {
            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }

            fn accepts() -> String {
                "a number".into()
            }

            fn to_json(&self) -> Value {
                (*self).into()
            }
        }

        impl Item for $number {}

        impl Limit for $number {
            fn is_within(&self, range: RangeInclusive<usize>) -> bool {
                range.contains(&(*self as usize))
            }

            fn describe(range: RangeInclusive<usize>) -> String {
                format!(" from {} to {}", range.start(), range.end())
            }
        }
    )*};
}

numbers!(u8, u16, u32, usize);

/// How `--set` spells a variant: `SweepStale` is `sweep-stale`.
pub fn variant_name(identifier: &str) -> String {
    identifier.to_kebab_case()
}

/// Declares an enum that can be a bound. `lockstep list` prints each variant's doc comment.
///
/// ```
/// lockstep_model::choices! {
///     /// What a caller can ask for.
///     pub enum Call {
///         /// Send a message
///         Message,
///         /// Commit without a change
///         KeyUpdate,
///     }
/// }
///
/// assert_eq!("key-update".parse(), Ok(Call::KeyUpdate));
/// ```
#[macro_export]
macro_rules! choices {
    (
        $(#[$meta:meta])*
        $visibility:vis enum $name:ident {
            $($(#[doc = $about:literal])* $variant:ident),* $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $visibility enum $name {
            $($(#[doc = $about])* $variant,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&$crate::define::variant_name(&format!("{self:?}")))
            }
        }

        impl std::str::FromStr for $name {
            type Err = ();

            fn from_str(text: &str) -> std::result::Result<Self, ()> {
                [$(Self::$variant),*].into_iter().find(|value| value.to_string() == text).ok_or(())
            }
        }

        impl $crate::define::Named for $name {
            fn meanings() -> Vec<$crate::define::Meaning> {
                vec![$($crate::define::Meaning::new(
                    Self::$variant,
                    $crate::doc_comment!($variant $($about)*),
                )),*]
            }
        }
    };
    ($($other:tt)*) => {
        compile_error!("`choices!` takes one enum, whose variants have a doc comment and no fields");
    };
}

/// The lines of an item's doc comment as one text. `lockstep list` has nothing else to say of it.
#[doc(hidden)]
#[macro_export]
macro_rules! doc_comment {
    ($item:ident) => {
        compile_error!(concat!("`", stringify!($item), "` needs a `///` comment that says what it means"))
    };
    ($item:ident $($line:literal)+) => {
        concat!($($line),+)
    };
}
