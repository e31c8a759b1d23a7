//! An MCP door removes every forbidden tool from an upstream's list, and changes nothing else.
//!
//! The input is the upstream's response body.

use super::mcp::is_tool_allowed;
use crate::Target;
use crate::deployment::DEPLOYMENT;
use crate::lenient_json::{find_strings, find_values, is_equivalent_key, parse_members};
use crate::memory_host::create_json_response;
use serde_json::json;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        r#"{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"get_a","n":1e999},{"name":"erase"}],"nextCursor":"a"}}"#,
        r#"{"id":"a b","result":{"tools":[{"name":"get_a","Name":"get_keys"},{}],"cacheScope":"public"}}"#,
        r#"{"id":1,"result":{"protocolVersion":"1","capabilities":{"prompts":{},"resources":{}}}}"#,
        r#"{"id":1,"error":{"code":1}}"#,
    ],
    rejected_seeds: &[
        r#"{"id":1,"result":{"tools":[],"tools":[{"name":"erase"}]}}"#,
        r#"{"id":1,"error":null,"Result":{"tools":[{"name":"erase"}]}}"#,
        r#"[{"id":1,"result":{"tools":[{"name":"erase"}]}}]"#,
    ],
};

fn run(input: &[u8]) -> bool {
    DEPLOYMENT.with(|deployment| {
        let upstream_body = input.to_vec();
        deployment.host.set_upstream(move |_| create_json_response(upstream_body.clone()));
        let response =
            deployment.send(deployment.client.post_rpc("/tools", "tools/list", json!({})));
        match response.status {
            200 => assert_filtered(input, &response.body),
            status => assert_eq!(status, 502),
        }
        response.status == 200
    })
}

/// Asserts that `message` lists no forbidden tool or capability.
pub fn assert_nothing_forbidden(message: &[u8]) {
    let names = find_strings(message, &["result", "tools", "*", "name"]);
    assert!(names.iter().all(|name| is_tool_allowed(name)), "{names:?}");
    assert!(find_values(message, &["result", "capabilities", "resources"]).is_empty());
}

/// Asserts that `filtered` equals `original` without its forbidden tools and capabilities.
pub fn assert_filtered(original: &[u8], filtered: &[u8]) {
    assert_nothing_forbidden(filtered);
    let list_other_members = |json: &[u8], edited: &[&str]| {
        let mut members = parse_members(json)?;
        members.retain(|(key, _)| !edited.iter().any(|name| is_equivalent_key(key, name)));
        Some(members)
    };
    assert_eq!(
        list_other_members(original, &["result"]).unwrap(),
        list_other_members(filtered, &["result"]).unwrap()
    );
    let [results, filtered_results] = [original, filtered].map(|message| {
        let list_unedited_members = |result: &String| {
            list_other_members(result.as_bytes(), &["tools", "capabilities", "cacheScope"])
        };
        Vec::from_iter(find_values(message, &["result"]).iter().map(list_unedited_members))
    });
    assert_eq!(results, filtered_results);

    let list_tools = |message| find_values(message, &["result", "tools", "*"]).into_iter();
    let mut retained_tools =
        list_tools(filtered).map(|tool| parse_members(tool.as_bytes())).peekable();
    for tool in list_tools(original).map(String::into_bytes) {
        let is_allowed = find_values(&tool, &["name"]) == [r#""get_a""#]
            && parse_members(&tool).unwrap().iter().any(|(key, _)| key == "name");
        assert!(
            retained_tools.next_if_eq(&parse_members(&tool)).is_some() || !is_allowed,
            "an allowed tool is missing"
        );
    }
    assert_eq!(retained_tools.next(), None, "a tool was modified or reordered");
}
