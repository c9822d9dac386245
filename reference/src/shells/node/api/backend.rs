//! The unary calls of `xmtp.backend.v1`.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use prost::Message;
use tokio::task::spawn_blocking;
use tonic::{Request, Response};

use super::backend_rules::{RETENTION, admit};
use super::{Api, Entries, Reply, stored, unix_ns};
use crate::cores::backend::{Kind, Mark, check_count, check_mark};
use crate::cores::subscribe::{self, Binding, Envelope};
use crate::shells::node::front::RequestLease;
use crate::shells::node::refusal::Refusal;
use crate::shells::node::store::BACKEND_SEQUENCE;
use crate::shells::wire::backend::configuration_service_server::ConfigurationService;
use crate::shells::wire::backend::publish_service_server::PublishService;
use crate::shells::wire::backend::query_service_server::QueryService;
use crate::shells::wire::backend::*;

#[async_trait]
impl PublishService for Api {
    async fn publish(&self, request: Request<PublishRequest>) -> Reply<PublishResponse> {
        let lease = RequestLease::of(&request);
        let published = self.publish_all(request.into_inner().envelopes, lease).await;
        Ok(Response::new(PublishResponse {
            envelope_metas: published.map_err(Refusal::on_backend)?,
        }))
    }
}

#[async_trait]
impl QueryService for Api {
    async fn query(&self, request: Request<QueryRequest>) -> Reply<QueryResponse> {
        Ok(Response::new(self.page_above(request.into_inner()).await.map_err(Refusal::on_backend)?))
    }

    async fn query_newest(
        &self,
        request: Request<QueryNewestRequest>,
    ) -> Reply<QueryNewestResponse> {
        Ok(Response::new(self.newest_of(request.into_inner()).await.map_err(Refusal::on_backend)?))
    }
}

#[async_trait]
impl ConfigurationService for Api {
    async fn get_configuration(
        &self,
        _: Request<GetConfigurationRequest>,
    ) -> Reply<GetConfigurationResponse> {
        let seconds = RETENTION.as_secs();
        Ok(Response::new(GetConfigurationResponse {
            identifier: format!("lockstep-node-{}", self.0.config.node_id),
            server_version: env!("CARGO_PKG_VERSION").into(),
            retention: Some(RetentionConfiguration {
                group_message_seconds: seconds,
                welcome_seconds: seconds,
                key_package_seconds: seconds,
            }),
            limits: Some((&self.0.config.backend_limits).into()),
        }))
    }
}

impl Api {
    async fn publish_all(
        &self,
        envelopes: Vec<ClientEnvelope>,
        lease: Option<RequestLease>,
    ) -> Result<Vec<EnvelopeMeta>, Refusal> {
        self.0.backend_log()?;
        let limits = self.0.config.backend_limits.clone();
        // A thousand signatures take too long for an async thread.
        let admitted = spawn_blocking(move || admit(envelopes, &limits)).await;
        let admitted = admitted.map_err(|_| Refusal::Interrupted)?.map_err(Refusal::Publish)?;
        let keys: Vec<_> = admitted.iter().map(|it| (it.topic.clone(), it.hash)).collect();
        let server_ns = unix_ns();
        let drafts = admitted.into_iter().map(|envelope| envelope.into_draft(server_ns)).collect();
        let new = self.0.side(Binding::V3).writer.append(BACKEND_SEQUENCE, drafts, lease).await?;
        if new.len() == keys.len() {
            return new.iter().map(meta_of).collect();
        }
        // Each envelope is stored by now, whether by this request or by another (BKD-9).
        let ids = self.0.read_backend(|log| log.receipts(&keys)).await?;
        self.metas(&ids).await
    }

