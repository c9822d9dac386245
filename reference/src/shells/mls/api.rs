//! The calls of the v3 binding that a client makes.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::time::Duration;

use bytes::Bytes;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

use super::{Error, GroupId, InstallationId};
use crate::cores::components::InboxId;
use crate::cores::intents::{Landmark, Reply};
use crate::shells::wire::MAX_MESSAGE_BYTES;
use crate::shells::wire::identity::identity_api_client::IdentityApiClient;
use crate::shells::wire::identity::{self, get_identity_updates_request};
use crate::shells::wire::message_contents::WelcomeWrapperAlgorithm;
use crate::shells::wire::v3::mls_api_client::MlsApiClient;
use crate::shells::wire::v3::{
    self, group_message, group_message_input, welcome_message, welcome_message_input,
};

const TIMEOUT: Duration = Duration::from_secs(10);

/// The entries to ask for. Each is tried if the one before is too large for a gRPC message.
const PAGE_LIMITS: [u32; 3] = [100, 16, 2];

/// The identity logs, or the key packages, that one request asks for.
const BATCH: usize = 50;

pub(super) struct Api {
    mls: MlsApiClient<Channel>,
    identity: IdentityApiClient<Channel>,
}

/// A log that the node keeps.
#[derive(Clone, Copy, Debug)]
pub(super) enum Log {
    Group(GroupId),
    Welcomes(InstallationId),
}

/// Part of a log. It has no entries only at the log's end.
#[derive(Debug, Default)]
pub(super) struct Page {
    /// The envelope that it follows, as the node has it. Only `read_from` tells.
    pub(super) start: Landmark,
    /// `None` is an entry of an unknown version, which hides even its position.
    pub(super) entries: Vec<Option<Entry>>,
    /// The position of the last entry, if the page is full. Otherwise 0.
    pub(super) full_at: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) landmark: Landmark,
    pub(super) data: Bytes,
    /// What its sender put beside it: an envelope's mark, or a welcome's sealed provenance.
    pub(super) metadata: Bytes,
    /// For a welcome in XMTP's X25519 wrapper, the key that it is encrypted to.
    pub(super) init_key: Option<Bytes>,
}

/// A welcome to send.
pub(super) struct OutgoingWelcome {
    pub(super) data: Bytes,
    pub(super) metadata: Bytes,
    /// As for an [`Entry`].
    pub(super) init_key: Option<Bytes>,
}

/// Part of an inbox's identity log. Each update is given with its sequence id.
pub(super) struct IdentityUpdates {
    pub(super) inbox: InboxId,
    pub(super) updates: Vec<(u64, Bytes)>,
}

/// An envelope to send.
pub(super) struct Outgoing {
    pub(super) data: Bytes,
    /// The sender's mark (MEM-23).
    pub(super) mark: Bytes,
}

