//! A mock deployment on loopback, whose responses a test can override.

use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;
use tiny_http::{Header, Response, Server};

/// The access token that the mock issues.
pub const TOKEN: &str = "the-secret-token";

/// A running mock server, which records every request.
pub struct MockServer {
    pub origin: String,
    requests: Arc<Mutex<Vec<RecordedRequest>>>,
}

/// One request that the mock received.
#[derive(Clone, Debug)]
pub struct RecordedRequest {
    pub target: String,
    pub authorization: Option<String>,
    pub body: String,
    pub received_at: Instant,
}

/// A status code, a body and an optional header line. A string body is sent as plain text, not as
/// JSON.
pub type MockResponse = (u16, Value, Option<String>);

impl MockServer {
    /// Starts a server that calls `handler` with each request target. If `handler` returns `None`,
    /// the server responds like a deployment whose user approves immediately.
    pub fn start(mut handler: impl FnMut(&str) -> Option<MockResponse> + Send + 'static) -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let mock =
            Self { origin: format!("http://{}", server.server_addr()), requests: Arc::default() };
        let (origin, requests) = (mock.origin.clone(), mock.requests.clone());
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let (target, received_at) = (request.url().to_owned(), Instant::now());
                let header =
                    request.headers().iter().find(|header| header.field.equiv("authorization"));
                let authorization = header.map(|header| header.value.to_string());
                let body = std::io::read_to_string(request.as_reader()).unwrap();
                let (status, response_body, header) = handler(&target)
                    .unwrap_or_else(|| (200, build_default_body(&origin, &target), None));
                requests.lock().unwrap().push(RecordedRequest {
                    target,
                    authorization,
                    body,
                    received_at,
                });
                let text =
                    response_body.as_str().map_or_else(|| response_body.to_string(), String::from);
                let mut response = Response::from_string(text).with_status_code(status);
                header
                    .into_iter()
                    .for_each(|line| response.add_header(line.parse::<Header>().unwrap()));
                request.respond(response).unwrap();
            }
        });
        mock
    }

    /// Starts a server with only the default responses.
    pub fn start_default() -> Self {
        Self::start(|_| None)
    }

    /// Returns the recorded requests whose targets start with `prefix`.
    pub fn list_requests(&self, prefix: &str) -> Vec<RecordedRequest> {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|request| request.target.starts_with(prefix)).cloned().collect()
    }
}

/// Returns the body of the default response for `target`.
pub fn build_default_body(origin: &str, target: &str) -> Value {
    match target {
        "/.well-known/oauth-authorization-server" => {
            json!({ "issuer": origin, "scopes_supported": ["admin:keys", "repo:link", "other"] })
        }
        "/oauth/device/authorization" => json!({
            "device_code": "the-device-code",
            "user_code": "BCDF-GHJK",
            "verification_uri_complete": format!("{origin}/agent/setup?user_code=BCDF-GHJK"),
            "expires_in": 60,
            "interval": 1,
        }),
        "/oauth/token" => json!({ "access_token": TOKEN }),
        "/api/me" => json!({
            "user": { "email": "ada@example.com" },
            "organization": { "name": "Acme", "role": "owner" },
            "credential": {
                "kind": "cli_session",
                "scopes": ["admin:keys", "context:assets", "repo:link"],
                "expires_at": "2030-01-01T00:00:00.000Z",
            },
        }),
        _ => json!({ "change": 1, "review_url": origin }),
    }
}
