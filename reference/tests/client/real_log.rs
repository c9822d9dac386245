//! A subscriber whose node comes back with the same log, an older one, or none (CON-17, CON-18).

use std::fs;
use std::path::Path;

use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::{Ending, Notice};
use lockstep_reference::node::{Config, Node};
use lockstep_reference::subscribe::{Add, Binding, Cursor, Position, Topic};
use lockstep_reference::wire::{self, Publisher};
use tempfile::{TempDir, tempdir};
use tokio::sync::watch;
use tonic::transport::Endpoint;

use crate::{BINDINGS, catch_up, topic};

/// One topic, which a subscriber has read up to "two". The backup ends with "one".
struct Fixture {
    binding: Binding,
    topic: Topic,
    original: TempDir,
    backup: TempDir,
    node: Node,
    /// Where the subscriber's next call goes.
    address: watch::Sender<Endpoint>,
    subscriber: Subscriber,
    cursor: Position,
}

/// A group topic and a welcome topic on each binding.
fn variants() -> Vec<(Binding, Topic)> {
    let welcomes = Topic::new(vec![1; 33]);
    let both = BINDINGS.map(|binding| [(binding, topic(1)), (binding, welcomes.clone())]);
    both.concat()
}

async fn start(directory: &Path, binding: Binding, topic: &Topic, bodies: &[&str]) -> Node {
    let mut config = Config::default();
    config.listen.set_port(0);
    config.db = Some(directory.join("node.db").to_str().unwrap().into());
    let node = Node::start(config).await.unwrap();
    let publisher = Publisher::new(endpoint(&node).connect_lazy(), binding, 100);
    for body in bodies {
        publisher.publish(topic, body.as_bytes()).await.unwrap();
    }
    node
}

fn endpoint(node: &Node) -> Endpoint {
    Endpoint::try_from(format!("http://{}", node.address())).unwrap()
}

/// The copy is consistent while nothing is being published.
fn copy_files(from: &Path, to: &Path) {
    for file in fs::read_dir(from).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

impl Fixture {
    async fn new(binding: Binding, topic: Topic) -> Self {
        let original = tempdir().unwrap();
        let backup = tempdir().unwrap();
        let node = start(original.path(), binding, &topic, &["one"]).await;
        copy_files(original.path(), backup.path());
        let publisher = Publisher::new(endpoint(&node).connect_lazy(), binding, 100);
        publisher.publish(&topic, b"two").await.unwrap();

        let (address, current) = watch::channel(endpoint(&node));
        let adds = vec![Add { topic: topic.clone(), cursor: Cursor::default() }];
        let mut subscriber =
            Subscriber::with_dialer(move || current.borrow().connect_lazy(), binding, adds);
        let notices = catch_up(&mut subscriber).await;
        let [_, Notice::Envelope(two), Notice::CaughtUp] = &notices[..] else { panic!() };
        let cursor = two.position;
        Self { binding, topic, original, backup, node, address, subscriber, cursor }
    }

    /// Replaces the node with one that has published `bodies` on top of what `directory` holds.
    async fn restart(&mut self, directory: &Path, bodies: &[&str]) {
        let node = start(directory, self.binding, &self.topic, bodies).await;
        self.address.send_replace(endpoint(&node));
        self.node = node;
    }

    fn replaced(&self) -> Notice {
        Notice::Ended(Ending::LogReplaced { topic: self.topic.clone(), position: self.cursor })
    }

    fn missing(&self) -> Notice {
        Notice::CursorMissing { topic: self.topic.clone(), position: self.cursor }
    }
}

#[tokio::test]
async fn a_node_that_kept_its_log_is_followed_on() {
    for (binding, topic) in variants() {
        let mut fixture = Fixture::new(binding, topic).await;
        let copy = tempdir().unwrap();
        copy_files(fixture.original.path(), copy.path());
        fixture.restart(copy.path(), &["three"]).await;
        let notices = catch_up(&mut fixture.subscriber).await;
        let [Notice::Envelope(three), Notice::CaughtUp] = &notices[..] else {
            panic!("{notices:?}")
        };
        assert_eq!(wire::body(binding, three).unwrap(), "three");
    }
}

#[tokio::test]
async fn a_backup_that_has_grown_past_the_cursor_ends_the_subscription() {
    for (binding, topic) in variants() {
        let mut fixture = Fixture::new(binding, topic).await;
        let backup = fixture.backup.path().to_owned();
        fixture.restart(&backup, &["other", "later"]).await;
        assert_eq!(catch_up(&mut fixture.subscriber).await, [fixture.replaced()]);
    }
}

#[tokio::test]
async fn a_backup_that_ends_before_the_cursor_ends_the_subscription() {
    for (binding, topic) in variants() {
        let mut fixture = Fixture::new(binding, topic).await;
        let backup = fixture.backup.path().to_owned();
        fixture.restart(&backup, &[]).await;
        assert_eq!(
            catch_up(&mut fixture.subscriber).await,
            [fixture.missing(), fixture.replaced()]
        );
    }
}

#[tokio::test]
async fn an_empty_log_is_reported_before_the_subscriber_has_caught_up() {
    for (binding, topic) in variants() {
        let mut fixture = Fixture::new(binding, topic).await;
        let empty = tempdir().unwrap();
        fixture.restart(empty.path(), &[]).await;
        assert_eq!(catch_up(&mut fixture.subscriber).await, [fixture.missing(), Notice::CaughtUp]);
    }
}

#[tokio::test]
async fn a_saved_cursor_beyond_the_log_is_reported_and_skips_no_new_envelope() {
    for (binding, topic) in variants() {
        let fixture = Fixture::new(binding, topic.clone()).await;
        let node = start(fixture.backup.path(), binding, &topic, &[]).await;
        let adds = vec![Add { topic: topic.clone(), cursor: Cursor::from_iter([fixture.cursor]) }];
        let mut subscriber = Subscriber::start(endpoint(&node), binding, adds);
        assert_eq!(catch_up(&mut subscriber).await, [fixture.missing(), Notice::CaughtUp]);
        let publisher = Publisher::new(endpoint(&node).connect_lazy(), binding, 100);
        publisher.publish(&topic, b"other").await.unwrap();
        assert_eq!(subscriber.next().await, Some(fixture.replaced()));
    }
}
