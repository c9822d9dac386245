//! A designer's own questions, audits, assessments, and what a diagram shows.

use lockstep_model::{Format, Model, Query, QuestionError, Report, SavedTrace, UsageError};
use lockstep_model::{Verdict, Worth, dossier, models};

const FORK: &str =
    "alice.epoch == 1 && bob.epoch == 1 && alice.commits_applied != bob.commits_applied";

const UNSEEN: &str = "true_history.effects.exists(first, first.guarded \
    && first.status in ['Committed', 'Processed'] && true_history.effects.exists(second, \
    second.replaced == first.wrote && second.guarded && second.expected != first.wrote))";

fn within(design: &str, settings: &str) -> Query {
    let mut query = Query::new(design);
    for (key, value) in settings.split_whitespace().filter_map(|it| it.split_once('=')) {
        query = query.set(key, value);
    }
    query
}

fn try_check(model: &str, query: &Query) -> Result<Report, UsageError> {
    Model::named(model).unwrap().check(query)
}

fn check(model: &str, query: &Query) -> Report {
    try_check(model, query).unwrap()
}

fn refusal(expression: &str) -> QuestionError {
    match try_check("intents", &within("reference", "scenario=race faults=0").always(expression)) {
        Err(UsageError::Question(error)) => error,
        other => panic!("{expression}: {other:?}"),
    }
}

#[test]
fn the_manuals_questions_are_found_in_a_faulty_design_and_not_in_the_reference() {
    let manual = include_str!("../../docs/questions.md").split_whitespace().collect::<Vec<_>>();
    for (model, design, scenario, expression, steps) in [
        ("intents", "forget-on-send-error", "scenario=race intents=2", FORK, 10),
        ("guard", "preflight-only", "scenario=aba", UNSEEN, 8),
    ] {
        assert!(manual.join(" ").contains(&expression.replace('\'', "\"")), "{expression}");
        let found = check(model, &within(design, scenario).find(expression));
        assert_eq!((found.verdict, found.found), (Verdict::Holds, Some(true)));
        assert_eq!((found.witnesses[0].trace.steps.len(), found.violations.len()), (steps, 0));

        let none = check(model, &within("reference", scenario).find(expression));
        assert_eq!(
            (none.verdict, none.found, none.exhaustive),
            (Verdict::Violated, Some(false), true)
        );
        let holds = check(model, &within("reference", scenario).always(format!("!({expression})")));
        assert_eq!((holds.verdict, holds.states), (Verdict::Holds, none.states));
    }
}

#[test]
fn an_expression_that_restates_a_property_has_its_counterexample() {
    let agreement = "members.all(a, members.all(b, a == b || a.cursor != b.cursor \
                     || a.commits_applied == b.commits_applied))";
    let query = Query::new("forget-on-send-error");
    let asked = check("intents", &query.clone().always(agreement)).violations.remove(0);
    let built_in = check("intents", &query.property("agreement")).violations.remove(0);
    assert_eq!(
        (&asked.trace.steps, &asked.trace.compared),
        (&built_in.trace.steps, &built_in.trace.compared)
    );
}

#[test]
fn the_run_is_the_shortest_of_any_scenario() {
    // In the first scenario a member must publish. In a later one the peer's first move is stored.
    let report = check("intents", &Query::new("reference").find("size(node.log) == 1"));
    assert_eq!(report.witnesses[0].trace.steps.len(), 1);
}

#[test]
fn a_search_that_is_cut_off_neither_finds_nor_refutes() {
    let query = Query::new("reference").max_states(100);
    for query in [query.clone().find(FORK), query.always(format!("!({FORK})"))] {
        assert_eq!(check("intents", &query).verdict, Verdict::Incomplete);
    }
    let walked = Query::new("reference").find(FORK).max_states(1);
    assert_eq!(
        Model::named("intents").unwrap().simulate(&walked, 0).unwrap().verdict,
        Verdict::Incomplete
    );
}

