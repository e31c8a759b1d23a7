//! Tests of the request log and the health check.

use crate::mock_host::{CONFIG, MockHost, StorageFailure};
use host_tests::{Browser, Flow, Team, TestRequest};
use serde_json::{Value, json};
use std::time::Duration;

const SHIPPED_CONFIG: &str = include_str!("../../../../doorward.toml");

/// Sends `request` and returns its only log line, without the request id, status and time, which it
/// checks.
#[track_caller]
fn capture_log_line(host: &MockHost, request: TestRequest) -> Value {
    host.log.take();
    let response = request.send();
    let [mut line] = host.take_log_entries().try_into().unwrap();
    let fields = line.as_object_mut().unwrap();
    assert_eq!(fields.remove("requestId").unwrap(), response.header("x-request-id"));
    assert_eq!(fields.remove("status").unwrap(), response.status);
    assert!(fields.remove("time").unwrap().as_str().unwrap().starts_with("2027-01-15T08:"));
    line
}

#[test]
fn rejection_logs_one_line_with_id_and_reason() {
    let (host, client) = MockHost::new();
    host.deploy_config(&CONFIG.replace("[limits]", "[limits]\nreads_per_minute = 1"), &[]);
    let team = Team::new(&client);
    let (key, viewer) = (team.create_key(&team.owner, &[]), team.add_member("viewer"));
    let id = client.get_me(&key).get_string("/credential/id");
    let build_tool_call = |name| {
        client.post_rpc("/tools/json", "tools/call", json!({ "name": name })).bearer_auth(&key)
    };
    assert_eq!(
        capture_log_line(&host, build_tool_call("create_eval")),
        json!({
            "event": "refusal", "method": "POST", "route": "/tools/json", "rpc": "tools/call", "tool": "create_eval",
            "credential": id, "organization": team.id, "scope": "eval:write",
            "error": "forbidden", "reason": "the scope was not granted",
        })
    );
    let introspection =
        client.post_form("/oauth/introspect", &[("token", "a"), ("client_secret", "c")]);
    let code = team.owner.open_page("/agent/setup").fill_form(&[("user_code", "BCDF-GHJK")]);
    let registered = Flow::Code.start(&viewer, "no:such").link;
    for (request, route, error, reason) in [
        (client.get("/api/me"), "/api/me", "unauthorized", "needs a bearer token"),
        (client.get("/api/me").bearer_auth("forged"), "/api/me", "unauthorized", "did not issue"),
        (
            client.post_json("/api/projects/p/traces", json!({})).bearer_auth(&key),
            "/api/projects/{project}/traces",
            "not_found",
            "no such organization or project",
        ),
        (build_tool_call("get_evals"), "/tools/json", "rate_limited", "read budget is used up"),
        (build_tool_call("unheard_of"), "/tools/json", "rpc", "no rule allows the tool"),
        (build_tool_call("get_secrets"), "/tools/json", "rpc", "no rule allows the tool"),
        (client.get("/api/files/sealed").bearer_auth(&key), "/api", "not_found", "no route allows"),
        (
            client.get("/api/admin/keys").bearer_auth(&key),
            "/api/admin/keys",
            "forbidden",
            "not granted",
        ),
        (
            Flow::Device.build_redeem_request(&client, "a", "b"),
            "/oauth/token",
            "invalid_grant",
            "not a device_code",
        ),
        (introspection, "/oauth/introspect", "unauthorized", "did not issue"),
        (client.get(&registered), "/oauth/authorize", "invalid_scope", "a scope is unknown"),
        (code, "/agent/setup", "page", "matches no request"),
        (
            client.post_form("/auth/sign-in", &[("email", "a")]),
            "/auth/sign-in",
            "page",
            "malformed",
        ),
        (
            team.owner.open_page("/console/organizations/new").fill_form(&[("name", " ")]),
            "/console/organizations/new",
            "page",
            "The name",
        ),
        (
            client.post_json("/api/admin/suspensions", json!({})),
            "/api/admin/suspensions",
            "not_found",
            "DOORWARD_OPERATOR_SECRET",
        ),
        (
            viewer.with_cookie(client.get(&team.build_path("/audit"))),
            "/console/{organization}/audit",
            "forbidden",
            "only an admin",
        ),
        (
            team.open_page("").fill_form(&[("name", "default")]),
            "/console/{organization}",
            "conflict",
            "conflicts with the resource's current state",
        ),
    ] {
        let line = capture_log_line(&host, request);
        assert_eq!([&line["event"], &line["route"], &line["error"]], ["refusal", route, error]);
        assert!(line["reason"].as_str().unwrap().contains(reason), "{line}");
    }
    host.deploy_config(CONFIG, &[("DOORWARD_LOCAL_SIGN_IN", "")]);
    let line = capture_log_line(&host, client.get("/auth/sign-in"));
    assert_eq!(line["reason"], "no sign-in provider is set up");
}

