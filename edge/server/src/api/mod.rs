//! Doorward's own JSON API.

pub mod admin;
#[cfg(feature = "cell-contract")]
pub mod contract;
pub mod guard;
pub mod health;
pub mod me;
pub mod repository;
pub mod workspace;
