//! No response of an upstream agent exposes another credential's task or the agent's URL.
//!
//! The input is the upstream's response to every request: a message, a task lookup and the card.

use super::a2a::A2A_DEPLOYMENT;
use crate::Target;
use crate::lenient_json::{find_strings, find_values, parse_members};
use crate::memory_host::{ORIGIN, create_json_response};
use serde_json::json;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        r#"{"id":1,"result":{"task":{"id":"new","contextId":"mine"}}}"#,
        r#"{"id":1,"result":{"id":"mine","status":{"state":"TASK_STATE_WORKING","timestamp":"2027-01-01T00:00:00Z"},
"history":[{"data":1e999}],"artifacts":[]}}"#,
        r#"{"name":"a","result":{"url":"http://127.0.0.1:1","skills":[{"id":"a","security":[]}],"capabilities":{}},
"supportedInterfaces":[{"url":"http://127.0.0.1:1","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}"#,
    ],
    rejected_seeds: &[
        r#"{"id":1,"result":{"statusUpdate":{"taskId":"theirs"}}}"#,
        r#"{"id":1,"result":{"message":{"contextId":"theirs"}}}"#,
    ],
};

fn run(input: &[u8]) -> bool {
    A2A_DEPLOYMENT.with(|deployment| {
        let upstream_body = input.to_vec();
        deployment.host.set_upstream(move |_| create_json_response(upstream_body.clone()));
        let call_method = |method| {
            deployment.send(
                deployment
                    .client
                    .post_rpc("/agent", method, json!({}))
                    .header("a2a-version", "1.0"),
            )
        };

        let list_body = call_method("ListTasks").body;
        assert!(parse_members(&list_body).is_some());
        assert!(find_values(&list_body, &["result", "tasks", "*", "artifacts"]).is_empty());

        let card =
            deployment.send(deployment.client.get("/agent/.well-known/agent-card.json")).body;
        let extended_card =
            find_values(&call_method("GetExtendedAgentCard").body, &["result"]).concat();
        for card in [&card, extended_card.as_bytes()] {
            let urls = [
                find_strings(card, &["url"]),
                find_strings(card, &["supportedInterfaces", "*", "url"]),
            ];
            assert!(urls.concat().iter().all(|url| *url == format!("{ORIGIN}/agent")), "{urls:?}");
        }

        let response = call_method("SendMessage");
        let result = find_values(&response.body, &["result"]).concat().into_bytes();
        let kinds = ["task", "message", "statusUpdate", "artifactUpdate"];
        let wrapped = kinds
            .iter()
            .flat_map(|kind| find_values(&result, &[kind]))
            .find(|value| value != "null");
        let payload = wrapped.map_or(result, String::into_bytes);
        for field in ["taskId", "contextId"] {
            assert!(!find_strings(&payload, &[field]).contains(&"theirs".into()));
        }
        response.status == 200
    })
}
