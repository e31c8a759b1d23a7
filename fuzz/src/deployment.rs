//! A test fixture: the server with `fuzz/doorward.toml`, an owner and an approved credential.

use crate::lenient_json;
use crate::memory_host::{MemoryHost, RecordedResponse};
use host_tests::{Browser, Client, Flow, TestRequest};
use http::{HeaderName, HeaderValue};
use std::rc::Rc;

/// The configuration that all targets share.
pub const CONFIG: &str = include_str!("../doorward.toml");
/// The scopes of the fixture's credential.
pub const SCOPES: &str = "agent:execute agent:read read";

/// A server on a `MemoryHost`, with a signed-in `owner` and the `token` of a credential.
pub struct Deployment {
    pub host: Rc<MemoryHost>,
    pub client: Client,
    pub owner: Browser,
    pub token: String,
}

thread_local! {
    /// The fixture for targets that need no further set-up.
    pub static DEPLOYMENT: Deployment = Deployment::new();
}

impl Deployment {
    /// Starts the server, obtains a credential through the device grant, and saves that state.
    pub fn new() -> Self {
        let host = MemoryHost::load(CONFIG, &[]).unwrap();
        let client = host.create_client();
        let owner = Browser::new_owner(&client);
        let token = Flow::Device.obtain_token(&owner, SCOPES);
        host.save_state();
        Self { host, client, owner, token }
    }

    /// Restores the saved state, and sends `call` with the credential unless it has its own.
    pub fn send(&self, call: TestRequest) -> RecordedResponse {
        self.host.restore_state();
        let mut request = call.request;
        let bearer = format!("Bearer {}", self.token).parse().unwrap();
        request.headers_mut().entry("authorization").or_insert(bearer);
        self.host.send(request)
    }

    /// Builds a POST to `door` from `input`: any number of `name: value` lines, then a JSON body.
    pub fn build_post_request(&self, door: &str, mut input: &[u8]) -> TestRequest {
        let mut call = self.client.post(door, "application/json", []);
        while let Some((name, value, rest)) = parse_header_line(input) {
            call.request.headers_mut().append(name, value);
            input = rest;
        }
        *call.request.body_mut() = input.into();
        call
    }
}

fn parse_header_line(input: &[u8]) -> Option<(HeaderName, HeaderValue, &[u8])> {
    let (name, rest) = split_once(input, b':')?;
    let (value, rest) = split_once(rest, b'\n')?;
    Some((name.try_into().ok()?, value.trim_ascii().try_into().ok()?, rest))
}

/// Splits `input` at the first `separator`.
pub fn split_once(input: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let index = input.iter().position(|byte| *byte == separator)?;
    Some((&input[..index], &input[index + 1..]))
}

/// Returns the body of `call` without the byte order mark, which Doorward strips.
pub fn get_message_body(call: &TestRequest) -> Vec<u8> {
    let body = call.request.body();
    body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body).into()
}

impl RecordedResponse {
    /// Returns whether the body is a JSON-RPC response with a `result`.
    pub fn has_result(&self) -> bool {
        !lenient_json::find_values(&self.body, &["result"]).is_empty()
    }

    /// Asserts that this is a JSON response with the id in `request_body`. The upstream must be
    /// healthy, because a 5xx status fails the assertion.
    pub fn assert_valid_rpc_response(&self, request_body: &[u8]) {
        assert!(self.status < 500, "{}", String::from_utf8_lossy(&self.body));
        assert!(
            self.status == 202 || lenient_json::parse_members(&self.body).is_some(),
            "the body is not JSON"
        );
        let id = lenient_json::find_values(&self.body, &["id"]);
        if self.has_result() || id.iter().any(|id| id != "null") {
            assert_eq!(
                id,
                lenient_json::find_values(request_body, &["id"]),
                "the response id is not the request id"
            );
        }
    }
}
