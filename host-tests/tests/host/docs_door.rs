//! Tests of the built-in MCP server for documentation.

use crate::deployment::{CONFIG, Deployment};
use crate::mcp_door::assert_rpc_error;
use host_tests::Client;
use serde_json::{Value, json};

const DOOR: &str = "/api/mcp/docs";

fn call_tool(client: &Client, tool: &str, arguments: Value) -> Value {
    client
        .post_rpc(DOOR, "tools/call", json!({ "name": tool, "arguments": arguments }))
        .send()
        .assert_status(200)
        .json()["result"]
        .take()
}

#[test]
fn anonymous_caller_can_search_and_read_docs() {
    let (_server, client) = Deployment::get_shared();
    let initialize_response = client
        .post_rpc(DOOR, "initialize", json!({}))
        .bearer_auth("any token is ignored")
        .send()
        .assert_status(200);
    assert_eq!(
        initialize_response.json()["result"]["capabilities"],
        json!({ "tools": {}, "resources": {} })
    );
    let best = call_tool(&client, "search", json!({ "query": "REVOCATION?" }))["structuredContent"]
        ["results"][0]
        .take();
    assert_eq!([&best["page"], &best["section"]], ["credentials", "Revocation"]);
    let text = include_str!("../../../docs/credentials.md");
    assert_eq!(
        call_tool(&client, "read", json!({ "page": "Credentials.md" }))["structuredContent"]["text"],
        text
    );
    assert_eq!(
        client
            .post_rpc(DOOR, "resources/read", json!({ "uri": best["uri"] }))
            .send()
            .get_string("/result/contents/0/text"),
        text
    );
    assert_rpc_error(
        client.post_rpc(DOOR, "resources/read", json!({ "uri": "docs://pages/../secret" })).send(),
        200,
        -32602,
    );
    for (arguments, expected) in [
        (json!({ "page": "none" }), "The pages are: a2a,"),
        (json!({ "name": "limits" }), "expected `page`"),
    ] {
        let result = call_tool(&client, "read", arguments);
        assert!(
            result["isError"] == true
                && result["content"][0]["text"].as_str().unwrap().contains(expected),
            "{result}"
        );
    }
}

#[test]
fn configured_pages_replace_the_builtin_docs() {
    let (_server, client) = Deployment::start(&format!(
        "{CONFIG}[doors.\"{DOOR}\".pages]\n\"Über uns\" = \"# Wir\\n\\nKurz.\\n\\nRückgabe in 30 Tagen.\""
    ));
    let list =
        client.post_rpc(DOOR, "resources/list", json!({})).send().json()["result"]["resources"]
            .take();
    let uri = "docs://pages/%C3%9Cber+uns";
    assert_eq!(
        list,
        json!([{ "uri": uri, "name": "Über uns", "title": "Wir", "mimeType": "text/markdown", "size": 36 }])
    );
    let hit = json!({ "page": "Über uns", "uri": uri, "section": "Wir", "snippet": "Rückgabe in 30 Tagen." });
    assert_eq!(
        call_tool(&client, "search", json!({ "query": "RÜCKGABE" }))["structuredContent"]["results"],
        json!([hit])
    );
    assert_eq!(
        call_tool(&client, "search", json!({ "query": "revocation" }))["structuredContent"]["results"],
        json!([])
    );
}

#[test]
fn oversized_anonymous_message_is_rejected() {
    let (_server, client) = Deployment::get_shared();
    let params = json!({ "name": "search", "arguments": { "query": "a".repeat(66_000) } });
    client.post_rpc(DOOR, "tools/call", params.clone()).send().assert_error(
        413,
        "PAYLOAD_TOO_LARGE",
        "65536",
    );
    client.post_rpc("/tools/open", "tools/call", params).send().assert_status(401);
}
