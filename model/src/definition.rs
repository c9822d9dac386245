//! Everything that makes up one model.

use crate::protocol::{Property, Protocol};

/// A transition system with its name, scenarios, designs and properties.
#[non_exhaustive]
pub struct Definition<P: Protocol> {
    #[doc(hidden)]
    pub name: &'static str,
    pub(crate) about: &'static str,
    /// The bounds that a search covers by default.
    #[doc(hidden)]
    pub scenarios: Vec<Scenario<P::Bounds>>,
    /// Larger ones, whose invariants take minutes to check.
    pub(crate) deep: Vec<Scenario<P::Bounds>>,
    /// Ones that no search can finish, for random walks.
    pub(crate) wide: Vec<Scenario<P::Bounds>>,
    /// The switches of the reference design.
    pub(crate) safeguards: P::Switches,
    /// `reference` first.
    #[doc(hidden)]
    pub designs: Vec<Design>,
    #[doc(hidden)]
    pub properties: Vec<Property<P>>,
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
}

impl Design {
    pub(crate) const REFERENCE: Self =
        Self { name: "reference", about: "Every safeguard is on", off: &[], breaks: None };
}

impl<P: Protocol> Definition<P> {
    /// A model whose design `reference` has these switches. It needs at least one scenario.
    pub fn new(name: &'static str, about: &'static str, safeguards: P::Switches) -> Self {
        let (scenarios, deep, wide, properties) = Default::default();
        let designs = vec![Design::REFERENCE];
        Self { name, about, scenarios, deep, wide, safeguards, designs, properties }
    }

    /// Adds bounds that a search covers by default.
    pub fn scenario(mut self, name: &'static str, about: &'static str, bounds: P::Bounds) -> Self {
        self.scenarios.push(Scenario { name, about, bounds });
        self
    }

    /// Adds a design that has these switches off.
    pub fn design(
        mut self,
        name: &'static str,
        about: &'static str,
        off: &'static [&'static str],
    ) -> Self {
        self.designs.push(Design { name, about, off, breaks: None });
        self
    }

    /// Adds a claim.
    pub fn property(mut self, property: Property<P>) -> Self {
        self.properties.push(property);
        self
    }
}
