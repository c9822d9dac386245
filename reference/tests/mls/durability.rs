//! The database file.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use lockstep_reference::mls::{Client, Error, Outcome, Request};
use tonic::transport::Endpoint;

use crate::{Network, app_data, assert_agree, on};

#[tokio::test]
async fn a_file_that_is_foreign_or_newer_is_refused_and_left_untouched() {
    let (network, directory) = (Network::start().await, tempfile::tempdir().unwrap());
    let path = |name| directory.path().join(name);
    fs::write(path("text"), "a shopping list").unwrap();
    fs::write(path("byte"), "x").unwrap();
    rusqlite::Connection::open(path("other")).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
    drop(network.open(on(&path("newer"))));
    rusqlite::Connection::open(path("newer"))
        .unwrap()
        .pragma_update(None, "user_version", 5)
        .unwrap();

    for (name, refusal) in [
        ("text", Error::Foreign),
        ("byte", Error::Foreign),
        ("other", Error::Foreign),
        ("newer", Error::Newer(5)),
    ] {
        let before = fs::read(path(name)).unwrap();
        let error = Client::open(network.endpoint.clone(), on(&path(name))).err().expect(name);
        assert_eq!(
            (error.to_string(), fs::read(path(name)).unwrap()),
            (refusal.to_string(), before)
        );
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_file_is_private_and_is_not_made_through_a_broken_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (network, directory) = (Network::start().await, tempfile::tempdir().unwrap());
    let [file, link] = ["file", "link"].map(|name| directory.path().join(name));
    symlink(&file, &link).unwrap();
    let refused = Client::open(network.endpoint.clone(), on(&link)).err();
    assert!(matches!(refused, Some(Error::Storage(_))) && !file.exists(), "{refused:?}");

    let inbox = network.open(on(&file)).inbox();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(network.open(on(&link)).inbox(), inbox);
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_that_others_could_read_is_made_private() {
    use std::os::unix::fs::PermissionsExt;

    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("touched");
    fs::write(&path, "").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    let _client = Client::open_async(network.endpoint.clone(), on(&path)).await.unwrap();
    for file in directory.path().read_dir().unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

/// The test runs itself again as the process to kill, with this set to the node's URL and the file.
const VICTIM: &str = "LOCKSTEP_TEST_VICTIM";

/// Queues three requests. The first is half stored, and the process hangs while it is sent again.
async fn be_the_victim(url: &str, path: &Path) {
    let (mut options, sends) = (on(path), AtomicUsize::new(0));
    options.lose = Some(Arc::new(move |_| {
        while sends.fetch_add(1, Ordering::Relaxed) > 0 {
            println!("\nmid-write");
            std::thread::park();
        }
        Some(1)
    }));
    let client = Client::open(Endpoint::try_from(url.to_owned()).unwrap(), options).unwrap();
    let group = client.groups().remove(0);
    for request in [Request::app_data("b", None), Request::Send("hello".into()), Request::name("n")]
    {
        group.queue(request).await.unwrap();
    }
    while group.sync().await.is_err() {}
}

#[tokio::test(flavor = "multi_thread")]
async fn a_process_that_is_killed_in_mid_write_finishes_its_intents() {
    if let Some((url, path)) = env::var(VICTIM).ok().as_ref().and_then(|both| both.split_once(' '))
    {
        return be_the_victim(url, path.as_ref()).await;
    }
    let (network, directory) = (Network::start().await, tempfile::tempdir().unwrap());
    let (alice, path) = (network.create(), directory.path().join("bob"));
    drop(network.invite(&alice, on(&path)).await);

    let mut victim = Command::new(env::current_exe().unwrap())
        .args(["killed_in_mid_write", "--nocapture"])
        .env(VICTIM, format!("{} {}", network.endpoint.uri(), path.display()))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "mid-write"));
    let second = Client::open(network.endpoint.clone(), on(&path)).err();
    victim.kill().unwrap();
    victim.wait().unwrap();
    assert!(matches!(second, Some(Error::InUse)), "{second:?}");

    let bob = network.open(on(&path)).group(alice.id()).unwrap();
    let tickets = bob.unfinished().unwrap();
    assert_eq!(tickets.len(), 3);
    for ticket in tickets {
        assert_eq!(bob.client().wait(ticket).await.unwrap(), Outcome::Applied);
    }
    assert_agree(&[&alice, &bob]).await;
    assert_eq!((app_data(&alice).unwrap(), alice.messages().unwrap().len()), ("b".into(), 1));
    assert_eq!(alice.state().unwrap().epoch, 3);
}
