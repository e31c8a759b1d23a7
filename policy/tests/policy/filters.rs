//! Tests the filters for forwarded headers and for an MCP server's capabilities.

use crate::load_sample_policy;
use doorward_policy::door::HeaderFilter::{HttpRequest, Response, RpcRequest};
use doorward_policy::door::Protocol;

#[test]
fn header_filter_blocks_headers_by_direction() {
    for (names, allowing_filters) in [
        ("x-trace tenant doorward hostname mcp-name", &[HttpRequest, RpcRequest, Response][..]),
        ("connection te upgrade proxy-authorization doorward-scopes", &[]),
        ("Doorward_Email doorward.email transfer_encoding", &[]),
        ("authorization cookie host x-forwarded-for x_http_method_override proxy", &[Response]),
        ("content-encoding accept mcp-session-id if-match range", &[HttpRequest, Response]),
        (
            "set-cookie www-authenticate access-control-allow-origin refresh",
            &[HttpRequest, RpcRequest],
        ),
    ] {
        for (name, filter) in names
            .split(' ')
            .flat_map(|name| [(name, HttpRequest), (name, RpcRequest), (name, Response)])
        {
            assert_eq!(
                filter.allows_header(name, &[]),
                allowing_filters.contains(&filter),
                "{name} in a {filter:?}"
            );
        }
    }
}

#[test]
fn extra_blocked_header_matches_variants_but_not_prefixes() {
    assert!(!HttpRequest.allows_header("x_gateway.key", &["other", "X-Gateway-Key"]));
    assert!(HttpRequest.allows_header("x-gateway-key", &["x-", "x-gateway-kez", ""]));
}

#[test]
fn capability_is_hidden_unless_its_method_is_allowed() {
    let policy = load_sample_policy();
    for (door, scope, in_handshake, hidden) in [
        ("/tools", "files:read", true, "prompts completions logging"),
        ("/tools", "notes:read", false, "resources prompts completions"),
        ("/api/mcp/docs", "", true, ""),
    ] {
        let Protocol::Mcp(mcp) = &policy.get_door(door).unwrap().protocol else { panic!() };
        let scopes = policy.scopes.build_set([scope]);
        let actual = Vec::from_iter(policy.list_hidden_capabilities(mcp, &scopes, in_handshake));
        assert_eq!(actual.join(" "), hidden, "{scope} at {door}");
    }
}
