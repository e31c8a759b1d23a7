//! Tests of the metadata documents, `/openapi.json`, `/auth.md` and CORS.

use crate::deployment::Deployment;
use host_tests::{Browser, Flow, TestRequest};
use serde_json::{Value, json};

#[test]
fn server_metadata_lists_every_endpoint_and_grant() {
    let (_server, client) = Deployment::get_shared();
    let url = |path| client.url(path);
    let expected = json!({
        "issuer": client.origin,
        "authorization_endpoint": url("/oauth/authorize"),
        "token_endpoint": url("/oauth/token"),
        "device_authorization_endpoint": url("/oauth/device/authorization"),
        "registration_endpoint": url("/oauth/register"),
        "revocation_endpoint": url("/oauth/revoke"),
        "introspection_endpoint": url("/oauth/introspect"),
        "introspection_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
        "client_id_metadata_document_supported": true,
        "jwks_uri": url("/.well-known/jwks.json"),
        "service_documentation": url("/auth.md"),
        "scopes_supported": ["admin:keys", "agent:execute", "agent:read", "eval:read", "eval:write", "runs:read", "traces:write"],
        "grant_types_supported": [
            "authorization_code",
            "urn:ietf:params:oauth:grant-type:device_code",
            "urn:workos:agent-auth:grant-type:claim",
            "urn:ietf:params:oauth:grant-type:jwt-bearer",
        ],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": true,
        "agent_auth": {
            "skill": url("/auth.md"),
            "identity_endpoint": url("/oauth/identity"),
            "claim_endpoint": url("/oauth/claim"),
            "identity_types_supported": ["service_auth"],
        },
    });
    // The issuer must not depend on the `Host` header.
    let metadata =
        client.get("/.well-known/oauth-authorization-server").header("host", "other.example.com");
    assert_eq!(metadata.send().assert_status(200).json(), expected);
}

#[test]
fn resource_metadata_omits_admin_scopes() {
    let (_server, client) = Deployment::get_shared();
    for (path, scopes) in [
        (
            "",
            json!([
                "agent:execute",
                "agent:read",
                "eval:read",
                "eval:write",
                "runs:read",
                "traces:write"
            ]),
        ),
        ("/api", json!(["eval:read", "eval:write", "traces:write"])),
        ("/api/mcp", json!(["eval:read"])),
        ("/private", json!(["runs:read"])),
    ] {
        for slash in ["", "/"] {
            let document = client
                .get(&format!("/.well-known/oauth-protected-resource{path}{slash}"))
                .send()
                .assert_status(200)
                .json();
            assert_eq!(document["resource"], client.url(path));
            assert_eq!(document["authorization_servers"], json!([client.origin]));
            assert_eq!(document["scopes_supported"], scopes);
        }
    }
    client.get("/.well-known/oauth-protected-resource/nowhere").send().assert_error(
        404,
        "not_found",
        "resource",
    );
}

