//! A snapshot of the keys that each command prints with `--json`. docs/testing.md explains how to
//! update it. Where a command prints a server response, the keys are those of the mock, and the
//! snapshot of `/openapi.json` pins the real ones.

mod status;

use crate::mock_server::MockServer;
use crate::sandbox::{CONFIG, Sandbox};
use crate::{checkouts, init};
use expect_test::expect_file;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use tar::EntryType;

/// The keys whose values are enum values, which the snapshot includes.
const ENUM_KEYS: [&str; 6] = [".code", ".cost", ".kind", ".reason", ".source", ".state"];
const JOIN_RULE: &str = r#"
[sign_in.join]
"ada@example.com" = { organization = "org_000000000000000000000000", role = "viewer" }
"#;

/// Returns the path of each leaf of `value`, which is at `path`.
fn list_paths(path: &str, value: &Value) -> BTreeSet<String> {
    match value {
        Value::Object(members) if !members.is_empty() => members
            .iter()
            .flat_map(|(key, member)| list_paths(&format!("{path}.{key}"), member))
            .collect(),
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|item| list_paths(&format!("{path}[]"), item)).collect()
        }
        _ if ENUM_KEYS.iter().any(|key| path.ends_with(key)) => {
            [format!("{path} = {value}")].into()
        }
        _ => [path.into()].into(),
    }
}

fn describe_json(title: &str, value: &Value) -> String {
    let paths = list_paths("", value).into_iter().map(|path| format!("  {path}\n"));
    format!("{title}\n{}", String::from_iter(paths))
}

#[test]
fn json_keys_of_every_command_match_snapshot() {
    let mut snapshot = String::new();
    let mut commands = BTreeSet::new();
    let mut run_command = |sandbox: &Sandbox, arguments: &'static str| {
        commands.extend(arguments.split(' ').next());
        snapshot += &describe_json(
            arguments,
            &sandbox.run_cli(&format!("--json {arguments}")).parse_json(),
        );
    };

    let mock = MockServer::start(|target| {
        target.starts_with("/api/admin/keys").then(|| (200, json!({ "keys": [] }), None))
    });
    let sandbox = Sandbox::new().with_env("DOORWARD_URL", &mock.origin);
    sandbox
        .write_file("doorward.toml", format!("{CONFIG}{JOIN_RULE}"))
        .write_file("doorward.gate.toml", "[[allow]]\nrole = 'viewer'\nscope = 'eval:read'")
        .write_file("operations.json", "[]")
        .write_file(
            "dist/doorward-cloudflare.tar.gz",
            init::build_package(&[("wrangler.toml", EntryType::Regular)]),
        );
    let config_home = sandbox.resolve_path("logins");
    let sandbox = sandbox.with_env("DOORWARD_CONFIG_HOME", config_home.to_str().unwrap());
    run_command(&sandbox, "login --no-browser");
    let saved_logins = sandbox.read_file("logins/config.json");
    for arguments in [
        "whoami",
        "keys list",
        "keys revoke cred_1",
        "stage operations.json",
        "connect cursor",
        "init deployment --host cloudflare --from dist",
        "check",
        "gate --offline --allow-network -- true",
        "completions bash",
        "logout",
        "keys list",
        "status",
    ] {
        run_command(&sandbox, arguments);
    }
    let (repository, _mock) =
        checkouts::create_linked_repository("git remote add origin https://example.com/acme/api");
    for arguments in [
        "link --root repo/api",
        "status --root repo/api",
        "gate --root repo/api",
        "unlink --root repo/api",
    ] {
        run_command(&repository, arguments);
    }

    let help = sandbox.run_cli("--help").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed =
        listed.map_while(|line| line.split_whitespace().next().filter(|name| *name != "help"));
    assert_eq!(commands, listed.collect(), "the snapshot must cover every command");
    let saved_logins =
        serde_json::from_str(&saved_logins.replace(&mock.origin, "<origin>")).unwrap();
    snapshot += &describe_json("the saved config.json", &saved_logins);
    expect_file!["json.txt"].assert_eq(&snapshot);
}
