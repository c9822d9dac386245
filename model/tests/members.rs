//! Groups whose members run different designs.

use lockstep_model::define::{Definition, MemberId, MemberSwitches, Place, Property, Protocol};
use lockstep_model::define::{Story, View};
use lockstep_model::internals::Walker;
use lockstep_model::models::{callbacks, components, intents, membership};
use lockstep_model::{Format, Model, Query, Report, SavedTrace, UsageError, Verdict};
use lockstep_model::{events, settings, switches};

const FORGETFUL: &str = "forget-on-send-error";

/// Two commits race, and one reply can be lost.
fn race(design: &str) -> Query {
    Query::new(design).set("scenario", "race").set("intents", "2").set("faults", "1")
}

fn check(query: &Query) -> Result<Report, UsageError> {
    Model::named("intents").unwrap().check(query)
}

fn designs(report: &Report) -> Vec<(&str, &str)> {
    report.members.iter().map(|member| (member.member, member.design)).collect()
}

#[test]
fn the_member_that_makes_the_mistake_forks_and_the_other_does_not() {
    for (faulty, sound) in [("Alice", "Bob"), ("Bob", "Alice")] {
        let query = race("reference").member(faulty.to_uppercase(), FORGETFUL);
        let report = check(&query.clone().property("agreement")).unwrap();
        assert_eq!(report.design, "mixed");
        assert_eq!(report.switches_off, ["keep_attempt"]);
        assert!(designs(&report).contains(&(faulty, FORGETFUL)));
        assert!(designs(&report).contains(&(sound, "reference")));
        assert_eq!(report.violations[0].concerns, [faulty]);

        let query = query.property("agreement");
        assert_eq!(check(&query.clone().concerning(faulty)).unwrap().verdict, Verdict::Violated);
        assert_eq!(check(&query.concerning(sound)).unwrap().verdict, Verdict::Holds);
    }
}

#[test]
fn a_switch_that_is_set_applies_only_to_the_members_that_are_not_named() {
    let query = race("reference").set("keep_attempt", "off").property("agreement");
    let report = check(&query.clone().member("alice", "reference")).unwrap();
    assert_eq!(report.violations[0].concerns, ["Bob"]);

    // Here it applies to nobody, so nothing has put it to the test.
    let report = check(&query.member("alice", "reference").member("bob", "reference")).unwrap();
    assert_eq!(report.verdict, Verdict::Incomplete);
    assert_eq!(report.unused_switches, ["keep_attempt"]);
}

#[test]
fn a_members_design_that_never_acts_is_reported_with_the_bounds_that_it_needs() {
    let report = check(&race("reference").set("faults", "0").member("bob", FORGETFUL)).unwrap();
    assert_eq!(report.unused_switches, ["keep_attempt"]);
    let [need] = &report.needs[..] else { panic!("{:?}", report.needs) };
    assert_eq!(need.member, Some("Bob"));
    assert!(need.set[0].starts_with("faults="), "{need:?}");
}

#[test]
fn random_walks_give_each_member_its_own_design() {
    let query = Query::new("reference").member("dave", FORGETFUL).property("follows-the-log");
    let query = query.set("scenario", "wide").set("calls", "write").max_states(200_000);
    let report = Model::named("intents").unwrap().simulate(&query, 0).unwrap();
    assert_eq!(report.violations[0].concerns, ["Dave"]);
}

#[test]
fn a_saved_trace_keeps_who_ran_what() {
    let model = Model::named("intents").unwrap();
    let query = race("shipped").set("keep_attempt", "on").member("bob", FORGETFUL);
    let violation = &model.check(&query.property("agreement")).unwrap().violations[0];
    assert!(violation.render(Format::Html).contains("Bob runs forget-on-send-error"));
    let itf = violation.render(Format::Itf);
    let saved = SavedTrace::parse(&itf).unwrap();

    let replay = model.replay(&saved, &saved.query()).unwrap();
    assert_eq!(replay.design, "mixed");
    assert_eq!(replay.violations[0].render(Format::Itf), itf);
    assert_eq!(replay.violations[0].concerns, ["Bob"]);
    for repaired in [saved.query().member("BOB", "reference"), saved.query_on("reference")] {
        assert!(model.replay(&saved, &repaired).unwrap().violations.is_empty());
    }
}

#[test]
fn a_comparison_finds_what_protects_one_member_from_the_others() {
    let model = Model::named("intents").unwrap();
    let [first, second] = [FORGETFUL, "reference"].map(|design| {
        race(design).member("bob", FORGETFUL).concerning("alice").property("agreement")
    });
    let comparison = model.compare(&first, &second).unwrap();
    assert_eq!(comparison.reports[1].verdict, Verdict::Holds);
    assert_eq!(comparison.repairs[0].switches, ["keep_attempt"]);
    let refusal = model.compare(&first, &race("reference")).unwrap_err();
    assert!(matches!(refusal, UsageError::Conflict(_)), "{refusal}");
}

