//! Simulated agents and users for tests. They use only Doorward's HTTP interface, so the same code
//! drives a real host over a socket and the server crate on a virtual clock.

mod browser;
mod client;
mod flow;
pub mod partition_contract;
pub mod stored;
mod team;

pub use browser::{Browser, Page};
pub use client::{Client, Request, TestRequest, TestResponse};
pub use flow::{CALLBACK, CHALLENGE, Flow, FlowAttempt, VERIFIER};
pub use team::Team;
