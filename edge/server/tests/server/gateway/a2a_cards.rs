//! Tests the interfaces and the tenant in an upstream agent's card.

use super::{GatewayFixture, JSON, create_response, create_result, get_error_code};
use serde_json::{Value, json};

const CARD_PATH: &str = "/relay/.well-known/agent-card.json";

fn start_gateway(mut card: Value) -> GatewayFixture {
    let gateway = GatewayFixture::start("", "");
    card["name"] = json!("Agent");
    gateway.set_upstream(move |_, message| match message {
        Value::Null => create_response(200, &[("content-type", JSON)], card.to_string()),
        _ => create_result(&message, json!({ "task": { "id": "t" } })),
    });
    gateway
}

#[test]
fn card_without_json_rpc_interface_returns_502() {
    let grpc = json!({ "url": "a", "protocolBinding": "GRPC", "protocolVersion": "1.0" });
    for (card, expected_status) in [
        (json!({ "url": "a" }), 200),
        (json!({ "url": "a", "preferredTransport": "JSONRPC" }), 200),
        (
            json!({ "url": "a", "preferredTransport": "GRPC", "additionalInterfaces": [{ "transport": "JSONRPC" }] }),
            200,
        ),
        (json!({ "url": "a", "preferredTransport": "GRPC" }), 502),
        (
            json!({ "url": "a", "preferredTransport": "HTTP+JSON", "supportedInterfaces": [grpc] }),
            502,
        ),
        (json!({ "supportedInterfaces": [grpc] }), 502),
    ] {
        assert_eq!(
            start_gateway(card.clone()).client.get(CARD_PATH).send().status,
            expected_status,
            "{card}"
        );
    }
}

#[test]
fn only_the_card_tenant_is_forwarded() {
    let create_interface = |path: &str, tenant| json!({ "url": format!("https://a.example.com{path}"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": tenant });
    let interfaces = [create_interface("/other", "payroll"), create_interface("/a2a", "billing")];
    let gateway = start_gateway(json!({ "supportedInterfaces": interfaces }));
    let card = gateway.client.get(CARD_PATH).send().json();
    let expected = json!({ "url": gateway.client.url("/relay"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "billing" });
    assert_eq!(card["supportedInterfaces"], json!([expected]));
    gateway.take_messages();

    let send =
        |method, tenant| gateway.create_a2a_request(method, json!({ "tenant": tenant })).send();
    assert_eq!(get_error_code(&send("SendMessage", "payroll")), Some(-32602));
    assert_eq!(get_error_code(&send("SendMessage", "billing")), None);
    assert_eq!(get_error_code(&send("ListTasks", "billing")), None);
    let received = gateway
        .take_messages()
        .into_iter()
        .map(|message| json!([message["method"], message["params"]["tenant"]]));
    assert_eq!(
        Value::from_iter(received),
        json!([["SendMessage", "billing"], ["GetTask", "billing"]])
    );
}
