//! The kinds of case. Each area of the specification has its own.

use fastrand::Rng;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Family, Handler, Judged, Level, Link, Stop, ask, json};

/// The formats of one kind of case, and how such a case is played.
pub(crate) trait Suite: Sized + 'static {
    const NAME: &'static str;
    /// A vector's `input` and `expect`.
    type Input: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static;
    type Expect: Serialize + DeserializeOwned + JsonSchema + Send + Sync;
    /// What the runner tells an adapter: at the start, and then step by step.
    type Setup: Serialize + DeserializeOwned + JsonSchema;
    type Op: Serialize + DeserializeOwned + JsonSchema;
    /// What the adapter says to each.
    type Answer: Serialize + DeserializeOwned + JsonSchema;
    /// The reference implementation behind that interface.
    type Reference: Subject<Self> + Default + 'static;

    /// Its random schedules.
    const FAMILIES: &'static [Family<Self::Input>];
    /// The fields of an answer that hold maps in which null has a meaning. Any other field that is
    /// null counts as left out.
    const MAPS_WITH_NULLS: &'static [&'static str] = &[];

    /// What `input` must lead to, beyond the monitors' rules, in a case that nobody wrote.
    fn expect(input: &Self::Input) -> Self::Expect;

    /// Refuses a case that contradicts itself.
    fn validate(input: &Self::Input, expect: &Self::Expect) -> Result<(), String>;

    /// What an adapter must support, besides this kind.
    fn needs(input: &Self::Input) -> Vec<&'static str>;

    /// Judges by the requirements at or below `level`. Any valid input must be fair to every legal
    /// implementation, because shrinking plays inputs with arbitrary parts left out.
    fn play(
        input: &Self::Input,
        expect: &Self::Expect,
        level: Level,
        subject: impl Subject<Self>,
    ) -> Judged;
}

/// An implementation under test.
pub(crate) trait Subject<S: Suite> {
    /// Forgets everything, and begins a case.
    fn start(&mut self, setup: &S::Setup) -> Judged<S::Answer>;

    fn apply(&mut self, op: &S::Op) -> Judged<S::Answer>;
}

/// Reads a vector's `input` and `expect`.
type Parser = fn(&Value, &Value) -> Result<Box<dyn Case>, String>;

/// A [`Suite`] without its types.
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) parse: Parser,
    /// Reads an `input` alone, as a case that nobody wrote.
    pub(crate) unwritten: fn(&Value) -> Result<Box<dyn Case>, String>,
    /// Its families of random schedules.
    pub(crate) families: fn() -> Vec<&'static dyn Draw>,
    pub(crate) reference: fn() -> Box<dyn Handler>,
    /// Of input, expect, setup, op and answer.
    #[cfg_attr(not(feature = "models"), allow(dead_code))]
    pub(crate) schemas: [fn(&mut SchemaGenerator) -> Schema; 5],
}

impl Kind {
    pub(crate) const fn of<S: Suite>() -> Self {
        Self {
            name: S::NAME,
            parse: |input, expect| {
                let input = json::parse_strictly("input", input)?;
                let expect = json::parse_strictly("expect", expect)?;
                S::validate(&input, &expect)?;
                Ok(Box::new(Parsed::<S> { input, expect }))
            },
            unwritten: |input| {
                let input = json::parse("input", input)?;
                let expect = S::expect(&input);
                S::validate(&input, &expect)?;
                Ok(Box::new(Parsed::<S> { input, expect }))
            },
            families: || S::FAMILIES.iter().map(|family| family as &dyn Draw).collect(),
            reference: || handler::<S>(S::Reference::default()),
            schemas: [
                SchemaGenerator::subschema_for::<S::Input>,
                SchemaGenerator::subschema_for::<S::Expect>,
                SchemaGenerator::subschema_for::<S::Setup>,
                SchemaGenerator::subschema_for::<S::Op>,
                SchemaGenerator::subschema_for::<S::Answer>,
            ],
        }
    }
}

/// A [`Family`] without its type.
pub(crate) trait Draw: Sync {
    fn name(&self) -> &'static str;
    fn requirements(&self) -> &'static [&'static str];
    fn schedules(&self) -> u32;
    fn draw(&self, rng: &mut Rng) -> Value;
}

impl<Input: Serialize> Draw for Family<Input> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn requirements(&self) -> &'static [&'static str] {
        self.requirements
    }

    fn schedules(&self) -> u32 {
        self.schedules
    }

    fn draw(&self, rng: &mut Rng) -> Value {
        json::to_value(&(self.draw)(rng))
    }
}

/// One case, ready to be played.
pub(crate) trait Case: Send + Sync {
    fn needs(&self) -> Vec<&'static str>;
    fn expect(&self) -> Value;
    fn play(&self, level: Level, link: &mut dyn Link) -> Judged;
    /// Plays it with no expectation of its own, which might end it before a core rule is broken.
    fn play_for_core_rules(&self, link: &mut dyn Link) -> Judged;
}

struct Parsed<S: Suite> {
    input: S::Input,
    expect: S::Expect,
}

impl<S: Suite> Case for Parsed<S> {
    fn needs(&self) -> Vec<&'static str> {
        [vec![S::NAME], S::needs(&self.input)].concat()
    }

    fn play(&self, level: Level, link: &mut dyn Link) -> Judged {
        S::play(&self.input, &self.expect, level, link)
    }

    fn expect(&self) -> Value {
        json::to_value(&self.expect)
    }

    fn play_for_core_rules(&self, link: &mut dyn Link) -> Judged {
        S::play(&self.input, &S::expect(&self.input), Level::Core, link)
    }
}

/// The runner's end: typed steps become lines of the adapter protocol.
impl<S: Suite> Subject<S> for &mut dyn Link {
    fn start(&mut self, setup: &S::Setup) -> Judged<S::Answer> {
        ask(*self, json!({ "op": "start", "kind": S::NAME, "input": setup }), S::MAPS_WITH_NULLS)
    }

    fn apply(&mut self, op: &S::Op) -> Judged<S::Answer> {
        ask(*self, json::to_value(op), S::MAPS_WITH_NULLS)
    }
}

/// The adapter's end: lines of the adapter protocol become typed steps.
pub(crate) fn handler<S: Suite>(mut subject: impl Subject<S> + 'static) -> Box<dyn Handler> {
    Box::new(move |line: &Value| {
        let answer = if line["op"] == "start" {
            let setup = json::parse("input", &line["input"]).map_err(Stop::failed)?;
            subject.start(&setup)?
        } else {
            let op = json::parse("op", line).map_err(Stop::failed)?;
            subject.apply(&op)?
        };
        Ok(json::to_value(&answer))
    })
}
