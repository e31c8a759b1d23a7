//! Tests the rules for MCP tools and methods, and the filtering of tool lists.

use crate::{EVERY_KEY, load_sample_policy};
use doorward_policy::budget::LimitKind::{Read, Write};
use doorward_policy::door::{McpRules, Protocol, Requirement};
use doorward_policy::{Policy, access::AccessError};

fn load_mcp_rules(path: &str) -> McpRules {
    let Protocol::Mcp(mcp) = load_sample_policy().get_door(path).unwrap().protocol.clone() else {
        panic!()
    };
    mcp
}

#[test]
fn exact_name_precedes_longest_prefix() {
    let door = load_mcp_rules("/tools");
    for (tool, expected) in [
        ("get_note", Some(("notes:read", Read))),
        ("get_file", Some(("notes:read", Read))),
        ("get_file_size", Some(("files:read", Read))),
        ("get_private_count", Some(("notes:read", Write))),
        ("add_note", Some(("notes:write", Write))),
        ("get_private_key", None),
        ("get_secrets", None),
        ("add_notes", None),
        ("GET_note", None),
        ("get", None),
        ("", None),
        ("resources/read", None),
    ] {
        assert_eq!(
            door.tools.find_rule(tool).map(|rule| (rule.scope.as_str(), rule.cost)),
            expected,
            "{tool}"
        );
    }
    assert!(
        matches!(door.get_requirement("resources/read", None), Requirement::Rule(rule) if rule.scope == "files:read")
    );
    assert_eq!(door.get_requirement("get_note", None), Requirement::Denied);
}

#[test]
fn private_door_lists_only_callable_tools() {
    let policy = load_sample_policy();
    for (door, tool, scopes, listed) in [
        ("/tools", "get_note", "notes:read", true),
        ("/tools", "get_note", "", false),
        ("/tools", "add_note", "notes:read", false),
        ("/tools", "get_secrets", "notes:read notes:write admin:keys", false),
        ("/api/mcp", "project_plan", "", true),
        ("/api/mcp", "unnamed", "notes:write", false),
        ("/api/mcp/docs", "anything", "", true),
    ] {
        let scopes = policy.scopes.build_set(scopes.split(' '));
        assert_eq!(
            policy.is_tool_visible(&load_mcp_rules(door), tool, &scopes),
            listed,
            "{tool} at {door}"
        );
    }
}

#[test]
fn near_miss_of_narrower_tool_rule_is_denied() {
    let tools = load_mcp_rules("/tools").tools;
    for tool in [
        "get_Secrets",
        "get_secrets ",
        "get_ſecrets",
        "get_secrets\0",
        "get_PRIVATE_key",
        "get_private-key",
        "get_private.",
    ] {
        assert_eq!(tools.find_rule(tool), None, "{tool:?}");
    }
    // No narrower rule starts with `get_file_`, so any name with that prefix is allowed.
    for tool in ["get_secret", "get_secrets_count", "get_Note", "get_a note", "get_file_é "] {
        assert!(tools.find_rule(tool).is_some(), "{tool:?}");
    }
}

#[test]
fn only_discovery_and_notifications_need_no_rule() {
    let text = EVERY_KEY.replace("methods.\"resources/*\"", "methods.'*'");
    let policy = Policy::from_toml(&text).unwrap();
    let Protocol::Mcp(door) = &policy.get_door("/tools").unwrap().protocol else { panic!() };
    let any_method = door.get_requirement("other", None);
    assert!(matches!(any_method, Requirement::Rule(_)));
    for (method, tool, expected) in [
        ("tools/list", None, Requirement::Credential(Some(Read))),
        ("notifications/cancelled", None, Requirement::Credential(None)),
        ("notifications/initialized", None, Requirement::Credential(None)),
        (
            "tools/call",
            Some("add_note"),
            Requirement::Rule(door.tools.find_rule("add_note").unwrap()),
        ),
        ("tools/call", Some("unnamed"), Requirement::Denied),
        ("tools/call", None, Requirement::Denied),
        ("vendor.v2/get_all-notes", None, any_method),
        ("Tools/Call", Some("add_note"), Requirement::Denied),
        ("notifications/../tools/call", Some("add_note"), Requirement::Denied),
        ("tools//call", None, Requirement::Denied),
        ("tools/call.", None, Requirement::Denied),
        ("tools/call?a", None, Requirement::Denied),
    ] {
        assert_eq!(door.get_requirement(method, tool), expected, "{method}");
    }
    assert_eq!(
        load_mcp_rules("/api/mcp/docs").get_requirement("tools/call", Some("any")),
        Requirement::Credential(None)
    );
}

