//! Tests of the server on in-memory partitions and virtual time. They cover what a real host cannot
//! be made to do: advance by days, fail at a chosen call, and expose its records.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test fails by panicking")]

mod fixture_scenario;
mod mock_host;

mod access_tokens;
mod configuration;
mod console;
mod doc_links;
mod documents;
mod door_log;
mod expiry;
mod fault_injection;
mod flood;
mod gateway;
mod http_door;
mod https;
mod layers;
mod leases;
mod limits;
mod lists;
mod log;
mod oauth;
mod rechecks;
mod renames;
mod repository;
mod retries;
mod settings;
mod sign_in;
mod snapshots;
mod storage_failures;
mod storage_protocol;
mod stored;
mod workspace;
