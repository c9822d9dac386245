//! The Subscribe session against `spec/subscribe.md`. A scenario is named for its requirement.

mod capture;
mod delivery;
mod endings;
mod generators;
mod harness;
mod limits;
mod oracle;
mod properties;
mod reads;
mod requests;