    async fn page_above(&self, request: QueryRequest) -> Result<QueryResponse, Refusal> {
        let limits = &self.0.config.backend_limits;
        check_count(request.queries.len(), limits.query_topics, "topics in one Query")?;
        let mut cursors = HashMap::new();
        for mark in request.queries.into_iter().map(Mark::from) {
            if check_mark(&mark)? == Kind::KeyPackage {
                return Err(Refusal::PagedKeyPackages);
            }
            // To read from the higher cursor would skip what the other entry asks for (BKD-16).
            let cursor = cursors.entry(mark.topic).or_insert(mark.id);
            *cursor = mark.id.min(*cursor);
        }

        // One id more than the page holds says whether there is more, from the same read (BKD-14).
        let limit = limits.page(request.limit as usize);
        let mut ids =
            self.0.read_backend(|log| log.ids_above(&cursors, limit.saturating_add(1))).await?;
        let continuation = Some(Continuation { has_more: ids.len() > limit });
        ids.truncate(limit);
        let mut envelopes = Entries::new();
        for envelope in self.all_of(&ids).await? {
            envelopes.push(envelope)?;
        }
        Ok(QueryResponse { envelopes: envelopes.list, continuation })
    }

    async fn newest_of(&self, request: QueryNewestRequest) -> Result<QueryNewestResponse, Refusal> {
        let limits = &self.0.config.backend_limits;
        let is_full = request.include_full_envelope;
        let limit = if is_full { limits.newest_full_topics } else { limits.newest_metadata_topics };
        check_count(request.topics.len(), limit, "topics in one QueryNewest")?;
        let mut topics: Vec<subscribe::Topic> =
            request.topics.into_iter().map(Into::into).collect();
        for topic in &topics {
            Kind::of(topic)?;
        }
        let mut seen = HashSet::new();
        topics.retain(|topic| seen.insert(topic.clone()));

        let mut ids = self.0.read_backend(|log| log.heads(&topics)).await?;
        ids.retain(|&id| id > 0);
        let newest = if is_full {
            self.all_of(&ids).await?
        } else {
            let metas = self.metas(&ids).await?.into_iter();
            metas.map(|meta| ServerEnvelope { meta: Some(meta), envelope: None }).collect()
        };
        let mut results = Entries::new();
        for ServerEnvelope { meta, envelope } in newest {
            let topic = meta.as_ref().and_then(|meta| meta.topic.clone());
            results.push(query_newest_response::Result { topic, meta, envelope })?;
        }
        Ok(QueryNewestResponse { results: results.list })
    }

    /// A response that is too large is refused and never cut, because a short page ends a client's sync (BKD-14).
    async fn all_of(&self, ids: &[u64]) -> Result<Vec<ServerEnvelope>, Refusal> {
        let rows = self.0.backend_envelopes(ids).await?;
        if rows.len() < ids.len() {
            return Err(Refusal::ResponseTooLarge);
        }
        rows.into_iter().map(|row| stored(row.payload)).collect()
    }

    /// The envelopes are read a response's worth at a time, since their payloads may not fit in memory together.
    async fn metas(&self, ids: &[u64]) -> Result<Vec<EnvelopeMeta>, Refusal> {
        let mut metas = Vec::with_capacity(ids.len());
        while let Some(&next) = ids.get(metas.len()) {
            let rows = self.0.backend_envelopes(&ids[metas.len()..]).await?;
            if rows.first().is_none_or(|row| row.position.id != next) {
                return Err(Refusal::StoreFailed);
            }
            for (row, _) in
                rows.iter().zip(&ids[metas.len()..]).take_while(|(row, id)| row.position.id == **id)
            {
                metas.push(meta_of(row)?);
            }
        }
        Ok(metas)
    }
}

fn meta_of(row: &Envelope) -> Result<EnvelopeMeta, Refusal> {
    let meta = stored::<ServerEnvelope>(row.payload.clone())?.meta.ok_or(Refusal::StoreFailed)?;
    // Slices of the row would keep its payload in memory.
    stored(meta.encode_to_vec().into())
}
