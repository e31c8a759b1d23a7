//! Tests the evaluation of policy test cases, which `doorward gate` runs.

use crate::load_sample_policy;
use doorward_policy::access::AccessError::{self, ScopeNotGranted};
use doorward_policy::access::AccessError::{AboveKind, AboveRole, NotFound, OrganizationNotServed};
use doorward_policy::id::OrganizationId;
use doorward_policy::test_case::{TestCaseError, TestDecision};
use serde_json::{Value, json};

fn evaluate_case(organization: &str, mut case: Value) -> Result<TestDecision, TestCaseError> {
    case.as_object_mut().unwrap().entry("role").or_insert("editor".into());
    load_sample_policy().evaluate_test_case(
        &serde_json::from_value(case).unwrap(),
        &OrganizationId::new(organization),
    )
}

fn expect_allowed(scope: &str) -> TestDecision {
    TestDecision::Allowed(Some(scope.into()))
}

fn expect_denied(scope: &str, error: AccessError) -> TestDecision {
    TestDecision::Denied(scope.into(), error)
}

#[test]
#[rustfmt::skip]
fn test_case_decision_matches_real_authorization() {
    let format_post_route = |organization| format!("POST /api/orgs/{organization}/projects/web/notes");
    for (case, expected) in [
        (json!({ "scope": "notes:write" }), expect_allowed("notes:write")),
        (json!({ "scope": "notes:read", "scopes": ["notes:write"] }), expect_allowed("notes:read")),
        (json!({ "scope": "notes:write", "role": "reader" }), expect_denied("notes:write", AccessError::AboveRole)),
(json!({ "scope": "notes:write", "role": "owner", "scopes": ["notes:read"] }), expect_denied("notes:write", ScopeNotGranted)),
        (json!({ "scope": "notes:write", "role": "reader", "scopes": ["notes:write"] }), expect_denied("notes:write", AboveRole)),
        (json!({ "scope": "admin:keys", "role": "owner" }), expect_denied("admin:keys", AboveKind)),
        (json!({ "scope": "admin:keys", "role": "owner", "kind": "cli_session" }), expect_allowed("admin:keys")),
        (json!({ "route": " GET  /api/notes?page=2 " }), expect_allowed("notes:read")),
        (json!({ "route": "GET /api/notes?_method=DELETE" }), TestDecision::NoRule),
        (json!({ "route": "GET /api/files/secrets/a" }), TestDecision::NoRule),
        (json!({ "route": "POST /tools" }), TestDecision::NoRule),
        (json!({ "route": format_post_route("org_a"), "project": "web" }), expect_allowed("notes:write")),
        (json!({ "route": format_post_route("org_a"), "project": "app" }), expect_denied("notes:write", NotFound)),
        (json!({ "route": format_post_route("org_b") }), expect_denied("notes:write", NotFound)),
        (json!({ "door": "/tools", "tool": "add_note" }), expect_allowed("notes:write")),
        (json!({ "door": "/tools", "tool": "get_secrets" }), TestDecision::NoRule),
        (json!({ "door": "/tools", "method": "resources/read" }), expect_allowed("files:read")),
        (json!({ "door": "/tools", "method": "ping" }), TestDecision::Allowed(None)),
        (json!({ "door": "/api/a2a", "method": "SendMessage" }), expect_allowed("agent:execute")),
        (json!({ "door": "/api/a2a", "method": "Unknown" }), TestDecision::NoRule),
    ] {
        assert_eq!(evaluate_case("org_a", case.clone()), Ok(expected), "{case}");
    }
    let other_organization = evaluate_case("org_b", json!({ "door": "/tools", "tool": "add_note" }));
    assert_eq!(other_organization, Ok(expect_denied("notes:write", OrganizationNotServed)));
}

#[test]
fn test_case_with_unknown_name_returns_error() {
    for (case, error) in [
        (
            json!({ "scope": "notes:read", "role": "boss" }),
            TestCaseError::UnknownRole("boss".into()),
        ),
        (json!({ "scope": "read" }), TestCaseError::UnknownScope("read".into())),
        (
            json!({ "scope": "notes:read", "scopes": ["all"] }),
            TestCaseError::UnknownScope("all".into()),
        ),
        (json!({ "door": "/tool", "tool": "a" }), TestCaseError::UnknownDoor("/tool".into())),
        (json!({ "door": "/api", "tool": "a" }), TestCaseError::UnknownDoor("/api".into())),
        (json!({}), TestCaseError::InvalidTarget),
        (json!({ "route": "/api/notes" }), TestCaseError::InvalidTarget),
        (json!({ "scope": "notes:read", "route": "GET /api" }), TestCaseError::InvalidTarget),
        (json!({ "door": "/tools", "tool": "a", "method": "ping" }), TestCaseError::InvalidTarget),
    ] {
        assert_eq!(evaluate_case("org_a", case.clone()), Err(error), "{case}");
    }
}

#[test]
fn notification_and_roots_cases_follow_method_rules() {
    let rules = "methods.'notifications/*'.deny = true\nmethods.'roots/list'.scope = 'notes:write'";
    let text = crate::EVERY_KEY.replace("tools.add_note", &format!("{rules}\ntools.add_note"));
    let policy = doorward_policy::Policy::from_toml(&text).unwrap();
    for (method, default, configured) in [
        ("notifications/progress", TestDecision::Allowed(None), TestDecision::NoRule),
        ("roots/list", TestDecision::NoRule, expect_allowed("notes:write")),
        ("tasks/get", TestDecision::Allowed(None), TestDecision::Allowed(None)),
    ] {
        let case = json!({ "role": "editor", "door": "/tools", "method": method });
        assert_eq!(evaluate_case("org_a", case.clone()), Ok(default), "{method}");
        let case = serde_json::from_value(case).unwrap();
        assert_eq!(
            policy.evaluate_test_case(&case, &OrganizationId::new("org_a")),
            Ok(configured),
            "{method}"
        );
    }
}
