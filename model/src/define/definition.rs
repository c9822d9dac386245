//! Everything that makes up one model.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::define::{Fitting, Property, Protocol, Settings, by_key};

/// A transition system with its name, scenarios, designs and properties.
#[derive(Clone)]
#[non_exhaustive]
pub struct Definition<P: Protocol> {
    #[doc(hidden)]
    pub name: &'static str,
    pub(crate) about: &'static str,
    /// The bounds that a search covers by default.
    #[doc(hidden)]
    pub scenarios: Vec<Scenario<P::Bounds>>,
    /// Larger ones, whose invariants take minutes to check.
    #[doc(hidden)]
    pub deep: Vec<Scenario<P::Bounds>>,
    /// Ones that no search can finish, for random walks.
    #[doc(hidden)]
    pub wide: Vec<Scenario<P::Bounds>>,
    pub(crate) fit: fn(&mut Fitting<P::Bounds>),
    /// The switches of the reference design.
    pub(crate) safeguards: P::Switches,
    /// Those that a saved trace had off, if it does not name them.
    pub(crate) added_safeguards: Vec<&'static str>,
    /// `reference` first.
    #[doc(hidden)]
    pub designs: Vec<Design>,
    #[doc(hidden)]
    pub properties: Vec<Property<P>>,
    /// The properties whose violation does the most harm, worst first.
    pub(crate) gravest: &'static [&'static str],
    pub(crate) also_holds_with: &'static [(&'static str, &'static str)],
    /// The software that it was read from.
    pub(crate) revision: Option<&'static str>,
    pub(crate) sightings: Vec<Sighting>,
}

/// A violation that was seen on real code.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Sighting {
    /// The design that makes the same mistake.
    pub design: &'static str,
    /// The property that was broken.
    pub property: &'static str,
    /// What it was seen on.
    pub software: &'static str,
    /// The test that shows it again.
    pub case: &'static str,
}

/// Bounds with a name.
#[derive(Clone)]
pub struct Scenario<B> {
    /// The name that `--set scenario=` takes.
    pub name: &'static str,
    /// What it exercises.
    pub about: &'static str,
    /// Its bounds.
    pub bounds: B,
}

impl<B: Settings> Scenario<B> {
    /// Its name under `scenario`, and each bound under its key.
    pub(crate) fn by_key(&self) -> Map<String, Value> {
        let mut named = Map::from_iter([("scenario".into(), self.name.into())]);
        named.extend(by_key(&self.bounds.list()));
        named
    }
}

/// The reference design with some safeguards off.
#[derive(Clone, Copy)]
pub struct Design {
    /// The name that `--design` takes.
    pub name: &'static str,
    /// The mistake that it makes.
    pub about: &'static str,
    /// The switches that are off.
    pub off: &'static [&'static str],
    /// The property that it breaks, and a scenario that shows it.
    pub breaks: Option<(&'static str, &'static str)>,
    /// Whether it is another protocol or another world, and no mistake in following this one.
    pub is_alternative: bool,
    /// Whether the conformance suite plays its schedules.
    pub has_vector: bool,
    /// The software that it describes, if that is not the model's own revision.
    pub revision: Option<&'static str>,
}

impl Design {
    pub(crate) const REFERENCE: Self = Self {
        name: "reference",
        about: "Every safeguard is on",
        off: &[],
        breaks: None,
        is_alternative: false,
        has_vector: true,
        revision: None,
    };

    /// Whether this is the scenario that shows the design's mistake.
    pub(crate) fn is_shown_in(&self, scenario: &str) -> bool {
        self.breaks.is_some_and(|(_, shown_in)| shown_in == scenario)
    }
}

impl<P: Protocol> Definition<P> {
    /// A model whose design `reference` has these switches. It needs at least one scenario.
    pub fn new(name: &'static str, about: &'static str, safeguards: P::Switches) -> Self {
        Self {
            name,
            about,
            scenarios: Vec::new(),
            deep: Vec::new(),
            wide: Vec::new(),
            fit: |_| {},
            safeguards,
            added_safeguards: Vec::new(),
            designs: vec![Design::REFERENCE],
            properties: Vec::new(),
            gravest: &[],
            also_holds_with: &[],
            revision: None,
            sightings: Vec::new(),
        }
    }

