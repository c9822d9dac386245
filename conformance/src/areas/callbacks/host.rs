//! Cases of the kind `host`, for CBK-14. Here the adapter plays the callback, of a host whose field
//! is a set of letters.

use std::collections::BTreeSet;

use lockstep_reference::callbacks::Change;
use lockstep_reference::intents;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::areas::intents::format::Guard;
use crate::harness::json::excerpt;
use crate::harness::{Family, Judged, Level, Stop, Subject, Suite, same};

/// Reports, each to a host that wants one letter in the field.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reports {
    pub(crate) reports: Vec<HostReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostReport {
    pub(crate) wants: char,
    /// The field's letters in order, or null if it is absent.
    pub(crate) new: Option<String>,
}

/// For each report, the write that answers it, or null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Writes {
    #[serde(default)]
    pub(crate) writes: Vec<Option<HostWrite>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct HostWrite {
    #[serde(default)]
    pub(crate) value: String,
    #[serde(default, deserialize_with = "guard")]
    pub(crate) guard: Option<Guard>,
}

/// Serde would refuse a field beside `equals` without naming it.
fn guard<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Guard>, D::Error> {
    let guard = Value::deserialize(deserializer)?;
    if let Value::Object(fields) = &guard
        && let Some(stray) =
            fields.keys().find(|name| !["equals", "absent"].contains(&name.as_str()))
    {
        return Err(D::Error::unknown_field(&excerpt(stray), &["equals"]));
    }
    Option::deserialize(guard).map_err(D::Error::custom)
}

#[derive(Default)]
pub(crate) struct Host;

impl Suite for Host {
    const NAME: &'static str = "host";
    type Input = Reports;
    type Expect = Writes;
    type Setup = Reports;
    type Op = ();
    type Answer = Writes;
    type Reference = Self;

    const FAMILIES: &'static [Family<Reports>] = super::random::HOST_FAMILIES;

    fn expect(Reports { reports }: &Reports) -> Writes {
        Writes { writes: reports.iter().map(HostReport::answer).collect() }
    }

    fn validate(_: &Reports, _: &Writes) -> Result<(), String> {
        Ok(())
    }

    fn needs(_: &Reports) -> Vec<&'static str> {
        Vec::new()
    }

    fn play(input: &Reports, expect: &Writes, _: Level, mut subject: impl Subject<Self>) -> Judged {
        let Writes { writes } = subject.start(input)?;
        for (index, (expected, actual)) in expect.writes.iter().zip(&writes).enumerate() {
            same("what the host writes", expected, actual)
                .map_err(|stop| stop.at(index, &input.reports.get(index)))?;
        }
        same("the number of writes", &expect.writes.len(), &writes.len())
    }
}

impl HostReport {
    /// The guarded write that adds the wanted letter, unless the field has it already.
    fn answer(&self) -> Option<HostWrite> {
        let change = Change::between(None, self.new.clone().map(String::into_bytes));
        let (value, guard) = change.answer(|value| with_letter(value, self.wants))?;
        let guard = match guard {
            intents::Guard::Equals(expected) => Guard::Equals(text(&expected)),
            _ => Guard::Absent,
        };
        Some(HostWrite { value: text(&value), guard: Some(guard) })
    }
}

fn with_letter(value: Option<&[u8]>, letter: char) -> Vec<u8> {
    let letters: BTreeSet<_> = text(value.unwrap_or_default()).chars().chain([letter]).collect();
    String::from_iter(letters).into_bytes()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Subject<Self> for Host {
    fn start(&mut self, reports: &Reports) -> Judged<Writes> {
        Ok(Self::expect(reports))
    }

    fn apply(&mut self, (): &()) -> Judged<Writes> {
        Err(Stop::failed("a `host` case has no ops"))
    }
}
