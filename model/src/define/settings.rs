//! Bounds and switches by name, as `--set KEY=VALUE` needs them.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::define::{Meaning, Parse};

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
    /// What each of those means, if they have names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Meaning>,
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
pub fn setting<T: Parse>(
    key: &'static str,
    about: &'static str,
    limit: &[String],
    value: &T,
) -> Setting {
    let accepts = T::accepts() + &limit.concat();
    Setting { key, about: about.trim(), accepts, values: T::meanings(), value: value.to_json() }
}

/// A struct whose fields can be listed and set by name. Declared with
/// [`settings!`](crate::settings!).
pub trait Settings: Clone + Send + Sync + 'static {
    /// Every field.
    fn list(&self) -> Vec<Setting>;

    /// Sets a field. Returns false, and changes nothing, if the key or the value is not valid.
    fn set(&mut self, key: &str, value: &str) -> bool;
}

/// Declares a struct that implements [`Settings`]. A field is a `bool`, an unsigned number, an enum
/// from [`choices!`](crate::choices!), or a `Vec` of one of those. Its doc comment explains it. A range
/// after its type limits a number, or the length of a list.
///
/// ```
/// use lockstep_model::define::Settings;
///
/// lockstep_model::settings! {
///     pub struct Bounds {
///         /// Members of the group
///         members: u8 [2..=4],
///         /// The size of each page
///         pages: Vec<u8> [0..=3],
///     }
/// }
///
/// let mut bounds = Bounds { members: 2, pages: Vec::new() };
/// assert!(bounds.set("pages", "1,20") && !bounds.set("members", "5"));
/// assert_eq!((bounds.members, bounds.pages), (2, vec![1, 20]));
/// ```
#[macro_export]
macro_rules! settings {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $about:literal])* $_own:vis $field:ident: $type:ty $([$range:expr])?),* $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        $visibility struct $name {
            $($(#[doc = $about])* $visibility $field: $type,)*
        }

        impl $crate::define::Settings for $name {
            fn list(&self) -> Vec<$crate::define::Setting> {
                vec![$($crate::define::setting::<$type>(
                    stringify!($field),
                    $crate::doc_comment!($field $($about)*),
                    &[$(<$type as $crate::define::Limit>::describe($range))?],
                    &self.$field,
                )),*]
            }

            fn set(&mut self, key: &str, _text: &str) -> bool {
                match key {
                    $(stringify!($field) => <$type as $crate::define::Parse>::parse(_text)
                        $(.filter(|value| <$type as $crate::define::Limit>::is_within(value, $range)))?
                        .map(|value| self.$field = value)
                        .is_some(),)*
                    _ => false,
                }
            }
        }
    };
    ($($other:tt)*) => {
        compile_error!(
            "`settings!` takes one struct. Write each field as a `///` comment and then `name: Type,` \
             or `name: Type [1..=3],`, with no other attribute and no default value"
        );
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
    ($($(#[doc = $about:literal])* $field:ident $(=> $mistake:ident)?),* $(,)?) => {
        $crate::settings! {
            /// The safeguards. A faulty design turns some off.
            pub struct Switches {
                $($(#[doc = $about])* $field: bool,)*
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
    ($($other:tt)*) => {
        compile_error!(
            "`switches!` takes a `///` comment and then `name,` or `name => mistake,` for each \
             switch. A switch has no type, and is on by default"
        );
    };
}
