//! The names and types in the built-in MCP tools' definitions, and the keys of their results.
//! The workspace tools return the same types as the REST routes, which the OpenAPI snapshot has.

use super::openapi::{describe_member, get_entries};
use super::{assert_snapshot, create_config};
use crate::mock_host::MockHost;
use expect_test::expect_file;
use host_tests::{Browser, Flow};
use serde_json::{Value, json};

fn describe_tool(door: &str, tool: &Value) -> Vec<String> {
    let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
    let mut lines = vec![format!("{door} {name} annotations {}", tool["annotations"])];
    for (argument, property) in get_entries(&schema["properties"]) {
        let required = schema["required"].as_array();
        let is_required = required.is_some_and(|names| names.contains(&json!(argument)));
        lines.push(format!(
            "{door} {name} {} {} {}",
            if is_required { "required" } else { "optional" },
            property["type"].as_str().unwrap(),
            describe_member(argument, property),
        ));
    }
    lines
}

/// Returns the path of each scalar in `value`, appended to `prefix`. Array indexes are omitted.
fn list_key_paths(prefix: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| list_key_paths(&format!("{prefix}.{key}"), value))
            .collect(),
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|item| list_key_paths(prefix, item)).collect()
        }
        _ => vec![prefix.into()],
    }
}

#[test]
fn definitions_and_results_match_snapshot() {
    let (host, client) = MockHost::new();
    host.deploy_config(&create_config(), &[]);
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "eval:read context:assets");
    let call_method = |door, method, params| {
        let response = client.post_rpc(door, method, params).bearer_auth(&token).send();
        response.assert_status(200).json()["result"].take()
    };
    let mut lines = Vec::new();
    for door in ["/api/mcp", "/docs", "/mcp"] {
        let list = call_method(door, "tools/list", json!({}));
        let tools = list["tools"].as_array().unwrap();
        lines.extend(tools.iter().flat_map(|tool| describe_tool(door, tool)));
    }
    for (door, tool, arguments) in [
        ("/api/mcp", "project_plan", json!({})),
        ("/docs", "search", json!({ "query": "credential" })),
        ("/docs", "read", json!({ "page": "limits" })),
    ] {
        let result =
            call_method(door, "tools/call", json!({ "name": tool, "arguments": arguments }));
        let content = &result["structuredContent"];
        lines.extend(list_key_paths(&format!("{door} {tool} result "), content));
        let steps = content["steps"].as_array().into_iter().flatten();
        lines.extend(steps.map(|step| format!("{door} {tool} step {}", step["id"])));
    }
    assert_snapshot(expect_file!["mcp_tools.txt"], lines);
}
