//! The rules that only Doorward's own server and its CLI apply.

use doorward_policy::Policy;
use doorward_policy::id::OrganizationId;
use doorward_policy::policy_test::PolicyTestResult;
use doorward_policy::repository_link::LinkError::{InvalidCommit, InvalidRepository, InvalidRoot};
use doorward_policy::repository_link::{validate_commit_id, validate_link_key};
use doorward_policy::reserved_paths::is_reserved_path;
use serde_json::json;

const BASE_CONFIG: &str = r#"
scopes."notes:read" = { description = "Read notes" }
scopes."notes:write" = { description = "Edit notes" }
roles.viewer = { scopes = ["notes:read"] }
roles.owner = { extends = "viewer", scopes = ["notes:write"] }
"#;

fn format_http_door(extra_keys: &str) -> String {
    format!(
        "[doors.'/api']\nkind = 'http'\nupstream = 'http://127.0.0.1:1'\n\
         routes.'GET /{{*path}}' = {{ scope = 'notes:read' }}\n{extra_keys}\n"
    )
}

fn format_resource(host: &str, secret: &str) -> String {
    format!("[resources.'https://{host}']\nscopes = ['notes:read']\nsecret = '{secret}'\n")
}

#[test]
fn reserved_path_matches_whole_segments() {
    for (path, expected) in [
        ("/", true),
        ("/health", true),
        ("/health/", true),
        ("/health//", false),
        ("/healthy", false),
        ("/health/live", false),
        ("/api", false),
        ("/api/admin/keys/cred_1", true),
        ("/api/admin/keys//", false),
        ("/.well-known/oauth-protected-resource/api/mcp", true),
        ("/.well-known/oauth-protected-resource//", false),
    ] {
        assert_eq!(is_reserved_path(path), expected, "{path}");
    }
}

#[test]
fn server_rejects_configuration_that_module_accepts() {
    let format_long_header =
        |length| format_http_door(&format!("secret_headers.{} = 'KEY'", "x".repeat(length)));
    let docs_door = |path| format!("[doors.'{path}']\nkind = 'mcp'\nbuiltin = 'docs'\n");
    for (addition, expected_key, expected_line) in [
        (docs_door("/health") + "anonymous = true", r#"doors."/health""#, 6),
        (docs_door("/docs") + "tools.typo.deny = true", r#"doors."/docs".tools.typo"#, 9),
        (format_long_header(65_536), r#"doors."/api".secret_headers"#, 10),
        (
            format_resource("a.example.com", "KEY") + &format_resource("b.example.com", "KEY"),
            r#"resources."https://b.example.com".secret"#,
            11,
        ),
    ] {
        let text = format!("{BASE_CONFIG}{addition}");
        Policy::from_toml(&text).unwrap();
        let error = Policy::from_server_toml(&text).unwrap_err();
        assert_eq!((error.key.as_str(), error.line), (expected_key, expected_line));
    }
    Policy::from_server_toml(&format!("{BASE_CONFIG}{}", format_long_header(65_535))).unwrap();
}

#[test]
fn secret_names_include_doors_and_resources() {
    let door = format_http_door("secret = 'BEARER'\nsecret_headers.X-Key = 'HEADER'");
    let resources = format_resource("a.example.com", "A") + &format_resource("b.example.com", "B");
    let policy = Policy::from_server_toml(&format!("{BASE_CONFIG}{door}{resources}")).unwrap();
    assert_eq!(Vec::from_iter(policy.list_secret_names()), ["BEARER", "HEADER", "A", "B"]);
}

#[test]
fn policy_test_result_reports_reason_and_scope() {
    let policy =
        Policy::from_server_toml(&format!("{BASE_CONFIG}{}", format_http_door(""))).unwrap();
    for (key, call, expected) in [
        ("route", "GET /api/notes", (true, Some("notes:read"), "allowed")),
        ("scope", "notes:write", (false, Some("notes:write"), "above_role")),
        ("route", "POST /api/notes", (false, None, "no_rule")),
        ("route", "GET /api/me", (false, None, "invalid")),
        ("route", "GET  /api/me?page=1", (false, None, "invalid")),
        ("scope", "notes:typo", (false, None, "invalid")),
    ] {
        let case = serde_json::from_value(json!({ "role": "viewer", key: call })).unwrap();
        let result = policy.run_policy_test(&case, &OrganizationId::new("org_a"));
        let result = result.unwrap_or_else(PolicyTestResult::from);
        assert_eq!((result.allowed, result.scope.as_deref(), &*result.reason), expected, "{call}");
    }
}

#[test]
fn link_key_must_be_canonical_and_not_a_url() {
    let (longest, too_long) = ("a".repeat(500), "a".repeat(501));
    for (repository, root, expected) in [
        ("example.com/acme/api", ".", Ok(())),
        (&longest, "services/api", Ok(())),
        (&too_long, ".", Err(InvalidRepository)),
        ("https://example.com/api", ".", Err(InvalidRepository)),
        ("ada@example.com/api", ".", Err(InvalidRepository)),
        ("example.com/api?token=1", ".", Err(InvalidRepository)),
        ("example.com/api\n", ".", Err(InvalidRepository)),
        ("example.com/api", "", Err(InvalidRoot)),
        ("example.com/api", "./api", Err(InvalidRoot)),
        ("example.com/api", "api/..", Err(InvalidRoot)),
    ] {
        assert_eq!(validate_link_key(repository, root), expected, "{repository} {root}");
    }
}

#[test]
fn commit_id_must_be_full_lowercase_hex() {
    for (digits, count, expected) in [
        ("0f", 20, Ok(())),
        ("9a", 32, Ok(())),
        ("0f", 6, Err(InvalidCommit)),
        ("0F", 20, Err(InvalidCommit)),
        ("0g", 20, Err(InvalidCommit)),
    ] {
        assert_eq!(validate_commit_id(&digits.repeat(count)), expected, "{digits} {count}");
    }
}