#[test]
fn a_misspelt_name_is_refused_wherever_it_stands() {
    for (expression, name, one_valid) in [
        ("alice.epcoh == 1", "epcoh", "epoch"),
        ("true || alice.epcoh == 1", "epcoh", "cursor"),
        ("!has(alice.epcoh)", "epcoh", "epoch"),
        ("alice['epcoh'] == 1", "epcoh", "epoch"),
        ("members.all(m, m.epcoh == 1)", "epcoh", "epoch"),
        ("[alice, bob].map(m, m).all(m, m.epcoh == 1)", "epcoh", "epoch"),
        ("node.log.filter(e, false).all(e, e.sendr == 'Bob')", "sendr", "sender"),
        ("true || alise.epoch == 1", "alise", "alice"),
        ("carol.epoch < 9", "carol", "bob"),
        ("true || len(node.log) > 0", "len", "size"),
    ] {
        let QuestionError::Unknown { name: unknown, valid, .. } = refusal(expression) else {
            panic!("{expression}: {}", refusal(expression));
        };
        assert!(unknown == name && valid.contains(&one_valid.into()), "{expression}: {valid:?}");
    }
}

#[test]
fn values_that_can_never_be_equal_are_refused() {
    for expression in [
        "alice.epoch != '1'",
        "!(1 in alice.commits_applied)",
        "alice.commits_applied != [1]",
        "node.log.all(e, e != '#1')",
        "alice.epoch",
        "alice.value != null",
        "alice.commits_applied.all(c, c.at == 1)",
    ] {
        assert!(matches!(refusal(expression), QuestionError::Type(_)), "{expression}");
    }
}

#[test]
fn what_is_not_cel_is_refused_without_a_panic() {
    let nested = format!("{}true{}", "(".repeat(2000), ")".repeat(2000));
    for expression in ["", "alice.epoch = 1", "alice.", "'open", "1 +", "\u{1b}[2J", "a b", &nested]
    {
        let error = refusal(expression);
        assert!(matches!(error, QuestionError::Syntax(_)), "{expression}: {error}");
        assert!(!error.to_string().contains('\u{1b}'));
    }
    for long in [
        format!("1{} > 0", "+1".repeat(2000)),
        format!("alice{}", ".a".repeat(2000)),
        format!("{}true", "!-".repeat(2000)),
    ] {
        refusal(&long);
    }
    let deep = format!("{}true{}", "[1].all(x, ".repeat(15), ")".repeat(15));
    assert_eq!(
        check("intents", &within("reference", "scenario=stale").always(deep)).verdict,
        Verdict::Holds
    );
    assert_eq!(refusal(&"true && ".repeat(1000)), QuestionError::TooLong(4096));
}

#[test]
fn an_expression_without_a_value_in_some_state_is_no_answer() {
    let error = refusal("alice.cursor == 0 || alice.commits_applied[1] != ''");
    assert!(matches!(error, QuestionError::NoValue { steps: 4, .. }), "{error}");
}

#[test]
fn scenarios_that_lack_a_variable_are_left_out_and_named() {
    let report = check("intents", &Query::new("reference").always("carol.epoch < 9"));
    assert_eq!((report.verdict, report.bounds.len()), (Verdict::Holds, 1));
    assert!(
        report.notes[0].contains("carol") && report.notes[0].contains("race"),
        "{:?}",
        report.notes
    );
}

#[test]
fn a_text_that_never_occurs_is_pointed_out_and_quotes_are_not_part_of_a_value() {
    let query = within("reference", "scenario=race faults=0");
    let misspelt = check("intents", &query.clone().find("alice.intent_1 == 'Procesed'"));
    assert!(
        misspelt.notes[0].contains("ever \"Procesed\"")
            && misspelt.notes[0].contains("\"Processed\"")
    );
    assert_eq!(check("intents", &query.find("alice.value == \"a\"")).found, Some(true));
}

/// Under symmetry only one of two topics' states is met.
#[test]
fn a_question_about_one_of_two_interchangeable_topics_is_searched_in_full() {
    let query = within("reference", "scenario=faults");
    let plain = check("seam", &query.clone().safety_only().no_symmetry());
    assert_eq!(check("seam", &query.always("client.topic_a != 'x'")).states, plain.states);
}

