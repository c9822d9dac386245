//! The MLS client, with real cryptography, SQLite and a node on loopback.

#![cfg(all(feature = "mls", feature = "node"))]

mod callbacks;
mod durability;
mod errors;
mod forks;
mod gate;
mod groups;
mod lost_log;
mod removal;
mod retries;
mod soak;
mod versions;
mod xmtp;

use std::path::Path;
use std::sync::Arc;

use lockstep_reference::intents::Guard;
use lockstep_reference::mls::{Client, Error, Group, Options, Outcome, Request, Ticket};
use lockstep_reference::node::store::{self, Store};
use lockstep_reference::node::{Config, Node};
use tonic::transport::Endpoint;

struct Network {
    node: Node,
    store: Arc<dyn Store>,
    endpoint: Endpoint,
}

impl Network {
    async fn start() -> Self {
        Self::with(Config::default()).await
    }

    async fn with(mut config: Config) -> Self {
        config.listen.set_port(0);
        let (store, feed) = store::open(None).await.unwrap();
        let node = Node::with_store(config, store.clone(), feed).await.unwrap();
        let endpoint = Endpoint::try_from(format!("http://{}", node.address())).unwrap();
        Self { node, store, endpoint }
    }

    fn open(&self, options: Options) -> Client {
        Client::open(self.endpoint.clone(), options).unwrap()
    }

    /// Makes a new member, and has `group`'s member add it.
    async fn invite(&self, group: &Group, options: Options) -> Group {
        add(group, &self.open(options)).await
    }

    /// A group of one, with the default options.
    fn create(&self) -> Group {
        self.open(Options::default()).create_group().unwrap()
    }
}

async fn add(group: &Group, client: &Client) -> Group {
    client.register().await.unwrap();
    apply(group, Request::Add(vec![client.inbox()])).await;
    client.sync().await.unwrap();
    client.group(group.id()).unwrap()
}

async fn apply(group: &Group, request: Request) {
    assert_eq!(group.run(request).await.unwrap(), Outcome::Applied);
}

/// Options with a file.
fn on(path: &Path) -> Options {
    let mut options = Options::default();
    options.database = Some(path.into());
    options
}

fn send(text: &str) -> Request {
    Request::Send(text.into())
}

fn refused(code: &str) -> Outcome {
    Outcome::Refused { code: code.into() }
}

fn texts(group: &Group) -> Vec<String> {
    let messages = group.messages().unwrap().into_iter();
    messages.map(|message| String::from_utf8(message.body).unwrap()).collect()
}

fn ticket(outcome: Result<Outcome, Error>) -> Ticket {
    match outcome {
        Ok(Outcome::Unknown(ticket)) => ticket,
        other => panic!("{other:?}"),
    }
}

fn app_data(group: &Group) -> Option<String> {
    group.state().unwrap().app_data().map(String::from)
}

/// Adds one to the counter in the app data, if it is still what this member sees.
fn increment(group: &Group) -> Request {
    let seen = app_data(group);
    let next = seen.as_ref().map_or(1, |count| count.parse::<u64>().unwrap() + 1);
    Request::app_data(
        next.to_string(),
        Some(seen.map_or(Guard::Absent, |count| Guard::Equals(count.into()))),
    )
}

/// Syncs all, and compares their whole state, epoch authenticator included.
async fn assert_agree(groups: &[&Group]) {
    for group in groups.iter().chain(groups) {
        group.sync().await.unwrap();
    }
    groups.iter().for_each(|group| assert_eq!(group.state().unwrap(), groups[0].state().unwrap()));
}
