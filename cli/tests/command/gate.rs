//! Tests of `doorward gate`.

use crate::mock_server::MockServer;
use crate::sandbox::{CONFIG, Sandbox};
use serde_json::json;
use std::io::{Write, stderr};
use std::process::Command;

const PASSING_EXPECTATIONS: &str = r#"
[[allow]]
role = "member"
route = "POST /api/evals"

[[deny]]
role = "viewer"
door = "/tools"
tool = "create_eval"

[[deny]]
role = "owner"
route = "GET /api/files/sealed"
reason = "no_rule"
"#;

fn create_repository(expectations: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("doorward.toml", CONFIG).write_file("doorward.gate.toml", expectations);
    sandbox
}

#[test]
fn shipped_config_passes_shipped_expectations() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    Sandbox::new()
        .run_cli_with_args(&["gate", "--offline", "--root", root])
        .assert_exit(0, "3 of 3");
}

#[test]
fn failed_expectations_are_reported_with_line_numbers() {
    let failing_expectations = r#"[[deny]]
name = "Viewers see nothing"
role = "viewer"
route = "GET /api/evals"
[[allow]]
role = "viewer"
route = "POST /api/evals"
[[allow]]
role = "member"
scopes = ["eval:read"]
door = "/tools"
tool = "create_eval"
[[deny]]
role = "viewer"
route = "POST /api/evalz"
"#;
    let output = create_repository(&format!("{failing_expectations}{PASSING_EXPECTATIONS}"))
        .run_cli("gate --offline");
    let expected_stdout = r#"doorward.gate.toml:1: Viewers see nothing: viewer may not call GET /api/evals
  the configuration allows it: it needs eval:read, and the scope is granted, and within the role
doorward.gate.toml:5: viewer may call POST /api/evals
  the configuration denies it: it needs eval:write, but the scope is above the approver's present role
doorward.gate.toml:8: member with [eval:read] may call create_eval at /tools
  the configuration denies it: it needs eval:write, but the scope was not granted
doorward.gate.toml:13: viewer may not call POST /api/evalz
  the configuration denies it: no rule allows it
  If that is the denial you mean, set reason = "no_rule".
3 of 7 expectations are met.
"#;
    assert_eq!((output.exit_code, &*output.stdout), (1, expected_stdout));
}

#[test]
fn restricted_door_is_evaluated_for_configured_organization() {
    let entry = "[[allow]]\nrole = 'viewer'\nroute = 'GET /others/'";
    create_repository(entry).run_cli("gate --offline").assert_exit(1, "organization may not use");
    create_repository(&format!("organization = 'org_000000000000000000000000'\n{entry}"))
        .run_cli("gate --offline")
        .assert_exit(0, "1 of 1");
}

#[test]
fn invalid_expectation_is_rejected_with_line_number() {
    for (entry, expected_message) in [
        ("[[alow]]", "line 2: unknown field `alow`"),
        ("[allow]\nrole = 'viewer'", "line 2: invalid type"),
        ("[[deny]]\nrole = 'veiwer'\nscope = 'eval:read'", "line 2: there is no role 'veiwer'"),
        ("[[deny]]\nrole = 'viewer'\nscope = 'eval:wrte'", "line 2: there is no scope"),
        ("[[deny]]\nrole = 'viewer'", "line 2: name one call"),
        ("[[deny]]\nrole = 'viewer'\nrout = 'GET /'", "line 2: unknown field `rout`"),
        ("[[deny]]\nrole = 'viewer'\nscopes = 'eval:read'\nscope = 'eval:read'", "`scopes`"),
        ("[[deny]]\nrole = 'viewer'\nroute = 'GET /api/me'", "Doorward's own"),
        ("[[deny]]\nrole = 'viewer'\nscope = 'eval:read'\nreason = 'allowed'", "unknown variant"),
        ("[[allow]]\nrole = 'viewer'\nscope = 'eval:read'\nreason = 'no_rule'", "only a [[deny]]"),
        ("[[deny]]\nrole = “viewer”", "line 3, role: the quotes are curly"),
        ("", "has no expectations"),
    ] {
        create_repository(&format!("# Ours\n{entry}"))
            .run_cli("gate --offline")
            .assert_exit(3, expected_message);
    }
}

#[test]
fn wrapped_command_requires_passing_gate_and_reports_failure() {
    let failing = create_repository("[[allow]]\nrole = 'viewer'\nscope = 'eval:write'");
    failing.run_cli("gate --offline -- touch ran").assert_exit(1, "0 of 1");
    assert!(!failing.resolve_path("ran").exists());

    let output = create_repository(PASSING_EXPECTATIONS).run_cli_with_args(&[
        "gate",
        "--offline",
        "--json",
        "--",
        "sh",
        "-c",
        "echo hi; exit 42",
    ]);
    assert_eq!(output.assert_exit(8, "hi").parse_json()["command"]["exit_code"], 42);
    create_repository(PASSING_EXPECTATIONS)
        .run_cli("gate --offline -- no-such-program")
        .assert_exit(8, "no-such-program");
}

/// Runs curl against a mock server under the gate. Returns the isolation mode, whether
/// `DOORWARD_OFFLINE` was set, and whether the server received the request.
fn run_curl_under_gate(sandbox: &Sandbox, flags: &[&str]) -> (String, bool, bool) {
    let mock = MockServer::start_default();
    let script = format!("echo offline=$DOORWARD_OFFLINE; curl --silent {}", mock.origin);
    let output = sandbox.run_cli_with_args(
        &[&["gate", "--offline", "--json"], flags, &["--", "sh", "-c", &script]].concat(),
    );
    let isolation = output.parse_json()["command"]["isolation"].as_str().unwrap().into();
    (isolation, output.stderr.contains("offline=1"), !mock.list_requests("/").is_empty())
}

#[test]
fn offline_command_has_no_network_under_unshare() {
    let probe = Command::new("unshare").args(["--map-current-user", "--net", "true"]).output();
    if !probe.is_ok_and(|output| output.status.success()) {
        return drop(writeln!(stderr(), "SKIPPED: this system does not permit unshare"));
    }
    let sandbox = create_repository(PASSING_EXPECTATIONS);
    assert_eq!(run_curl_under_gate(&sandbox, &[]), ("unshare".into(), true, false));
    sandbox.run_cli("gate --offline -- true").assert_exit(0, "with no network, under unshare");
}

#[test]
fn offline_falls_back_to_environment_variable_without_unshare() {
    let sandbox = create_repository(PASSING_EXPECTATIONS);
    sandbox.stub_program("unshare", "exit 1");
    assert_eq!(run_curl_under_gate(&sandbox, &[]), ("environment".into(), true, true));
    sandbox.run_cli("gate --offline -- true").assert_exit(0, "Nothing blocks the network");
}

#[test]
fn allow_network_disables_isolation() {
    assert_eq!(
        run_curl_under_gate(&create_repository(PASSING_EXPECTATIONS), &["--allow-network"]),
        ("none".into(), false, true)
    );
}

#[test]
fn offline_mode_sends_no_requests() {
    let mock = MockServer::start_default();
    let sandbox = create_repository(PASSING_EXPECTATIONS)
        .with_env("DOORWARD_URL", &mock.origin)
        .with_env("DOORWARD_API_KEY", "key");
    assert_eq!(sandbox.run_cli("gate --offline --json").parse_json()["passed"], json!(true));
    sandbox.with_env("DOORWARD_OFFLINE", "1").run_cli("whoami").assert_exit(7, "DOORWARD_OFFLINE");
    assert!(mock.list_requests("/").is_empty());
}
