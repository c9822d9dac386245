//! How a run is ended early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Ends a run from another thread, or from its `progress` callback. The run gives up the case in
/// progress, and reports those before it. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Asks the run to end.
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether that has been asked.
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Returns once it has been. A signal handler can only set the flag, so this polls.
    #[cfg(feature = "live")]
    pub(crate) async fn requested(&self) {
        while !self.is_requested() {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }
}

/// Setting the flag requests the interrupt, as a signal handler may.
impl From<Arc<AtomicBool>> for Interrupt {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}