#[test]
fn authentic_token_is_logged_without_storage_lookup() {
    let (host, client) = MockHost::new();
    host.deploy_config(&CONFIG.replace("[limits]", "[limits]\nlease_ms = 0"), &[]);
    let team = Team::new(&client);
    let key = team.create_key(&team.owner, &[]);
    let id = client.get_me(&key).get_string("/credential/id");
    for (request, event) in [
        (client.post_json("/private", json!([])).bearer_auth(&key), "refusal"),
        (client.get("/api/evals").bearer_auth(&key), "fault"),
        (client.get("/api/admin/keys").bearer_auth(&key), "fault"),
        (
            client.post_form("/oauth/introspect", &[("token", &key), ("client_secret", "c")]),
            "fault",
        ),
    ] {
        host.fail_storage_call(0, StorageFailure { commits: false, is_transient: false });
        let line = capture_log_line(&host, request);
        assert_eq!(
            [&line["event"], &line["credential"], &line["organization"]],
            [event, &id, &team.id]
        );
    }
}

#[test]
fn wildcard_name_containing_token_is_withheld() {
    let (host, client) = MockHost::new();
    host.deploy_config(&format!("{CONFIG}\n[log]\ncalls = true"), &[]);
    let owner = Browser::new_owner(&client);
    let token = Flow::Device.obtain_token(&owner, "");
    let log_rpc_call = |method: &str, name: &str| {
        let request = client.post_rpc("/tools/json", method, json!({ "name": name }));
        capture_log_line(&host, request.bearer_auth(&token))
    };
    assert_eq!(log_rpc_call("tools/call", "get_dw_sales")["tool"], "get_dw_sales");
    let codes = Flow::WITH_USER_CODE.map(|flow| flow.start(&owner, "").secret);
    for secret in codes.iter().chain([&token]) {
        assert_eq!(log_rpc_call("tools/call", &format!("get_{secret}"))["tool"], "withheld");
        assert_eq!(log_rpc_call(&format!("a/{secret}"), "")["rpc"], "withheld");
    }
}

#[test]
fn successful_requests_log_nothing_by_default() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    for flow in Flow::WITH_USER_CODE {
        let attempt = flow.start(&owner, "");
        attempt.poll();
        let token = attempt.approve(&owner, &[]).redeem().get_token();
        client.get("/api/evals").bearer_auth(&token).send().assert_status(200);
    }
    client.get("/console").send().assert_status(303);
    assert_eq!(host.log.take(), "");
}

#[test]
fn call_log_has_caller_and_route_without_arguments() {
    let (host, client) = MockHost::new();
    host.deploy_config(&format!("{CONFIG}\n[log]\ncalls = true"), &[]);
    let team = Team::new(&client);
    let token = Flow::Device.obtain_token(&team.owner, "eval:read admin:keys");
    let me = client.get_me(&token).json();
    host.set_fetch_response(418, "");
    let plan = client.post_rpc(
        "/api/mcp",
        "tools/call",
        json!({ "name": "project_plan", "arguments": {} }),
    );
    for (request, mut expected) in [
        (
            client.get("/api/files/a/b?c=d"),
            json!({ "method": "GET", "route": "/api/files/{*path}" }),
        ),
        (client.get("/api/admin/keys"), json!({ "method": "GET", "route": "/api/admin/keys" })),
        (
            plan,
            json!({ "method": "POST", "route": "/api/mcp", "rpc": "tools/call", "tool": "project_plan" }),
        ),
    ] {
        let caller_fields = json!({
            "event": "call", "person": me["user"]["id"], "email": team.owner.email,
            "credential": me["credential"]["id"], "organization": team.id, "project": "default",
        });
        expected.as_object_mut().unwrap().extend(caller_fields.as_object().unwrap().clone());
        assert_eq!(capture_log_line(&host, request.bearer_auth(&token)), expected);
    }
}