    /// Names the software and the revision that the model was read from. Reports cite it.
    pub fn revision(self, revision: &'static str) -> Self {
        Self { revision: Some(revision), ..self }
    }

    /// Ranks the properties whose violation does the most harm, worst first. Of several violations, the
    /// gravest is printed first and drawn.
    pub fn gravest(self, properties: &'static [&'static str]) -> Self {
        Self { gravest: properties, ..self }
    }

    /// Names settings that take a branch which no design takes in any default scenario. `lockstep verify`
    /// searches the reference design with them too.
    #[doc(hidden)]
    pub fn also_holds_with(self, settings: &'static [(&'static str, &'static str)]) -> Self {
        Self { also_holds_with: settings, ..self }
    }

    /// The lower, the more harm a violation of `property` does.
    pub(crate) fn rank(&self, property: &str) -> usize {
        self.gravest.iter().position(|&name| name == property).unwrap_or(usize::MAX)
    }

    /// Adds bounds that a search covers by default.
    pub fn scenario(mut self, name: &'static str, about: &'static str, bounds: P::Bounds) -> Self {
        self.scenarios.push(Scenario { name, about, bounds });
        self
    }

    /// Adds larger bounds, which are searched only if a query names them.
    pub fn deep_scenario(
        mut self,
        name: &'static str,
        about: &'static str,
        bounds: P::Bounds,
    ) -> Self {
        self.deep.push(Scenario { name, about, bounds });
        self
    }

    /// Adds bounds that no search can finish, for random walks.
    pub fn wide_scenario(
        mut self,
        name: &'static str,
        about: &'static str,
        bounds: P::Bounds,
    ) -> Self {
        self.wide.push(Scenario { name, about, bounds });
        self
    }

    /// Has `fit` adjust each scenario whose bounds a query changes.
    pub fn dependent_bounds(self, fit: fn(&mut Fitting<P::Bounds>)) -> Self {
        Self { fit, ..self }
    }

    /// Says that the model once lacked this safeguard. A trace that was saved then does not name the
    /// switch, and is replayed with it off.
    pub fn added_safeguard(mut self, switch: &'static str) -> Self {
        self.added_safeguards.push(switch);
        self
    }

    /// Adds a design that has these switches off.
    pub fn design(
        mut self,
        name: &'static str,
        about: &'static str,
        off: &'static [&'static str],
    ) -> Self {
        self.designs.push(Design { name, about, off, ..Design::REFERENCE });
        self
    }

    /// Adds a design that is no mistake in following the protocol: it follows another, or drops an
    /// assumption about the world. It is searched like any design, and gives no conformance case.
    pub fn alternative(
        mut self,
        name: &'static str,
        about: &'static str,
        off: &'static [&'static str],
    ) -> Self {
        self.designs.push(Design { name, about, off, is_alternative: true, ..Design::REFERENCE });
        self.without_vector()
    }

    /// Says that the conformance suite cannot play the design added last.
    #[doc(hidden)]
    pub fn without_vector(mut self) -> Self {
        if let Some(design) = self.designs.last_mut() {
            design.has_vector = false;
        }
        self
    }

    /// Says that the design added last describes this software, in place of the model's own revision.
    pub fn describes(mut self, revision: &'static str) -> Self {
        if let Some(design) = self.designs.last_mut() {
            design.revision = Some(revision);
        }
        self
    }

    /// Says that the mistake of the design added last was seen to break `property` on real `software`,
    /// and that the test `case` shows it. Reports give that as evidence.
    pub fn seen(
        mut self,
        property: &'static str,
        software: &'static str,
        case: &'static str,
    ) -> Self {
        if let Some(design) = self.designs.last() {
            self.sightings.push(Sighting { design: design.name, property, software, case });
        }
        self
    }

    /// Says that the design added last breaks `property`, and that `scenario` shows it.
    pub fn breaks(mut self, property: &'static str, scenario: &'static str) -> Self {
        if let Some(design) = self.designs.last_mut() {
            design.breaks = Some((property, scenario));
        }
        self
    }

    /// Adds these claims.
    pub fn properties(mut self, properties: impl IntoIterator<Item = Property<P>>) -> Self {
        self.properties.extend(properties);
        self
    }

    /// Adds a claim.
    pub fn property(mut self, property: Property<P>) -> Self {
        self.properties.push(property);
        self
    }
}
