//! Tests the natively compiled engine with the shared vectors and with malformed request bytes.

#![allow(
    clippy::indexing_slicing,
    clippy::unwrap_used,
    reason = "a test reports a failure by panicking"
)]

use doorward_wasm::{Engine, MAX_REQUEST};
use serde_json::{Value, json};

fn load_vectors() -> Value {
    let file: Value = serde_json::from_str(include_str!("vectors.json")).unwrap();
    expand_references(&file, &file["values"])
}

fn expand_references(value: &Value, values: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| expand_references(item, values)).collect(),
        Value::Object(members) => {
            let base = members
                .get("$")
                .map(|name| expand_references(&values[name.as_str().unwrap()], values));
            let mut object = base.unwrap_or(json!({}));
            for (key, member) in members.iter().filter(|(key, _)| *key != "$") {
                object[key] = expand_references(member, values);
            }
            object
        }
        other => other.clone(),
    }
}

/// An engine with the vectors' policy loaded.
struct TestHost {
    engine: Engine,
    policy: Value,
}

impl TestHost {
    fn new(vectors: &Value) -> Self {
        let lines = vectors["policy"].as_array().unwrap().iter();
        let toml = lines.map(|line| line.as_str().unwrap()).collect::<Vec<_>>().join("\n");
        let mut host = Self { engine: Engine::new(), policy: Value::Null };
        host.policy = host.call_operation("load", &json!({ "toml": toml }))["handle"].take();
        host
    }

    fn call_operation(&mut self, op: &str, args: &Value) -> Value {
        self.call_with_handle(&self.policy.clone(), op, args)
    }

    fn call_with_handle(&mut self, handle: &Value, op: &str, args: &Value) -> Value {
        self.send_bytes(json!({ "op": op, "handle": handle, "args": args }).to_string().as_bytes())
    }

    /// Returns the response without its `message`, which every failure must have.
    fn send_bytes(&mut self, request: &[u8]) -> Value {
        let mut response: Value =
            serde_json::from_str(&self.engine.handle_request(request)).unwrap();
        let message = response.as_object_mut().unwrap().remove("message");
        assert_eq!(message.is_none(), response["ok"] == true, "{response}");
        response
    }

    fn check_prepared(&mut self, args: &Value) -> Value {
        let mut prepare_args = args.clone();
        let [call, now] =
            ["call", "now"].map(|key| prepare_args.as_object_mut().unwrap().remove(key));
        let prepared = self.call_operation("prepare", &prepare_args);
        match prepared.get("handle") {
            Some(handle) => self.call_with_handle(
                handle,
                "check_prepared",
                &json!({ "call": call, "now": now }),
            ),
            None => prepared,
        }
    }
}

#[test]
fn every_vector_returns_expected_response() {
    let vectors = load_vectors();
    let mut host = TestHost::new(&vectors);
    let groups = vectors["groups"].as_array().unwrap();
    let cases: Vec<_> =
        groups.iter().flat_map(|group| group["cases"].as_array().unwrap()).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let (op, args, response) = (case["op"].as_str().unwrap(), &case["args"], &case["reply"]);
        assert_eq!(&host.call_operation(op, args), response, "{}", case["name"]);
        if op == "decide" {
            let expected = if response["ok"] == true { &json!({ "ok": true }) } else { response };
            assert_eq!(&host.call_operation("check", args), expected, "{}", case["name"]);
            assert_eq!(&host.check_prepared(args), expected, "{}", case["name"]);
        }
    }
}

#[test]
fn malformed_request_returns_invalid_input() {
    let vectors = load_vectors();
    let mut host = TestHost::new(&vectors);
    let args = &vectors["values"]["request"];
    let valid_request = json!({ "op": "check", "handle": host.policy, "args": args }).to_string();
    let scope = r#""scope":"eval:write""#;
    let mut invalid_requests: Vec<Vec<u8>> = [
        valid_request.replace(scope, r#""scope":"admin:keys","scope":null"#),
        valid_request.replace(scope, r#""scope":null,"project":"\ud800""#),
        valid_request.replace(scope, &format!(r#""scope":{}"#, "[".repeat(100_000))),
        valid_request.replace("1800000000000", "NaN"),
        valid_request.replace("1800000000000", "1e3"),
        valid_request.replace("check", "allow"),
        valid_request.replace("handle", "policy"),
        format!("{valid_request} {valid_request}"),
        format!(r#"["check", 1, {args}]"#),
    ]
    .map(String::into_bytes)
    .into();
    invalid_requests
        .push(valid_request.bytes().map(|byte| if byte == b'_' { 0xFF } else { byte }).collect());
    invalid_requests
        .extend((0..valid_request.len()).map(|length| valid_request.as_bytes()[..length].into()));
    for request in invalid_requests {
        assert_eq!(
            host.send_bytes(&request)["error"],
            "invalid_input",
            "{}",
            request.escape_ascii()
        );
    }
    let pad_request =
        |length: usize| valid_request.clone() + &" ".repeat(length - valid_request.len());
    assert_eq!(host.send_bytes(pad_request(MAX_REQUEST + 1).as_bytes())["error"], "too_large");
    assert_eq!(host.send_bytes(pad_request(MAX_REQUEST).as_bytes())["ok"], true);
}

#[test]
fn freed_or_wrong_type_handle_is_rejected() {
    let vectors = load_vectors();
    let mut host = TestHost::new(&vectors);
    let (request, policy) = (&vectors["values"]["request"], host.policy.clone());
    let prepare_args =
        json!({ "credential": request["credential"], "approver": request["approver"] });
    let call = json!({ "call": request["call"], "now": request["now"] });
    let [freed, orphan] =
        [(); 2].map(|()| host.call_operation("prepare", &prepare_args)["handle"].take());
    let invalid = json!({ "ok": false, "error": "invalid_handle" });

    for handle in [&Value::Null, &json!(0), &json!(99), &freed] {
        assert_eq!(host.call_with_handle(handle, "check", request), invalid);
    }
    assert_eq!(host.call_with_handle(&policy, "check_prepared", &call), invalid);

    assert_eq!(host.call_with_handle(&freed, "free", &json!({}))["ok"], true);
    assert_ne!(host.call_operation("prepare", &prepare_args)["handle"], freed);
    assert_eq!(host.call_with_handle(&freed, "check_prepared", &call), invalid);
    assert_eq!(host.call_with_handle(&freed, "free", &json!({})), invalid);

    assert_eq!(host.call_with_handle(&orphan, "check_prepared", &call)["ok"], true);
    assert_eq!(host.call_operation("free", &json!({}))["ok"], true);
    assert_eq!(host.call_operation("check", request), invalid);
    assert_eq!(host.call_with_handle(&orphan, "check_prepared", &call), invalid);
}
