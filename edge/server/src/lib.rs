//! Doorward's HTTP service, for any host.
//!
//! A host implements [`Host`], loads a [`Service`] once, and passes each request to
//! [`handle_request`].
//!
//! The modules are layers, which `tests/server/layers.rs` lists and enforces.

mod accounts;
mod api;
mod app;
mod auth;
mod builtin;
mod console;
mod context;
mod error;
mod gateway;
mod host;
mod html;
mod http;
mod keys;
mod log;
mod memory;
mod oauth;
mod oauth_client;
mod openapi;
mod paths;
mod routes;
mod settings;
mod sign_in;
mod token;
mod workspace;

pub use app::{Service, handle_request, reject_unreadable_request};
pub use doorward_store::InternalError;
#[cfg(feature = "reflection")]
pub use error::ERROR_CODE_NAMES;
pub use host::body::{Body, ChunkStream, MAX_CHUNK_BYTES};
pub use host::{Host, LogLevel, Request, Response};
pub use settings::StartupError;
