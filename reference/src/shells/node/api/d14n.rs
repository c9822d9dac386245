//! The services of d14n, as xmtpd serves them.

use async_trait::async_trait;
use tokio::task::spawn_blocking;
use tonic::{Request, Response};

use super::d14n_rules::{self, Batch};
use super::{Api, Entries, Reply, require, stored};
use crate::cores::subscribe::{Binding, Cursor, Topic};
use crate::shells::node::front::RequestLease;
use crate::shells::node::refusal::Refusal;
use crate::shells::node::store::Filter;
use crate::shells::wire::d14n::publish_api_server::PublishApi;
use crate::shells::wire::d14n::query_api_server::QueryApi;
use crate::shells::wire::d14n::replication_api_server::ReplicationApi;
use crate::shells::wire::d14n::*;
use crate::shells::wire::metadata::metadata_api_server::MetadataApi;
use crate::shells::wire::metadata::{GetSyncCursorRequest, GetSyncCursorResponse};

const MAX_PAGE: usize = 1_000;
const MAX_FILTERS: usize = 10_000;
const MAX_CURSOR_ENTRIES: usize = 100;
const MAX_TOPIC_BYTES: usize = 128;

#[async_trait]
impl PublishApi for Api {
    async fn publish_payer_envelopes(
        &self,
        request: Request<PublishPayerEnvelopesRequest>,
    ) -> Reply<PublishPayerEnvelopesResponse> {
        let lease = RequestLease::of(&request);
        let envelopes = request.into_inner().payer_envelopes;
        let node_id = self.0.config.node_id;
        let key = self.0.key.clone();
        // Recovering the keys of a large batch takes seconds, and goes on if the caller hangs up.
        let checked = spawn_blocking(move || (d14n_rules::check(envelopes, node_id, &key), lease));
        let (batch, lease) = checked.await.map_err(|_| Refusal::Interrupted)?;
        let Batch { drafts, depends_on } = batch?;
        if depends_on.iter().len() > 0 {
            let ceiling = self.0.ceiling(Binding::D14n).await.map_err(Refusal::from)?;
            d14n_rules::check_reached(&depends_on, &ceiling)?;
        }

        let envelopes = self.0.side(Binding::D14n).writer.append(node_id, drafts, lease).await?;
        let envelopes = envelopes.into_iter().map(|envelope| stored(envelope.payload));
        let originator_envelopes = envelopes.collect::<Result<_, _>>()?;
        Ok(Response::new(PublishPayerEnvelopesResponse { originator_envelopes }))
    }
}

#[async_trait]
impl QueryApi for Api {
    async fn query_envelopes(
        &self,
        request: Request<QueryEnvelopesRequest>,
    ) -> Reply<QueryEnvelopesResponse> {
        let QueryEnvelopesRequest { query, limit } = request.into_inner();
        let filter = filter(query.ok_or(Refusal::Missing("query"))?)?;
        let limit = match limit as usize {
            limit @ 1..=MAX_PAGE => limit,
            _ => MAX_PAGE,
        };
        let mut envelopes = Entries::new();
        for row in self.0.query(Binding::D14n, filter, limit).await? {
            // A page may be short here, because clients read on until one is empty.
            match envelopes.push(stored(row.payload)?) {
                Err(_) if !envelopes.list.is_empty() => break,
                pushed => pushed?,
            }
        }
        Ok(Response::new(QueryEnvelopesResponse { envelopes: envelopes.list }))
    }
}

#[async_trait]
impl ReplicationApi for Api {
    async fn publish_payer_envelopes(
        &self,
        request: Request<PublishPayerEnvelopesRequest>,
    ) -> Reply<PublishPayerEnvelopesResponse> {
        PublishApi::publish_payer_envelopes(self, request).await
    }

    async fn query_envelopes(
        &self,
        request: Request<QueryEnvelopesRequest>,
    ) -> Reply<QueryEnvelopesResponse> {
        QueryApi::query_envelopes(self, request).await
    }
}

#[async_trait]
impl MetadataApi for Api {
    async fn get_sync_cursor(
        &self,
        _: Request<GetSyncCursorRequest>,
    ) -> Reply<GetSyncCursorResponse> {
        let ceiling = self.0.ceiling(Binding::D14n).await.map_err(Refusal::from)?;
        Ok(Response::new(GetSyncCursorResponse { latest_sync: Some((&ceiling).into()) }))
    }
}

/// A query that names neither topics nor originators selects nothing.
fn filter(query: EnvelopesQuery) -> Result<Filter, Refusal> {
    let EnvelopesQuery { topics, originator_node_ids: originators, last_seen } = query;
    if !topics.is_empty() && !originators.is_empty() {
        return Err(Refusal::TopicsAndOriginators);
    }
    if topics.len() + originators.len() > MAX_FILTERS {
        return Err(Refusal::TooManyFilters(MAX_FILTERS));
    }
    for topic in &topics {
        require("a topic", topic)?;
        if topic.len() > MAX_TOPIC_BYTES {
            return Err(Refusal::TopicTooLong(MAX_TOPIC_BYTES));
        }
    }
    let cursor = Cursor::from(last_seen.unwrap_or_default());
    if cursor.iter().len() > MAX_CURSOR_ENTRIES {
        return Err(Refusal::TooManyCursorEntries(MAX_CURSOR_ENTRIES));
    }
    Ok(if topics.is_empty() {
        Filter::Sequences(originators, cursor)
    } else {
        Filter::Topics(topics.into_iter().map(Topic::new).collect(), cursor)
    })
}
