//! A mock A2A agent with no access control. A task's id is the id of its first message.

use super::write_chunked_response;
use serde_json::{Value, json};
use tiny_http::Request;

/// Responds to a JSON-RPC `message`, or to a request for the agent card.
pub fn handle_request(request: Request, message: Value) {
    let build_response =
        |result| json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }).to_string();
    let sent = &message["params"]["message"];
    let id = sent["messageId"].as_str().unwrap_or_default();
    let task = json!({ "id": id, "contextId": sent["contextId"].as_str().map_or(format!("context of {id}"), String::from) });
    let body = match message["method"].as_str() {
        None if request.url() == "/.well-known/agent-card.json" => build_agent_card().to_string(),
        None => return write_chunked_response(request, "404 Not Found", &[]),
        Some("SendMessage") => build_response(json!({ "task": task })),
        Some("message/send") => build_response(task),
        Some("SendStreamingMessage") => {
            let update =
                json!({ "statusUpdate": { "taskId": id, "contextId": task["contextId"] } });
            let event = format!("data: {}\n\n", build_response(update));
            return write_chunked_response(
                request,
                "200 OK\r\nContent-Type: text/event-stream",
                &[&event, &event],
            );
        }
        Some("GetExtendedAgentCard") => build_response(build_agent_card()),
        Some(_) => build_response(message["params"].clone()),
    };
    write_chunked_response(request, "200 OK\r\nContent-Type: application/json", &[&body]);
}

fn build_agent_card() -> Value {
    json!({
        "name": "Echo",
        "supportedInterfaces": [
            { "url": "http://private.example.com/rest", "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0" },
            { "url": "http://private.example.com/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0" },
            { "url": "http://private.example.com/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "0.3" },
        ],
        "capabilities": { "streaming": true },
        "securitySchemes": { "private": {} },
        "skills": [{ "id": "echo", "securityRequirements": [{ "schemes": { "private": {} } }] }],
        "signatures": [{ "signature": "private" }],
    })
}
