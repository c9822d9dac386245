//! Follows one topic over Subscribe: first its history, then live traffic.

use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::Notice;
use lockstep_reference::node::{Config, Node};
use lockstep_reference::subscribe::{Add, Binding, Cursor, Topic};
use lockstep_reference::wire::{self, Publisher};
use tonic::transport::Endpoint;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::default();
    config.listen.set_port(0);
    let node = Node::start(config).await?;
    let endpoint = Endpoint::try_from(format!("http://{}", node.address()))?;

    let topic = Topic::new(vec![0x00, 0xab]);
    let publisher = Publisher::new(endpoint.connect().await?, Binding::D14n, 100);
    publisher.publish(&topic, b"history").await?;

    let add = Add { topic: topic.clone(), cursor: Cursor::default() };
    let mut subscriber = Subscriber::start(endpoint, Binding::D14n, vec![add]);
    while let Some(notice) = subscriber.next().await {
        match notice {
            Notice::CaughtUp => publisher.publish(&topic, b"live").await?,
            Notice::Envelope(envelope) => {
                println!("{:?}", envelope.position);
                if wire::body(Binding::D14n, &envelope).is_some_and(|body| body == "live") {
                    subscriber.close();
                }
            }
            other => println!("{other:?}"),
        }
    }
    Ok(())
}