impl Api {
    pub(super) fn new(node: Endpoint) -> Self {
        // HTTP/2 pings replace a connection that has gone silent. The v3 node wants them 15 s apart.
        let node =
            node.timeout(TIMEOUT).connect_timeout(TIMEOUT).http2_keep_alive_interval(2 * TIMEOUT);
        let channel = node.connect_lazy();
        Self {
            mls: MlsApiClient::new(channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES),
            identity: IdentityApiClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES),
        }
    }

    /// An error means that the reply is unknown. Only INVALID_ARGUMENT says that the node stored
    /// nothing of an envelope.
    pub(super) async fn send(
        &self,
        group: GroupId,
        envelopes: Vec<Outgoing>,
    ) -> Result<Reply, Error> {
        let mut messages = Vec::new();
        for Outgoing { data, mark } in envelopes {
            let v1 = group_message_input::V1 { data, sender_hmac: mark, ..Default::default() };
            messages.push(v3::GroupMessageInput {
                version: Some(group_message_input::Version::V1(v1)),
            });
        }
        match self.mls.clone().send_group_messages(v3::SendGroupMessagesRequest { messages }).await
        {
            Ok(_) => Ok(Reply::Ok),
            Err(status) if status.code() == Code::InvalidArgument => {
                Ok(Reply::Refused(status.message().into()))
            }
            Err(status) => Err(failure(status, &format!("sending to group {group:?}"))),
        }
    }

    /// What follows `landmark`, or `None` if the node's log does not hold it (INT-31).
    pub(super) async fn read_from(
        &self,
        log: Log,
        landmark: Landmark,
    ) -> Result<Option<Page>, Error> {
        let mut page = self.read_after(log, landmark.query_cursor()).await?;
        let first = page.entries.first().and_then(Option::as_ref);
        if !landmark.is_confirmed_by(first.map(|entry| &entry.landmark)) {
            return Ok(None);
        }
        if landmark != Landmark::START
            && let Some(confirmed) = page.entries.remove(0)
        {
            page.start = confirmed.landmark;
        }
        Ok(Some(page))
    }

    /// What follows `cursor`, in whatever log the node has now.
    pub(super) async fn read_after(&self, log: Log, cursor: u64) -> Result<Page, Error> {
        let mut page = self.query_what_fits(log, cursor).await.map_err(|status| match log {
            Log::Group(group) => failure(status, &format!("reading group {group:?}")),
            Log::Welcomes(_) => failure(status, "reading welcomes"),
        })?;
        // A node may answer from further back than it was asked to.
        let repeated = page.entries.iter().rposition(|entry| {
            entry.as_ref().is_some_and(|entry| entry.landmark.position() <= cursor)
        });
        if let Some(last) = repeated {
            page.entries.drain(..=last);
            if page.entries.is_empty() {
                return Err(Status::unavailable("the node sent only what was read before").into());
            }
        }
        Ok(page)
    }

    pub(super) async fn welcome(
        &self,
        group: GroupId,
        to: &[u8; 32],
        welcome: OutgoingWelcome,
    ) -> Result<(), Error> {
        let algorithm = match welcome.init_key {
            Some(_) => WelcomeWrapperAlgorithm::Curve25519,
            // It is not wrapped. Of XMTP's wrappers, only this one needs no further key.
            None => WelcomeWrapperAlgorithm::SymmetricKey,
        };
        let welcome = welcome_message_input::V1 {
            installation_key: key(to),
            data: welcome.data,
            hpke_public_key: welcome.init_key.unwrap_or_default(),
            wrapper_algorithm: algorithm.into(),
            welcome_metadata: welcome.metadata,
        };
        let messages = vec![v3::WelcomeMessageInput {
            version: Some(welcome_message_input::Version::V1(welcome)),
        }];
        match self
            .mls
            .clone()
            .send_welcome_messages(v3::SendWelcomeMessagesRequest { messages })
            .await
        {
            Ok(_) => Ok(()),
            Err(status) => Err(failure(status, &format!("sending a welcome to group {group:?}"))),
        }
    }

    pub(super) async fn upload_key_package(&self, bytes: Vec<u8>) -> Result<(), Error> {
        let key_package = Some(v3::KeyPackageUpload { key_package_tls_serialized: bytes.into() });
        match self.mls.clone().upload_key_package(v3::UploadKeyPackageRequest { key_package }).await
        {
            Ok(_) => Ok(()),
            Err(status) => Err(failure(status, "uploading a key package")),
        }
    }

    /// A package is empty if the node has none.
    pub(super) async fn key_packages(
        &self,
        installations: Vec<[u8; 32]>,
    ) -> Result<BTreeMap<[u8; 32], Bytes>, Error> {
        let mut packages = BTreeMap::new();
        for batch in installations.chunks(BATCH) {
            let installation_keys = batch.iter().map(key).collect();
            let request = v3::FetchKeyPackagesRequest { installation_keys };
            let response = self.mls.clone().fetch_key_packages(request).await;
            let response = response.map_err(|status| failure(status, "fetching key packages"))?;
            let mut found = response.into_inner().key_packages.into_iter();
            for &installation in batch {
                let package = found.next().unwrap_or_default();
                packages.insert(installation, package.key_package_tls_serialized);
            }
        }
        Ok(packages)
    }

    /// What follows each inbox's cursor in its identity log.
    pub(super) async fn identity_updates(
        &self,
        cursors: Vec<(InboxId, u64)>,
    ) -> Result<Vec<IdentityUpdates>, Error> {
        let mut answers = Vec::new();
        for batch in cursors.chunks(BATCH) {
            let mut asked = BTreeMap::new();
            let mut requests = Vec::new();
            for &(inbox, sequence_id) in batch {
                let inbox_id = hex::encode(inbox.0);
                asked.insert(inbox_id.clone(), inbox);
                requests.push(get_identity_updates_request::Request { inbox_id, sequence_id });
            }
            let request = identity::GetIdentityUpdatesRequest { requests };
            let response = self.identity.clone().get_identity_updates(request).await;
            let response = response.map_err(|status| failure(status, "reading identity logs"))?;
            for answer in response.into_inner().responses {
                let Some(inbox) = asked.remove(&answer.inbox_id) else { continue };
                let updates = answer.updates.into_iter().map(|log| (log.sequence_id, log.update));
                answers.push(IdentityUpdates { inbox, updates: updates.collect() });
            }
        }
        Ok(answers)
    }

    pub(super) async fn publish_identity_update(&self, update: Vec<u8>) -> Result<(), Error> {
        let request = identity::PublishIdentityUpdateRequest { identity_update: update.into() };
        match self.identity.clone().publish_identity_update(request).await {
            Ok(_) => Ok(()),
            Err(status) => Err(failure(status, "publishing an identity update")),
        }
    }

    /// Gives two entries at least, if the log has them: a landmark, and one that is new.
    async fn query_what_fits(&self, log: Log, cursor: u64) -> Result<Page, Status> {
        for limit in PAGE_LIMITS {
            match self.query(log, cursor, limit).await {
                Err(status)
                    if matches!(status.code(), Code::ResourceExhausted | Code::OutOfRange) => {}
                answer => return answer,
            }
        }
        // One entry always fits.
        let mut page = self.query(log, cursor, 1).await?;
        if page.full_at > cursor {
            let second = self.query(log, page.full_at, 1).await?;
            page.entries.extend(second.entries);
            page.full_at = second.full_at;
        }
        Ok(page)
    }

    async fn query(&self, log: Log, cursor: u64, limit: u32) -> Result<Page, Status> {
        let direction = v3::SortDirection::Ascending.into();
        let paging_info = Some(v3::PagingInfo { direction, limit, id_cursor: cursor });
        let mut node = self.mls.clone();
        let (entries, next) = match log {
            Log::Group(group) => {
                let group_id = Bytes::copy_from_slice(&group.0);
                let request = v3::QueryGroupMessagesRequest { group_id, paging_info };
                let response = node.query_group_messages(request).await?.into_inner();
                (response.messages.into_iter().map(group_entry).collect(), response.paging_info)
            }
            Log::Welcomes(installation) => {
                let request = v3::QueryWelcomeMessagesRequest {
                    installation_key: key(&installation.0),
                    paging_info,
                };
                let response = node.query_welcome_messages(request).await?.into_inner();
                (response.messages.into_iter().map(welcome_entry).collect(), response.paging_info)
            }
        };
        Ok(Page {
            start: Landmark::START,
            entries,
            full_at: next.map_or(0, |paging| paging.id_cursor),
        })
    }
}

