//! `MlsApi`, as xmtp-node-go serves it.

use async_trait::async_trait;
use bytes::Bytes;
use prost::Message;
use tonic::{Request, Response};

use super::{Api, Entries, Reply, check_batch, require, stored, v3_rules};
use crate::shells::node::front::RequestLease;
use crate::shells::node::refusal::Refusal;
use crate::shells::wire::topic::{GROUP, KEY_PACKAGE, WELCOME, topic};
use crate::shells::wire::v3::mls_api_server::MlsApi;
use crate::shells::wire::v3::*;

const MAX_PAGE: u32 = 100;

#[async_trait]
impl MlsApi for Api {
    async fn send_group_messages(&self, request: Request<SendGroupMessagesRequest>) -> Reply<()> {
        let lease = RequestLease::of(&request);
        let messages = request.into_inner().messages;
        check_batch(&messages)?;
        let drafts = messages.into_iter().map(v3_rules::group_message).collect::<Result<_, _>>()?;
        Ok(Response::new(self.append(GROUP, drafts, lease).await?))
    }

    async fn send_welcome_messages(
        &self,
        request: Request<SendWelcomeMessagesRequest>,
    ) -> Reply<()> {
        let lease = RequestLease::of(&request);
        let messages = request.into_inner().messages;
        check_batch(&messages)?;
        let drafts = messages.into_iter().map(v3_rules::welcome).collect::<Result<_, _>>()?;
        Ok(Response::new(self.append(WELCOME, drafts, lease).await?))
    }

    async fn query_group_messages(
        &self,
        request: Request<QueryGroupMessagesRequest>,
    ) -> Reply<QueryGroupMessagesResponse> {
        let QueryGroupMessagesRequest { group_id, paging_info } = request.into_inner();
        require("group_id", &group_id)?;
        let (messages, next) = self.page(GROUP, &group_id, paging_info).await?;
        Ok(Response::new(QueryGroupMessagesResponse { messages, paging_info: Some(next) }))
    }

    async fn query_welcome_messages(
        &self,
        request: Request<QueryWelcomeMessagesRequest>,
    ) -> Reply<QueryWelcomeMessagesResponse> {
        let QueryWelcomeMessagesRequest { installation_key, paging_info } = request.into_inner();
        require("installation_key", &installation_key)?;
        let (messages, next) = self.page(WELCOME, &installation_key, paging_info).await?;
        Ok(Response::new(QueryWelcomeMessagesResponse { messages, paging_info: Some(next) }))
    }

    async fn get_newest_group_message(
        &self,
        request: Request<GetNewestGroupMessageRequest>,
    ) -> Reply<GetNewestGroupMessageResponse> {
        let GetNewestGroupMessageRequest { group_ids, include_content } = request.into_inner();
        let mut responses = Entries::new();
        for group_id in group_ids {
            let payload = self.newest(GROUP, topic(GROUP, &group_id)).await?;
            let mut group_message = payload.map(stored).transpose()?;
            if !include_content
                && let Some(GroupMessage { version: Some(group_message::Version::V1(message)) }) =
                    &mut group_message
            {
                // Slices of the row would keep its content in memory.
                message.data = Bytes::new();
                message.group_id = Bytes::copy_from_slice(&message.group_id);
                message.sender_hmac = Bytes::copy_from_slice(&message.sender_hmac);
            }
            responses.push(get_newest_group_message_response::Response { group_message })?;
        }
        Ok(Response::new(GetNewestGroupMessageResponse { responses: responses.list }))
    }

    async fn upload_key_package(&self, request: Request<UploadKeyPackageRequest>) -> Reply<()> {
        let lease = RequestLease::of(&request);
        let draft = v3_rules::key_package(request.into_inner())?;
        Ok(Response::new(self.append(KEY_PACKAGE, vec![draft], lease).await?))
    }

    async fn fetch_key_packages(
        &self,
        request: Request<FetchKeyPackagesRequest>,
    ) -> Reply<FetchKeyPackagesResponse> {
        let mut key_packages = Entries::new();
        for key in request.into_inner().installation_keys {
            let newest = self.newest(KEY_PACKAGE, topic(KEY_PACKAGE, &key)).await?;
            let key_package_tls_serialized = newest.unwrap_or_default();
            key_packages
                .push(fetch_key_packages_response::KeyPackage { key_package_tls_serialized })?;
        }
        Ok(Response::new(FetchKeyPackagesResponse { key_packages: key_packages.list }))
    }
}

impl Api {
    /// A page that is too large is refused and never cut, because a short page ends a client's sync.
    async fn page<T: Message + Default>(
        &self,
        kind: u8,
        identifier: &[u8],
        paging: Option<PagingInfo>,
    ) -> Result<(Vec<T>, PagingInfo), Refusal> {
        let mut paging = paging.unwrap_or_default();
        if !(1..=MAX_PAGE).contains(&paging.limit) {
            paging.limit = MAX_PAGE;
        }
        if paging.direction() != SortDirection::Ascending {
            paging.set_direction(SortDirection::Descending);
        }

        let topic = topic(kind, identifier);
        let limit = paging.limit as usize;
        let envelopes = match (paging.direction(), paging.id_cursor) {
            (SortDirection::Ascending, id) => self.after(kind, topic, id, limit).await?,
            (_, 0) => self.before(kind, topic, u64::MAX, limit).await?,
            (_, id) => self.before(kind, topic, id, limit).await?,
        };
        paging.id_cursor = envelopes.get(limit - 1).map_or(0, |last| last.position.id);

        let mut messages = Entries::new();
        for envelope in envelopes {
            messages.push(stored(envelope.payload)?)?;
        }
        Ok((messages.list, paging))
    }
}
