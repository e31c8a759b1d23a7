//! Tests that a door's rules and budgets decide which tools a caller can list and call.

use super::{ACCEPT_JSON_AND_SSE, PRIVATE_DOORS, Session, parse_result, parse_tool_names};
use crate::deployment::{CONFIG, Deployment, wait_for_window_capacity};
use crate::mcp_door::{assert_rpc_error, build_stateless_request};
use host_tests::{Browser, Flow};
use serde_json::json;

#[test]
fn tool_list_is_filtered_in_json_and_sse() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let (reader, writer) = (
        Flow::Device.obtain_token(&owner, "eval:read"),
        Flow::Device.obtain_token(&owner, "eval:write runs:read"),
    );
    for door in PRIVATE_DOORS {
        for (token, first, capabilities) in [
            (&reader, vec!["get_eval"], json!({ "tools": {} })),
            (&writer, vec!["get_eval", "create_eval"], json!({ "tools": {}, "resources": {} })),
        ] {
            let session = Session::open(&client, door, token);
            assert_eq!(parse_result(&session.initialize_response)["capabilities"], capabilities);
            let page = session.post_rpc("tools/list", json!({})).send().assert_status(200);
            assert_eq!(parse_tool_names(&page), first);
            // The upstream must see an alias of the request id. Otherwise another request in the
            // session with the same id could receive the unfiltered list.
            assert!(
                parse_result(&page)["askedAs"].is_string() && page.text.contains(r#""id":1"#),
                "{}",
                page.text
            );
            assert_eq!(
                (&parse_result(&page)["nextCursor"], &parse_result(&page)["cacheScope"]),
                (&json!("2"), &json!("private"))
            );
            assert_eq!(
                parse_tool_names(&session.post_rpc("tools/list", json!({ "cursor": "2" })).send()),
                ["get_runs"]
            );
            assert_eq!(
                parse_tool_names(
                    &build_stateless_request(&client, door, "2026-07-28", "tools/list", json!({}))
                        .bearer_auth(token)
                        .send()
                ),
                first
            );
            let resumed = session
                .attach_headers(client.get(door))
                .header("last-event-id", "1")
                .send()
                .assert_status(200);
            assert_eq!(parse_tool_names(&resumed), first);
            assert!(
                resumed.text.starts_with(": hello\n")
                    && resumed.text.contains("id: 2\n")
                    && resumed.text.contains("notifications/progress")
            );
        }
    }
}

#[test]
fn forbidden_tool_is_unknown_in_every_spelling() {
    let (server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let token = Flow::Device.obtain_token(&owner, "eval:read");
    let session = Session::open(&client, "/tools/json", &token);
    let call_count = server.upstream.count_calls_by(&owner.email);
    let unnamed = session.call_tool("unnamed");
    for tool in [
        "create_eval",
        "get_secrets",
        "get_Secrets",
        "get_secrets ",
        "get_secrets\0",
        "get_ſecrets",
        "get_ｓecrets",
        "",
        "GET_eval",
    ] {
        let response = session.call_tool(tool);
        assert_eq!(
            (response.status, &response.text, response.headers.len()),
            (200, &unnamed.text, unnamed.headers.len()),
            "{tool:?}"
        );
    }
    assert_rpc_error(unnamed, 200, -32602);
    for method in [
        "resources/read",
        "prompts/list",
        "Tools/Call",
        "tools/call ",
        "tools.call",
        "tools/call/",
        "/tools/call",
        "tools//call",
        "x/../tools/call",
        "tools/call?x",
        "tools/%63all",
        "tools/call\0",
    ] {
        assert_rpc_error(
            session.post_rpc(method, json!({ "name": "get_secrets" })).send(),
            200,
            -32601,
        );
    }
    for body in [
        r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"get_secrets"}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/../tools/call","params":{"name":"get_secrets"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_eval","name":"get_secrets"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_eval","NAME":"get_secrets"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_eval","n\u0061me":"get_secrets"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_eval","name\u0000":"get_secrets"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":["get_secrets"]}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_eval"},"paramſ":{"name":"get_secrets"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{},"Method":"tools/call","params":{"name":"get_secrets"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"ping"}{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"get_secrets"}}"#,
        r#"[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_secrets"}}]"#,
    ] {
        session
            .attach_headers(client.post(session.door, "application/json", body))
            .send()
            .assert_status(400);
    }
    assert_rpc_error(
        session
            .post_rpc("tools/call", json!({ "name": "get_eval" }))
            .header("mcp-name", "get_secrets")
            .send(),
        400,
        -32020,
    );
    assert_eq!(server.upstream.count_calls_by(&owner.email), call_count);
    assert_eq!(
        parse_result(&session.post_rpc("other/method", json!({})).send())["received"]["method"],
        "other/method"
    );
}

#[test]
fn public_door_caches_list_and_reports_insufficient_scope() {
    let (server, client) = Deployment::start(CONFIG);
    let door = "/tools/open";
    for _ in 0..3 {
        let initialize_response = client
            .post_rpc(door, "initialize", json!({ "protocolVersion": "2025-11-25" }))
            .send()
            .assert_status(200);
        assert_eq!(
            (
                initialize_response.get_string("/result/protocolVersion").as_str(),
                initialize_response.header("mcp-session-id")
            ),
            ("2025-06-18", "")
        );
        for list in [
            client.post_rpc(door, "tools/list", json!({ "cursor": "junk" })),
            build_stateless_request(&client, door, "2026-07-28", "tools/list", json!({})),
        ] {
            let list = list.send().assert_status(200);
            assert_eq!(
                (parse_tool_names(&list), parse_result(&list).get("nextCursor")),
                (["get_eval", "create_eval", "get_runs"].map(String::from).into(), None)
            );
        }
    }
    let expected_methods = [
        "initialize",
        "notifications/initialized",
        "tools/list",
        "tools/list",
        "DELETE",
        "server/discover",
        "tools/list",
        "tools/list",
    ];
    assert_eq!(server.upstream.list_methods_by(""), expected_methods);
    let request = client
        .post_rpc(door, "tools/call", json!({ "name": "create_eval" }))
        .header("accept", ACCEPT_JSON_AND_SSE);
    request.clone().send().assert_status(401);
    let owner = Browser::new_owner(&client);
    assert!(
        request
            .clone()
            .bearer_auth(&Flow::Device.obtain_token(&owner, ""))
            .send()
            .assert_status(403)
            .header("www-authenticate")
            .contains("insufficient_scope")
    );
    assert_eq!(
        parse_result(&request.bearer_auth(&Flow::Device.obtain_token(&owner, "eval:write")).send())
            ["received"]["params"]["name"],
        "create_eval"
    );
    assert_eq!(server.upstream.list_methods_by(&owner.email).last().unwrap(), "DELETE");
}

#[test]
fn tool_over_budget_returns_error_without_running() {
    let (server, client) =
        Deployment::start(&CONFIG.replace("[limits]", "[limits]\nwrites_per_minute = 1"));
    let owner = Browser::new_owner(&client);
    let token = Flow::Device.obtain_token(&owner, "eval:write");
    let session = Session::open(&client, "/tools/json", &token);
    wait_for_window_capacity(60);
    assert!(parse_result(&session.call_tool("create_eval"))["received"].is_object());
    let limited = parse_result(&session.call_tool("create_eval").assert_status(200));
    assert!(
        limited["isError"] == true
            && limited["content"][0]["text"].as_str().unwrap().contains("Retry in")
    );
    assert!(parse_result(&session.call_tool("get_eval"))["received"].is_object());
    assert_eq!(server.upstream.count_calls_by(&owner.email), 3);
}