/// Sends a canary value in each field of each operation in turn.
#[test]
fn log_never_contains_request_values() {
    const CANARY: &str = "canary";
    let (host, client) = MockHost::new();
    host.deploy_config(
        &SHIPPED_CONFIG.replace("calls = false", "calls = true").replace("= 60 ", "= 60000 "),
        &[],
    );
    let team = Team::new(&client);
    let token = Flow::Device.obtain_token(
        &team.owner,
        "eval:read context:assets agent:execute agent:read repo:link admin:keys",
    );
    let document = client.get("/openapi.json").send().json();
    let mut names = Vec::new();
    collect_field_names(&document, &mut names);
    names.sort();
    names.dedup();
    let mut requests = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.replace("{project}", "default").replace(['{', '}'], CANARY);
        for (method, operation) in methods.as_object().unwrap() {
            let mut operation_fields = Vec::new();
            collect_field_names(operation, &mut operation_fields);
            let schemas = document["components"]["schemas"].as_object().unwrap();
            let request = operation["requestBody"].to_string();
            schemas
                .iter()
                .filter(|(name, _)| request.contains(&format!("/{name}\"")))
                .for_each(|(_, schema)| collect_field_names(schema, &mut operation_fields));
            let all: Vec<_> = operation_fields.iter().map(|name| (name.as_str(), CANARY)).collect();
            let mut variants = vec![all.clone(), vec![(CANARY, CANARY), (CANARY, CANARY)]];
            variants.extend(all.iter().map(|field| vec![*field]));
            for fields in variants {
                let query = String::from_iter(
                    fields.iter().map(|(name, value)| format!("{name}={value}&")),
                );
                requests.push(client.request(&method.to_uppercase(), &format!("{path}?{query}")));
                if method == "post" {
                    requests.extend([
                        client.post_form(&path, &fields),
                        client.post_json(&path, Value::from_iter(fields)),
                    ]);
                }
            }
        }
    }
    for door in ["/mcp", "/api/mcp", "/api/a2a"] {
        for method in [CANARY, "tools/call", "tasks/get", "message/send", "resources/read"] {
            requests.push(client.post_rpc(
                door,
                method,
                json!({ "name": CANARY, "id": CANARY, "message": CANARY }),
            ));
        }
        requests.push(client.post_json(door, json!(CANARY)));
    }
    for tool in ["search", "read", "list", "changes", "stage"] {
        for name in &names {
            requests.push(client.post_rpc(
                "/mcp",
                "tools/call",
                json!({ "name": tool, "arguments": { name: CANARY } }),
            ));
        }
    }
    for page in ["", "/invitations", "/keys/new", "/settings"] {
        let canaries = ["name", "id", "email", "role", "project", "scopes[]", "days"]
            .map(|name| (name, "canary@example.com \u{7}"));
        requests.extend(canaries.map(|field| {
            team.open_page(page)
                .fill_form(&[("name", "A"), field][usize::from(field.0 == "name")..])
        }));
    }
    requests.extend([
        client.get("/canary"),
        client.get("/api/me").bearer_auth(CANARY).header("cookie", CANARY),
    ]);
    host.log.take();
    for request in requests {
        request.clone().send();
        request.bearer_auth(&token).send();
    }
    let log = host.log.take();
    assert!(log.lines().count() > 1000);
    let leak = log.lines().find(|line| line.contains(CANARY) || line.contains("dw_"));
    assert_eq!(leak, None);
}

fn collect_field_names(value: &Value, names: &mut Vec<String>) {
    let properties =
        value["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned());
    names.extend(properties.chain(value["name"].as_str().map(String::from)));
    let children = value.as_object().into_iter().flat_map(|fields| fields.values());
    children
        .chain(value.as_array().into_iter().flatten())
        .for_each(|value| collect_field_names(value, names));
}

#[test]
fn health_caches_success_but_not_failure() {
    let (host, client) = MockHost::new();
    let health = client.get("/health");
    for commits in [false, true] {
        host.fail_storage_call(0, StorageFailure { commits, is_transient: false });
        let line = capture_log_line(&host, health.clone());
        assert_eq!([&line["event"], &line["reason"]], ["fault", "cut off"]);
    }
    host.storage_call_count.set(0);
    for _ in 0..100 {
        assert_eq!(health.clone().send().assert_status(200).get_string("/status"), "ok");
        host.advance_clock(Duration::from_millis(100));
    }
    assert_eq!(host.storage_call_count.get(), 2);
}
