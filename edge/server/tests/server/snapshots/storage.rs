//! The names in stored records, keys and tokens.

use super::{assert_snapshot, create_config};
use crate::mock_host::MockHost;
use crate::{fixture_scenario, stored};
use doorward_server::Body;
use doorward_store::reflection::trace_accessed_records;
use expect_test::expect_file;
use host_tests::Client;
use host_tests::stored::Fixture;
use regex_lite::Regex;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

/// Opens an MCP session of `token` with a mock upstream, and returns the session's id.
fn open_mcp_session(host: &MockHost, client: &Client, token: &str) -> String {
    host.fetch_handler.replace(Some(Box::new(|request| {
        let message: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let response = json!({ "jsonrpc": "2.0", "id": message["id"], "result": { "tools": [] } });
        let builder = http::Response::builder().header("content-type", "application/json");
        Ok(builder
            .header("mcp-session-id", "s1")
            .body(Body::Buffered(response.to_string().into()))
            .unwrap())
    })));
    let response = client.post_rpc("/tools", "initialize", json!({})).bearer_auth(token).send();
    response.assert_status(200).header("mcp-session-id").into()
}

/// Runs the fixture scenario, and the requests that write what it does not. Also returns the
/// scenario's output.
fn populate_storage() -> (Rc<MockHost>, Value) {
    let (host, client) = MockHost::new();
    let output = fixture_scenario::run_scenario(&host, &client, &create_config());
    let token = output["tokens"]["admin"].as_str().unwrap();
    let session_id = open_mcp_session(&host, &client, token);
    let create_notification = |method| {
        let message = json!({ "jsonrpc": "2.0", "method": method, "params": { "requestId": 1 } });
        client.post_json("/tools", message)
    };
    // An alias is normally deleted with its response. This makes that command fail.
    host.message_edit.replace(Some(("DeleteAlias".into(), "UnknownCommand".into())));
    for call in [
        create_notification("notifications/initialized"),
        client.post_rpc("/tools", "tools/list", json!({})),
        create_notification("notifications/cancelled"),
        client.request("DELETE", "/tools"),
    ] {
        call.bearer_auth(token).header("mcp-session-id", &session_id).send();
    }
    client.post_rpc("/docs", "tools/list", json!({})).send().assert_status(200);
    // Each size class fills its ordinary ring first, and then its ring for bursts.
    for uri_length in [500, 1] {
        host.advance_clock(Duration::from_mins(1));
        let uri = format!("https://example.com/{}", "x".repeat(uri_length));
        let request = client.post_json("/oauth/register", json!({ "redirect_uris": [uri] }));
        (0..61).for_each(|_| drop(request.clone().send().assert_status(201)));
    }
    (host, output)
}

/// Counts the definitions of `TABLE` in the Rust files under `path`.
fn count_table_definitions(path: &Path, pattern: &Regex) -> usize {
    if path.is_dir() && !path.ends_with("tests") {
        let entries = fs::read_dir(path).unwrap();
        entries.map(|entry| count_table_definitions(&entry.unwrap().path(), pattern)).sum()
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        pattern.find_iter(&fs::read_to_string(path).unwrap()).count()
    } else {
        0
    }
}

#[test]
fn schemas_of_all_record_types_match_snapshot() {
    populate_storage();
    let schemas = trace_accessed_records().unwrap();
    let edge_directory = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let pattern = Regex::new(r"const TABLE:[^=;]*=").unwrap();
    // Two definitions are not stored types: the generic adapter for workspace records, and the
    // record of the storage contract tests.
    let expected_count = count_table_definitions(edge_directory, &pattern) - 2;
    assert_eq!(schemas.len(), expected_count, "populate_storage must access every record type");
    assert_snapshot(expect_file!["records.txt"], schemas.into_iter().flatten());
}

#[test]
fn partition_names_key_layouts_and_token_prefixes_match_snapshot() {
    let (host, scenario_output) = populate_storage();
    let placeholders = [
        (r"[\w-]+@example\.\w+", "<email>"),
        (r" (credential|member|organization|project)\.\w+ ", " <event> "),
        (r"[0-9a-f]{16}cred_", "<hex16>cred_"),
        (r"[0-9a-f]{17,}", "<id>"),
        (r"[0-9a-f]{16}", "<hex16>"),
        (r"\b[0-9a-f]{8}\b", "<hex8>"),
        (r"\b\d+\b", "<n>"),
    ]
    .map(|(pattern, placeholder)| (Regex::new(pattern).unwrap(), placeholder));
    let mut lines = Vec::new();
    for (partition_name, partition) in host.partitions.borrow().iter() {
        lines.extend(partition.rows.keys().map(|key| {
            placeholders
                .iter()
                .fold(format!("{partition_name} {key:?}"), |line, (pattern, placeholder)| {
                    pattern.replace_all(&line, *placeholder).into()
                })
        }));
    }
    let (prefix_pattern, tokens) =
        (Regex::new(r"\bdw_[a-z]+_").unwrap(), scenario_output.to_string());
    lines.extend(
        prefix_pattern.find_iter(&tokens).map(|prefix| format!("token {}", prefix.as_str())),
    );
    assert_snapshot(expect_file!["keys.txt"], lines);
}

/// Each MAC depends on an HKDF label that no value in a fixture depends on.
#[test]
fn form_token_and_mcp_session_id_of_released_fixture_match_snapshot() {
    let fixture = Fixture::load_all()
        .into_iter()
        .find(|fixture| fixture.directory.ends_with("format-1"))
        .unwrap();
    let (host, client) = stored::load_fixture(&fixture, fixture.get_string("/secret"));
    host.deploy_config(&create_config(), &[("DOORWARD_SECRET", fixture.get_string("/secret"))]);
    let session_id = open_mcp_session(&host, &client, fixture.get_token("admin"));
    let user = fixture.restore_browser(&client, "ada");
    let form_tokens = user
        .open_page("/console/organizations/new")
        .select("main input[name=form_token]", |input| input.attr("value").unwrap().to_owned());
    assert_snapshot(
        expect_file!["macs.txt"],
        [format!("form_token {}", form_tokens[0]), format!("mcp-session-id {session_id}")],
    );
}
