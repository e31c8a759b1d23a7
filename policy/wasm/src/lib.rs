//! Doorward's rules as a WebAssembly core module. docs/embedding.md describes the calling
//! convention.
//!
//! This crate only converts values, and every rule is in `doorward-policy`. A request passes
//! through `exports` → [`Engine::handle_request`] → `operations` → `response`.

#![no_std]

extern crate alloc;

mod args;
mod call;
#[cfg(target_family = "wasm")]
mod exports;
mod handles;
mod operations;
mod response;
#[cfg(target_family = "wasm")]
mod runtime;

use alloc::format;
use alloc::string::String;
use doorward_policy::strict_de::StrictValue;
use handles::HandleTable;
use response::{RequestError, Response};

/// The maximum size of a request, in bytes. It fits the largest configuration with its quotes
/// escaped.
pub const MAX_REQUEST: usize = 2 * doorward_policy::config::MAX_SIZE;

/// The state of one instance: its loaded policies and prepared credentials.
#[derive(Default)]
pub struct Engine {
    handles: HandleTable,
}

impl Engine {
    /// Creates an engine with no handles.
    pub const fn new() -> Self {
        Self { handles: HandleTable::new() }
    }

    /// Executes `request` and returns a JSON object. Invalid input returns an error object.
    pub fn handle_request(&mut self, request: &[u8]) -> String {
        self.execute_request(request).unwrap_or_else(Response::from).into_json()
    }

    fn execute_request(&mut self, text: &[u8]) -> Result<Response, RequestError> {
        if text.len() > MAX_REQUEST {
            return Err(RequestError::TooLarge);
        }
        let request = StrictValue::from_json(text).map_err(|error| {
            RequestError::InvalidInput(format!("the request is not valid JSON: {error}"))
        })?;
        request.check_members(&["op", "handle", "args"], &|key| key == "handle")?;
        let operation: String = args::read_argument(&request, "op")?;
        let handle: Option<u64> = args::read_argument(&request, "handle")?;
        let args = request.get("args").unwrap_or(&StrictValue::Null);
        operations::run_operation(
            &mut self.handles,
            &operation,
            handle.unwrap_or_default(),
            args,
            text.len(),
        )
    }
}
