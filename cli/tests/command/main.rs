//! Tests of the built executable that need no real deployment. The others are in
//! `host-tests/clients`.

#![cfg(unix)]
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod mock_server;
mod sandbox;

mod check;
mod checkouts;
mod files;
mod gate;
mod init;
mod sessions;
mod snapshots;
mod usage;
