//! Two members race to write a group's app data, and the guard stops the loser.

use lockstep_reference::intents::Guard;
use lockstep_reference::mls::{Client, Options, Request};
use lockstep_reference::node::{Config, Node};
use tonic::transport::Endpoint;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::default();
    config.listen.set_port(0);
    let node = Node::start(config).await?;
    let endpoint = Endpoint::try_from(format!("http://{}", node.address()))?;

    let alice = Client::open(endpoint.clone(), Options::default())?.create_group()?;
    let bob = Client::open(endpoint, Options::default())?;
    bob.register().await?;
    alice.run(Request::Add(vec![bob.inbox()])).await?;
    bob.sync().await?;
    let bob = bob.group(alice.id())?;

    for (name, group) in [("Alice", alice), ("Bob", bob)] {
        let outcome = group.run(Request::app_data(name, Some(Guard::Absent))).await?;
        println!("{name}: {outcome:?}; the app data is {:?}", group.state()?.app_data());
    }
    Ok(())
}
