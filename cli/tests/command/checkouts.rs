//! Tests with real git checkouts: worktrees, partial clones, symbolic links and URL rewrites.

use crate::mock_server::{MockServer, TOKEN};
use crate::sandbox::{CONFIG, Sandbox};
use doorward_policy::config::compute_digest;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

const FAILING_EXPECTATION: &str = "[[allow]]\nrole = 'viewer'\nscope = 'eval:write'";

/// Creates a repository whose root `api` has a failing gate, and a mock server whose link is pinned
/// to its commit. `setup_script` runs before the commit.
pub fn create_linked_repository(setup_script: &str) -> (Sandbox, MockServer) {
    create_repository_with_digest(setup_script, Some(compute_digest(CONFIG)))
}

/// Like [`create_linked_repository`], with a server that reports `deployed_digest`.
fn create_repository_with_digest(
    setup_script: &str,
    deployed_digest: Option<String>,
) -> (Sandbox, MockServer) {
    let pinned = Arc::new(Mutex::new(String::new()));
    let commit = pinned.clone();
    let mock = MockServer::start(move |target| {
        let snapshot =
            json!({ "commit": *commit.lock().unwrap(), "pinned_at": "", "pinned_by": "" });
        let link = json!({ "project": "", "repository": "", "root": "", "snapshot": snapshot });
        let denied = json!({ "allowed": false, "scope": "eval:write", "reason": "above_role", "detail": "" });
        let body =
            json!({ "link": link, "decisions": [denied], "configuration_digest": deployed_digest });
        target.starts_with("/api/doorward").then_some((200, body, None))
    });
    let sandbox =
        Sandbox::new().with_env("DOORWARD_API_KEY", TOKEN).with_env("DOORWARD_URL", &mock.origin);
    (sandbox.write_file("home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com"))
        .write_file("repo/api/doorward.toml", CONFIG)
        .write_file("repo/api/doorward.gate.toml", FAILING_EXPECTATION);
    let script = format!(
        "cd repo; git init -q; {setup_script}; git add .; git commit -qm first; git rev-parse HEAD"
    );
    *pinned.lock().unwrap() = sandbox.run_shell(&script).stdout.trim().into();
    (sandbox, mock)
}

fn get_last_link_request(mock: &MockServer) -> Value {
    serde_json::from_str(&mock.list_requests("/api/doorward").last().unwrap().body).unwrap()
}

#[test]
fn repository_name_is_independent_of_git_settings() {
    let (sandbox, mock) =
        create_linked_repository("git remote add origin https://example.com/Acme/API");
    for script in [
        "$0 link",
        "$0 link --repository Example.com/acme/api.git/",
        "git config url.https://mirror.example/x/.insteadOf https://example.com/; $0 link",
        "git config url.git@example.com:.insteadOf ex:; git remote set-url origin ex:acme/api; $0 link",
    ] {
        sandbox.run_shell(&format!("cd repo; {script}"));
        assert_eq!(get_last_link_request(&mock)["repository"], "example.com/acme/api", "{script}");
    }
}

#[test]
fn hook_in_worktree_resolves_same_root() {
    let (sandbox, mock) = create_linked_repository("true");
    sandbox.run_shell(
        r#"cd repo; git worktree add -q --detach ../other; mkdir -p .git/hooks
        printf '#!/bin/sh\ncd api && "%s" link\n' "$0" >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
        cd ../other; git commit -q --allow-empty -m second"#,
    );
    assert_eq!(get_last_link_request(&mock)["root"], "api");
}

#[test]
fn partial_clone_without_tree_reports_unknown_state() {
    let (sandbox, _mock) = create_linked_repository("git config uploadpack.allowFilter true");
    sandbox.run_shell(
        "cd repo; echo >new; git add .; git commit -qm second; git clone -q --filter=tree:0 file://$PWD ../partial",
    );
    let get_server_status = |root| {
        sandbox.run_cli(&format!("status --json --commit HEAD~1 --root {root}")).parse_json()["server"]
            .take()
    };
    assert_eq!(get_server_status("repo/api")["state"], "failing");
    let partial_status = get_server_status("partial/api");
    assert_eq!(partial_status["state"], "unknown");
    assert!(
        partial_status["detail"].as_str().unwrap().contains("lacks the files"),
        "{partial_status}"
    );
}

#[test]
fn committed_symlink_is_followed() {
    let (sandbox, _mock) = create_linked_repository(
        "mv api/doorward.toml shared.toml; ln -s ../shared.toml api/doorward.toml",
    );
    assert_eq!(
        sandbox.run_cli("status --json --root repo/api").parse_json()["server"]["state"],
        "failing"
    );
}

#[test]
fn untracked_file_marks_checkout_dirty_despite_git_config() {
    let (sandbox, _mock) = create_linked_repository("git config status.showUntrackedFiles no");
    let is_dirty = || {
        sandbox.run_cli("status --json --root repo/api").parse_json()["checkout"]["dirty"].take()
    };
    assert_eq!(is_dirty(), false);
    sandbox.write_file("repo/api/new", "");
    assert_eq!(is_dirty(), true);
}

#[test]
fn link_requires_committed_root_and_check_searches_ancestors() {
    let (sandbox, _mock) = create_linked_repository("true");
    sandbox
        .write_file("repo/api/src/new", "")
        .run_cli("link --root repo/api/src")
        .assert_exit(3, "commit it first");
    sandbox.run_shell("cd repo/api/src; $0 check").assert_exit(0, "../doorward.toml is valid");
}

#[test]
fn status_is_ready_only_if_committed_config_is_deployed() {
    let (no_gate, passing_gate) =
        ("rm api/*.gate.toml", "sed -i.bak s/allow/deny/ api/*.gate.toml");
    let edit = "echo '[log]' >>api/doorward.toml";
    let crlf =
        r#"awk '{ printf "%s\r\n", $0 }' api/doorward.toml >crlf; mv crlf api/doorward.toml"#;
    for (setup_script, reports_digest, state) in [
        (no_gate.into(), true, "ready"),
        (format!("{passing_gate}; {crlf}"), true, "ready"),
        (format!("{no_gate}; {edit}"), true, "other_configuration"),
        (format!("{passing_gate}; {edit}"), true, "other_configuration"),
        (no_gate.into(), false, "unknown"),
    ] {
        let (sandbox, _mock) = create_repository_with_digest(
            &setup_script,
            reports_digest.then(|| compute_digest(CONFIG)),
        );
        let status = sandbox.run_cli("status --json --check --root repo/api");
        assert_eq!(status.parse_json()["server"]["state"], state, "{setup_script}");
        assert_eq!(status.exit_code, i32::from(state != "ready"), "{setup_script}");
    }
}
