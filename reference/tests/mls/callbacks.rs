//! The counterexamples of the `callbacks` model, on the real client.

use std::sync::Arc;
use std::time::Duration;

use lockstep_reference::callbacks::Change;
use lockstep_reference::mls::{Group, Handler, Options, Outcome, Request};
use tokio::sync::{Barrier, mpsc, oneshot};

use crate::{Network, add, app_data, apply, assert_agree};

/// One report, which lasts until the test drops it.
struct Report {
    group: Group,
    change: Change,
    _running: oneshot::Sender<()>,
}

impl Report {
    fn value(&self) -> (String, bool) {
        (String::from_utf8(self.change.new.clone().unwrap()).unwrap(), self.change.catch_up)
    }
}

fn host(timeout: Duration) -> (Options, mpsc::UnboundedReceiver<Report>) {
    let (reporter, reports) = mpsc::unbounded_channel();
    let mut options = Options::default();
    options.callbacks.app_data_timeout = timeout;
    options.callbacks.app_data = Some(Handler::new(move |group, change| {
        let (_running, dropped) = oneshot::channel();
        reporter.send(Report { group, change, _running }).ok();
        async { _ = dropped.await }
    }));
    (options, reports)
}

const LONG: Duration = Duration::from_secs(600);

/// Appends an x, unless there is one.
async fn merge(group: &Group, change: &Change) -> Option<Outcome> {
    let with_x = |value: Option<&[u8]>| {
        [value.unwrap().strip_suffix(b"x").or(value).unwrap(), b"x"].concat()
    };
    let (value, guard) = change.answer(with_x)?;
    Some(
        group.run(Request::app_data(String::from_utf8(value).unwrap(), Some(guard))).await.unwrap(),
    )
}

#[tokio::test]
async fn joining_reports_the_first_value_and_other_commits_report_nothing() {
    let network = Network::start().await;
    let alice = network.create();
    apply(&alice, Request::app_data("s", None)).await;
    let (options, mut reports) = host(LONG);
    let first = async { reports.recv().await.unwrap().change };
    let (bob, change) = tokio::join!(network.invite(&alice, options), first);
    assert_eq!(change, Change::between(None, Some("s".into())));

    for request in [Request::name("n"), Request::Send("m".into()), Request::app_data("s", None)] {
        apply(&alice, request).await;
    }
    bob.sync().await.unwrap();
    assert!(reports.is_empty());
}

#[tokio::test]
async fn a_callback_can_write_and_its_change_is_reported_behind_the_batch() {
    let network = Network::start().await;
    let (options, mut reports) = host(LONG);
    let alice = network.create();
    let bob = network.invite(&alice, options).await;
    for value in ["a", "b"] {
        apply(&alice, Request::app_data(value, None)).await;
    }
    let host = async {
        let first = reports.recv().await.unwrap();
        apply(&first.group, Request::app_data("c", None)).await;
        assert!(reports.is_empty());
        let mut values = vec![first.value().0];
        drop(first);
        for _ in 0..2 {
            values.push(reports.recv().await.unwrap().value().0);
        }
        values
    };
    assert_eq!(tokio::join!(host, bob.sync()).0, ["a", "b", "c"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn callbacks_on_two_groups_write_back_at_once() {
    let network = Network::start().await;
    let both_running = Arc::new(Barrier::new(2));
    let mut options = Options::default();
    options.callbacks.app_data_timeout = LONG;
    options.callbacks.app_data = Some(Handler::new(move |group: Group, change: Change| {
        let both_running = both_running.clone();
        async move {
            if change.old.is_none() {
                both_running.wait().await;
                let other =
                    group.client().groups().into_iter().find(|other| other.id() != group.id());
                apply(&other.unwrap(), Request::name("crossed")).await;
            }
            merge(&group, &change).await;
        }
    }));
    let (one, two, bob) = (network.create(), network.create(), network.open(options));
    let (bob_one, bob_two) = (add(&one, &bob).await, add(&two, &bob).await);
    tokio::join!(
        apply(&one, Request::app_data("1", None)),
        apply(&two, Request::app_data("2", None))
    );

    tokio::try_join!(bob_one.sync(), bob_two.sync()).unwrap();
    for (alice, bob, merged) in [(&one, &bob_one, "1x"), (&two, &bob_two, "2x")] {
        assert_agree(&[alice, bob]).await;
        let state = alice.state().unwrap();
        assert_eq!((state.app_data(), state.name()), (Some(merged), Some("crossed")));
    }
}

#[tokio::test]
async fn a_stuck_callback_times_out_and_its_late_write_is_superseded() {
    let network = Network::start().await;
    let (options, mut reports) = host(Duration::from_millis(20));
    let alice = network.create();
    let bob = network.invite(&alice, options).await;
    for value in ["a", "b"] {
        apply(&alice, Request::app_data(value, None)).await;
    }
    bob.sync().await.unwrap();
    let stuck = reports.recv().await.unwrap();
    assert_eq!((stuck.value(), reports.len()), (("a".into(), false), 0));

    // No further change comes, and the next sync reports the latest value all the same.
    bob.sync().await.unwrap();
    assert_eq!(reports.recv().await.unwrap().value(), ("b".into(), true));
    assert!(matches!(merge(&stuck.group, &stuck.change).await, Some(Outcome::Superseded { .. })));
    assert_eq!(app_data(&bob).unwrap(), "b");
}

#[tokio::test]
async fn a_change_that_was_never_reported_is_caught_up_after_a_restart() {
    let (network, directory) = (Network::start().await, tempfile::tempdir().unwrap());
    let database = Some(directory.path().join("bob"));
    let mut deaf = Options::default();
    deaf.database.clone_from(&database);
    let alice = network.create();
    let bob = network.invite(&alice, deaf).await;
    apply(&alice, Request::app_data("a", None)).await;
    bob.sync().await.unwrap();
    drop(bob);

    let (mut options, mut reports) = host(LONG);
    options.database = database;
    let bob = network.open(options);
    let report = async { reports.recv().await.unwrap().value() };
    assert_eq!(tokio::join!(report, bob.sync()).0, ("a".into(), true));
    bob.sync().await.unwrap();
    assert!(reports.is_empty());
}
