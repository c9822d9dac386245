//! `lockstep demo`: real MLS members race through a real node. Every line reports what happened.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use lockstep_reference::callbacks::Change;
use lockstep_reference::intents::Guard;
use lockstep_reference::mls::{self, Client, Group, Handler, Options, Outcome, Request};
use lockstep_reference::node::{Config, Node};
use tonic::transport::Endpoint;

use crate::output::Stdout;
use crate::{Error, Exit};

const NAMES: [&str; 3] = ["Alice", "Bob", "Carol"];

/// What the demo controls of the members, and what it hears from inside them.
#[derive(Clone)]
struct Stage {
    /// Whether Bob's callback keeps his item on the list.
    merging: Arc<AtomicBool>,
    /// Whether the reply to the next request is lost.
    losing: Arc<AtomicBool>,
    asides: mpsc::Sender<String>,
}

pub(crate) fn run(out: &mut Stdout) -> Result<Exit, Error> {
    tokio::runtime::Runtime::new()?.block_on(perform(out))
}

async fn perform(out: &mut Stdout) -> Result<Exit, Error> {
    let mut config = Config::default();
    config.listen.set_port(0);
    let node = Node::start(config).await?;
    let url = format!("http://{}", node.address());
    let endpoint = Endpoint::try_from(url.clone()).map_err(std::io::Error::other)?;
    let (asides, heard) = mpsc::channel();
    let stage = Stage { merging: Arc::default(), losing: Arc::default(), asides };
    let groups = stage.form_group(&endpoint).await?;
    let [alice, bob, carol] = &groups;
    writeln!(out, "Alice, Bob and Carol share a shopping list in an MLS group, through {url}.")?;

    let mut agreed = true;
    for (title, guarded) in [("1. An unguarded race", false), ("2. The same race, guarded", true)] {
        alice.run(Request::app_data("milk", None)).await?;
        bob.sync().await?;
        writeln!(out, "\n{title}\n   Alice and Bob both read {}.", list(bob)?)?;
        stage.merging.store(guarded, Ordering::Relaxed);
        // Both values rest on that one reading.
        for (name, group, item) in [("Alice", alice, "eggs"), ("Bob", bob, "tea")] {
            let guard = guarded.then(|| Guard::Equals("milk".into()));
            let value = with(Some(b"milk"), item);
            let outcome = group.run(Request::app_data(&value, guard)).await?;
            writeln!(out, "   {name} writes {value:?}: {}.", in_words(&outcome))?;
        }
        for aside in heard.try_iter() {
            writeln!(out, "   {aside}")?;
        }
        agreed &= compare(&groups, out).await?;
        let lost = !list(alice)?.contains("eggs");
        writeln!(
            out,
            "   Alice's update is {}.",
            if lost { "lost, and nobody was told" } else { "kept" }
        )?;
    }

    writeln!(out, "\n3. A lost acknowledgement")?;
    stage.losing.store(true, Ordering::Relaxed);
    let value = with(carol.state()?.app_data().map(str::as_bytes), "rice");
    let mut outcome = carol.run(Request::app_data(&value, None)).await?;
    if let Outcome::Unknown(ticket) = outcome {
        outcome = carol.client().wait(ticket).await?;
    }
    for aside in heard.try_iter() {
        writeln!(out, "   {aside}")?;
    }
    writeln!(
        out,
        "   Carol keeps the attempt and reads the log. Her write of {value:?} is {}.",
        in_words(&outcome)
    )?;
    agreed &= compare(&groups, out).await?;
    Ok(agreed.into())
}

impl Stage {
    async fn form_group(&self, node: &Endpoint) -> Result<[Group; 3], mls::Error> {
        let mut bob = Options::default();
        let mut carol = Options::default();
        let stage = self.clone();
        bob.callbacks.app_data =
            Some(Handler::new(move |group, change| stage.clone().merge(group, change)));
        let stage = self.clone();
        carol.lose = Some(Arc::new(move |envelopes| {
            let aside =
                format!("The node stores Carol's {envelopes} envelopes, and its reply is lost.");
            let lost = stage.losing.swap(false, Ordering::Relaxed);
            if !lost {
                return None;
            }
            stage.asides.send(aside).ok();
            Some(envelopes)
        }));

        let alice = Client::open(node.clone(), Options::default())?.create_group()?;
        let bob = Client::open(node.clone(), bob)?;
        let carol = Client::open(node.clone(), carol)?;
        tokio::try_join!(bob.register(), carol.register())?;
        alice.run(Request::Add(vec![bob.inbox(), carol.inbox()])).await?;
        tokio::try_join!(bob.sync(), carol.sync())?;
        Ok([alice.clone(), bob.group(alice.id())?, carol.group(alice.id())?])
    }

    /// Bob's callback.
    async fn merge(self, group: Group, change: Change) {
        let answer = change.answer(|seen| with(seen, "tea").into());
        let Some((value, guard)) = answer.filter(|_| self.merging.load(Ordering::Relaxed)) else {
            return;
        };
        let value = text(Some(&value));
        let outcome = group.run(Request::app_data(&value, Some(guard))).await;
        let outcome = outcome.map_or_else(|error| error.to_string(), |outcome| in_words(&outcome));
        let seen = text(change.new.as_deref());
        self.asides
            .send(format!(
                "Bob's callback was told of {seen:?}, and merged it into {value:?}: {outcome}."
            ))
            .ok();
    }
}

/// Syncs everyone, and says whether they hold the same keys.
async fn compare(groups: &[Group; 3], out: &mut Stdout) -> Result<bool, Error> {
    let mut rows = Vec::new();
    let mut authenticators = BTreeSet::new();
    for (name, group) in NAMES.into_iter().zip(groups) {
        group.sync().await?;
        let state = group.state()?;
        let start: String =
            state.epoch_authenticator.iter().take(6).map(|byte| format!("{byte:02x}")).collect();
        rows.push([
            name.into(),
            format!("epoch {}", state.epoch),
            format!("authenticator {start}"),
            list(group)?,
        ]);
        authenticators.insert(state.epoch_authenticator);
    }
    out.table("     ", &rows)?;
    let agreed = authenticators.len() == 1;
    writeln!(out, "   {}", if agreed { "All three agree." } else { "THE MEMBERS HAVE FORKED." })?;
    Ok(agreed)
}

/// The list with `item` on it. A list is a set, so this merge is a union.
fn with(list: Option<&[u8]>, item: &str) -> String {
    let list = text(list);
    Vec::from_iter(list.split_whitespace().chain([item]).collect::<BTreeSet<_>>()).join(" ")
}

fn list(group: &Group) -> Result<String, mls::Error> {
    Ok(format!("{:?}", group.state()?.app_data().unwrap_or_default()))
}

fn text(bytes: Option<&[u8]>) -> String {
    String::from_utf8_lossy(bytes.unwrap_or_default()).into()
}

fn in_words(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Applied => "applied".into(),
        Outcome::Superseded { actual, .. } => {
            format!("superseded, as the list is now {:?}", text(actual.as_deref()))
        }
        other => format!("{other:?}"),
    }
}
