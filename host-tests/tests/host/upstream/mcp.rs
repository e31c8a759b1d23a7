//! A mock MCP server, which requires a session under the 2025 revisions. It responds with JSON at
//! `/mcp/json`, and with SSE at `/mcp/events`.

use super::{collect_headers, write_chunked_response};
use serde_json::{Value, json};
use std::thread;
use std::time::Duration;
use tiny_http::Request;

const FIRST_PAGE: [&str; 3] = ["get_eval", "create_eval", "get_secrets"];
const SECOND_PAGE: [&str; 2] = ["unnamed", "get_runs"];
/// The id of the only session that the server issues.
pub const SESSION_ID: &str = "upstream.session";

/// Responds to `message`. Some tool names select a failure, and any other call is echoed.
pub fn handle_request(request: Request, message: Value) {
    let (headers, method) = (Value::from(collect_headers(&request)), request.method().to_string());
    let uses_sse = request.url().ends_with("events") || method == "GET";
    let is_stateless =
        headers["mcp-protocol-version"] == "2026-07-28" || request.url().ends_with("sessionless");
    let build_tool_list = |names: &[&str]| json!({ "tools": Vec::from_iter(names.iter().map(|name| json!({ "name": name }))), "cacheScope": "public" });
    let mut head = "200 OK".to_owned();
    let capabilities = json!({ "tools": {}, "resources": {}, "prompts": {} });
    let result = match (
        message["method"].as_str().unwrap_or(&method),
        message["params"]["name"].as_str().unwrap_or_default(),
    ) {
        _ if request.url().ends_with("sessionless") && message["method"] == "tools/call" => {
            return write_chunked_response(request, "400 Bad Request", &[]);
        }
        ("initialize", _) if request.url().ends_with("sessionless") => json!({}),
        ("initialize", _) => {
            head += &format!("\r\nMcp-Session-Id: {SESSION_ID}");
            json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities })
        }
        _ if !is_stateless && headers["mcp-session-id"] != SESSION_ID => {
            return write_chunked_response(request, "400 Bad Request", &["no session"]);
        }
        ("DELETE", _) => return write_chunked_response(request, "200 OK", &[]),
        _ if message["id"].is_null() && method == "POST" || message.get("result").is_some() => {
            return write_chunked_response(request, "202 Accepted", &[]);
        }
        (_, "get_endless") => {
            return write_chunked_response(
                request,
                "200 OK\r\nContent-Type: text/event-stream",
                &["data: {}\n\n"; 4000],
            );
        }
        (_, "get_mangled") => {
            return write_chunked_response(
                request,
                "200 OK\r\nContent-Type: text/event-stream",
                &["event: ping\ndata: alive\n\n", "data: {get_secrets\n\n"],
            );
        }
        (_, "get_429") => {
            return write_chunked_response(request, "429 Too Many Requests\r\nRetry-After: 7", &[]);
        }
        ("server/discover", _) => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities })
        }
        ("tools/list", _) if message["params"]["cursor"] == "2" => build_tool_list(&SECOND_PAGE),
        ("tools/list" | "GET", _) => {
            let mut page = build_tool_list(&FIRST_PAGE);
            page["nextCursor"] = json!("2");
            page["askedAs"] = message["id"].clone();
            page
        }
        (_, "get_401") => return write_chunked_response(request, "401 Unauthorized", &[]),
        (_, "get_403") => return write_chunked_response(request, "403 Forbidden", &[]),
        (_, "get_500") => {
            return write_chunked_response(
                request,
                "500 Internal Server Error",
                &["a stack trace"],
            );
        }
        (_, "get_moved") => {
            return write_chunked_response(
                request,
                "307 Temporary Redirect\r\nLocation: /elsewhere",
                &[],
            );
        }
        (_, "get_html") => {
            return write_chunked_response(request, "200 OK\r\nContent-Type: text/html", &["<p>"]);
        }
        (_, "get_broken") => {
            return write_chunked_response(
                request,
                "200 OK\r\nContent-Type: application/json",
                &["{"],
            );
        }
        (_, "get_late") => return thread::sleep(Duration::from_secs(8)),
        (_, "get_large") => json!({ "text": "x".repeat(5 << 20) }),
        _ => json!({ "received": message, "headers": headers, "url": request.url() }),
    };
    let response = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
    if !uses_sse {
        return write_chunked_response(
            request,
            &format!("{head}\r\nContent-Type: application/json"),
            &[&response.to_string()],
        );
    }
    // The stream has a comment, an empty event, a notification and a multi-line response. It is
    // split into two chunks between a CR and its LF.
    let data: String =
        format!("{response:#}").lines().map(|line| format!("data:{line}\r\n")).collect();
    let stream = format!(
        "\u{FEFF}: hello\r\nid: 1\r\ndata:\r\n\r\ndata: {{\"method\":\"notifications/progress\"}}\r\n\r\nid: 2\r\n{data}\r\n"
    );
    let split_index = stream.rfind("\r\n\r\n").unwrap() + 1;
    write_chunked_response(
        request,
        &format!("{head}\r\nContent-Type: text/event-stream"),
        &[&stream[..split_index], &stream[split_index..]],
    );
}
