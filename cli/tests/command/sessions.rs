//! Tests of login, logout, credential selection and the handling of server responses.

use crate::mock_server::{MockServer, TOKEN, build_default_body};
use crate::sandbox::{CONFIG, ProcessOutput, Sandbox};
use serde_json::json;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

const CONFIG_DIRECTORY: &str = if cfg!(target_os = "macos") {
    "home/Library/Application Support/doorward"
} else {
    "home/.config/doorward"
};

fn run_login(sandbox: &Sandbox, mock: &MockServer) -> ProcessOutput {
    sandbox.run_cli(&format!("login --no-browser --url {}", mock.origin))
}

fn create_logged_in_sandbox(mock: &MockServer) -> Sandbox {
    let sandbox = Sandbox::new();
    run_login(&sandbox, mock)
        .assert_exit(0, "Logged in as ada@example.com")
        .assert_output_excludes(TOKEN);
    sandbox
}

#[test]
fn login_is_saved_privately_in_platform_config_directory() {
    let mock = MockServer::start_default();
    let sandbox = create_logged_in_sandbox(&mock);
    assert!(sandbox.read_file(&format!("{CONFIG_DIRECTORY}/config.json")).contains(TOKEN));
    assert_eq!(
        (
            sandbox.get_file_mode(CONFIG_DIRECTORY),
            sandbox.get_file_mode(&format!("{CONFIG_DIRECTORY}/config.json"))
        ),
        (0o700, 0o600)
    );
    assert_eq!(
        mock.list_requests("/oauth/device")[0].body,
        "client_id=doorward-agent&scope=repo%3Alink"
    );
}

#[test]
fn relative_config_directory_is_rejected() {
    let (mock, sandbox) = (MockServer::start_default(), Sandbox::new());
    let sandbox = sandbox.with_env("DOORWARD_CONFIG_HOME", "managed");
    run_login(&sandbox, &mock).assert_exit(2, "absolute");
    assert!(mock.list_requests("/").is_empty());

    let managed = sandbox.resolve_path("managed");
    let sandbox = sandbox.with_env("DOORWARD_CONFIG_HOME", managed.to_str().unwrap());
    run_login(&sandbox, &mock).assert_exit(0, "Logged in");
    assert!(sandbox.read_file("managed/config.json").contains(TOKEN));

    // An untrusted repository could contain the same file at a relative path.
    sandbox.write_file("doorward/config.json", sandbox.read_file("managed/config.json"));
    let sandbox = sandbox.with_env("DOORWARD_CONFIG_HOME", "").with_env("XDG_CONFIG_HOME", ".");
    sandbox.run_cli("whoami").assert_exit(4, "not logged in");
}

#[test]
fn concurrent_logins_are_all_saved() {
    let (mocks, sandbox) = ([(); 8].map(|()| MockServer::start_default()), &Sandbox::new());
    thread::scope(|scope| {
        for mock in &mocks {
            scope.spawn(move || run_login(sandbox, mock).assert_exit(0, "Logged in"));
        }
    });
    for mock in &mocks {
        sandbox.run_cli(&format!("whoami --url {}", mock.origin)).assert_exit(0, &mock.origin);
    }
}

