//! Tests of the rules behind the console: API keys, member management, the workspace and redirects.

use doorward_policy::Policy;
use doorward_policy::api_key::ApiKeyError;
use doorward_policy::approval::ScopeError;
use doorward_policy::credential::Membership;
use doorward_policy::id::{MembershipId, OrganizationId};
use doorward_policy::return_path::is_valid_return_path;
use doorward_policy::workspace::WorkspaceAction;

const CONFIG: &str = r#"
agents.default_scopes = ["context:read"]
limits.credential_days = 30

[scopes]
"context:read" = { description = "Read" }
"context:assets" = { description = "Edit", implies = ["context:read"] }
"admin:keys" = { description = "Manage keys", admin = true }

[roles]
guest = {}
viewer = { extends = "guest", scopes = ["context:read"] }
admin = { extends = "viewer", scopes = ["context:assets", "admin:keys"], admin = true }
owner = { extends = "admin" }

[doors."/docs"]
kind = "mcp"
builtin = "docs"
anonymous = true
"#;

const WORKSPACE_DOOR: &str = r#"
[doors."/wiki"]
kind = "mcp"
builtin = "workspace"
organizations = ["org_000000000000000000000001"]
tools.read = { scope = "context:read" }
tools.stage = { scope = "context:assets" }
"#;

fn load_policy() -> Policy {
    Policy::from_toml(&format!("{CONFIG}{WORKSPACE_DOOR}")).unwrap()
}

fn validate_key(scopes: &[&str], lifetime_days: u32) -> Result<Vec<String>, ApiKeyError> {
    let scopes = Vec::from_iter(scopes.iter().map(|name| name.to_string()));
    load_policy().validate_api_key(&scopes, lifetime_days).map(|request| request.scopes)
}

fn create_membership(role: &str) -> Membership {
    Membership { id: MembershipId::new(format!("mem_{role}")), role: role.into() }
}

#[test]
fn api_key_has_implied_scopes_and_never_the_defaults() {
    assert_eq!(validate_key(&["context:assets"], 1).unwrap(), ["context:assets", "context:read"]);
    for scopes in [&[][..], &["openid"]] {
        assert_eq!(validate_key(scopes, 1), Err(ApiKeyError::NoScope));
    }
}

#[test]
fn api_key_with_admin_or_unknown_scope_is_rejected() {
    let admin_error = ScopeError::Admin("admin:keys".into());
    assert_eq!(validate_key(&["admin:keys"], 1), Err(admin_error.into()));
    let unknown_error = ScopeError::Unknown("other".into());
    assert_eq!(validate_key(&["context:read", "other"], 1), Err(unknown_error.into()));
}

#[test]
fn api_key_lifetime_is_limited_by_credential_days() {
    let errors = [0, 1, 30, 31].map(|days| validate_key(&["context:read"], days).err());
    let create_error = || Some(ApiKeyError::Lifetime { max_days: 30 });
    assert_eq!(errors, [create_error(), None, None, create_error()]);
}

#[test]
fn api_key_scope_list_omits_admin_scopes() {
    let policy = load_policy();
    let list_names =
        |role| Vec::from_iter(policy.list_api_key_scopes(role).map(|scope| &*scope.name));
    assert_eq!(list_names("admin"), ["context:assets", "context:read"]);
    assert_eq!(list_names("viewer"), ["context:read"]);
    assert!(list_names("undefined").is_empty());
}

#[test]
fn member_can_manage_only_roles_up_to_their_own() {
    let policy = load_policy();
    for (actor, subject, expected_roles, is_removable) in [
        ("admin", "viewer", &["admin", "viewer", "guest"][..], true),
        ("admin", "owner", &[], false),
        ("owner", "owner", &["owner", "admin", "viewer", "guest"], true),
        ("viewer", "guest", &[], false),
        ("viewer", "viewer", &[], true),
    ] {
        let (actor, subject) = (create_membership(actor), create_membership(subject));
        assert_eq!(Vec::from_iter(policy.list_assignable_roles(&actor, &subject)), expected_roles);
        assert_eq!(policy.can_remove_member(&actor, &subject), is_removable);
    }
}

#[test]
fn workspace_action_requires_its_scope() {
    let policy = load_policy();
    let allowed = ["admin", "viewer", "guest", "undefined"].map(|role| {
        WorkspaceAction::ALL.map(|action| policy.check_workspace_action(role, action).is_ok())
    });
    assert_eq!(allowed, [[true, true], [true, false], [false, false], [false, false]]);
}

#[test]
fn workspace_door_is_found_only_for_its_organizations() {
    let policy = load_policy();
    let find_path =
        |id: &str| policy.find_workspace_door(&OrganizationId::new(id)).map(|door| &*door.path);
    assert_eq!(find_path("org_000000000000000000000001"), Some("/wiki"));
    assert_eq!(find_path("org_000000000000000000000002"), None);
}

#[test]
fn workspace_rules_require_a_rule_for_every_tool() {
    let policy = load_policy();
    let (door, rules) = policy.find_workspace_rules(&["stage", "read"]).unwrap();
    let scopes = Vec::from_iter(rules.iter().map(|rule| &*rule.scope));
    assert_eq!((&*door.path, scopes), ("/wiki", vec!["context:assets", "context:read"]));
    assert!(policy.find_workspace_rules(&["list", "read"]).is_none());
    assert!(Policy::from_toml(CONFIG).unwrap().find_workspace_rules(&["read"]).is_none());
}

#[test]
fn return_path_must_be_absolute_and_printable() {
    for path in ["/", "/console?a=b%20c", "//example.com"] {
        assert!(is_valid_return_path(path), "{path}");
    }
    for path in ["", "@example.com", ".example.com", "https://example.com/", "/a b", "/a\r\n", "/é"]
    {
        assert!(!is_valid_return_path(path), "{path}");
    }
}
