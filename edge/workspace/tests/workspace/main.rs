//! Tests of the workspace over an in-memory store.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod memory;

mod asset_type;
mod diff;
mod limits;
mod model;
mod search;
mod snapshots;
mod staging;
mod transfer;
