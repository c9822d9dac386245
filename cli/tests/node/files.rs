//! The files that a node writes, and the password that it is given (SUB-40).

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::*;

const FILES: [&str; 5] = ["node.db", "node.db-wal", "node.db-shm", "node.db-lock", "trace"];

#[tokio::test]
async fn only_the_owner_can_use_the_files_even_if_others_once_could() {
    let directory = tempfile::tempdir().unwrap();
    let paths = FILES.map(|name| directory.path().join(name));
    let arguments = ["--db", paths[0].to_str().unwrap(), "--record", paths[4].to_str().unwrap()];
    for history in [&["first"][..], &["first", "second"]] {
        let node = Process::under("umask 0", &arguments);
        node.publish(Binding::V3, history[history.len() - 1].as_bytes()).await;
        assert_eq!(node.subscribe(Binding::V3).await.1, history);
        // A kill leaves the write-ahead log behind.
        drop(node);
        for path in &paths {
            assert_eq!(mode(path), 0o600, "{}", path.display());
            fs::set_permissions(path, Permissions::from_mode(0o644)).unwrap();
        }
    }
}

#[test]
fn a_file_that_is_refused_keeps_its_mode() {
    let directory = tempfile::tempdir().unwrap();
    let notes = directory.path().join("notes");
    fs::write(&notes, "my notes").unwrap();
    fs::set_permissions(&notes, Permissions::from_mode(0o644)).unwrap();
    for option in ["--db", "--record"] {
        refusal(lockstep_node().arg(option).arg(&notes));
        assert_eq!(mode(&notes), 0o644);
    }
}

#[test]
fn a_location_that_is_no_file_name_creates_no_file_and_is_not_repeated() {
    let directory = tempfile::tempdir().unwrap();
    for location in [
        "",
        " ",
        ":memory:",
        "file:node.db?mode=memory",
        "sqlite:node.db",
        "host=x password=secret",
        " password = secret",
        "Server=x;Password=secret",
        "postgres:/user:secret@x/db",
        "user:secret@x",
    ] {
        let by_option = refusal(lockstep_node().current_dir(&directory).args(["--db", location]));
        assert!(by_option.contains("neither a plain file name nor a URL"), "{by_option}");
        assert!(!by_option.contains("secret"), "{by_option}");
        let by_variable =
            refusal(lockstep_node().current_dir(&directory).env("LOCKSTEP_DB", location));
        assert_eq!(by_variable, by_option);
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn the_environment_names_the_database_unless_the_option_does() {
    let directory = tempfile::tempdir().unwrap();
    let setting = format!("cd '{}'; export LOCKSTEP_DB=./host=x", directory.path().display());
    Process::under(&setting, &["--db", "run=1.db"]).stop_cleanly();
    assert!(directory.path().join("run=1.db").exists());
    assert!(!directory.path().join("host=x").exists());
    Process::under(&setting, &[]).stop_cleanly();
    assert!(directory.path().join("host=x").exists());

    let mut help = lockstep_node();
    let help = help.arg("--help").env("LOCKSTEP_DB", "postgres://u:secret@x").output().unwrap();
    let help = String::from_utf8(help.stdout).unwrap();
    assert!(help.contains("LOCKSTEP_DB") && !help.contains("secret"), "{help}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_password_may_come_from_the_environment() {
    let url = std::env::var("LOCKSTEP_TEST_POSTGRES").expect("run this under .ci/with-postgres");
    let (login, server) = url.split_once('@').unwrap();
    let (user, password) = login.rsplit_once(':').unwrap();
    let url = format!("{user}@{server}");
    Process::under(&format!("export PGPASSWORD='{password}'"), &["--db", &url]).stop_cleanly();

    let mut wrong = lockstep_node();
    let error = refusal(wrong.args(["--db", &url]).env("PGPASSWORD", "secret"));
    assert!(error.contains("password authentication failed"), "{error}");
    assert!(!error.contains("secret"), "{error}");
}

#[test]
fn a_trace_has_one_writer() {
    let directory = tempfile::tempdir().unwrap();
    let trace = directory.path().join("trace");
    let arguments = ["--record", trace.to_str().unwrap()];
    let mut first = Process::start(&arguments);
    let written = fs::read(&trace).unwrap();

    let error = refusal(lockstep_node().args(arguments));
    assert!(error.contains("another node is recording to it"), "{error}");
    assert_eq!(fs::read(&trace).unwrap(), written);
    first.stop_cleanly();
    Process::start(&arguments).stop_cleanly();
}

#[tokio::test]
async fn a_node_whose_trace_ends_early_serves_on_and_exits_2() {
    let directory = tempfile::tempdir().unwrap();
    let trace = directory.path().join("trace");
    let arguments = ["--record", trace.to_str().unwrap()];
    let mut node = Process::under("trap '' XFSZ; ulimit -f 8", &arguments);
    node.publish(Binding::V3, &[0; 20_000]).await;
    assert_eq!(node.subscribe(Binding::V3).await.1.len(), 1);

    let (code, error) = node.stop();
    assert_eq!(code, Some(2));
    assert!(error.starts_with(&format!("error: cannot record to {}", trace.display())), "{error}");
}

/// What a node says that must not start.
fn refusal(command: &mut Command) -> String {
    command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    if BufReader::new(child.stdout.take().unwrap()).lines().next().is_some() {
        child.kill().unwrap();
    }
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{command:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}
