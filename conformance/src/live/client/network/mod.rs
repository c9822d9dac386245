//! A reference node on loopback, which each member reaches through a [`Gate`] of its own.

mod gate;
mod plan;
mod relay;
mod state;
mod welcomes;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::node::{Config, Node};
use lockstep_reference::wire::v3::mls_api_client::MlsApiClient;
use lockstep_reference::wire::v3::{self, group_message, group_message_input};
use tokio::runtime::Runtime;
use tonic::Status;
use tonic::service::Routes;
use tonic::transport::{Channel, Endpoint};

pub(super) use self::gate::{Gate, Parked};
pub(super) use self::plan::{Fate, Lag, Loss, Plan, Scope, WelcomeFate, WelcomeFault};
pub(super) use self::relay::Order;

/// The node's own keepalive. It never reaps a client that is only slow, because the gates do the pinging.
const NODE_KEEPALIVE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Network {
    keepalive: Duration,
    routes: Routes,
    channel: Channel,
    _node: Node,
    /// Dropping it closes every socket.
    runtime: Runtime,
}

impl Network {
    pub(super) fn start(keepalive: Duration) -> io::Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let mut config = Config::default();
        config.listen.set_port(0);
        config.keepalive = NODE_KEEPALIVE;
        let node = runtime.block_on(Node::start(config)).map_err(io::Error::other)?;
        let endpoint = Endpoint::try_from(format!("http://{}", node.address()));
        let channel = runtime.block_on(async { endpoint.map(|it| it.connect_lazy()) });
        let channel = channel.map_err(io::Error::other)?;
        let routes =
            node.v3_in_process().ok_or_else(|| io::Error::other("the node has stopped"))?;
        Ok(Self { keepalive, routes, channel, _node: node, runtime })
    }

    pub(super) fn gate(&self) -> io::Result<Gate> {
        self.runtime.block_on(Gate::open(self.routes.clone(), self.channel.clone(), self.keepalive))
    }

    /// Appends envelopes to the log, past every gate.
    pub(super) fn store(&self, messages: Vec<v3::GroupMessageInput>) -> Result<(), Status> {
        let mut node = MlsApiClient::new(self.routes.clone());
        let request = v3::SendGroupMessagesRequest { messages };
        self.runtime.block_on(node.send_group_messages(request)).map(drop)
    }

    /// Appends a welcome to its log, past every gate.
    pub(super) fn store_welcome(&self, welcome: v3::WelcomeMessageInput) -> Result<(), Status> {
        let mut node = MlsApiClient::new(self.routes.clone());
        let request = v3::SendWelcomeMessagesRequest { messages: vec![welcome] };
        self.runtime.block_on(node.send_welcome_messages(request)).map(drop)
    }

    /// Stores one of the welcomes that have reached `gate`.
    pub(super) fn store_sent_welcome(&self, gate: &Gate, index: usize) -> Result<(), Status> {
        self.runtime.block_on(gate.store_welcomes(&[index]))
    }

    /// Stores a key package, past every gate.
    pub(super) fn upload(&self, request: v3::UploadKeyPackageRequest) -> Result<(), Status> {
        let mut node = MlsApiClient::new(self.routes.clone());
        self.runtime.block_on(node.upload_key_package(request)).map(drop)
    }

    /// The last position in a member's welcome log.
    pub(super) fn end_of_welcomes(&self, installation_key: Bytes) -> Result<u64, Status> {
        let mut node = MlsApiClient::new(self.routes.clone());
        let request = v3::QueryWelcomeMessagesRequest { installation_key, paging_info: newest() };
        let page = self.runtime.block_on(node.query_welcome_messages(request))?.into_inner();
        Ok(page.messages.first().map_or(0, welcomes::position))
    }

    /// The last position in any of these groups' logs.
    pub(super) fn end_of_logs(&self, groups: &[Bytes]) -> Result<u64, Status> {
        self.runtime.block_on(end_of_logs(MlsApiClient::new(self.routes.clone()), groups))
    }

    /// A group's envelopes with their positions.
    pub(super) fn log(&self, group_id: &Bytes) -> Result<Vec<(u64, Bytes)>, Status> {
        let mut node = MlsApiClient::new(self.routes.clone());
        let mut log: Vec<(u64, Bytes)> = Vec::new();
        loop {
            let paging_info = Some(v3::PagingInfo {
                direction: v3::SortDirection::Ascending.into(),
                limit: 100,
                id_cursor: log.last().map_or(0, |&(position, _)| position),
            });
            let request = v3::QueryGroupMessagesRequest { group_id: group_id.clone(), paging_info };
            let page = self.runtime.block_on(node.query_group_messages(request))?.into_inner();
            let stored = page.messages.into_iter().filter_map(|message| message.version);
            log.extend(stored.map(|group_message::Version::V1(v1)| (v1.id, v1.data)));
            // Only a full page says where the next begins.
            if page.paging_info.is_none_or(|paging| paging.id_cursor == 0) {
                return Ok(log);
            }
        }
    }
}

/// An MLS message as it is published.
pub(super) fn input(data: Bytes) -> v3::GroupMessageInput {
    let v1 = group_message_input::V1 { data, ..Default::default() };
    v3::GroupMessageInput { version: Some(group_message_input::Version::V1(v1)) }
}

async fn end_of_logs(mut node: MlsApiClient<Routes>, groups: &[Bytes]) -> Result<u64, Status> {
    let mut end = 0;
    for group in groups {
        let request =
            v3::QueryGroupMessagesRequest { group_id: group.clone(), paging_info: newest() };
        let mut page = node.query_group_messages(request).await?.into_inner();
        let newest = page.messages.pop().and_then(|message| message.version);
        end = end.max(newest.map_or(0, |group_message::Version::V1(v1)| v1.id));
    }
    Ok(end)
}

/// Asks for the last entry of a log.
fn newest() -> Option<v3::PagingInfo> {
    Some(v3::PagingInfo { direction: v3::SortDirection::Descending.into(), limit: 1, id_cursor: 0 })
}

fn data(input: &v3::GroupMessageInput) -> Option<Bytes> {
    input.version.as_ref().map(|group_message_input::Version::V1(v1)| v1.data.clone())
}
