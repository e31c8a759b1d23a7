//! An A2A door forwards the request that it checked, and no parser finds another credential's task
//! id in it.
//!
//! The input is a request's headers and body. The caller's task and context have the id `mine`.

use super::mcp::respond_with_json;
use crate::Target;
use crate::deployment::{Deployment, SCOPES, get_message_body};
use crate::lenient_json::find_strings;
use crate::memory_host::create_json_response;
use host_tests::Flow;
use serde_json::json;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        r#"{"jsonrpc":"2.0","id":"doorward-alias-a 2","method":"message/send","params":{"message":{"contextId":"mine"}}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{"id":"mine"}}"#,
        r#"a2a-version: 1.0
{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"task_id":"mine","referenceTaskIds":["mine"]},
"configuration":{"taskPushNotificationConfig":{"taskId":"mine"}}}}"#,
        r#"a2a-version: 1.0
{"jsonrpc":"2.0","id":1,"method":"GetTaskPushNotificationConfig","params":{"taskId":"mine","id":"a"}}"#,
        r#"a2a-version: 1.0
{"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{"pageSize":"2","status":0,"pageToken":"mine"}}"#,
    ],
    rejected_seeds: &[
        r#"{"jsonrpc":"2.0","id":1,"method":"tasks/cancel","params":{"id":"theirs"}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"message":{"contextId":"Theirs "}}}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"message":{"taskId":"mine","task_id":"theirs"}}}"#,
        r#"a2a-version: 1.0
{"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{"historyLength":[{}]}}"#,
    ],
};

thread_local! {
    /// A fixture in which the caller owns the task `mine`, and another credential owns `theirs`.
    pub static A2A_DEPLOYMENT: Deployment = {
        let deployment = Deployment::new();
        let other_token = Flow::Device.obtain_token(&deployment.owner, SCOPES);
        for (token, id) in [(&deployment.token, "mine"), (&other_token, "theirs")] {
            let task_response = json!({ "id": 1, "result": { "id": id, "contextId": id } }).to_string();
            deployment.host.set_upstream(move |_| create_json_response(task_response.clone()));
            deployment.client.post_rpc("/agent", "message/send", json!({})).bearer_auth(token).send().assert_status(200);
        }
        deployment.host.save_state();
        deployment
    };
}

fn run(input: &[u8]) -> bool {
    let call = A2A_DEPLOYMENT.with(|deployment| deployment.build_post_request("/agent", input));
    let request_body = get_message_body(&call);
    let response = A2A_DEPLOYMENT.with(|deployment| {
        deployment.host.set_upstream(respond_with_json);
        deployment.send(call)
    });
    let method = find_strings(&request_body, &["method"]).concat();
    // The mock upstream's empty result is not a valid agent card.
    if method.contains("Card") {
        return false;
    }
    response.assert_valid_rpc_response(&request_body);
    for request in &response.upstream_requests {
        assert!(*request.body() == request_body || method == "ListTasks");
        assert_only_own_ids(request.body());
    }
    !response.upstream_requests.is_empty()
}

fn assert_only_own_ids(body: &[u8]) {
    let find_ids = |path: &[&str]| {
        let ids = find_strings(body, &[&["params"], path].concat());
        Vec::from_iter(ids.into_iter().filter(|id| !id.is_empty()))
    };
    let [method] = &find_strings(body, &["method"])[..] else {
        panic!("expected exactly one method")
    };
    assert!(find_ids(&["tenant"]).is_empty());
    let task_ids = if method.to_lowercase().contains("message") {
        let context_ids = find_ids(&["message", "contextId"]);
        assert!(!context_ids.iter().any(|id| id.trim().eq_ignore_ascii_case("theirs")));
        let push_task_ids = find_ids(&["configuration", "taskPushNotificationConfig", "taskId"]);
        [
            find_ids(&["message", "taskId"]),
            find_ids(&["message", "referenceTaskIds", "*"]),
            push_task_ids,
        ]
        .concat()
    } else {
        let ids = if method.contains("TaskPush") { Vec::new() } else { find_ids(&["id"]) };
        let task_ids = [find_ids(&["taskId"]), ids].concat();
        assert!(!task_ids.is_empty());
        task_ids
    };
    assert!(task_ids.iter().all(|id| id == "mine"), "{task_ids:?}");
}