#[test]
fn anonymous_methods_depend_on_door_listing() {
    let methods = ["initialize", "notifications/cancelled", "tools/call"];
    for (path, expected) in [
        ("/tools", [false, false, false]),
        ("/api/mcp", [true, true, false]),
        ("/api/mcp/docs", [true, true, true]),
    ] {
        assert_eq!(
            methods.map(|method| load_mcp_rules(path).allows_anonymous_method(method)),
            expected,
            "{path}"
        );
        assert_eq!(
            load_sample_policy().get_door(path).unwrap().is_anonymous(),
            expected[2],
            "{path}"
        );
    }
}

#[test]
fn private_door_masks_only_scope_errors() {
    let list_masked = |path| {
        let door = load_mcp_rules(path);
        Vec::from_iter(AccessError::ALL.into_iter().filter(|error| door.masks_denial(*error)))
    };
    assert_eq!(
        list_masked("/tools"),
        [AccessError::ScopeNotGranted, AccessError::AboveRole, AccessError::AboveKind]
    );
    assert_eq!(list_masked("/api/mcp"), []);
}

#[test]
fn handshake_offers_only_allowed_methods() {
    let policy = load_sample_policy();
    let is_visible = |scope| {
        policy.is_method_visible(
            &load_mcp_rules("/tools"),
            "resources/list",
            &policy.scopes.build_set([scope]),
        )
    };
    assert_eq!(["files:read", "notes:read"].map(is_visible), [true, false]);
}

/// Compiles a door with `rules`: each is a pattern, after a `!` if it denies.
fn compile_tools(rules: &str) -> doorward_policy::door::NameRules {
    let rules = rules.split(' ').map(|rule| match rule.strip_prefix('!') {
        Some(pattern) => format!("tools.'{pattern}'.deny = true\n"),
        None => format!("tools.'{rule}'.scope = 'a'\n"),
    });
    let head = "scopes.a.description = 'A'\n[roles.owner]\n[doors.'/t']\nkind = 'mcp'\nupstream = 'https://a.example'";
    let policy = Policy::from_toml(&format!("{head}\n{}", String::from_iter(rules))).unwrap();
    let Protocol::Mcp(mcp) = &policy.doors()[0].protocol else { panic!() };
    mcp.tools.clone()
}

#[test]
fn other_spelling_of_a_denied_name_or_prefix_is_denied() {
    for (rules, denied, allowed) in [
        (
            "get_* !get-secrets",
            "get_secrets get__secrets get_secrets_ get_Se.crets get_é",
            "get_secret",
        ),
        ("get_* !getSecrets", "get_secrets", "get_secrets_count"),
        ("get_* !GET_SECRETS", "get_secrets", "get_notes"),
        (
            "* !get_secrets",
            "getSecrets GetSecrets getsecrets get.secrets _get_secrets",
            "get_notes",
        ),
        (
            "get_* !get-secret-*",
            "get_secret_key get_secretKey get_Secret.key",
            "get_secretary get_secret",
        ),
        ("get_* !getSecret*", "get_secret_key get_secretkey get_secret", "get_secre"),
        ("* !delete_*", "deleteUser delete-user Delete.user de_lete_user", "deleted_users"),
        ("* !delete_.*", "delete_user", "deleted"),
        ("get* !get_*", "get-note getNote", "getter"),
        ("* !_*", "-private", "Public"),
        ("get_* !get__*", "get_-x", "get_x"),
        // Each of these prefixes is as narrow as the other, so each decides its own names.
        ("get_* !get-*", "get-note", "get_note"),
        ("get-note-* !get_*", "get_note_a", "get-note-a"),
        ("get_* get_secrets !get-secrets", "get-secrets get_Secrets", "get_secrets"),
        // A near miss of an equal rule changes no decision.
        ("get_* get-note get-file-*", "", "get_note get_file_size get_é"),
    ] {
        let tools = compile_tools(rules);
        for (names, is_allowed) in [(denied, false), (allowed, true)] {
            for name in names.split_whitespace() {
                assert_eq!(tools.find_rule(name).is_some(), is_allowed, "{name} under {rules}");
            }
        }
    }
}

#[test]
fn near_miss_of_method_rule_is_denied() {
    for rules in [
        "methods.'Tasks/*'.deny = true",
        "methods.'tasks/Get'.deny = true",
        "methods.'tasks/*'.deny = true\nmethods.'tasks/Get'.scope = 'notes:read'",
    ] {
        let policy = Policy::from_toml(
            &EVERY_KEY.replace("tools.add_note", &format!("{rules}\ntools.add_note")),
        )
        .unwrap();
        let Protocol::Mcp(door) = &policy.get_door("/tools").unwrap().protocol else { panic!() };
        assert_eq!(door.get_requirement("tasks/get", None), Requirement::Denied, "{rules}");
    }
}
