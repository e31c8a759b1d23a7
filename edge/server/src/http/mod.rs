//! The HTTP layer: routing, extractors, responses and error formats.

pub mod buffer;
pub mod cors;
pub mod encoding;
pub mod error_response;
pub mod extract;
pub mod https;
pub mod response;
pub mod router;