#[test]
fn a_member_that_cannot_be_given_a_design_is_refused() {
    let twice = race("reference").member("alice", "shipped").member("Alice", "shipped");
    assert_eq!(check(&twice).unwrap_err(), UsageError::MemberTwice("Alice"));

    let absent = check(&race("reference").member("dave", "shipped")).unwrap_err();
    assert_eq!(absent, UsageError::AbsentMember { name: "Dave", scenarios: vec!["wide"] });

    let valid = vec!["Alice", "Bob", "Carol", "Dave"];
    let unknown = UsageError::Unknown { what: "member", name: "eve".into(), valid };
    assert_eq!(check(&race("reference").concerning("eve")).unwrap_err(), unknown);

    let query = Query::new("reference").member("alice", "shipped");
    let refusal = Model::named("seam").unwrap().check(&query).unwrap_err();
    assert_eq!(refusal, UsageError::NoMembers("seam"));
}

/// A transition that read the common switches, and not its member's, would differ here.
#[test]
fn a_design_that_every_member_is_given_is_that_design() {
    fn walk_both<P: Protocol>(definition: &Definition<P>) {
        for design in &definition.designs {
            let Some((_, shown_in)) = design.breaks else { continue };
            let scenario = definition.scenarios.iter().find(|it| it.name == shown_in).unwrap();
            let plain = P::new(scenario.bounds.clone(), definition.switches(design));
            let reference = definition.switches(&definition.designs[0]);
            let mut mixed = P::new(scenario.bounds.clone(), reference);
            for member in 0..mixed.members().len() {
                mixed.set_switches(MemberId(member as u8), definition.switches(design));
            }
            for seed in 0..30 {
                assert!(walk_alike(&plain, &mixed, seed), "{}, seed {seed}", design.name);
            }
        }
    }
    walk_both(&intents::intents());
    walk_both(&intents::guard());
    walk_both(&membership::membership());
    walk_both(&callbacks::callbacks());
    walk_both(&components::registry());
}

fn walk_alike<P: Protocol>(one: &P, other: &P, seed: u64) -> bool {
    let mut walker = Walker::new(seed);
    let mut state = one.initial();
    while one.has_room(&state) {
        let mut enabled = Vec::new();
        one.actions(&state, &mut enabled);
        let mut also_enabled = Vec::new();
        other.actions(&state, &mut also_enabled);
        if enabled != also_enabled {
            return false;
        }
        let Some(action) = walker.choose(&enabled) else { break };
        let mut twin = state.clone();
        one.step(&mut state, action, &mut Story::muted());
        other.step(&mut twin, action, &mut Story::muted());
        if state != twin {
            return false;
        }
    }
    true
}

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// How far each member counts
        limit: u8,
    }
}

switches! {
    /// Stop at the limit
    stop => overshoots,
}

events! {
    Counts { member: MemberId } [] "{member} counts",
}

/// An outsider's model: two interchangeable members count up to a limit.
#[derive(Clone)]
struct Counters {
    limit: u8,
    switches: MemberSwitches<Switches>,
}

impl Protocol for Counters {
    type Bounds = Bounds;
    type Switches = Switches;
    type State = [u8; 2];
    type Action = MemberId;
    type Event = Event;

    fn new(bounds: Bounds, switches: Switches) -> Self {
        Self { limit: bounds.limit, switches: MemberSwitches::new(switches) }
    }

    fn members(&self) -> &'static [&'static str] {
        MemberId::names(2)
    }

    fn set_switches(&mut self, member: MemberId, switches: Switches) {
        self.switches.set(member, switches);
    }

    fn initial(&self) -> [u8; 2] {
        [0, 0]
    }

    fn actions(&self, counts: &[u8; 2], actions: &mut Vec<MemberId>) {
        for member in [MemberId(0), MemberId(1)] {
            let limit = self.limit + u8::from(self.switches.of(member).overshoots());
            if counts[member.index()] < limit {
                actions.push(member);
            }
        }
    }

    fn step(&self, counts: &mut [u8; 2], member: MemberId, story: &mut Story<Event>) {
        counts[member.index()] += 1;
        story.tell(Event::Counts { member });
    }

    fn canonicalize(&self, counts: &mut [u8; 2]) {
        counts.sort_unstable();
    }

    fn view(&self, counts: &[u8; 2], view: &mut View) {
        view.list("Group", "counts", counts);
    }

    fn place(&self, _: &[u8; 2], member: MemberId, _: &Event) -> Place {
        Place::at(member)
    }
}

/// Its property singles out nobody.
fn counters() -> Model {
    let in_range =
        Property::<Counters>::always("in-range", "Nobody overshoots", |model, counts| {
            counts.iter().all(|&count| count <= model.limit)
        });
    let definition = Definition::new("counters", "Two members count", Switches::default())
        .scenario("far", "Enough states for a search to use symmetry", Bounds { limit: 149 })
        .design("overshoot", "A member counts once too often", &["stop"])
        .property(in_range.concerns(|_, _, _| false));
    Model::new(definition)
}

#[test]
fn symmetry_is_not_used_where_members_differ() {
    let query = Query::new("reference").safety_only();
    assert_eq!(counters().check(&query).unwrap().states, 150 * 151 / 2);
    let report = counters().check(&query.clone().member("alice", "reference")).unwrap();
    assert_eq!(report.states, 150 * 150);
    let report = counters().check(&query.member("alice", "overshoot")).unwrap();
    assert_eq!(report.verdict, Verdict::Violated);
}

#[test]
fn a_violation_that_singles_out_nobody_concerns_everyone() {
    let query = Query::new("reference").set("limit", "1").member("alice", "overshoot");
    let report = counters().check(&query.concerning("bob")).unwrap();
    assert_eq!(report.violations[0].concerns, ["Alice", "Bob"]);
}