#[test]
fn every_model_gives_an_example_that_is_found_and_says_what_each_property_compares() {
    for model in models() {
        let info = model.info();
        let report = model.check(&Query::new("reference").find(info.example.unwrap())).unwrap();
        assert_eq!(report.found, Some(true), "{}", info.name);

        for property in &info.properties {
            assert!(!property.compares.is_empty(), "{}", property.name);
            for compared in property.compares {
                let field = format!(".{}", compared.to_lowercase().replace(' ', "_"));
                assert!(
                    info.state.iter().any(|it| it.name.contains(&field)),
                    "{}: {compared}",
                    property.name
                );
            }
        }
    }
}

#[test]
fn found_runs_and_witnesses_are_saved_and_replayed() {
    let guard = Model::named("guard").unwrap();
    for query in [
        within("reference", "scenario=aba").property("aba"),
        within("preflight-only", "scenario=aba").find(UNSEEN),
    ] {
        let witness = guard.check(&query).unwrap().witnesses.remove(0);
        assert!(witness.render(Format::Svg).contains("reaches it"));
        let saved = SavedTrace::parse(&witness.render(Format::Itf)).unwrap();
        assert_eq!(
            guard.replay(&saved, &saved.query()).unwrap().witnesses[0].trace.steps,
            witness.trace.steps
        );
    }

    let query = within("preflight-only", "scenario=aba").always(format!("!{UNSEEN}"));
    let violation = guard.check(&query).unwrap().violations.remove(0);
    let saved = SavedTrace::parse(&violation.render(Format::Itf)).unwrap();
    assert_eq!(guard.replay(&saved, &saved.query()).unwrap().violations[0].property, "always");
    assert!(guard.replay(&saved, &saved.query_on("reference")).unwrap().violations.is_empty());
}

#[test]
fn a_diagram_marks_the_step_and_gives_the_values_the_bounds_and_the_command() {
    let query = within("reference", "scenario=race intents=2 keep_attempt=off save_queue=off");
    let report = check("intents", &query);
    let fork = &report.violations[0];
    assert!(report.violations.iter().any(|other| other.trace.steps.len() < fork.trace.steps.len()));
    assert_eq!(fork.property, "agreement");
    assert_eq!(
        fork.trace.compared,
        ["Alice: cursor = 1; commits applied = none", "Bob: cursor = 1; commits applied = #1"]
    );
    assert_eq!(
        fork.trace.command.as_deref().unwrap(),
        "lockstep check intents --set save_queue=off --set keep_attempt=off --set scenario=race --set intents=2 --property agreement"
    );
    for format in [Format::Svg, Format::Mermaid, Format::Html] {
        let file = fork.render(format);
        for part in
            ["Step 6 breaks it", "commits applied = none", "intents=2", "lockstep check intents"]
        {
            assert!(file.contains(part), "{format:?} lacks {part}");
        }
        assert!(
            !file.contains("reference") && !fork.to_string().contains("reference"),
            "{format:?}"
        );
    }
    assert!(fork.render(Format::Mermaid).contains("rect rgb(255, 215, 213)\n    Node->>Bob: 6. "));
}

#[test]
fn a_design_is_called_by_the_switches_that_it_has() {
    for (design, settings, label) in [
        ("reference", "", "reference"),
        ("reference", "keep_attempt=off", "forget-on-send-error"),
        ("reference", "one_commit_in_flight=off", "custom with one_commit_in_flight off"),
        ("forget-on-send-error", "keep_attempt=on", "reference"),
        (
            "shipped",
            "keep_attempt=on skip_garbage=off",
            "shipped with keep_attempt on, and skip_garbage off",
        ),
    ] {
        assert_eq!(check("intents", &within(design, settings).max_states(1)).design_label, label);
    }
}

