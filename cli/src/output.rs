//! Printing that the commands share.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
#[cfg(feature = "live")]
pub(crate) use lockstep_model::cli::naming;
pub(crate) use lockstep_model::cli::{Stdout, save};
pub(crate) use lockstep_model::internals::{bounds_text, count};

/// Progress on standard error, drawn only on a terminal. 0 steps means that their number is unknown.
pub(crate) fn progress(what: &'static str, steps: usize) -> ProgressBar {
    let of = if steps == 0 { "" } else { "/{len}" };
    let style =
        ProgressStyle::with_template(&format!("{{spinner}} {{msg}} {{pos}}{of} ({{elapsed}})"));
    let bar = ProgressBar::new(steps as u64).with_message(what);
    bar.set_style(style.expect("the template is well formed"));
    bar.enable_steady_tick(Duration::from_millis(120));
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}
