//! A query with its names resolved.

use super::{Budget, Member, OwnDesign, Query, UsageError, find, needs, search};
use crate::define::{Definition, Design, Fitting, Property, Protocol, Scenario, Setting, Settings};

pub(crate) struct Plan<'a, P: Protocol> {
    pub(crate) definition: &'a Definition<P>,
    /// The command that would ask the same.
    pub(crate) program: String,
    pub(crate) method: Method,
    /// What runs everywhere but in `members`.
    pub(crate) design: &'static str,
    pub(crate) switches: P::Switches,
    /// The members that run designs of their own, in order. A scenario may lack some of them.
    pub(crate) members: Vec<OwnDesign<P::Switches>>,
    /// The member to whom `properties` are narrowed, if any.
    pub(crate) concerning: Option<Member>,
    /// Never empty.
    pub(crate) scenarios: Vec<Scenario<P::Bounds>>,
    pub(crate) properties: Vec<&'a Property<P>>,
    /// Whether to look for witnesses.
    pub(crate) witnesses: bool,
    /// Whether the query picks a scenario or sets a bound.
    pub(crate) has_own_bounds: bool,
    /// Whether each property must be put to the test. That is so if the query names the property, or
    /// leaves the bounds as the model has them. Other bounds may be meant for some properties alone.
    pub(crate) demands_witnesses: bool,
    /// The bounds and switches that the query sets.
    pub(crate) given: Vec<&'static str>,
    /// How other bounds followed those, and what is out of reach all the same.
    pub(crate) notes: Vec<String>,
    /// Whether a violation is expected, and so is looked for among the shortest schedules first.
    pub(crate) suspect: bool,
}

/// How a plan's schedules come about.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    Search,
    /// The walks that follow a search, beyond its bounds.
    WiderWalks,
    /// Random walks from this seed.
    Simulation(u64),
    Replay,
}

/// A switch that is off: in one member's own design, or else in the plan's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct OffSwitch {
    pub(crate) member: Option<Member>,
    pub(crate) key: &'static str,
}

impl<P: Protocol> Definition<P> {
    #[doc(hidden)]
    pub fn design_named(&self, name: &str) -> Result<&Design, UsageError> {
        find("design", name, &self.designs, |design| design.name)
    }

    /// The switches of a built-in design.
    #[doc(hidden)]
    pub fn switches(&self, design: &Design) -> P::Switches {
        self.try_switches(design).expect("a built-in design names only switches that exist")
    }

    pub(crate) fn try_switches(&self, design: &Design) -> Result<P::Switches, UsageError> {
        let mut switches = self.safeguards.clone();
        for key in design.off {
            set_switch(&mut switches, key, "off")?;
        }
        Ok(switches)
    }

    /// The schedule that a faulty design is known for: its bounds and its actions. A loop is
    /// included once.
    #[doc(hidden)]
    pub fn counterexample(&self, design: &Design) -> Option<(P::Bounds, Vec<P::Action>)> {
        let query = Query::new(design.name).first_violation();
        let plan = design.breaks.and(self.plan(&query).ok())?;
        let (scenario, schedule) =
            search::any_counterexample(&plan, &Budget::new(&query)).ok()??;
        Some((plan.scenarios[scenario].bounds.clone(), schedule.actions))
    }

    pub(crate) fn plan(&self, query: &Query) -> Result<Plan<'_, P>, UsageError> {
        self.plan_in(self.scenarios.clone(), query)
    }

    pub(crate) fn plan_in(
        &self,
        scenarios: Vec<Scenario<P::Bounds>>,
        query: &Query,
    ) -> Result<Plan<'_, P>, UsageError> {
        let mut plan = self.plan_as_given(scenarios, query)?;
        let mut given = plan.given.clone();
        given.retain(|&key| plan.scenarios[0].bounds.list().iter().any(|bound| bound.key == key));
        if !given.is_empty() {
            for scenario in &mut plan.scenarios {
                plan.notes.extend(self.fit(scenario, &given)?);
            }
        }
        self.add_members(&mut plan, query)?;
        plan.has_own_bounds =
            !given.is_empty() || query.settings.iter().any(|(key, _)| key == "scenario");
        plan.demands_witnesses =
            query.property.is_some() || (plan.witnesses && !plan.has_own_bounds);
        Ok(plan)
    }

    /// Lets the other bounds of a scenario follow the `given` ones. Returns what to say of that.
    pub(super) fn fit(
        &self,
        scenario: &mut Scenario<P::Bounds>,
        given: &[&'static str],
    ) -> Result<Vec<String>, UsageError> {
        let mut fitting = Fitting {
            bounds: scenario.bounds.clone(),
            scenario: self.scenario_named(scenario.name)?.bounds.clone(),
            given: given.into(),
            warnings: Vec::new(),
            conflict: None,
        };
        (self.fit)(&mut fitting);
        if let Some(conflict) = fitting.conflict {
            return Err(UsageError::Conflict(conflict));
        }

        let mut notes = Vec::new();
        for (key, value) in needs::changes(&scenario.bounds.list(), &fitting.bounds.list()) {
            notes.push(format!("{key}={value} follows from the bounds that were set"));
        }
        notes.extend(fitting.warnings);
        scenario.bounds = fitting.bounds;
        Ok(notes.iter().map(|note| format!("In {}, {note}.", scenario.name)).collect())
    }

    pub(crate) fn scenario_named(&self, name: &str) -> Result<&Scenario<P::Bounds>, UsageError> {
        let all = self.scenarios.iter().chain(&self.deep).chain(&self.wide);
        find("scenario", name, all, |scenario| scenario.name)
    }

    /// A plan in which no bound follows another, and which has no members yet.
    pub(super) fn plan_as_given(
        &self,
        scenarios: Vec<Scenario<P::Bounds>>,
        query: &Query,
    ) -> Result<Plan<'_, P>, UsageError> {
        let design = self.design_named(&query.design)?;
        let is_plain = query.members.is_empty() && query.question.is_none();
        let known = design.breaks.filter(|_| query.first_violation && is_plain);
        let mut plan = Plan {
            definition: self,
            program: query.program.clone(),
            method: Method::Search,
            design: design.name,
            switches: self.try_switches(design)?,
            members: Vec::new(),
            concerning: None,
            scenarios,
            properties: self.properties.iter().collect(),
            witnesses: known.is_none() && !query.safety_only,
            has_own_bounds: false,
            demands_witnesses: false,
            given: Vec::new(),
            notes: Vec::new(),
            suspect: design.breaks.is_some(),
        };
        // A search that is cut off has then tried the likeliest scenario.
        plan.scenarios.sort_by_key(|scenario| !design.is_shown_in(scenario.name));
        let chosen = query.settings.iter().rfind(|(key, _)| key == "scenario");
        if let Some(name) = chosen.map(|(_, name)| name.as_str()).or(known.map(|known| known.1)) {
            plan.scenarios = vec![self.scenario_named(name)?.clone()];
        }
        if let Some(name) = query.property.as_deref().or(known.map(|known| known.0)) {
            plan.properties = vec![find("property", name, plan.properties, |p| p.name)?];
        }
        plan.suspect &=
            plan.properties.iter().any(|p| design.breaks.is_some_and(|it| it.0 == p.name));
        plan.properties.retain(|p| !query.safety_only || p.invariant().is_some());
        if (plan.properties.is_empty() && query.question.is_none()) || plan.scenarios.is_empty() {
            let lacking = if plan.scenarios.is_empty() { "scenario" } else { "property" };
            return Err(UsageError::Nothing(lacking));
        }
        for (key, value) in query.settings.iter().filter(|(key, _)| key != "scenario") {
            plan.set(key, value)?;
        }
        Ok(plan)
    }
}

