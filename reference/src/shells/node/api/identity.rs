//! `IdentityApi`. Updates are filed as they come: no signature in them is verified.

use async_trait::async_trait;
use prost::Message;
use tonic::{Request, Response};

use super::v3_rules::draft;
use super::{Api, Entries, Reply, check_batch, check_frameable, require, stored};
use crate::shells::node::front::RequestLease;
use crate::shells::node::refusal::Refusal;
use crate::shells::node::store::Draft;
use crate::shells::wire::associations::IdentityUpdate;
use crate::shells::wire::associations::identity_action::Kind;
use crate::shells::wire::identity::get_identity_updates_response::IdentityUpdateLog;
use crate::shells::wire::identity::identity_api_server::IdentityApi;
use crate::shells::wire::identity::*;
use crate::shells::wire::topic::{IDENTITY, topic};

/// The kind of a topic of our own, whose newest row is the inbox id of an identifier. Its rows are in
/// the sequence of the updates, so that both are stored in one write.
const IDENTIFIER: u8 = 0x80;

#[async_trait]
impl IdentityApi for Api {
    async fn publish_identity_update(
        &self,
        request: Request<PublishIdentityUpdateRequest>,
    ) -> Reply<PublishIdentityUpdateResponse> {
        let lease = RequestLease::of(&request);
        self.append(IDENTITY, drafts(request.into_inner())?, lease).await?;
        Ok(Response::new(PublishIdentityUpdateResponse {}))
    }

    async fn get_identity_updates(
        &self,
        request: Request<GetIdentityUpdatesRequest>,
    ) -> Reply<GetIdentityUpdatesResponse> {
        let mut responses = Entries::new();
        for asked in request.into_inner().requests {
            let get_identity_updates_request::Request { inbox_id, sequence_id } = asked;
            let topic = topic(IDENTITY, inbox_id.as_bytes());
            let rows = self.after(IDENTITY, topic, sequence_id, usize::MAX).await?;
            let updates =
                rows.into_iter().map(|row| stored(row.payload)).collect::<Result<_, _>>()?;
            responses.push(get_identity_updates_response::Response { inbox_id, updates })?;
        }
        Ok(Response::new(GetIdentityUpdatesResponse { responses: responses.list }))
    }

    async fn get_inbox_ids(
        &self,
        request: Request<GetInboxIdsRequest>,
    ) -> Reply<GetInboxIdsResponse> {
        let mut responses = Entries::new();
        // An inbox id is a copy, which the lease of its row covers.
        let mut rows = Vec::new();
        for asked in request.into_inner().requests {
            let get_inbox_ids_request::Request { identifier, identifier_kind } = asked;
            let newest = self.newest(IDENTITY, topic(IDENTIFIER, identifier.as_bytes())).await?;
            rows.extend(newest.clone());
            let inbox_id = newest.map(stored).transpose()?;
            responses.push(get_inbox_ids_response::Response {
                identifier,
                inbox_id,
                identifier_kind,
            })?;
        }
        Ok(Response::new(GetInboxIdsResponse { responses: responses.list }))
    }
}

/// The update, and then a row for the identifier that it creates the inbox with, if it does.
fn drafts(request: PublishIdentityUpdateRequest) -> Result<Vec<Draft>, Refusal> {
    let update = request.identity_update;
    let IdentityUpdate { actions, inbox_id } = IdentityUpdate::decode(update.clone())?;
    require("inbox_id", inbox_id.as_bytes())?;
    check_batch(&actions)?;
    check_frameable([update.len() + inbox_id.len()])?;

    let logged = update.clone();
    let inbox = topic(IDENTITY, inbox_id.as_bytes());
    let mut drafts = vec![draft(inbox, &update, |sequence_id, server_timestamp_ns| {
        IdentityUpdateLog { sequence_id, server_timestamp_ns, update: logged }
    })];
    if let Some(Kind::CreateInbox(create)) = actions.into_iter().find_map(|action| action.kind) {
        let identifier = topic(IDENTIFIER, create.initial_identifier.as_bytes());
        drafts.push(draft(identifier, &update, |_, _| inbox_id));
    }
    Ok(drafts)
}