#[test]
fn challenge_has_door_metadata_url_and_scopes() {
    let (_server, client) = Deployment::get_shared();
    let challenge = |path, scope| {
        format!(
            r#"Bearer resource_metadata="{}{path}", scope="{scope}""#,
            client.url("/.well-known/oauth-protected-resource")
        )
    };
    for (request, expected) in [
        (
            client.post_rpc("/api/mcp", "tools/call", json!({ "name": "project_plan" })),
            challenge("/api/mcp", "eval:read"),
        ),
        (client.get("/api/mcp"), challenge("/api/mcp", "eval:read")),
        (client.request("POST", "/api/mcp"), challenge("/api/mcp", "eval:read")),
        (
            client.post_json("/api/mcp", json!({ "jsonrpc": "2.0", "method": "tools/call" })),
            challenge("/api/mcp", "eval:read"),
        ),
        (client.post_rpc("/private", "initialize", json!({})), challenge("/private", "runs:read")),
        (client.get("/api/evals"), challenge("/api", "eval:read eval:write traces:write")),
        (client.get("/api/me"), challenge("/api", "eval:read eval:write traces:write")),
    ] {
        let missing = request.clone().send().assert_error(401, "UNAUTHORIZED", "/auth.md");
        assert_eq!(missing.header("www-authenticate"), expected);
        assert_eq!(missing.get_string("/error/requestId"), missing.header("x-request-id"));
        let invalid = request.bearer_auth("nonsense").send().assert_error(
            401,
            "UNAUTHORIZED",
            "did not issue",
        );
        assert_eq!(
            invalid.header("www-authenticate"),
            format!(r#"{expected}, error="invalid_token""#)
        );
    }
}

#[test]
fn openapi_marks_exactly_the_anonymous_operations() {
    let (_server, client) = Deployment::get_shared();
    let document = client.get("/openapi.json").send().assert_status(200).json();
    let mut guarded = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            assert!(operation["operationId"].is_string(), "{method} {path} has no id");
            let security = operation["security"].as_array().unwrap();
            let anonymous = security.is_empty() || security.contains(&json!({}));
            let request = client.request(
                &method.to_uppercase(),
                &path.replace("{path}", "api").replace(['{', '}'], ""),
            );
            let status = request.header("content-type", "application/json").send().status;
            assert_eq!(status != 401, anonymous, "{method} {path} returned {status}");
            assert!(![404, 405].contains(&status), "{method} {path} is not served");
            guarded
                .extend((!anonymous).then(|| format!("{method} {path} {}", security[0]["bearer"])));
        }
    }
    let expected = [
        r#"post /api/a2a ["agent:execute","agent:read"]"#,
        r#"get /api/act/{how} ["eval:read"]"#,
        r#"get /api/admin/keys ["admin:keys"]"#,
        r#"delete /api/admin/keys/{id} ["admin:keys"]"#,
        r#"post /api/admin/suspensions null"#,
        r#"post /api/doorward/gate ["repo:link"]"#,
        r#"delete /api/doorward/projects/{project}/link ["repo:link"]"#,
        r#"get /api/doorward/projects/{project}/link []"#,
        r#"post /api/doorward/projects/{project}/link ["repo:link"]"#,
        r#"get /api/evals ["eval:read"]"#,
        r#"post /api/evals ["eval:write"]"#,
        r#"post /api/evals/search ["eval:read"]"#,
        r#"get /api/files/private ["admin:keys"]"#,
        r#"get /api/files/{path} ["eval:read"]"#,
        r#"get /api/me []"#,
        r#"get /api/organizations/{organization} ["eval:read"]"#,
        r#"post /api/projects/{project}/traces ["traces:write"]"#,
        r#"post /oauth/introspect null"#,
        r#"get /others ["eval:read"]"#,
        r#"post /private ["runs:read"]"#,
        r#"post /relay ["agent:execute","agent:read"]"#,
        r#"post /tools/events ["eval:read","eval:write","runs:read"]"#,
        r#"post /tools/json ["eval:read","eval:write","runs:read"]"#,
    ];
    assert_eq!(guarded, expected);
}

