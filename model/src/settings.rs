//! Bounds and switches by name, as `--set KEY=VALUE` needs them.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde_json::Value;

/// One bound or switch, with its current value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Setting {
    /// The name that `--set` takes.
    pub key: &'static str,
    /// What it means.
    pub about: &'static str,
    /// The values it can take, in words.
    pub accepts: String,
    /// Its value.
    pub value: Value,
}

/// A struct whose fields can be listed and set by name. Declared with `settings!`.
pub trait Settings: Clone + Send + Sync + 'static {
    /// Every field.
    fn list(&self) -> Vec<Setting>;

    /// Sets a field. Returns false, and changes nothing, if the key or the value is not valid.
    fn set(&mut self, key: &str, value: &str) -> bool;
}

/// The type of a bound or a switch.
pub(crate) trait Parse: Sized {
    fn parse(text: &str) -> Option<Self>;
    fn accepts() -> String;
    fn to_json(&self) -> Value;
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

impl Parse for u8 {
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

/// An enum whose variants are given by name.
pub(crate) trait Named: std::str::FromStr + Display + strum::VariantNames {}

impl<T: Named> Parse for T {
    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn accepts() -> String {
        format!("one of {}", T::VARIANTS.join(", "))
    }

    fn to_json(&self) -> Value {
        self.to_string().into()
    }
}

impl<T: Named> Parse for Vec<T> {
    fn parse(text: &str) -> Option<Self> {
        let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
        names.map(T::parse).collect()
    }

    fn accepts() -> String {
        format!("a comma-separated list of {}", T::VARIANTS.join(", "))
    }

    fn to_json(&self) -> Value {
        self.iter().map(T::to_json).collect()
    }
}

/// A limit on a bound, from the size of the state that holds it.
pub(crate) trait Limit<T> {
    fn admits(&self, value: &T) -> bool;
    fn describe(&self) -> String;
}

impl Limit<u8> for RangeInclusive<u8> {
    fn admits(&self, value: &u8) -> bool {
        self.contains(value)
    }

    fn describe(&self) -> String {
        format!(" from {} to {}", self.start(), self.end())
    }
}

impl<T> Limit<Vec<T>> for RangeInclusive<u8> {
    fn admits(&self, value: &Vec<T>) -> bool {
        u8::try_from(value.len()).is_ok_and(|len| self.contains(&len))
    }

    fn describe(&self) -> String {
        format!(", {} to {} long", self.start(), self.end())
    }
}

/// Declares a struct that implements [`Settings`]. A field's one-line doc comment explains it in
/// `lockstep list`, and `[range]` after its type limits it.
macro_rules! settings {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            $(#[doc = $about:literal] $field:ident: $type:ty $([$range:expr])?,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $(#[doc = $about] pub $field: $type,)*
        }

        impl $crate::settings::Settings for $name {
            fn list(&self) -> Vec<$crate::settings::Setting> {
                use $crate::settings::Parse;
                vec![$($crate::settings::Setting {
                    key: stringify!($field),
                    about: $about.trim(),
                    accepts: <$type as Parse>::accepts()
                        $(+ &$crate::settings::Limit::<$type>::describe(&$range))?,
                    value: self.$field.to_json(),
                }),*]
            }

            fn set(&mut self, key: &str, text: &str) -> bool {
                match key {
                    $(stringify!($field) => <$type as $crate::settings::Parse>::parse(text)
                        $(.filter(|value| $crate::settings::Limit::admits(&$range, value)))?
                        .map(|value| self.$field = value)
                        .is_some(),)*
                    _ => false,
                }
            }
        }
    };
}
pub(crate) use settings;

/// Declares a model's `Switches`: one safeguard a line, all on by default.
macro_rules! switches {
    ($(#[doc = $about:literal] $field:ident,)*) => {
        $crate::settings::settings! {
            /// The safeguards. A faulty design turns some off.
            pub struct Switches {
                $(#[doc = $about] $field: bool,)*
            }
        }

        impl Default for Switches {
            fn default() -> Self {
                Self { $($field: true),* }
            }
        }
    };
}
pub(crate) use switches;
