//! The log's field names, and the values of `event` and `error`.

use super::{assert_snapshot, create_config};
use crate::mock_host::MockHost;
use doorward_server::ERROR_CODE_NAMES;
use expect_test::expect_file;
use host_tests::{Flow, Team};
use serde_json::json;

#[test]
fn fields_events_and_errors_match_snapshot() {
    let (host, client) = MockHost::new();
    let config = create_config() + "[log]\ncalls = true";
    host.deploy_config(&config, &[]);
    let organization = Team::new(&client);
    let token = Flow::Device.obtain_token(&organization.owner, "eval:write context:read");
    for (door, tool) in [
        ("/api/mcp", "project_plan"), // An allowed call.
        ("/api/mcp", "unknown"),      // No rule matches.
        ("/mcp", "stage"),            // The scope is missing.
        ("/mcp", "search"),           // The arguments are invalid.
    ] {
        client.post_rpc(door, "tools/call", json!({ "name": tool })).bearer_auth(&token).send();
    }
    client.post_form("/auth/sign-in", &[("email", "malformed")]).send();

    // One of the token's scopes becomes undefined, and the provider's metadata is unavailable.
    let provider_settings = [
        ("DOORWARD_OIDC_ISSUER", "http://127.0.0.1:1"),
        ("DOORWARD_OIDC_CLIENT_ID", "id"),
        ("DOORWARD_OIDC_CLIENT_SECRET", "secret"),
    ];
    host.deploy_config(&config.replace("eval:write", "eval:edit"), &provider_settings);
    host.set_fetch_response(503, "");
    client.get_me(&token);
    client.post_form("/auth/sign-in/oidc", &[]).send();

    let mut lines = Vec::from_iter(ERROR_CODE_NAMES.iter().map(|name| format!("error {name}")));
    for entry in host.take_log_entries() {
        lines.extend(entry.as_object().unwrap().keys().map(|name| format!("field {name}")));
        for name in ["event", "error"] {
            lines.extend(entry[name].as_str().map(|value| format!("{name} {value}")));
        }
    }
    assert_snapshot(expect_file!["log.txt"], lines);
}
