//! Tests of A2A doors. `/api/a2a` is the built-in agent, and `/relay` forwards to an upstream.

use crate::deployment::Deployment;
use crate::mcp_door::assert_rpc_error;
use host_tests::{Browser, Client, Flow, TestResponse};
use serde_json::{Value, json};

const BUILTIN: &str = "/api/a2a";
const RELAY: &str = "/relay";

/// A client and its bearer token.
struct Agent(Client, String);

impl Agent {
    fn from_browser(browser: &Browser) -> Self {
        Self(browser.client.clone(), Flow::Device.obtain_token(browser, "agent:read agent:execute"))
    }

    /// Calls `method`. A name with a slash belongs to A2A 0.3, and any other is sent as version
    /// 1.0.
    fn call_method(&self, door: &str, method: &str, params: Value) -> TestResponse {
        let request = self.0.post_rpc(door, method, params).bearer_auth(&self.1);
        if method.contains('/') { request } else { request.header("a2a-version", "1.0") }.send()
    }

    fn evaluate_cases(&self, cases: Value) -> TestResponse {
        self.call_method(
            BUILTIN,
            "SendMessage",
            json!({ "message": { "parts": [{ "data": { "cases": cases } }] } }),
        )
    }
}

#[test]
fn agent_card_has_door_url_in_requested_version() {
    let (_server, client) = Deployment::get_shared();
    for (path, door, name) in [("", BUILTIN, "Doorward policy evaluator"), (RELAY, RELAY, "Echo")] {
        let request = client.get(&format!("{path}/.well-known/agent-card.json"));
        let (new, old) = (
            request.clone().header("a2a-version", "1.0").send().assert_status(200),
            request.send().assert_status(200),
        );
        assert!(!new.text.contains("private") && !old.text.contains("private"));
        let (new, old) = (new.json(), old.json());
        let interface = |version| json!({ "url": client.url(door), "protocolBinding": "JSONRPC", "protocolVersion": version });
        assert_eq!(
            (&new["name"], &new["supportedInterfaces"], new.get("url")),
            (&json!(name), &json!([interface("1.0"), interface("0.3")]), None)
        );
        let flows = |scheme| {
            new["securitySchemes"][scheme]["oauth2SecurityScheme"]["flows"].as_object().unwrap()
        };
        assert_eq!(
            ["oauth", "device"].map(|scheme| Vec::from_iter(flows(scheme).keys())),
            [["authorizationCode"], ["deviceCode"]]
        );
        assert_eq!(
            new["securityRequirements"][2],
            json!({ "schemes": { "oauth": { "list": ["agent:read", "agent:execute"] } } })
        );
        assert_eq!(
            [&old["url"], &old["protocolVersion"], &old["securitySchemes"]["oauth"]["type"]],
            [&client.url(door), "0.3.0", "oauth2"]
        );
        assert_eq!(
            old["securitySchemes"]["oauth"]["flows"]["authorizationCode"]["tokenUrl"],
            client.url("/oauth/token")
        );
    }
}

