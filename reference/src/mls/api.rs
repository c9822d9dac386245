//! The calls of the v3 binding that a client makes.

use std::time::Duration;

use bytes::Bytes;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Response, Status};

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

    /// A page stops before an envelope of an unknown version, which then pauses the group. It may be
    /// a commit, so a member that skipped it could fork.
    pub(super) async fn envelopes(&self, group_id: &[u8], after: u64) -> Result<Page, Error> {
        let response = self.query(after, |mut api, paging_info| async move {
            let group_id = Bytes::copy_from_slice(group_id);
            api.query_group_messages(v3::QueryGroupMessagesRequest { group_id, paging_info }).await
        });
        let mut page = Page::new();
        for message in response.await?.messages {
            match message.version {
                Some(group_message::Version::V1(v1)) if v1.id > after => {
                    page.push((v1.id, v1.data))
                }
                Some(_) => {}
                None if page.is_empty() => return Err(Error::Paused),
                None => break,
            }
        }
        Ok(page)
    }

    /// Pointers and welcomes of an unknown version join nothing, and hold up no later welcome.
    pub(super) async fn welcomes(&self, inbox: InboxId, after: u64) -> Result<Page, Error> {
        let response = self.query(after, |mut api, paging_info| async move {
            let request =
                v3::QueryWelcomeMessagesRequest { installation_key: key(inbox), paging_info };
            api.query_welcome_messages(request).await
        });
        let response = response.await?;
        let mut page = Page::new();
        for message in response.messages {
            match message.version {
                Some(welcome_message::Version::V1(v1)) => page.push((v1.id, v1.data)),
                Some(welcome_message::Version::WelcomePointer(pointer)) => {
                    page.push((pointer.id, Bytes::new()))
                }
                None => tracing::warn!("skipping a welcome of an unknown version"),
            }
        }
        if page.is_empty() {
            // An unknown version hides its id, so only the node can say where a full page of them ends.
            page.extend(response.paging_info.map(|paging| (paging.id_cursor, Bytes::new())));
        }
        page.retain(|(id, _)| *id > after);
        Ok(page)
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

    /// Asks for a page, and for one entry if that is too large for a gRPC message. One always fits.
    async fn query<T, F>(
        &self,
        after: u64,
        call: impl Fn(MlsApiClient<Channel>, Option<v3::PagingInfo>) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let direction = v3::SortDirection::Ascending.into();
        let ask = |limit| {
            call(self.0.clone(), Some(v3::PagingInfo { direction, limit, id_cursor: after }))
        };
        match ask(PAGE).await {
            Ok(response) => return Ok(response.into_inner()),
            Err(status) if matches!(status.code(), Code::ResourceExhausted | Code::OutOfRange) => {}
            Err(status) => return Err(status.into()),
        }
        Ok(ask(1).await?.into_inner())
    }
}

fn key(inbox: InboxId) -> Bytes {
    Bytes::copy_from_slice(&inbox.0)
}
