//! One case's view of the backend. Its topics are fresh, so it knows all that they hold, and can check any read.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;
use std::time::Duration;

use lockstep_reference::backend::Mark;
use lockstep_reference::subscribe::Topic;
use lockstep_reference::wire::backend::publish_error::Reason;
use lockstep_reference::wire::backend::{
    ClientEnvelope, EnvelopeMeta, LimitsConfiguration, QueryResponse, ServerEnvelope, publish_error,
};
use tokio::time::{Instant, sleep};
use tonic::transport::Endpoint;
use tonic::{Code, Status};

use super::BackendTester;
use super::api::{Answer, Api, LEAST_DELAY};
use crate::areas::backend::Log;
use crate::areas::subscribe::wire::name;
use crate::harness::json::Id;
use crate::harness::{Judged, Stop, require};
use crate::live::node::target::describe;

pub(super) struct Rig {
    pub(super) api: Api,
    pub(super) limits: LimitsConfiguration,
    pub(super) pong_wait: Option<Duration>,
    pub(super) log: Log,
    stored: BTreeMap<u64, ServerEnvelope>,
    /// Set if a stream has ended for a reason that another try may not meet.
    pub(super) retry_after: OnceLock<Duration>,
}

impl Rig {
    pub(super) fn new(
        endpoint: &Endpoint,
        limits: LimitsConfiguration,
        settings: &BackendTester,
    ) -> Self {
        Self {
            api: Api::new(endpoint, settings.timeout),
            limits,
            pong_wait: settings.pong_wait,
            log: Log::default(),
            stored: BTreeMap::new(),
            retry_after: OnceLock::new(),
        }
    }

    pub(super) async fn publish(
        &mut self,
        envelopes: &[ClientEnvelope],
    ) -> Judged<Vec<EnvelopeMeta>> {
        self.publish_under("BKD-11", envelopes).await
    }

    /// A refusal breaks `rule`.
    pub(super) async fn publish_under(
        &mut self,
        rule: &'static str,
        envelopes: &[ClientEnvelope],
    ) -> Judged<Vec<EnvelopeMeta>> {
        let metas = accepted(self.api.publish(envelopes).await, rule, "a valid publish")?;
        self.note(envelopes, &metas)?;
        Ok(metas)
    }

    /// Gives its id.
    pub(super) async fn publish_one(&mut self, envelope: ClientEnvelope) -> Judged<u64> {
        Ok(self.publish(&[envelope]).await?[0].mark().id)
    }

    /// Publishes any number, in requests that are within the limits.
    pub(super) async fn publish_many(&mut self, envelopes: &[ClientEnvelope]) -> Judged {
        for batch in envelopes.chunks(250.min(self.limits.max_publish_topics as usize)) {
            self.publish(batch).await?;
        }
        Ok(())
    }

    /// Takes in the answer to a publish.
    pub(super) fn note(&mut self, envelopes: &[ClientEnvelope], metas: &[EnvelopeMeta]) -> Judged {
        require!(
            envelopes.len() == metas.len(),
            "BKD-8",
            [envelopes.len(), metas.len()],
            "the number of metas is wrong"
        );
        for (envelope, meta) in envelopes.iter().zip(metas) {
            let mark = meta.mark();
            let id = mark.id;
            require!((1..1 << 63).contains(&id), "BKD-1", "an envelope gets the id {id}");
            let new = ServerEnvelope { meta: Some(meta.clone()), envelope: Some(envelope.clone()) };
            let known = self.stored.entry(id).or_insert_with(|| new.clone());
            require!(known.envelope == new.envelope, "BKD-1", "two envelopes get the id {id}");
            require!(known.meta == new.meta, "BKD-9", "a duplicate of id {id} gets other metadata");
            self.log.insert((&mark).into());
        }
        Ok(())
    }

    /// Checks an envelope that a read has given against its publish.
    pub(super) fn check(&self, read: &ServerEnvelope) -> Judged<Mark> {
        let mark = read.meta.clone().unwrap_or_default().mark();
        let id = mark.id;
        let Some(stored) = self.stored.get(&id) else {
            let is_known = self.stored.values().any(|stored| stored.envelope == read.envelope);
            let rule = if is_known { "BKD-1" } else { "BKD-7" };
            return Err(Stop::breach(
                rule,
                format!("a read gives the id {id}, which no publish was answered with"),
            ));
        };
        require!(
            read.envelope == stored.envelope,
            "BKD-6",
            "id {id} is read with another payload than it was published with"
        );
        require!(
            read.meta == stored.meta,
            "BKD-6",
            "id {id} is read with other metadata than its publish was answered with"
        );
        Ok(mark)
    }

