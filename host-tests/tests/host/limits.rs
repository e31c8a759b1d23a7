//! Tests of input at and above the limits in docs/limits.md, for each way in which a body is read.

use crate::deployment::Deployment;
use host_tests::{Browser, Client, Flow, TestRequest};
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const DEFAULT_BODY_LIMIT: usize = 64 << 10;
const STAGE_PATH: &str = "/api/projects/default/workspace/changes";
const IMPORT_PATH: &str = "/api/projects/default/workspace/import";

const CONFIG: &str = concat!(
    include_str!("../../../doorward.toml"),
    r#"
    [doors."/tools"]
    kind = "mcp"
    upstream = "http://127.0.0.1:1/mcp/json"
    tools."get_*" = { scope = "eval:read", cost = "read" }

    [doors."/relay"]
    kind = "a2a"
    upstream = "http://127.0.0.1:1/a2a"
    "#
);

/// The `(path, media type, limit in bytes)` of one route for each way in which a body is read.
const BODY_LIMITS: [(&str, &str, usize); 13] = [
    ("/oauth/token", FORM, DEFAULT_BODY_LIMIT),
    ("/auth/sign-in", FORM, DEFAULT_BODY_LIMIT),
    ("/agent/setup", FORM, DEFAULT_BODY_LIMIT),
    ("/oauth/register", JSON, DEFAULT_BODY_LIMIT),
    ("/api/doorward/gate", JSON, DEFAULT_BODY_LIMIT),
    ("/api/mcp", JSON, DEFAULT_BODY_LIMIT),
    ("/api/mcp/docs", JSON, DEFAULT_BODY_LIMIT),
    ("/api/a2a", JSON, DEFAULT_BODY_LIMIT),
    ("/mcp", JSON, 2 << 20),
    (STAGE_PATH, JSON, 2 << 20),
    (IMPORT_PATH, JSON, 2 << 20),
    ("/tools", JSON, 4 << 20),
    ("/relay", JSON, 4 << 20),
];

struct Agent {
    client: Client,
    token: String,
}

impl Agent {
    fn post(&self, path: &str, media_type: &str, body: impl Into<Vec<u8>>) -> TestRequest {
        let request = self.client.post(path, media_type, body);
        if path.starts_with("/oauth") { request } else { request.bearer_auth(&self.token) }
    }
}

/// Sends the head of `request` with the extra header `framing`, and then `pieces` of a body until
/// the response arrives. Returns the status and the number of body bytes sent. It uses a raw
/// socket, because an ordinary client fails if the server responds before reading the whole body.
fn send_raw(request: &TestRequest, framing: &str, pieces: &[&[u8]]) -> (u16, usize) {
    let (uri, headers) = (request.request.uri(), request.request.headers());
    let host = uri.authority().unwrap().as_str();
    let mut head = format!("POST {} HTTP/1.1\r\nhost: {host}\r\n{framing}\r\n", uri.path());
    for (name, value) in headers {
        head += &format!("{name}: {}\r\n", value.to_str().unwrap());
    }
    let mut socket = &TcpStream::connect(host).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    socket.write_all((head + "\r\n").as_bytes()).unwrap();
    thread::scope(|scope| {
        let sent = scope.spawn(move || {
            let written = pieces.iter().take_while(|piece| socket.write_all(piece).is_ok());
            written.map(|piece| piece.len()).sum()
        });
        let mut line = String::new();
        let read = BufReader::new(socket).read_line(&mut line);
        socket.shutdown(Shutdown::Both).ok();
        let status =
            line.split(' ').nth(1).unwrap_or_else(|| panic!("no status line from {uri}: {read:?}"));
        (status.parse().unwrap(), sent.join().unwrap())
    })
}

fn encode_chunk(length: usize) -> Vec<u8> {
    format!("{length:x}\r\n{}\r\n", " ".repeat(length)).into()
}

fn assert_body_limits(agent: &Agent) {
    const CHUNKED: &str = "transfer-encoding: chunked";
    for (path, media_type, limit) in BODY_LIMITS {
        let request = agent.post(path, media_type, "");
        let chunked =
            |length| send_raw(&request, CHUNKED, &[&encode_chunk(length), &encode_chunk(0)]).0;
        let at_limit = agent.post(path, media_type, " ".repeat(limit)).send().status;
        assert!(at_limit < 500 && at_limit != 413, "{path} returned {at_limit}");
        assert_eq!([chunked(limit), chunked(limit + 1)], [at_limit, 413], "{path}");
        // No body is sent, so `Content-Length` alone must cause the rejection.
        for length in [limit as u64 + 1, 1 << 40] {
            assert_eq!(
                send_raw(&request, &format!("content-length: {length}"), &[]).0,
                413,
                "{path}"
            );
        }
        // This body has no final chunk, and is larger than all socket buffers together.
        let (status, sent) =
            send_raw(&request, CHUNKED, &[&*encode_chunk(DEFAULT_BODY_LIMIT); 4096]);
        assert!(
            status == 413 && sent < 4096 * DEFAULT_BODY_LIMIT,
            "{path} returned {status} after {sent} bytes"
        );
    }
}