fn group_entry(message: v3::GroupMessage) -> Option<Entry> {
    let group_message::Version::V1(v1) = message.version?;
    let landmark = Landmark::of(v1.id, v1.created_ns, &v1.data);
    Some(Entry { landmark, data: v1.data, metadata: v1.sender_hmac, init_key: None })
}

fn welcome_entry(message: v3::WelcomeMessage) -> Option<Entry> {
    Some(match message.version? {
        welcome_message::Version::V1(v1) => {
            let landmark = Landmark::of(v1.id, v1.created_ns, &v1.data);
            // Old adders leave the algorithm out, and mean this one.
            let is_x25519 = v1.wrapper_algorithm <= WelcomeWrapperAlgorithm::Curve25519.into();
            let init_key = Some(v1.hpke_public_key).filter(|_| is_x25519);
            Entry { landmark, data: v1.data, metadata: v1.welcome_metadata, init_key }
        }
        // This client cannot follow a pointer, so it is a welcome that cannot be read.
        welcome_message::Version::WelcomePointer(pointer) => {
            let landmark = Landmark::of(pointer.id, pointer.created_ns, &pointer.welcome_pointer);
            Entry { landmark, data: Bytes::new(), metadata: Bytes::new(), init_key: None }
        }
    })
}

/// Says what failed. A status with a source was made by the transport and not by the node, so it is
/// an outage whatever code tonic has chosen for it.
fn failure(status: Status, during: &str) -> Error {
    let code = if status.source().is_some() { Code::Unavailable } else { status.code() };
    Status::new(code, format!("{} (while {during})", status.message())).into()
}

fn key(installation: &[u8; 32]) -> Bytes {
    Bytes::copy_from_slice(installation)
}