impl<'a, P: Protocol> Plan<'a, P> {
    /// The same for these properties, with no thought of witnesses and no violation expected.
    pub(crate) fn for_verdicts_on(&self, properties: Vec<&'a Property<P>>) -> Self {
        Self {
            properties,
            witnesses: false,
            demands_witnesses: false,
            suspect: false,
            ..self.clone()
        }
    }

    /// The transition system of the scenario with this index.
    pub(crate) fn protocol(&self, scenario: usize) -> P {
        self.protocol_within(&self.scenarios[scenario].bounds)
    }

    /// The transition system of these bounds.
    pub(crate) fn protocol_within(&self, bounds: &P::Bounds) -> P {
        let mut protocol = P::new(bounds.clone(), self.switches.clone());
        for own in &self.members {
            if own.member.is_in(&protocol) {
                protocol.set_switches(own.member.id, own.switches.clone());
            }
        }
        protocol
    }

    /// The transition system of each scenario.
    pub(crate) fn protocols(&self) -> Vec<P> {
        (0..self.scenarios.len()).map(|scenario| self.protocol(scenario)).collect()
    }

    /// Those of the plan's design, and then those of each member's own.
    pub(crate) fn off_switches(&self) -> Vec<OffSwitch> {
        let mut off = Vec::new();
        for key in off_in(&self.switches) {
            off.push(OffSwitch { member: None, key });
        }
        for own in &self.members {
            for key in off_in(&own.switches) {
                off.push(OffSwitch { member: Some(own.member), key });
            }
        }
        off
    }

    /// The switches that are off for anyone, in the model's order.
    pub(crate) fn switches_off(&self) -> Vec<&'static str> {
        let off = self.off_switches();
        let keys = self.switches.list().into_iter().map(|switch| switch.key);
        keys.filter(|&key| off.iter().any(|off| off.key == key)).collect()
    }

    /// Whether the query itself turned this switch off, and not a design that it names.
    pub(crate) fn sets(&self, switch: OffSwitch) -> bool {
        switch.member.is_none() && self.given.contains(&switch.key)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), UsageError> {
        let settings = [self.scenarios[0].bounds.list(), self.switches.list()].concat();
        if self.switches.set(key, value)
            || self.scenarios.iter_mut().all(|s| s.bounds.set(key, value))
        {
            self.given.extend(settings.iter().map(|setting| setting.key).find(|&own| own == key));
            return Ok(());
        }
        Err(refusal("bound or switch", settings, key, value))
    }
}

impl<P: Protocol> Clone for Plan<'_, P> {
    fn clone(&self) -> Self {
        Self {
            program: self.program.clone(),
            switches: self.switches.clone(),
            members: self.members.clone(),
            scenarios: self.scenarios.clone(),
            properties: self.properties.clone(),
            given: self.given.clone(),
            notes: self.notes.clone(),
            ..*self
        }
    }
}

/// The keys of the switches that are off.
pub(crate) fn off_in(switches: &impl Settings) -> Vec<&'static str> {
    switches.list().into_iter().filter(|s| s.value == false).map(|s| s.key).collect()
}

pub(super) fn set_switch(
    switches: &mut impl Settings,
    key: &str,
    value: &str,
) -> Result<(), UsageError> {
    if switches.set(key, value) {
        return Ok(());
    }
    Err(refusal("switch", switches.list(), key, value))
}

/// Why none of `settings` could be set to `value` under `key`.
fn refusal(what: &'static str, settings: Vec<Setting>, key: &str, value: &str) -> UsageError {
    match find(what, key, settings, |setting| setting.key) {
        Ok(Setting { key, accepts, .. }) => {
            UsageError::BadValue { key, value: value.escape_debug().collect(), accepts }
        }
        Err(unknown) => unknown,
    }
}
