//! Tests of `doorward check`.

use crate::sandbox::{CONFIG, Sandbox};
use serde_json::{Value, json};

#[test]
fn check_reports_roles_for_each_rule() {
    let sandbox = Sandbox::new();
    let report = sandbox.write_file("doorward.toml", CONFIG).run_cli("check --json").parse_json();
    let find = |list: &Value, key, value| {
        list.as_array().unwrap().iter().find(|item| item[key] == value).unwrap().clone()
    };
    let door = |path| find(&report["doors"], "at", path);
    for (path, call, roles) in [
        ("/api", "GET /api/evals", json!(["viewer", "member", "owner"])),
        ("/api", "POST /api/evals", json!(["member", "owner"])),
        ("/api", "GET /api/files/private", json!(["owner"])),
        ("/api", "GET /api/files/sealed", json!([])),
        ("/api", "GET /api/me", json!([])),
        ("/tools", "tool create_eval", json!(["member", "owner"])),
        ("/tools", "method prompts/*", json!([])),
        ("/relay", "start and cancel tasks", json!(["owner"])),
    ] {
        assert_eq!(find(&door(path)["rules"], "call", call)["roles"], roles, "{call}");
    }
    assert_eq!(door("/api/mcp/docs")["anonymous"], true);
    assert_eq!(door("/others")["organizations"], json!(["org_000000000000000000000000"]));
    assert_eq!(report["resources"][0]["rules"][0]["scope"], "eval:read");
    assert_eq!(report["secrets"], json!(["GATEWAY_KEY", "INTROSPECTION_SECRET", "UPSTREAM_TOKEN"]));
    sandbox
        .run_cli("check")
        .assert_exit(0, "owner (only with a cli_session)")
        .assert_exit(0, "never applies");
}

#[test]
fn check_rejects_configurations_that_the_server_rejects() {
    let second_resource = "[resources.'https://b.example.com']\nscopes = ['eval:read']\nsecret = 'INTROSPECTION_SECRET'";
    for (addition, expected_message) in [
        ("[doors.'/x']\nkind = 'ftp'", "other.toml, line"),
        ("[asset_types.runbook]\nfields.steps = { type = 'poem' }", "asset_types.runbook"),
        (
            "[doors.'/health']\nkind = 'mcp'\nbuiltin = 'docs'",
            "Doorward itself takes every request",
        ),
        (second_resource, ".secret: INTROSPECTION_SECRET must differ"),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write_file("other.toml", format!("{CONFIG}\n{addition}"))
            .run_cli("check other.toml")
            .assert_exit(3, expected_message);
    }
    Sandbox::new().run_cli("check").assert_exit(3, "cannot read doorward.toml");
}

#[test]
fn check_prints_compiled_policy_and_redacts_upstream_query() {
    let config = CONFIG
        .replace("1/mcp\"", "1/mcp?key=hunter2\"\nmethods.'notifications/*'.deny = true")
        .replace("\"POST /evals\"", "\" POST   /evals \"");
    let sandbox = Sandbox::new();
    sandbox.write_file("doorward.toml", format!("sign_in.allow = [' @Example.COM']\n{config}"));
    sandbox.run_cli("check").assert_exit(0, "/mcp?[redacted]").assert_output_excludes("hunter2");
    let report = sandbox.run_cli("check --json").assert_output_excludes("hunter2").parse_json();
    assert_eq!(report["sign_in"]["allow"], json!(["@example.com"]));
    let doors = report["doors"].as_array().unwrap();
    let rules = Vec::from_iter(doors.iter().flat_map(|door| door["rules"].as_array().unwrap()));
    for (call, expected) in [
        ("POST /api/evals", json!([false, "eval:write", "write"])),
        ("method notifications/*", json!([true, null, null])),
        ("method notifications/cancelled", json!([true, null, null])),
        ("method notifications/initialized", json!([false, null, null])),
        ("method roots/list", json!([true, null, null])),
        ("method tasks/get", json!([false, null, "read"])),
    ] {
        let rule = rules.iter().find(|rule| rule["call"] == call).unwrap();
        assert_eq!(json!([rule["denied"], rule["scope"], rule["cost"]]), expected, "{call}");
    }
}