    /// Makes a Query, whose page must have this size unless there are fewer. A fault of its size breaks `rule`.
    pub(super) async fn page(
        &self,
        cursors: &[Mark],
        limit: u32,
        size: usize,
        rule: &'static str,
    ) -> Judged<Vec<Mark>> {
        let QueryResponse { envelopes, continuation } =
            accepted(self.api.query(cursors, limit).await, rule, "a valid Query")?;
        let mut floors = HashMap::<&Topic, u64>::new();
        for Mark { topic, id } in cursors {
            let floor = floors.entry(topic).or_insert(*id);
            *floor = (*floor).min(*id);
        }
        let eligible: usize =
            floors.iter().map(|(topic, &floor)| self.above(topic, floor).len()).sum();

        let mut page = Vec::new();
        for envelope in &envelopes {
            let mark = self.check(envelope)?;
            let id = mark.id;
            let Some(floor) = floors.get_mut(&mark.topic) else {
                return Err(Stop::breach(
                    "BKD-14",
                    format!("id {id} is of a topic that was not asked for"),
                ));
            };
            let next = self.above(&mark.topic, *floor).first().copied();
            require!(
                next == Some(Id(id)),
                rule,
                [next, Id(id)],
                "a page does not go on with a topic's next envelope"
            );
            *floor = id;
            page.push(mark);
        }
        // A page may be short, but `has_more` must then not say that it is the last.
        let has_more = continuation.is_some_and(|continuation| continuation.has_more);
        let sizes = eligible.min(1)..=eligible.min(size);
        require!(
            sizes.contains(&page.len()),
            rule,
            [sizes.end(), page.len()],
            "a page has the wrong size"
        );
        require!(
            has_more || page.len() == eligible,
            rule,
            [eligible, page.len()],
            "a page lacks envelopes, and says that it is the last"
        );
        require!(
            has_more == (eligible > size),
            rule,
            [eligible > size, has_more],
            "`has_more` is wrong"
        );
        Ok(page)
    }

    /// Reads topics to their end, so many at a time.
    pub(super) async fn read_all(
        &self,
        mut cursors: Vec<Mark>,
        limit: u32,
        rule: &'static str,
    ) -> Judged<Vec<Mark>> {
        let limit = limit.min(self.limits.max_query_limit);
        let mut all = Vec::new();
        loop {
            let page = self.page(&cursors, limit, limit as usize, rule).await?;
            if page.is_empty() {
                return Ok(all);
            }
            for mark in page {
                for cursor in cursors.iter_mut().filter(|cursor| cursor.topic == mark.topic) {
                    cursor.id = mark.id;
                }
                all.push(mark);
            }
        }
    }

    /// Checks that Query finds on a topic exactly what was published to it with success.
    pub(super) async fn verify(&self, topic: &Topic, rule: &'static str) -> Judged<usize> {
        Ok(self.read_all(vec![Mark { topic: topic.clone(), id: 0 }], 100, rule).await?.len())
    }

    pub(super) fn above(&self, topic: &Topic, id: u64) -> &[Id] {
        self.log.above(&topic.as_bytes().into(), Id(id))
    }

    pub(super) fn head(&self, topic: &Topic) -> u64 {
        self.log.head(&topic.as_bytes().into()).0
    }

    /// Waits until a replica, if there is one, has all that was published to these topics.
    pub(super) async fn await_replica(&self, topics: &[Topic]) -> Judged {
        let deadline = Instant::now() + self.api.timeout;
        for topic in topics {
            loop {
                let newest = accepted(
                    self.api.newest(std::slice::from_ref(topic), false).await,
                    "BKD-18",
                    "a valid QueryNewest",
                )?;
                let found = newest
                    .results
                    .first()
                    .and_then(|it| it.meta.as_ref())
                    .map_or(0, |meta| meta.mark().id);
                let head = self.head(topic);
                if found == head {
                    break;
                }
                require!(
                    Instant::now() < deadline,
                    "BKD-18",
                    [Id(head), Id(found)],
                    "QueryNewest never gives a topic's head"
                );
                sleep(LEAST_DELAY).await;
            }
        }
        Ok(())
    }

    /// Publishes what must be refused for this reason, and at this index.
    pub(super) async fn refuse(
        &self,
        envelopes: &[ClientEnvelope],
        (reason, index): (Reason, Option<u32>),
        rule: &'static str,
        what: &str,
    ) -> Judged {
        let status = refused(self.api.publish(envelopes).await, Code::InvalidArgument, rule, what)?;
        let Some(error) = publish_error(&status) else {
            return Err(Stop::breach(
                "BKD-10",
                format!("the refusal of {what} carries no PublishError"),
            ));
        };
        let [expected, given] = [reason, error.reason()].map(|reason| reason.as_str_name());
        require!(
            expected == given,
            "BKD-10",
            [expected, given],
            "the refusal of {what} has the wrong reason"
        );
        require!(
            index == error.index,
            "BKD-10",
            [index, error.index],
            "the refusal of {what} has the wrong index"
        );
        Ok(())
    }
}

pub(super) fn accepted<T>(answer: Answer<T>, rule: &'static str, what: &str) -> Judged<T> {
    answer?.map_err(|status| Stop::breach(rule, format!("{what} fails with {}", describe(&status))))
}

pub(super) fn refused<T>(
    answer: Answer<T>,
    code: Code,
    rule: &'static str,
    what: &str,
) -> Judged<Status> {
    let Err(status) = answer? else {
        return Err(Stop::breach(rule, format!("{what} is accepted")));
    };
    require!(
        status.code() == code,
        "BKD-32",
        [name(code), describe(&status)],
        "{what} is refused with the wrong status"
    );
    Ok(status)
}