#[test]
fn method_requires_its_scope_and_version() {
    let (server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let reads = [
        "GetTask",
        "ListTasks",
        "SubscribeToTask",
        "GetExtendedAgentCard",
        "tasks/get",
        "tasks/resubscribe",
    ];
    let writes = [
        "SendMessage",
        "SendStreamingMessage",
        "CancelTask",
        "GetTaskPushNotificationConfig",
        "message/send",
        "tasks/pushNotificationConfig/list",
    ];
    for (granted, methods, required) in
        [("agent:execute", reads, "agent:read"), ("agent:read", writes, "agent:execute")]
    {
        let agent = Agent(client.clone(), Flow::Device.obtain_token(&owner, granted));
        for (door, method) in
            [BUILTIN, RELAY].into_iter().flat_map(|door| methods.map(|method| (door, method)))
        {
            agent.call_method(door, method, json!({})).assert_error(403, "FORBIDDEN", required);
        }
    }
    let request = client.post_rpc(RELAY, "ListTasks", json!({}));
    request.clone().send().assert_status(401);
    let agent = Agent::from_browser(&owner);
    assert!(
        request
            .clone()
            .bearer_auth(&agent.1)
            .send()
            .get_string("/error/message")
            .contains("A2A-Version: 1.0")
    );
    assert_rpc_error(
        request.bearer_auth(&agent.1).header("a2a-version", "2.0").send(),
        200,
        -32009,
    );
    assert_rpc_error(agent.call_method(RELAY, "DropTasks", json!({})), 200, -32601);
    assert_eq!(server.upstream.count_calls_by(&owner.email), 0);
}

#[test]
fn policy_eval_returns_decisions_with_reasons() {
    let (_server, client) = Deployment::get_shared();
    let agent = Agent::from_browser(&Browser::new_owner(&client));
    let cases = [
        (json!({ "role": "viewer", "route": "GET /api/evals?page=2" }), "allowed"),
        (
            json!({ "role": "member", "scopes": ["eval:write"], "door": "/tools/json", "tool": "get_eval" }),
            "allowed",
        ),
        (
            json!({ "role": "owner", "scopes": ["runs:read"], "route": "POST /api/evals" }),
            "scope_not_granted",
        ),
        (
            json!({ "role": "viewer", "scopes": ["agent:execute"], "door": RELAY, "method": "SendMessage" }),
            "above_role",
        ),
        (json!({ "role": "owner", "kind": "api_key", "scope": "admin:keys" }), "above_kind"),
        (json!({ "role": "owner", "kind": "cli_session", "scope": "admin:keys" }), "allowed"),
        (json!({ "role": "owner", "door": "/tools/json", "tool": "get_secrets" }), "no_rule"),
        (
            json!({ "role": "owner", "project": "a", "route": "POST /api/projects/b/traces" }),
            "not_found",
        ),
        (json!({ "role": "owner", "route": "GET /api/evals?_method=DELETE" }), "no_rule"),
        (json!({ "role": "owner", "route": "GET /others" }), "organization_not_served"),
    ];
    let task =
        agent.evaluate_cases(cases.iter().map(|(case, _)| case.clone()).collect()).json()["result"]
            ["task"]
            .take();
    assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED");
    let decisions = task["artifacts"][0]["parts"][0]["data"]["decisions"].as_array().unwrap();
    let actual = decisions
        .iter()
        .map(|decision| (decision["reason"].as_str().unwrap(), decision["allowed"] == true));
    assert_eq!(
        Vec::from_iter(actual),
        cases.each_ref().map(|(_, reason)| (*reason, *reason == "allowed"))
    );
    assert_eq!(
        agent.call_method(BUILTIN, "GetTask", json!({ "id": task["id"] })).json()["result"],
        task
    );
    assert_rpc_error(
        agent.call_method(BUILTIN, "CancelTask", json!({ "id": task["id"] })),
        200,
        -32002,
    );

    let text = json!({ "cases": [cases[0].0] }).to_string();
    let old = agent.call_method(
        BUILTIN,
        "message/send",
        json!({ "message": { "parts": [{ "kind": "text", "text": text }] } }),
    );
    assert_eq!(
        ["/kind", "/status/state", "/artifacts/0/parts/0/kind"]
            .map(|pointer| old.get_string(&format!("/result{pointer}"))),
        ["task", "completed", "data"]
    );
    let first = agent.call_method(BUILTIN, "ListTasks", json!({ "pageSize": 1 }));
    let second = agent
        .call_method(
            BUILTIN,
            "ListTasks",
            json!({ "pageToken": first.get_string("/result/nextPageToken"), "includeArtifacts": true }),
        )
        .json();
    assert_eq!(
        (first.get_string("/result/tasks/0/id"), &first.json()["result"]["totalSize"]),
        (old.get_string("/result/id"), &json!(2))
    );
    assert_eq!(
        (&second["result"]["tasks"], &second["result"]["nextPageToken"]),
        (&json!([task]), &json!(""))
    );

    for (filter, count) in [
        (json!({ "status": 3 }), 2),
        (json!({ "status": "TASK_STATE_WORKING" }), 0),
        (json!({ "statusTimestampAfter": "2999-01-01T00:00:00+01:00" }), 0),
    ] {
        assert_eq!(
            agent.call_method(BUILTIN, "ListTasks", filter).json()["result"]["totalSize"],
            count
        );
    }
    for filter in [json!({ "status": "bogus" }), json!({ "pageToken": "junk" })] {
        assert_rpc_error(agent.call_method(BUILTIN, "ListTasks", filter), 200, -32602);
    }

    for (cases, expected) in [
        (json!([{ "role": "chief", "scope": "eval:read" }]), "cases[0]: there is no role 'chief'"),
        (json!([{ "role": "owner" }]), "name one call"),
        (json!([{ "role": "owner", "route": "GET /api/me" }]), "Doorward's own"),
        (json!([{ "role": "owner", "scop": "eval:read" }]), "unknown field `scop`"),
        (json!(vec![&cases[0].0; 101]), "1 to 100"),
    ] {
        assert!(
            agent.evaluate_cases(cases).get_string("/error/message").contains(expected),
            "{expected}"
        );
    }
}

#[test]
fn task_is_not_found_for_other_credentials() {
    let (server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let (task_owner, other) = (Agent::from_browser(&owner), Agent::from_browser(&owner));
    let mut tasks = vec![(
        BUILTIN,
        task_owner
            .evaluate_cases(json!([{ "role": "owner", "scope": "eval:read" }]))
            .get_string("/result/task/id"),
    )];
    for method in ["SendMessage", "message/send", "SendStreamingMessage"] {
        let id = format!("{method} of {}", owner.email);
        assert!(
            task_owner
                .call_method(RELAY, method, json!({ "message": { "messageId": id } }))
                .assert_status(200)
                .text
                .contains(&id)
        );
        tasks.push((RELAY, id));
    }
    let call_count = server.upstream.count_calls_by(&owner.email);
    for (door, id) in &tasks {
        // A new credential for each task stays under the limit on rejected calls.
        let other = Agent::from_browser(&owner);
        for (method, params) in [
            ("GetTask", json!({ "id": id })),
            ("tasks/cancel", json!({ "id": id })),
            ("SubscribeToTask", json!({ "id": id })),
            ("CreateTaskPushNotificationConfig", json!({ "task_id": id, "id": "hook" })),
            ("tasks/pushNotificationConfig/get", json!({ "id": id })),
            ("SendMessage", json!({ "message": { "taskId": id } })),
            ("SendMessage", json!({ "message": { "referenceTaskIds": [id] } })),
        ] {
            let response = other.call_method(door, method, params);
            assert_eq!(
                response.text,
                other.call_method(door, "GetTask", json!({ "id": "none" })).text
            );
            assert_rpc_error(response, 200, -32001);
        }
        assert_rpc_error(
            other.call_method(
                door,
                "SendMessage",
                json!({ "message": { "taskId": "", "task_id": id } }),
            ),
            400,
            -32602,
        );
    }
    let context = json!({ "message": { "messageId": "next", "contextId": format!("context of {}", tasks[1].1) } });
    assert_rpc_error(other.call_method(RELAY, "SendMessage", context.clone()), 200, -32602);
    assert_eq!(server.upstream.count_calls_by(&owner.email), call_count);

    for door in [BUILTIN, RELAY] {
        let list = other.call_method(door, "ListTasks", json!({})).json()["result"].take();
        assert_eq!((&list["tasks"], &list["totalSize"]), (&json!([]), &json!(0)));
    }
    assert_eq!(
        server.upstream.count_calls_by(&owner.email),
        call_count,
        "ListTasks must not be forwarded to the upstream"
    );
    let list =
        task_owner.call_method(RELAY, "ListTasks", json!({ "pageSize": "2" })).json()["result"]
            .take();
    assert_eq!(
        [&list["tasks"][0]["id"], &list["tasks"][1]["id"], &list["nextPageToken"]],
        [3, 2, 1].map(|index| &tasks[index].1)
    );
    assert_eq!(list["totalSize"], 3);
    for (door, id) in &tasks {
        assert_eq!(
            &task_owner.call_method(door, "GetTask", json!({ "id": id })).get_string("/result/id"),
            id
        );
    }
    assert_eq!(
        task_owner.call_method(RELAY, "SendMessage", context).get_string("/result/task/id"),
        "next"
    );
    // This upstream returns an existing task to any caller that repeats its message id.
    other
        .call_method(RELAY, "SendMessage", json!({ "message": { "messageId": tasks[1].1 } }))
        .assert_status(502);
    let own_context = json!({ "message": { "messageId": tasks[1].1, "contextId": format!("new for {}", owner.email) } });
    let streamed = other.call_method(RELAY, "SendStreamingMessage", own_context);
    assert!(
        streamed.text.contains("-32603") && !streamed.text.contains(&tasks[1].1),
        "{}",
        streamed.text
    );
    assert_rpc_error(other.call_method(RELAY, "GetTask", json!({ "id": tasks[1].1 })), 200, -32001);
    assert_eq!(
        task_owner
            .call_method(RELAY, "GetExtendedAgentCard", json!({}))
            .get_string("/result/supportedInterfaces/0/url"),
        client.url(RELAY)
    );
}
