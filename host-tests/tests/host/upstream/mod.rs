//! The mock upstream of the doors. Its HTTP service echoes the request or, under `/v1/act/`,
//! returns the unusual response that the path names.

mod a2a;
pub mod mcp;

use serde_json::{Map, Value, json};
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;
use tiny_http::{Request, Response, Server};

/// A server on a loopback port that serves HTTP, MCP and A2A, and records every request.
pub struct Upstream {
    pub origin: String,
    server: Arc<Server>,
    /// The `Doorward-Email` of each request, with its JSON-RPC method or else its HTTP method.
    request_log: Arc<Mutex<Vec<(String, String)>>>,
}

impl Upstream {
    /// Starts the server, which handles each request in its own thread.
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let upstream = Self {
            origin: format!("http://{}", server.server_addr()),
            server: server.clone(),
            request_log: Arc::default(),
        };
        let request_log = upstream.request_log.clone();
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let request_log = request_log.clone();
                thread::spawn(move || {
                    let mut body = String::new();
                    request.as_reader().read_to_string(&mut body).unwrap();
                    let message: Value = serde_json::from_str(&body).unwrap_or_default();
                    let email = Value::from(collect_headers(&request))["doorward-email"]
                        .as_str()
                        .unwrap_or_default()
                        .into();
                    request_log.lock().unwrap().push((
                        email,
                        message["method"].as_str().unwrap_or(request.method().as_str()).into(),
                    ));
                    match request.url().split('/').nth(1) {
                        Some("mcp") => mcp::handle_request(request, message),
                        Some("a2a" | ".well-known") => a2a::handle_request(request, message),
                        _ => handle_http_request(request, body),
                    }
                });
            }
        });
        upstream
    }

    /// Returns the number of requests whose `Doorward-Email` was `email`.
    pub fn count_calls_by(&self, email: &str) -> usize {
        self.list_methods_by(email).len()
    }

    /// Returns the methods of the requests whose `Doorward-Email` was `email`, in order of arrival.
    pub fn list_methods_by(&self, email: &str) -> Vec<String> {
        self.request_log
            .lock()
            .unwrap()
            .iter()
            .filter(|(caller, _)| caller == email)
            .map(|(_, method)| method.clone())
            .collect()
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn collect_headers(request: &Request) -> Map<String, Value> {
    let mut headers = Map::new();
    for header in request.headers() {
        let repeated =
            headers.insert(header.field.to_string().to_lowercase(), json!(header.value.as_str()));
        assert_eq!(repeated, None, "duplicate header {}", header.field);
    }
    headers
}

/// Sends each of `pieces` as its own chunk, 50 ms apart, until the client disconnects.
fn write_chunked_response(request: Request, head: &str, pieces: &[&str]) {
    let mut socket = request.into_writer();
    let head =
        format!("HTTP/1.1 {head}\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n");
    let chunks =
        pieces.iter().chain(&[""]).map(|piece| format!("{:x}\r\n{piece}\r\n", piece.len()));
    for (index, text) in [head].into_iter().chain(chunks).enumerate() {
        thread::sleep(Duration::from_millis(if index < 2 { 0 } else { 50 }));
        if socket.write_all(text.as_bytes()).and_then(|()| socket.flush()).is_err() {
            return;
        }
    }
}

fn handle_http_request(request: Request, body: String) {
    let Some(behavior) = request.url().strip_prefix("/v1/act/").map(String::from) else {
        let echo = json!({ "method": request.method().as_str(), "url": request.url(), "headers": collect_headers(&request), "body": body });
        let response = Response::from_string(echo.to_string()).with_chunked_threshold(usize::MAX);
        return request.respond(response).unwrap();
    };
    let host = collect_headers(&request)["host"].as_str().unwrap().to_owned();
    let mut socket = request.into_writer();
    let mut write =
        |text: &str| socket.write_all(text.as_bytes()).and_then(|()| socket.flush()).is_ok();
    let format_response = |head: &str, body: &str| {
        format!(
            "HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        )
    };
    match behavior.as_str() {
        "unauthorized" => {
            write(&format_response("401 Unauthorized\r\nWWW-Authenticate: Basic", ""))
        }
        "teapot" => write(&format_response("418 Teapot\r\nX-Brew: green", "short and stout")),
        "empty" => write("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"),
        "inward" => write(&format_response("302 Found\r\nLocation: /v1/evals?page=2", "")),
        "outward" => write(&format_response(
            "307 Temporary Redirect\r\nLocation: http://127.0.0.1:1/signed",
            "",
        )),
        "page" => write(&format_response(
            "200 OK\r\nContent-Type: text/html\r\nSet-Cookie: a=b\r\nClear-Site-Data: \"*\"\r\nContent-Security-Policy: script-src *",
            "<script>1</script>",
        )),
        "links" => write(&format_response(
            &format!(
                "200 OK\r\nLink: <http://{host}/v1/evals?page=2>; rel=next, </admin>; rel=up, <https://example.com/>; rel=help\r\nContent-Location: a\r\nLocation: /login"
            ),
            "",
        )),
        "accents" => write(&format_response(
            "200 OK\r\nContent-Disposition: attachment; filename=café.txt",
            "",
        )),
        "beyond" => write(&format_response("999 Beyond", "")),
        "garbage" => write("this is not HTTP\r\n\r\n"),
        "late" => {
            thread::sleep(Duration::from_secs(10));
            write(&format_response("200 OK", ""))
        }
        "events" => {
            write(
                "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n",
            );
            let tick = |_| {
                let sent = write("c\r\ndata: tick\n\n\r\n");
                thread::sleep(Duration::from_secs(1));
                sent
            };
            (0..90).all(tick) && write("0\r\n\r\n")
        }
        other => panic!("unknown behavior {other}"),
    };
}
