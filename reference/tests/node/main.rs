//! The node, over loopback sockets.
#![cfg(feature = "node")]

mod backend;
mod budget;
mod d14n;
mod faults;
mod harness;
mod identity;
mod limits;
mod rigged;
mod service;
mod v3;
mod xip;