#[test]
fn corrupt_logins_file_is_neither_printed_nor_overwritten() {
    let (sandbox, file) = (Sandbox::new(), format!("{CONFIG_DIRECTORY}/config.json"));
    let corrupt = format!(r#"{{"tokens": "{TOKEN}"}}"#);
    run_login(sandbox.write_file(&file, &corrupt), &MockServer::start_default())
        .assert_exit(9, "corrupt")
        .assert_output_excludes(TOKEN);
    assert_eq!(sandbox.read_file(&file), corrupt);
}

#[test]
fn polling_backs_off_on_slow_down_and_503() {
    let mut responses = [
        (503, json!({ "error": "temporarily_unavailable" }), Some("Retry-After: 3".into())),
        (400, json!({ "error": "slow_down" }), None),
    ]
    .into_iter();
    let mock =
        MockServer::start(move |target| (target == "/oauth/token").then(|| responses.next())?);
    create_logged_in_sandbox(&mock);
    let polls = mock.list_requests("/oauth/token");
    let intervals: Vec<_> =
        polls.windows(2).map(|pair| pair[1].received_at - pair[0].received_at).collect();
    assert!(
        intervals[0] >= Duration::from_secs(3) && intervals[1] >= Duration::from_secs(8),
        "{intervals:?}"
    );
}

#[test]
fn expired_device_code_fails_login() {
    let mock = MockServer::start(|target| {
        (target == "/oauth/token").then(|| (400, json!({ "error": "expired_token" }), None))
    });
    run_login(&Sandbox::new(), &mock).assert_exit(4, "device code expired");
}

#[test]
fn login_redeems_approval_from_last_polling_interval() {
    let origin = Arc::new(OnceLock::<String>::new());
    let mock_origin = origin.clone();
    let mock = MockServer::start(move |target| {
        (target == "/oauth/device/authorization").then(|| {
            let mut body = build_default_body(mock_origin.wait(), target);
            (body["expires_in"], body["interval"]) = (json!(1), json!(5));
            (200, body, None)
        })
    });
    origin.set(mock.origin.clone()).unwrap();
    create_logged_in_sandbox(&mock);
}

#[test]
fn foreign_verification_url_is_rejected() {
    let mock = MockServer::start(|target| {
        (target == "/oauth/device/authorization")
            .then(|| (200, build_default_body("file://", target), None))
    });
    run_login(&Sandbox::new(), &mock)
        .assert_exit(6, "unexpected response")
        .assert_output_excludes("file:");
}

#[test]
fn saved_token_is_sent_only_to_its_issuer() {
    let (issuer, other) = (MockServer::start_default(), MockServer::start_default());
    let sandbox = create_logged_in_sandbox(&issuer);
    sandbox.run_cli(&format!("whoami --url {}", other.origin)).assert_exit(4, "not logged in to");
    sandbox.run_cli(&format!("logout --url {}", other.origin)).assert_exit(0, "no saved login");
    // The token must not reach a proxy either.
    let sandbox =
        sandbox.with_env("ALL_PROXY", &other.origin).with_env("HTTP_PROXY", &other.origin);
    sandbox.run_cli("whoami").assert_exit(0, &issuer.origin);
    sandbox
        .with_env("DOORWARD_URL", &other.origin)
        .run_cli("keys list")
        .assert_exit(4, "not logged in to");
    assert!(other.list_requests("/").is_empty());
}

#[test]
fn redirect_is_not_followed() {
    let other = MockServer::start_default();
    let location = format!("Location: {}/api/me", other.origin);
    for status in [301, 302, 307, 308] {
        let location = location.clone();
        let mock = MockServer::start(move |_| Some((status, json!({}), Some(location.clone()))));
        let sandbox = Sandbox::new().with_env("DOORWARD_API_KEY", TOKEN);
        sandbox
            .run_cli(&format!("whoami --url {}", mock.origin))
            .assert_exit(6, "redirects are not followed");
    }
    assert!(other.list_requests("/").is_empty());
}

#[test]
fn repository_files_supply_neither_key_nor_origin() {
    let (mock, sandbox) = (MockServer::start_default(), Sandbox::new());
    let settings = format!("DOORWARD_URL={}\nDOORWARD_API_KEY={TOKEN}\n", mock.origin);
    (sandbox.write_file(".env", &settings).write_file(".dev.vars", &settings))
        .write_file("doorward.toml", format!("issuer = \"{}\"\n{CONFIG}", mock.origin))
        .write_file("doorward.gate.toml", "[[allow]]\nrole = 'owner'\nscope = 'eval:read'");
    sandbox.run_cli("gate").assert_exit(4, "not logged in");
    sandbox.run_cli("login").assert_exit(2, "--url");
    sandbox.with_env("DOORWARD_API_KEY", TOKEN).run_cli("gate").assert_exit(2, "DOORWARD_URL");
    assert!(mock.list_requests("/").is_empty());
}

#[test]
fn environment_key_overrides_login_and_requires_explicit_origin() {
    let mock = MockServer::start_default();
    let sandbox = create_logged_in_sandbox(&mock).with_env("DOORWARD_API_KEY", " a-key\r\n");
    sandbox.run_cli("whoami").assert_exit(2, "DOORWARD_URL");
    let sandbox = sandbox.with_env("DOORWARD_URL", &format!("{}/", mock.origin));
    assert_eq!(sandbox.run_cli("whoami --json").parse_json()["source"], "environment");
    assert_eq!(
        mock.list_requests("/api/me").last().unwrap().authorization.as_deref(),
        Some("Bearer a-key")
    );
    let sandbox = sandbox.with_env("DOORWARD_API_KEY", "Bearer a-key");
    sandbox.run_cli("whoami").assert_exit(4, "has a space").assert_output_excludes("a-key");
}

#[test]
fn origin_must_be_https_or_loopback() {
    for (url, expected_message) in [
        ("http://auth.example.com", "HTTPS"),
        ("auth.example.com", "absolute URL"),
        ("https://ada:hunter2@auth.example.com", "password"),
        ("https://auth.example.com/api", "no path"),
    ] {
        // `connect` parses the origin like the other commands, and sends no request.
        Sandbox::new()
            .run_cli(&format!("connect codex --url {url}"))
            .assert_exit(2, expected_message)
            .assert_output_excludes("hunter2");
    }
}

#[test]
fn failed_revocation_keeps_saved_login() {
    let mock =
        MockServer::start(|target| (target == "/oauth/revoke").then(|| (503, json!({}), None)));
    let sandbox = create_logged_in_sandbox(&mock);
    sandbox.run_cli("logout").assert_exit(7, "--forget");
    sandbox.run_cli("whoami").assert_exit(0, "ada@example.com");
    sandbox.run_cli("logout --forget").assert_exit(0, "works until it expires");
    assert!(!sandbox.read_file(&format!("{CONFIG_DIRECTORY}/config.json")).contains(TOKEN));
}

#[test]
fn html_response_does_not_count_as_revocation() {
    for (status, expected_message) in [(200, "unexpected response"), (404, "Check that the URL")] {
        let page = move || (status, json!("<html>Parked</html>"), None);
        let sandbox = create_logged_in_sandbox(&MockServer::start(move |target| {
            (target == "/oauth/revoke").then(page)
        }));
        sandbox
            .run_cli("logout")
            .assert_exit(6, expected_message)
            .assert_output_excludes("is revoked");
        assert!(sandbox.read_file(&format!("{CONFIG_DIRECTORY}/config.json")).contains(TOKEN));
    }
}

#[test]
fn login_hint_includes_origin_and_current_scopes() {
    let mut identity = build_default_body("", "/api/me");
    identity["credential"]["scopes"] = json!(["runs:read", "repo:link"]);
    let mut responses =
        [(200, identity.clone(), None), (200, identity, None), (401, json!({}), None)].into_iter();
    let mock = MockServer::start(move |target| (target == "/api/me").then(|| responses.next())?);
    let (sandbox, login_command) =
        (create_logged_in_sandbox(&mock), format!("doorward login --url {}", mock.origin));
    sandbox
        .run_cli("keys list")
        .assert_exit(5, &format!("{login_command} --scope runs:read,repo:link,admin:keys"));
    sandbox.run_cli("whoami").assert_exit(4, &login_command);
}

#[test]
fn control_chars_from_server_are_escaped() {
    const TEXT: &str = "Ac\u{1b}]0;x\u{7}\u{9b}2J\u{7f}\u{202e}\r\nme";
    let mock = MockServer::start(|target| match target {
        "/api/me" => {
            let mut identity = build_default_body("", target);
            identity["organization"]["name"] = TEXT.into();
            Some((200, identity, None))
        }
        _ => Some((404, json!({ "error": { "message": TEXT } }), None)),
    });
    let sandbox =
        Sandbox::new().with_env("DOORWARD_API_KEY", TOKEN).with_env("DOORWARD_URL", &mock.origin);
    let escaped = r"Ac\u001b]0;x\u0007\u009b2J\u007f\u202e\u000d\u000ame";
    sandbox.run_cli("whoami").assert_exit(0, escaped);
    sandbox.run_cli("keys revoke x").assert_exit(6, escaped);
    let output = sandbox.run_cli("whoami --json");
    assert!(output.stdout.trim_end().chars().all(|c| matches!(c, ' '..='~')), "{output:?}");
    assert_eq!(output.parse_json()["organization"]["name"], TEXT);
}

#[test]
fn keys_list_follows_every_cursor() {
    let mock = MockServer::start(|target| {
        let (id, next) = match target.strip_prefix("/api/admin/keys")? {
            "" => ("first", json!("a&b")),
            "?cursor=a%26b" => ("second", json!(null)),
            _ => return None,
        };
        let key = json!({ "id": id, "kind": "api_key", "approver": { "email": "" }, "scopes": [], "expires_at": "" });
        Some((200, json!({ "keys": [key], "next_cursor": next }), None))
    });
    let sandbox =
        Sandbox::new().with_env("DOORWARD_API_KEY", TOKEN).with_env("DOORWARD_URL", &mock.origin);
    sandbox.run_cli("keys list").assert_exit(0, "first").assert_exit(0, "second");
}

#[test]
fn denied_login_suggests_fewer_scopes() {
    let denied = (400, json!({ "error": "access_denied" }), None);
    let mock = MockServer::start(move |target| (target == "/oauth/token").then(|| denied.clone()));
    run_login(&Sandbox::new(), &mock).assert_exit(5, "request fewer with --scope");
}

#[test]
fn stage_leaves_scope_check_to_server() {
    let error_body = json!({ "error": { "message": "this needs the scope wiki:write" } });
    let mock = MockServer::start(move |target| match target {
        "/api/me" => {
            let mut identity = build_default_body("", target);
            identity["credential"]["scopes"] = json!(["notes:write"]);
            Some((200, identity, None))
        }
        "/api/projects/wiki/workspace/changes" => Some((403, error_body.clone(), None)),
        _ => None,
    });
    let sandbox = create_logged_in_sandbox(&mock);
    sandbox.write_file("change.json", "[{}]");
    sandbox.run_cli("stage change.json").assert_exit(0, "Staged in the change 1");
    let output = sandbox.run_cli("stage change.json --project wiki");
    output
        .assert_exit(5, "needs the scope wiki:write. If your role covers it, run: doorward login");
}