fn assert_nesting_limits(agent: &Agent) {
    let rpc = |method: &str, params| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let tool = |name, arguments| rpc("tools/call", json!({ "name": name, "arguments": arguments }));
    let send = |data| {
        let parts = json!([{ "kind": "data", "data": data }]);
        rpc("message/send", json!({ "message": { "messageId": "m", "parts": parts } }))
    };
    let content = json!({ "title": "@" });
    let upsert = json!({ "op": "upsert_asset", "asset_type": "knowledge_page", "base_version": 0, "content": content });
    let operations = json!({ "operations": [upsert] });
    let asset = json!({ "asset_id": "a", "asset_type": "knowledge_page", "content": content });
    // The nested value replaces `@`. The response to the deepest nesting must contain `expected`.
    for (path, template, expected) in [
        ("/oauth/register", json!({ "redirect_uris": "@" }), "recursion limit"),
        ("/oauth/identity", json!({ "type": "service_auth", "extra": "@" }), "recursion limit"),
        ("/api/doorward/gate", json!({ "organization": "a", "cases": "@" }), "recursion limit"),
        (STAGE_PATH, operations.clone(), "recursion limit"),
        (IMPORT_PATH, json!({ "release": 1, "assets": [asset], "links": [] }), "recursion limit"),
        ("/mcp", tool("stage", operations), "recursion limit"),
        ("/mcp", json!({ "jsonrpc": "2.0", "id": "@", "method": "ping" }), "id must be"),
        ("/mcp", rpc("initialize", json!({ "capabilities": "@" })), "serverInfo"),
        ("/api/mcp", tool("project_plan", json!({ "extra": "@" })), "\"result\""),
        ("/api/mcp/docs", tool("search", json!({ "query": "@" })), "Invalid arguments"),
        ("/api/a2a", send(json!({ "cases": [{ "role": "@" }] })), "cases[0].role"),
        ("/tools", tool("other", json!({ "extra": "@" })), "unknown tool"),
        ("/relay", rpc("tasks/get", json!({ "id": "a", "metadata": "@" })), "task not found"),
    ] {
        for (open, close) in [("[", "]"), (r#"{"":"#, "}")] {
            let send_nested = |depth: usize| {
                let nested = format!("{}0{}", open.repeat(depth), close.repeat(depth));
                let body = template.to_string().replace("\"@\"", &nested);
                let response = agent.post(path, JSON, body).send();
                assert!(response.status < 500, "{path} at depth {depth}: {response:?}");
                response.text
            };
            // Near the parser's recursion limit, a value can parse in the server and be too deep
            // for a partition.
            [12, 122, 124, 126].into_iter().for_each(|depth| drop(send_nested(depth)));
            let text = send_nested(if open == "[" { 30_000 } else { 12_000 });
            assert!(text.contains(expected), "{path}: {text}");
        }
    }
    let brackets = format!("a{}=1&", "[b]".repeat(10_000)) + &"a[]=1&".repeat(5000);
    agent.post("/oauth/token", FORM, brackets).send().assert_error(
        400,
        "invalid_request",
        "grant_type",
    );
}

/// Checks all the limits in one test, because each deployment takes seconds to start.
#[test]
fn input_over_limits_is_rejected_without_crash() {
    let (server, client) = Deployment::start(CONFIG);
    let scopes = "eval:read context:assets agent:read agent:execute repo:link";
    let agent =
        Agent { token: Flow::Device.obtain_token(&Browser::new_owner(&client), scopes), client };
    assert_body_limits(&agent);
    assert_nesting_limits(&agent);
    let url = |length: usize| agent.client.get(&format!("{:a<length$}", "/auth.md?")).send();
    url(16 << 10).assert_status(200);
    url((16 << 10) + 1).assert_error(414, "URI_TOO_LONG", "16384");
    let headers = Vec::from_iter((0..257).map(|index| format!("x-{index}: a"))).join("\r\n");
    assert_eq!(send_raw(&agent.post("/tools", JSON, ""), &headers, &[]).0, 431);
    agent.client.get_me(&agent.token).assert_status(200);
    assert!(
        !server.read_log().contains("RuntimeError") && !server.read_log().contains("wasm trap")
    );
}