#[test]
fn an_audit_tells_needed_needless_and_unexercised_switches_apart() {
    let intents = Model::named("intents").unwrap();
    let bounds = "scenario=race faults=1 intents=3";
    let audit = intents.audit(&within("reference", bounds)).unwrap();
    assert!(audit.is_decided() && audit.already_broken.is_empty());
    for switch in &audit.switches {
        let without = within("reference", bounds).set(switch.name, "off").after_violation(1);
        let Some(violation) = &switch.violation else {
            let verdict = if switch.verdict == Worth::Needless {
                Verdict::Holds
            } else {
                Verdict::Incomplete
            };
            assert_eq!(check("intents", &without).verdict, verdict, "{}", switch.name);
            continue;
        };
        let shortest = check("intents", &without.property(violation.property)).violations.remove(0);
        assert_eq!(violation.trace.steps.len(), shortest.trace.steps.len(), "{}", switch.name);
    }
    let worth = |name| audit.switches.iter().find(|it| it.name == name).unwrap().verdict;
    assert_eq!(
        ["keep_attempt", "one_commit_in_flight", "drops_resent_copy", "skip_garbage"].map(worth),
        [Worth::Needed, Worth::Needless, Worth::Needless, Worth::Unexercised]
    );
}

#[test]
fn an_audit_calls_nothing_needless_that_it_could_not_judge() {
    let intents = Model::named("intents").unwrap();
    let bounds = "scenario=race faults=1 intents=2";
    let cut_off = intents.audit(&within("reference", bounds).max_states(10)).unwrap();
    assert!(
        cut_off.switches.iter().all(|it| matches!(it.verdict, Worth::Needed | Worth::Undecided))
    );

    let broken = intents.audit(&within("forget-on-send-error", bounds)).unwrap();
    let worth = |name| broken.switches.iter().find(|it| it.name == name).unwrap().verdict;
    assert_eq!(broken.already_broken[0], "agreement");
    assert_eq!(["keep_attempt", "check_echo_epoch"].map(worth), [Worth::Needed; 2]);
    assert!(broken.switches.iter().all(|it| it.verdict != Worth::Needless));
}

#[test]
fn the_assumptions_that_the_specification_calls_harmless_are() {
    for settings in [
        "drops_resent_copy=off scenario=peer",
        "drops_resent_copy=off scenario=resend",
        "stores_in_order=off scenario=peer",
    ] {
        assert_eq!(
            check("intents", &within("reference", settings)).verdict,
            Verdict::Holds,
            "{settings}"
        );
    }
}

#[test]
fn every_assumption_in_a_table_names_a_switch_or_says_why_not() {
    for (page, model) in [
        (include_str!("../../spec/intents.md"), "intents"),
        (include_str!("../../spec/subscribe.md"), "seam"),
        (include_str!("../../spec/connection.md"), "connection"),
        (include_str!("../../spec/membership.md"), "membership"),
    ] {
        let switches = Model::named(model).unwrap().info().switches;
        let (_, table) = page.split_once("\n| Assumption |").unwrap();
        for row in table.lines().skip(2).take_while(|line| line.starts_with('|')) {
            let how = row.split(" | ").nth(2).expect(row);
            let has_switch = switches.iter().any(|it| how.contains(&format!("`{}`", it.key)));
            assert!(has_switch || how.starts_with("None: "), "{row}");
        }
    }
}

#[test]
fn an_assessment_has_a_repair_that_holds_and_only_the_evidence_that_applies() {
    let intents = Model::named("intents").unwrap();
    let bounds = "scenario=race intents=2 faults=1";
    let assessment =
        intents.assess(&within("forget-on-send-error", bounds).property("agreement")).unwrap();
    let [finding] = &assessment.findings[..] else { panic!("{assessment:#?}") };
    assert_eq!(
        (finding.violations[0].property, finding.repair[0].key),
        ("agreement", "keep_attempt")
    );
    assert_eq!(finding.sightings[0].case, "client-lost-ack-of-a-commit");

    let unseen = intents.assess(&within("no-epoch-check", bounds).property("agreement")).unwrap();
    assert_eq!(
        (unseen.findings[0].violations[0].property, unseen.findings[0].sightings.len()),
        ("agreement", 0)
    );

    let page = dossier(&[assessment, unseen]);
    let (opening, _) = page.split_once("<svg").unwrap();
    for part in [
        "Seen on real code",
        "Found in the model",
        "a53a97edf",
        "(INT-21)",
        "faults=1",
        "lockstep check intents --design no-epoch-check",
    ] {
        assert!(opening.contains(part), "{part}");
    }
}
