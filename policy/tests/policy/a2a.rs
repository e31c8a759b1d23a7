//! Tests A2A version parsing and method rules.

use doorward_policy::budget::LimitKind::{Read, Write};
use doorward_policy::door::a2a::{Operation, Version};

/// A2A section 3.6.
#[test]
fn version_defaults_to_0_3_and_ignores_patch() {
    for (header, version) in [
        ("", Some("0.3")),
        ("0.3.0", Some("0.3")),
        (" 1.0 ", Some("1.0")),
        ("1.0.2", Some("1.0")),
        ("1", None),
        ("1.1", None),
        ("0.2", None),
    ] {
        assert_eq!(Version::parse(header).map(Version::as_str), version, "{header}");
    }
}

#[test]
fn method_has_same_rule_in_both_versions() {
    for (v1_name, v0_3_name, scope, cost) in [
        ("SendMessage", "message/send", "agent:execute", Write),
        ("CancelTask", "tasks/cancel", "agent:execute", Write),
        ("GetTask", "tasks/get", "agent:read", Read),
        ("SubscribeToTask", "tasks/resubscribe", "agent:read", Read),
    ] {
        let (operation, version) = Operation::from_method(v1_name).unwrap();
        assert_eq!(version, Version::V1_0);
        assert_eq!(Operation::from_method(v0_3_name), Some((operation, Version::V0_3)));
        assert_eq!((operation.get_rule().scope.as_str(), operation.get_rule().cost), (scope, cost));
    }
    for unknown in ["", "sendmessage", "tasks/list"] {
        assert_eq!(Operation::from_method(unknown), None, "{unknown}");
    }
}
