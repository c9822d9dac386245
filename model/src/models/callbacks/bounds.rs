//! How the bounds follow each other when a query sets some of them.

use super::{Bounds, Host};
use crate::define::Fitting;

pub(super) fn fit(fitting: &mut Fitting<Bounds>) {
    fit_groups(fitting);
    fit_welcome(fitting);
    warn_of_overlap(fitting);

    let Bounds { changes, welcome, empty_welcome, .. } = fitting.bounds;
    if changes == 0 && (empty_welcome || !welcome) {
        fitting.warn("no field ever has a value, so nothing is reported");
    }
}

/// A host that writes to the next group needs a second one.
fn fit_groups(fitting: &mut Fitting<Bounds>) {
    if fitting.bounds.host != Host::Cross || fitting.bounds.groups > 1 {
        return;
    }
    if fitting.is_given("groups") {
        fitting.warn("there is one group, so no callback writes to another");
    } else {
        fitting.bounds.groups = 2;
    }
}

/// An empty welcome is a welcome.
fn fit_welcome(fitting: &mut Fitting<Bounds>) {
    if fitting.bounds.welcome || !fitting.bounds.empty_welcome {
        return;
    }
    if !fitting.is_given("welcome") {
        fitting.bounds.welcome = true;
    } else if !fitting.is_given("empty_welcome") {
        fitting.bounds.empty_welcome = false;
    } else {
        fitting.refuse("empty_welcome=on needs welcome=on");
    }
}

/// Two reports can overlap only if a round ends while one is running.
fn warn_of_overlap(fitting: &mut Fitting<Bounds>) {
    let Bounds { overlap, host, stream, .. } = fitting.bounds;
    if overlap && host == Host::Listen && !stream {
        fitting.warn("no round ends during a report without a stream or a host that writes");
    } else if fitting.scenario.overlap && !overlap {
        fitting.warn("a second report has no room to start");
    }
}
