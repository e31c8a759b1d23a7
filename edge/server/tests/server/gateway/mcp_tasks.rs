//! Tests that an MCP task is accessible only to the credential that created it, under its tool's
//! rule.

use super::{
    ALL_SCOPES, EVENT_STREAM, GatewayFixture, create_response, create_result, get_error_code,
    make_stateless,
};
use host_tests::{Flow, TestRequest};
use serde_json::{Value, json};

const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// The upstream starts a task whose id is the argument `id`, and lists all tasks to every caller.
fn start_gateway(rules: &str) -> GatewayFixture {
    let gateway = GatewayFixture::start("", rules);
    gateway.set_upstream(|request, message| {
        let id = &message["params"]["arguments"]["id"];
        let result = match message["method"].as_str().unwrap() {
            "tools/call" if message["params"]["task"].is_object() => {
                json!({ "task": { "taskId": id } })
            }
            "tools/call" => json!({ "resultType": "task", "taskId": id }),
            "tasks/list" => {
                json!({ "tasks": [{ "taskId": "a" }, { "taskId": "b" }, { "taskId": "c" }] })
            }
            _ => json!({ "status": "working" }),
        };
        if !request.headers().contains_key("x-events") {
            return create_result(&message, result);
        }
        let response = json!({ "id": message["id"], "result": result });
        create_response(
            200,
            &[("content-type", EVENT_STREAM)],
            format!("data: {{}}\n\ndata: {response}\n\n"),
        )
    });
    gateway
}

fn create_2025_task(gateway: &GatewayFixture, id: &str) -> TestRequest {
    gateway.create_request(
        "tools/call",
        json!({ "name": "create_eval", "arguments": { "id": id }, "task": {} }),
    )
}

fn create_2026_task(gateway: &GatewayFixture, id: &str) -> TestRequest {
    let call = gateway
        .create_request("tools/call", json!({ "name": "create_eval", "arguments": { "id": id } }));
    make_stateless(call, json!({ "extensions": { TASKS_EXTENSION: {} } }))
}

/// Returns each request that names the task `id`.
fn create_task_requests(gateway: &GatewayFixture, id: &str) -> Vec<TestRequest> {
    let related = json!({ "_meta": { "io.modelcontextprotocol/related-task": { "taskId": id } } });
    let listen = json!({ "notifications": { "taskIds": [id] } });
    ["tasks/get", "tasks/result", "tasks/update", "tasks/cancel"]
        .map(|method| (method, json!({ "taskId": id })))
        .into_iter()
        .chain([("ping", related), ("subscriptions/listen", listen)])
        .map(|(method, params)| gateway.create_request(method, params))
        .collect()
}

#[test]
fn task_is_accessible_only_to_its_owner() {
    for rules in ["", "methods.'tasks/*' = { scope = 'eval:read' }"] {
        let gateway = start_gateway(&format!(
            "methods.'subscriptions/*' = {{ scope = 'eval:read' }}\n{rules}"
        ));
        let as_events =
            |call: TestRequest| call.header("x-events", "1").header("accept", EVENT_STREAM);
        for (id, start) in [
            ("a", create_2025_task(&gateway, "a")),
            ("b", create_2026_task(&gateway, "b")),
            ("c", as_events(create_2025_task(&gateway, "c"))),
            ("d", as_events(create_2026_task(&gateway, "d"))),
            ("e", create_2026_task(&gateway, "e").header("x-events", "1")),
        ] {
            assert!(start.send().assert_status(200).text.contains(&format!(r#""taskId":"{id}""#)));
            let other = Flow::Device.obtain_token(&gateway.team.owner, ALL_SCOPES);
            let missing = create_task_requests(&gateway, "missing");
            for (request, missing) in create_task_requests(&gateway, id).into_iter().zip(missing) {
                gateway.take_messages();
                let rejected = request.clone().bearer_auth(&other).send();
                assert_eq!(
                    (get_error_code(&rejected), gateway.take_messages().len()),
                    (Some(-32602), 0)
                );
                assert_eq!(rejected.text, missing.bearer_auth(&other).send().text);
                assert_eq!(request.send().get_string("/result/status"), "working");
            }
        }
    }
}

#[test]
fn task_list_contains_only_the_callers_tasks() {
    let gateway = start_gateway("");
    let other = Flow::Device.obtain_token(&gateway.team.owner, ALL_SCOPES);
    create_2025_task(&gateway, "a").send().assert_status(200);
    create_2025_task(&gateway, "b").bearer_auth(&other).send().assert_status(200);
    let listed = gateway.create_request("tasks/list", json!({})).send().json();
    assert_eq!(listed["result"]["tasks"], json!([{ "taskId": "a" }]));
}

#[test]
fn task_id_of_another_credential_returns_502() {
    let gateway = start_gateway("");
    let other = Flow::Device.obtain_token(&gateway.team.owner, ALL_SCOPES);
    create_2026_task(&gateway, "a").send().assert_status(200);
    let repeated = create_2026_task(&gateway, "a").bearer_auth(&other);
    repeated.clone().send().assert_status(502);
    let streamed = repeated.header("x-events", "1").header("accept", EVENT_STREAM).send().text;
    assert!(streamed.contains("-32603") && !streamed.contains("taskId"), "{streamed}");
    let get = gateway.create_request("tasks/get", json!({ "taskId": "a" })).bearer_auth(&other);
    assert_eq!(get_error_code(&get.send()), Some(-32602));
}

#[test]
fn demotion_below_the_tools_scope_hides_its_tasks() {
    let mut gateway = start_gateway("");
    let member = gateway.team.add_member("member");
    gateway.token = Flow::Device.obtain_token(&member, "eval:write");
    create_2025_task(&gateway, "a").send().assert_status(200);
    let get = gateway.create_request("tasks/get", json!({ "taskId": "a" }));
    assert_eq!(get_error_code(&get.clone().send()), None);
    let demotion = gateway.team.build_role_change(&gateway.team.owner, &member, "viewer");
    gateway.run_with_clock(|| demotion.send().assert_status(303));
    assert_eq!(get_error_code(&get.send()), Some(-32602));
    assert_eq!(
        gateway.create_request("tasks/list", json!({})).send().json()["result"]["tasks"],
        json!([])
    );
}

#[test]
fn task_creation_is_rejected_without_tasks_get() {
    let gateway = start_gateway("methods.'tasks/*' = { deny = true }");
    assert_eq!(get_error_code(&create_2025_task(&gateway, "a").send()), Some(-32601));
    create_2026_task(&gateway, "b").send();
    let [call] = gateway.take_messages().try_into().unwrap();
    let capabilities = &call["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"];
    assert_eq!(*capabilities, json!({ "extensions": {} }));
}

#[test]
fn large_result_reaches_task_capable_client_unchanged() {
    let gateway = GatewayFixture::start("", "");
    let response = json!({ "id": 1, "result": { "text": "x".repeat(5 << 20), "task": 1 } });
    for (media_type, body) in
        [(super::JSON, response.to_string()), (EVENT_STREAM, format!("data: {response}\r\n\r\n"))]
    {
        let sent = body.clone();
        gateway.set_upstream(move |_, _: Value| {
            create_response(200, &[("content-type", media_type)], sent.clone())
        });
        assert!(create_2026_task(&gateway, "a").header("accept", EVENT_STREAM).send().text == body);
    }
}
