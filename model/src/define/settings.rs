//! Bounds and switches by name, as `--set KEY=VALUE` needs them.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde_json::{Map, Value};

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

impl Setting {
    /// Its value as [`Query::set`](crate::Query::set) takes it.
    pub fn text(&self) -> String {
        setting_text(&self.value)
    }
}

/// A bound or a switch as [`Query::set`](crate::Query::set) takes it.
pub fn setting_text(value: &Value) -> String {
    match value {
        Value::String(name) => name.clone(),
        Value::Bool(on) => if *on { "on" } else { "off" }.into(),
        Value::Array(items) => items.iter().map(setting_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// Each value under its key.
pub(crate) fn by_key(settings: &[Setting]) -> Map<String, Value> {
    settings.iter().map(|setting| (setting.key.into(), setting.value.clone())).collect()
}

/// For `settings!`, which cannot build one in another crate.
pub fn setting(
    key: &'static str,
    about: &'static str,
    accepts: String,
    value: &impl Parse,
) -> Setting {
    Setting { key, about: about.trim(), accepts, value: value.to_json() }
}

/// A struct whose fields can be listed and set by name. Declared with
/// [`settings!`](crate::settings!).
pub trait Settings: Clone + Send + Sync + 'static {
    /// Every field.
    fn list(&self) -> Vec<Setting>;

    /// Sets a field. Returns false, and changes nothing, if the key or the value is not valid.
    fn set(&mut self, key: &str, value: &str) -> bool;
}

/// The type of a bound or a switch.
pub trait Parse: Sized {
    /// Reads what `--set` gives.
    fn parse(text: &str) -> Option<Self>;
    /// The values that it can take, in words.
    fn accepts() -> String;
    /// Its value in reports.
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

/// An enum that can be a bound, alone or in a `Vec`. Its variants are given by name.
pub trait Named: std::str::FromStr + Display + strum::VariantNames {}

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
pub trait Limit<T> {
    /// Whether `value` is within it.
    fn admits(&self, value: &T) -> bool;
    /// The limit in words.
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

/// Declares a struct that implements [`Settings`]. A field is a `u8`, a `bool`, a [`Named`] enum or a
/// `Vec` of one. Its one-line doc comment explains it, and `[range]` after its type limits it.
#[macro_export]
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

        impl $crate::define::Settings for $name {
            fn list(&self) -> Vec<$crate::define::Setting> {
                use $crate::define::Parse;
                vec![$($crate::define::setting(
                    stringify!($field),
                    $about,
                    <$type as Parse>::accepts()
                        $(+ &$crate::define::Limit::<$type>::describe(&$range))?,
                    &self.$field,
                )),*]
            }

            fn set(&mut self, key: &str, text: &str) -> bool {
                match key {
                    $(stringify!($field) => <$type as $crate::define::Parse>::parse(text)
                        $(.filter(|value| $crate::define::Limit::admits(&$range, value)))?
                        .map(|value| self.$field = value)
                        .is_some(),)*
                    _ => false,
                }
            }
        }
    };
}

/// Declares a model's `Switches`: one safeguard a line, all on by default.
///
/// `safeguard => mistake` also names what a design does when that safeguard is off. It adds the method
/// `mistake()`, so that a transition can state its rule, and give the mistake a branch of its own.
///
/// ```
/// lockstep_model::switches! {
///     /// Keep an attempt after an unknown reply
///     keep_attempt => forgets_attempt,
/// }
///
/// assert!(!Switches::default().forgets_attempt());
/// assert!(Switches { keep_attempt: false }.forgets_attempt());
/// ```
#[macro_export]
macro_rules! switches {
    ($(#[doc = $about:literal] $field:ident $(=> $mistake:ident)?,)*) => {
        $crate::settings! {
            /// The safeguards. A faulty design turns some off.
            pub struct Switches {
                $(#[doc = $about] $field: bool,)*
            }
        }

        impl Switches {
            $($(
                #[doc = concat!("Whether `", stringify!($field), "` is off.")]
                pub fn $mistake(&self) -> bool {
                    !self.$field
                }
            )?)*
        }

        impl Default for Switches {
            fn default() -> Self {
                Self { $($field: true),* }
            }
        }
    };
}
