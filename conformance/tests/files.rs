//! Vector files as people save them, and as they get them wrong.

use lockstep_conformance::{Adapter, Error, Level, Vectors, Verdict, run};

const CASE: &str = r#"{"id":"one","kind":"subscribe","input":{"setup":{"binding":"v3","keepalive_ms":1000},"steps":[{"do":"store","envelope":{"topic":"00aa","sequence":0,"id":"1"}}]},"expect":{}}"#;

fn read(bytes: impl AsRef<[u8]>) -> Result<Vectors, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Vectors::read(file.path())
}

/// The complaint about a bad line that follows a good one and a blank one.
fn problem(line: impl AsRef<[u8]>) -> String {
    let first = CASE.replace("one", "first") + "\n\n";
    match read([first.as_bytes(), line.as_ref()].concat()) {
        Err(Error::Line { line: 3, problem, .. }) => problem,
        other => panic!("{:?}", other.err()),
    }
}

#[test]
fn marks_line_ends_blank_lines_and_upper_case_hex_make_no_difference() {
    let second = CASE.replace("one", "two").replace("00aa", "00AA");
    let vectors = read(format!("\u{feff}{CASE}\r\n\r\n  \r\n{second}")).unwrap();
    let cases: Vec<_> = vectors.iter().map(|case| (case.id(), case.level())).collect();
    assert_eq!(cases, [("one", Level::Core), ("two", Level::Core)]);
}

#[test]
fn a_bad_line_is_named_with_its_cause() {
    let with = |field: &str| CASE.replacen('{', &format!("{{{field},"), 1);
    for (line, cause) in [
        (CASE[..40].to_owned(), "not JSON"),
        ("{".into(), "it cannot be pretty-printed"),
        (with(r#""requirement":[]"#), "unknown field `requirement`"),
        ("[1]".into(), "a case is a JSON object"),
        ("[".repeat(200), "recursion limit"),
        (" ".repeat(17 << 20), "longer than 16 MiB"),
        (with(r#""version":2"#), "version 2, and this build reads 1"),
        (with(r#""requirements":["SUB-999"]"#), "unknown requirement `SUB-999`"),
        (CASE.replace("subscribe", "subscribed"), "choose from: intents, subscribe"),
        (CASE.replace("one", "first"), "is also used at"),
        (CASE.replace("00aa", "0g"), "`0g` is not hex"),
        (CASE.replace(r#""1""#, "9007199254740993"), "not a 64-bit number in a string"),
        (CASE.replace(r#""1""#, r#""0""#), "must ascend from 1"),
        (CASE.replace("keepalive_ms", "keepalive"), "input.setup.keepalive: unknown field"),
    ] {
        let problem = problem(&line);
        assert!(problem.contains(cause), "{problem}");
    }
    assert_eq!(problem(b"\xff\xfe{\0"), "the text is UTF-16; save it as UTF-8");
    assert_eq!(problem(b"\"\xe9\""), "the line is not UTF-8");
}

#[test]
fn a_step_with_an_unknown_field_is_refused() {
    let case = |kind, before, step| {
        format!(
            r#"{{"id":"x","kind":"{kind}","input":{{{before},"steps":[{step}]}},"expect":{{}}}}"#
        )
    };
    let callbacks = r#""setup":{"groups":["g"],"registered":true}"#;
    let subscribe = r#""setup":{"binding":"v3","keepalive_ms":1000}"#;
    let connection = r#""setup":{"binding":"v3","topics":[]},"keepalive_ms":1000"#;
    for line in [
        case("callbacks", callbacks, r#"{"do":"message","group":"g","stray":1}"#),
        case("callbacks", callbacks, r#"{"do":"end","group":"g","stray":1}"#),
        case("subscribe", subscribe, r#"{"do":"flush","stray":1}"#),
        case("connection", connection, r#"{"do":"pull","stray":1}"#),
        CASE.replace(r#""sequence":0"#, r#""sequence":0,"stray":1"#),
    ] {
        assert!(problem(&line).contains("unknown field `stray`"), "{line}");
        assert!(read(line.replace(r#","stray":1"#, "")).is_ok(), "{line}");
    }
}

#[test]
fn a_file_without_cases_is_an_error() {
    assert!(matches!(read("\n"), Err(Error::NoVectors(_))));
}

#[cfg(unix)]
#[test]
fn a_link_to_a_directory_is_not_followed_whatever_its_name() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("cases.jsonl"), CASE).unwrap();
    std::os::unix::fs::symlink(".", directory.path().join("loop.jsonl")).unwrap();
    assert_eq!(Vectors::read(directory.path()).unwrap().iter().len(), 1);
}

#[test]
fn an_exact_id_selects_one_case_and_a_requirement_selects_its_own() {
    let count =
        |pattern| Vectors::built_in().only(pattern).map(|vectors| vectors.iter().len()).ok();
    assert_eq!(count("report-libxmtp-3292"), Some(1));
    assert_eq!(count("libxmtp-3292"), Some(2));
    assert_eq!(count("report-*-3292*"), Some(2));
    assert_eq!(count("GRD-11"), Some(3));
    assert_eq!(count("G?D-11"), Some(3));
    assert_eq!(count("no such case"), None);
}

#[test]
fn a_case_whose_result_no_rule_gives_opens_and_is_skipped() {
    let text = [
        r#"{"id":"a","kind":"callbacks","input":{"setup":{"groups":[],"registered":true,"timeout_ms":0},"steps":[]},"expect":{}}"#,
        r#"{"id":"b","kind":"connection","input":{"setup":{"binding":"v3","topics":[{"topic":"00aa"},{"topic":"00aa"}]},"keepalive_ms":0,"steps":[]},"expect":{}}"#,
        r#"{"id":"c","kind":"mls_encode","input":{"shape":"delta","of":"set_bytes","mutations":[[]]},"expect":{"error":"Malformed"}}"#,
    ];
    let report = run(&read(text.join("\n")).unwrap(), &mut Adapter::reference(), |_| {}).unwrap();
    assert_eq!((report.counts.skipped, report.verdict(Level::Core)), (3, Verdict::Incomplete));
}
