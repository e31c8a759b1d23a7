//! Tests the `methods` rules of an MCP door: notifications, roots and tasks.

use doorward_policy::Policy;
use doorward_policy::budget::ControlMessage::{self, Cancellation, SessionEnd, SessionStart};
use doorward_policy::door::{McpRules, Protocol, Requirement, is_task_method};

fn load_policy(rules: &str) -> Result<Policy, String> {
    let config = format!(
        r#"
        scopes.read = {{ description = "Read" }}
        roles.owner = {{ scopes = ["read"], admin = true }}
        limits = {{ reads_per_minute = 7, writes_per_minute = 3 }}
        [doors."/tools"]
        kind = "mcp"
        upstream = "https://tools.example.com/mcp"
        tools.get = {{ scope = "read" }}
        {rules}"#
    );
    Policy::from_toml(&config).map_err(|error| error.to_string())
}

fn load_door(rules: &str) -> McpRules {
    let policy = load_policy(rules).unwrap();
    let Protocol::Mcp(door) = policy.get_door("/tools").unwrap().protocol.clone() else { panic!() };
    door
}

fn format_requirement(requirement: Requirement<'_>) -> &str {
    match requirement {
        Requirement::Credential(None) => "free",
        Requirement::Credential(Some(_)) => "credential",
        Requirement::Rule(rule) => &rule.scope,
        Requirement::Denied => "denied",
    }
}

const METHODS: [&str; 9] = [
    "notifications/initialized",
    "notifications/cancelled",
    "notifications/progress",
    "notifications/custom",
    "notifications/roots/list_changed",
    "tasks/get",
    "tasks/cancel",
    "Tasks/Get",
    "roots/list",
];

#[test]
fn each_method_gets_its_configured_rule_or_its_default() {
    for (rules, expected) in [
        ("", "free free credential credential denied credential free denied denied"),
        (
            "methods.'*' = { scope = 'read' }",
            "free free credential read denied credential free denied denied",
        ),
        (
            "methods.'*' = { deny = true }",
            "free free credential denied denied credential free denied denied",
        ),
        (
            "methods.'notifications/*' = { deny = true }",
            "free denied denied denied denied credential free denied denied",
        ),
        (
            "methods.'notif*' = { scope = 'read' }",
            "free read read read read credential free denied denied",
        ),
        (
            "methods.'notifications/Custom' = { deny = true }",
            "free free credential denied denied credential free denied denied",
        ),
        (
            "methods.'roots/list' = { scope = 'read' }",
            "free free credential credential read credential free denied denied",
        ),
        (
            "methods.'tasks/*' = { scope = 'read' }\nmethods.'tasks/cancel' = { deny = true }",
            "free free credential credential denied read denied denied denied",
        ),
    ] {
        let door = load_door(rules);
        let actual = METHODS.map(|method| format_requirement(door.get_requirement(method, None)));
        assert_eq!(actual.join(" "), expected, "{rules}");
    }
}

#[test]
fn roots_need_a_rule_other_than_the_bare_wildcard() {
    for (pattern, expected) in [
        ("*", "denied"),
        ("notifications/*", "denied"),
        ("roots/*", "read"),
        ("roots/list", "read"),
    ] {
        let door = load_door(&format!("methods.'{pattern}' = {{ scope = 'read' }}"));
        assert_eq!(format_requirement(door.methods.get_roots_requirement()), expected, "{pattern}");
    }
}

#[test]
fn unenforceable_pattern_is_a_configuration_error() {
    for (pattern, expected) in [
        ("tools/*", "would not apply to tools/list"),
        ("tools/c*", "would not apply to tools/call"),
        ("ping", "would not apply to ping"),
        ("notifications/initialized", "would not apply to notifications/initialized"),
        ("resources read", "no method can match"),
        ("/resources/*", "no method can match"),
        ("resources/", "no method can match"),
        ("*/list", "no method can match"),
        ("", "no method can match"),
    ] {
        let error = load_policy(&format!("methods.'{pattern}' = {{ deny = true }}")).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn method_list_includes_rules_and_defaults() {
    for (rules, expected) in [
        ("", ["credential", "free", "free", "denied"]),
        ("methods.'notifications/*' = { deny = true }", ["denied", "denied", "free", "denied"]),
        ("methods.'roots/*' = { scope = 'read' }", ["credential", "free", "free", "read"]),
    ] {
        let door = load_door(rules);
        let listed = door.list_methods();
        let names = [
            "notifications/*",
            "notifications/cancelled",
            "notifications/initialized",
            "roots/list",
        ];
        let find_requirement =
            |name| listed.iter().find(|(listed_name, _)| *listed_name == name).unwrap().1;
        assert_eq!(names.map(find_requirement).map(format_requirement), expected, "{rules}");
    }
}

#[test]
fn control_message_limits_derive_from_budgets() {
    let limits = load_policy("").unwrap().limits;
    let kinds = [SessionStart, SessionEnd, Cancellation];
    assert_eq!(kinds.map(|kind| limits.get_control_rate(kind).limit), [7, 7, 10]);
    assert_eq!(kinds.map(ControlMessage::as_str), ["session_start", "session_end", "cancellation"]);
    let methods = ["notifications/initialized", "notifications/cancelled", "tasks/cancel", "ping"];
    assert_eq!(
        methods.map(ControlMessage::from_mcp_method),
        [Some(SessionStart), Some(Cancellation), Some(Cancellation), None]
    );
    assert_eq!(methods.map(is_task_method), [false, false, true, false]);
}
