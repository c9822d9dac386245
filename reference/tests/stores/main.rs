//! One suite for every store, and the tests that only one of them needs.
//!
//! The PostgreSQL runs are ignored unless asked for:
//! `.ci/with-postgres cargo test -p lockstep-reference --test stores -- --include-ignored`.

#![cfg(feature = "node")]

mod append;
mod backend;
mod feed;
mod harness;
mod postgres;
mod query;
mod reopen;
mod scan;
mod sqlite;
