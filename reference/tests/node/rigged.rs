//! A store in memory whose calls a test can hold, fail and count.

use std::sync::Arc;

use async_trait::async_trait;
use lockstep_reference::node::store::{self, Draft, Feed, Query, Store, StoreError};
use lockstep_reference::subscribe::{Binding, Cursor, Envelope, Row, Scan};
use tokio::sync::watch;

pub(crate) struct Rigged {
    pub(crate) inner: Arc<dyn Store>,
    pub(crate) scans: Valve,
    pub(crate) appends: Valve,
}

impl Rigged {
    pub(crate) async fn open() -> (Arc<Self>, Feed) {
        let (inner, feed) = store::open(None).await.unwrap();
        (Arc::new(Self { inner, scans: Valve::default(), appends: Valve::default() }), feed)
    }
}

#[async_trait]
impl Store for Rigged {
    async fn append(
        &self,
        binding: Binding,
        sequence: u32,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Option<Envelope>>, StoreError> {
        self.appends.pass().await?;
        self.inner.append(binding, sequence, drafts).await
    }

    async fn ceiling(&self, binding: Binding) -> Result<Cursor, StoreError> {
        self.inner.ceiling(binding).await
    }

    async fn scan(&self, binding: Binding, scan: &Scan) -> Result<(Vec<Row>, bool), StoreError> {
        self.scans.pass().await?;
        self.inner.scan(binding, scan).await
    }

    async fn query(&self, binding: Binding, query: Query) -> Result<Vec<Envelope>, StoreError> {
        self.inner.query(binding, query).await
    }
}

#[derive(Default)]
pub(crate) struct Valve(watch::Sender<Calls>);

#[derive(Default)]
pub(crate) struct Calls {
    /// All calls so far.
    pub(crate) begun: usize,
    /// Those that are being held, and have not been abandoned.
    pub(crate) waiting: usize,
    held: bool,
    failures: Vec<StoreError>,
}

impl Valve {
    pub(crate) fn hold(&self) {
        self.0.send_modify(|calls| calls.held = true);
    }

    pub(crate) fn release(&self) {
        self.0.send_modify(|calls| calls.held = false);
    }

    pub(crate) fn fail(&self, times: usize, error: StoreError) {
        self.0.send_modify(|calls| calls.failures = vec![error; times]);
    }

    pub(crate) fn begun(&self) -> usize {
        self.0.borrow().begun
    }

    pub(crate) async fn until(&self, condition: impl FnMut(&Calls) -> bool) {
        crate::harness::soon(self.0.subscribe().wait_for(condition)).await.unwrap();
    }

    async fn pass(&self) -> Result<(), StoreError> {
        struct Waiting<'a>(&'a Valve);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.0.send_modify(|calls| calls.waiting -= 1);
            }
        }

        let mut failure = None;
        self.0.send_modify(|calls| {
            calls.begun += 1;
            calls.waiting += 1;
            failure = calls.failures.pop();
        });
        let _waiting = Waiting(self);
        self.0.subscribe().wait_for(|calls| !calls.held).await.unwrap();
        failure.map_or(Ok(()), Err)
    }
}
