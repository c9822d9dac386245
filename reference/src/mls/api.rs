//! The calls of the v3 binding that a client makes.

use std::time::Duration;

use bytes::Bytes;
use tonic::Code;
use tonic::transport::{Channel, Endpoint};

use super::Error;
use crate::components::InboxId;
use crate::intents::Reply;
use crate::wire::MAX_MESSAGE_BYTES;
use crate::wire::message_contents::WelcomeWrapperAlgorithm;
use crate::wire::v3::mls_api_client::MlsApiClient;
use crate::wire::v3::{
    self, group_message, group_message_input, welcome_message, welcome_message_input,
};

const TIMEOUT: Duration = Duration::from_secs(10);
const PAGE: u32 = 100;

/// Envelopes with their positions. A page is empty only at the end of its log.
pub(super) type Page = Vec<(u64, Bytes)>;

pub(super) struct Api(MlsApiClient<Channel>);

impl Api {
    pub(super) fn new(node: Endpoint) -> Self {
        // HTTP/2 pings replace a connection that has gone silent. The v3 node wants them 15 s apart.
        let node =
            node.timeout(TIMEOUT).connect_timeout(TIMEOUT).http2_keep_alive_interval(2 * TIMEOUT);
        Self(MlsApiClient::new(node.connect_lazy()).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    /// Only INVALID_ARGUMENT says that the node stored nothing of an envelope.
    pub(super) async fn send(
        &self,
        envelopes: impl Iterator<Item = Bytes>,
    ) -> (Reply, Result<(), Error>) {
        let input = |data| v3::GroupMessageInput {
            version: Some(group_message_input::Version::V1(group_message_input::V1 {
                data,
                ..Default::default()
            })),
        };
        let request = v3::SendGroupMessagesRequest { messages: envelopes.map(input).collect() };
        match self.0.clone().send_group_messages(request).await {
            Ok(_) => (Reply::Ok, Ok(())),
            Err(status) if status.code() == Code::InvalidArgument => {
                (Reply::Refused(status.message().into()), Ok(()))
            }
            Err(status) => (Reply::Unknown, Err(status.into())),
        }
    }

    pub(super) async fn envelopes(&self, group_id: &[u8], after: u64) -> Result<Page, Error> {
        let group_id = Bytes::copy_from_slice(group_id);
        let query = async |limit| {
            let request = v3::QueryGroupMessagesRequest {
                group_id: group_id.clone(),
                paging_info: paging(after, limit),
            };
            self.0.clone().query_group_messages(request).await
        };
        let mut response = query(PAGE).await;
        if response.as_ref().is_err_and(is_too_large) {
            response = query(1).await;
        }
        let entry = |message: v3::GroupMessage| {
            let group_message::Version::V1(message) = message.version?;
            Some((message.id, message.data))
        };
        Ok(response?
            .into_inner()
            .messages
            .into_iter()
            .filter_map(entry)
            .filter(|(id, _)| *id > after)
            .collect())
    }

    pub(super) async fn welcomes(&self, inbox: InboxId, after: u64) -> Result<Page, Error> {
        let query = async |limit| {
            let request = v3::QueryWelcomeMessagesRequest {
                installation_key: key(inbox),
                paging_info: paging(after, limit),
            };
            self.0.clone().query_welcome_messages(request).await
        };
        let mut response = query(PAGE).await;
        if response.as_ref().is_err_and(is_too_large) {
            response = query(1).await;
        }
        let entry = |message: v3::WelcomeMessage| match message.version? {
            welcome_message::Version::V1(welcome) => Some((welcome.id, welcome.data)),
            welcome_message::Version::WelcomePointer(pointer) => Some((pointer.id, Bytes::new())),
        };
        Ok(response?
            .into_inner()
            .messages
            .into_iter()
            .filter_map(entry)
            .filter(|(id, _)| *id > after)
            .collect())
    }

    /// The welcome is not wrapped. Of XMTP's wrappers, only this one needs no further key.
    pub(super) async fn welcome(&self, inbox: InboxId, welcome: Bytes) -> Result<(), Error> {
        let welcome = welcome_message_input::V1 {
            installation_key: key(inbox),
            data: welcome,
            wrapper_algorithm: WelcomeWrapperAlgorithm::SymmetricKey.into(),
            ..Default::default()
        };
        let messages = vec![v3::WelcomeMessageInput {
            version: Some(welcome_message_input::Version::V1(welcome)),
        }];
        self.0.clone().send_welcome_messages(v3::SendWelcomeMessagesRequest { messages }).await?;
        Ok(())
    }

    pub(super) async fn upload_key_package(&self, bytes: Vec<u8>) -> Result<(), Error> {
        let key_package = Some(v3::KeyPackageUpload { key_package_tls_serialized: bytes.into() });
        self.0.clone().upload_key_package(v3::UploadKeyPackageRequest { key_package }).await?;
        Ok(())
    }

    /// Empty if the node has none.
    pub(super) async fn key_package(&self, inbox: InboxId) -> Result<Bytes, Error> {
        let request = v3::FetchKeyPackagesRequest { installation_keys: vec![key(inbox)] };
        let mut found = self.0.clone().fetch_key_packages(request).await?.into_inner().key_packages;
        Ok(found.pop().map(|package| package.key_package_tls_serialized).unwrap_or_default())
    }
}

fn key(inbox: InboxId) -> Bytes {
    Bytes::copy_from_slice(&inbox.0)
}

fn paging(id_cursor: u64, limit: u32) -> Option<v3::PagingInfo> {
    Some(v3::PagingInfo { direction: v3::SortDirection::Ascending.into(), limit, id_cursor })
}

/// Whether a page was too large for one gRPC message. One envelope always fits.
fn is_too_large(status: &tonic::Status) -> bool {
    matches!(status.code(), Code::ResourceExhausted | Code::OutOfRange)
}