#[test]
fn responses_match_their_openapi_schemas() {
    let (_server, client) = Deployment::get_shared();
    let document = client.get("/openapi.json").send().json();
    let assert_matches_schema = |request: TestRequest, status: u16| {
        let (path, method) = (
            request.request.uri().path().to_owned(),
            request.request.method().as_str().to_lowercase(),
        );
        let response = request.send().assert_status(status);
        let mut schema = document["paths"][&path][method]["responses"][status.to_string()]["content"]["application/json"]["schema"].clone();
        assert_ne!(schema, Value::Null, "{path} does not document {status}");
        schema["components"] = document["components"].clone();
        assert!(
            !jsonschema::is_valid(&schema, &json!({})),
            "the schema of {path} requires nothing"
        );
        jsonschema::validate(&schema, &response.json()).unwrap();
    };
    let owner = Browser::new_owner(&client);
    for path in ["oauth-authorization-server", "oauth-protected-resource", "jwks.json"] {
        assert_matches_schema(client.get(&format!("/.well-known/{path}")), 200);
    }
    for flow in Flow::ALL {
        assert_matches_schema(
            flow.build_start_request(&client, &owner.email, "eval:read"),
            if flow == Flow::Code { 201 } else { 200 },
        );
        let attempt = flow.start_and_approve(&owner, "eval:read");
        assert_matches_schema(attempt.build_redeem_request(), 200);
        assert_matches_schema(
            attempt.build_redeem_request(),
            if flow == Flow::Handoff { 409 } else { 400 },
        );
    }
    let pending = Flow::Handoff.start(&owner, "");
    assert_matches_schema(pending.build_redeem_request(), 202);
    assert_matches_schema(pending.build_redeem_request(), 429);
    assert_matches_schema(
        Flow::ServiceAuth.start(&owner, "").build_renewal_request(&owner.email),
        200,
    );
    assert_matches_schema(
        client.post_json("/oauth/claim", json!({ "claim_token": "x", "email": owner.email })),
        401,
    );
    assert_matches_schema(
        client.get("/api/me").bearer_auth(&Flow::Device.obtain_token(&owner, "")),
        200,
    );
    assert_matches_schema(client.get("/api/me"), 401);
}

#[test]
fn auth_guide_reflects_the_configuration() {
    let (_server, client) = Deployment::get_shared();
    let guide = client.get("/auth.md").send().assert_status(200);
    assert_eq!(guide.header("content-type"), "text/markdown; charset=utf-8");
    for line in [
        "- `traces:write`: Send traces\n",
        "- `admin:keys`: List and revoke credentials (device grant only)\n",
        "`doorward-agent`, `evalgate-agent`",
        &format!(
            "- `POST {}/api/projects/{{project}}/traces` needs `traces:write`.\n",
            client.origin
        ),
        "| `GET /api/me` | yes |",
        "| `POST /oauth/token` | no |",
    ] {
        assert!(guide.text.contains(line), "{line}");
    }
    assert!(!guide.text.contains("sealed") && !guide.text.contains("/api/me` needs"));
    let table = guide.text.lines().skip_while(|line| !line.starts_with("| Endpoint"));
    let widths = Vec::from_iter(table.map(|row| row.matches('|').count()));
    assert!(widths.len() > 20 && widths.iter().all(|width| *width == 4), "{widths:?}");
}

#[test]
fn cors_allows_api_and_doors_but_not_pages() {
    let (_server, client) = Deployment::get_shared();
    let preflight = |path| {
        let request = client.request("OPTIONS", path).header("origin", "http://localhost:6274");
        request
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "authorization, mcp-protocol-version")
            .send()
    };
    let metadata = [
        "/.well-known/oauth-authorization-server",
        "/.well-known/oauth-protected-resource/api/mcp",
    ];
    for path in metadata.into_iter().chain([
        "/oauth/token",
        "/oauth/register",
        "/oauth/revoke",
        "/api/mcp",
        "/private",
        "/api/evals",
    ]) {
        let response = preflight(path).assert_status(204);
        assert_eq!(response.header("access-control-allow-origin"), "*");
        assert_eq!(
            response.header("access-control-allow-headers"),
            "authorization, mcp-protocol-version"
        );
        assert_eq!(response.header("access-control-allow-credentials"), "");
    }
    assert!(
        client
            .get("/api/mcp")
            .send()
            .assert_status(401)
            .header("access-control-expose-headers")
            .contains("WWW-Authenticate")
    );
    for page in ["/oauth/authorize", "/agent/setup", "/auth/sign-in", "/console"] {
        assert_eq!(preflight(page).assert_status(405).header("access-control-allow-origin"), "");
        assert_eq!(client.get(page).send().header("access-control-allow-origin"), "");
    }
}
