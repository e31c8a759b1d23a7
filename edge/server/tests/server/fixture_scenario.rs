//! A scenario in one organization that writes every kind of record.

use crate::mock_host::{MockHost, ORIGIN, SECRET};
use doorward_server::{Body, Host};
use host_tests::stored::{Fixture, WORKSPACE_API};
use host_tests::{Browser, Client, Flow, FlowAttempt, Team, TestRequest};
use serde_json::{Value, json};
use std::time::Duration;

pub const OPERATOR_SECRET: &str = "an-operator's-secret-of-enough-length";
const LINK_PATH: &str = "/api/doorward/projects/default/link";

/// Runs the scenario, and returns the secrets and ids that clients have at its end, in the form of
/// a fixture's `kept.json`.
pub fn run_scenario(host: &MockHost, client: &Client, config: &str) -> Value {
    host.deploy_config(config, &[("DOORWARD_OPERATOR_SECRET", OPERATOR_SECRET)]);
    mock_a2a_upstream(host);
    let ada = Browser::new_signed_in(client, "ada@example.com");
    ada.create_organization("Acme");
    let organization = Team { id: ada.list_organization_ids().remove(0), owner: ada };
    let mut fixture_data = json!({ "secret": SECRET, "organization": organization.id });
    populate_members(&organization, &mut fixture_data);
    populate_credentials(&organization, &mut fixture_data);
    populate_workspace(&organization, &mut fixture_data);
    // Calls in a second minute create the budget's usage history.
    host.advance_clock(Duration::from_mins(1));
    for token in fixture_data["tokens"].as_object().unwrap().values() {
        client.get_me(token.as_str().unwrap());
    }
    fixture_data["views"] = list_views(&organization, &fixture_data["task"]);
    fixture_data["now"] = host.now().as_millis().into();
    fixture_data
}

pub fn create_fixture(fixture_data: Value) -> Fixture {
    Fixture { directory: Fixture::root_directory(), manifest: fixture_data }
}

/// Installs a mock A2A agent as the upstream of `/relay`.
pub fn mock_a2a_upstream(host: &MockHost) {
    host.fetch_handler.replace(Some(Box::new(|_| {
        let task =
            json!({ "jsonrpc": "2.0", "id": 1, "result": { "id": "t1", "contextId": "c1" } });
        let response = http::Response::builder().header("content-type", "application/json");
        Ok(response.body(Body::Buffered(task.to_string().into())).unwrap())
    })));
}

pub fn create_relay_request(client: &Client, token: &str) -> TestRequest {
    client
        .post_rpc("/relay", "message/send", json!({ "message": { "contextId": "c1" } }))
        .bearer_auth(token)
}

/// Asserts that the task of [`create_relay_request`] is the only one that `token` has at that door.
pub fn assert_relayed_task_is_listed(client: &Client, token: &str) {
    let list = client.post_rpc("/relay", "ListTasks", json!({})).header("a2a-version", "1.0");
    let result = list.bearer_auth(token).send().json()["result"].take();
    assert_eq!((&result["tasks"][0]["id"], &result["totalSize"]), (&json!("t1"), &json!(1)));
}

fn get_session_token(user: &Browser) -> Value {
    user.cookie.borrow().split_once('=').unwrap().1.into()
}

fn populate_members(organization: &Team, fixture_data: &mut Value) {
    let (ada, client) = (&organization.owner, &organization.owner.client);
    organization.open_page("/settings").submit_form(&[("name", "Acme & Söhne")]).assert_status(200);
    organization.add_project("Web").assert_status(200);
    organization.open_page("/projects/web").submit_form(&[("name", "Web shop")]).assert_status(200);
    let invite = |inviter, name: &str, role| {
        let email = format!("{name}@example.com");
        organization.invite_user(inviter, &email, role).assert_status(200);
        Browser::new_signed_in(client, &email)
    };
    let roles =
        [("grace", "admin"), ("linus", "member"), ("removed", "member"), ("suspended", "member")];
    let [grace, linus, removed, suspended] = roles.map(|(name, role)| {
        let user = invite(ada, name, role);
        organization.accept_invitation(&user);
        fixture_data["tokens"][name] = Flow::Device.obtain_token(&user, "eval:write").into();
        user
    });
    organization.build_role_change(ada, &linus, "viewer").send().assert_status(303);
    organization.build_removal(ada, &removed).send().assert_status(303);
    for email in [&suspended.email, &invite(ada, "never-joined", "viewer").email] {
        let suspension = client.post_json("/api/admin/suspensions", json!({ "email": email }));
        suspension.bearer_auth(OPERATOR_SECRET).send().assert_status(200);
    }
    invite(ada, "declining", "viewer")
        .open_page(&organization.build_path("/join"))
        .submit_form(&[("decision", "decline")]);
    invite(ada, "uninvited", "viewer");
    organization
        .open_page("/invitations")
        .fill_selected_form("form[action$=withdraw]", &[])
        .send()
        .assert_status(303);
    organization.invite_user(&grace, "edsger@example.com", "member").assert_status(200);

    Browser::new_signed_in(client, &ada.email);
    let signed_out = Browser::new_signed_in(client, &ada.email);
    for (name, user) in
        [("ada", ada), ("grace", &grace), ("linus", &linus), ("signed-out", &signed_out)]
    {
        fixture_data["sessions"][name] = get_session_token(user);
    }
    let sign_out = signed_out.open_page("/console").fill_selected_form("form.account", &[]);
    assert_eq!([sign_out.clone().send().status, sign_out.send().status], [303, 303]);
}

fn populate_credentials(organization: &Team, fixture_data: &mut Value) {
    let (ada, client) = (&organization.owner, &organization.owner.client);
    let serialize_attempt = |attempt: &FlowAttempt| {
        let FlowAttempt { link, user_code, secret, client_id, .. } = attempt;
        json!({ "link": link.replace(ORIGIN, ""), "user_code": user_code, "secret": secret, "client_id": client_id })
    };
    for flow in Flow::ALL {
        let (pending, approved) = (flow.start(ada, ""), flow.start_and_approve(ada, ""));
        let redeemed = flow.start_and_approve(ada, "");
        let redemption = redeemed.redeem();
        fixture_data["tokens"][format!("{flow:?}")] = redemption.get_token().into();
        fixture_data["flows"][format!("{flow:?}")] = json!({ "pending": serialize_attempt(&pending), "approved": serialize_attempt(&approved), "spent": serialize_attempt(&redeemed) });
        if flow == Flow::ServiceAuth {
            fixture_data["assertion"] = redemption.get_string("/identity_assertion").into();
            flow.start(ada, "").build_renewal_request(&ada.email).send().assert_status(200);
        }
    }
    let denied = Flow::Device.start(ada, "");
    denied.open_consent_page(ada).submit_form(&[("decision", "deny")]).assert_status(200);
    fixture_data["denied"] = denied.secret.into();
    let audience_restricted =
        Flow::Code.start(ada, "").with_parameters(&[("resource", &client.url("/api/mcp"))]);
    fixture_data["tokens"]["aimed"] =
        audience_restricted.approve(ada, &[]).redeem().get_token().into();

    let scopes = "admin:keys repo:link agent:read agent:execute";
    let admin =
        Flow::Device.start(ada, scopes).approve(ada, &[("project", "*")]).redeem().get_token();
    organization.add_project("old").assert_status(200);
    let [web, old, by_console, by_script, by_holder] = ["web", "old", "*", "*", "*"]
        .map(|project| organization.create_key(ada, &[("project", project), ("days", "30")]));
    organization.open_page("/projects/old/delete").submit_form(&[("id", "old")]).assert_status(200);
    organization.build_revocation(ada, &by_console).send().assert_status(303);
    let id = client.get_me(&by_script).get_string("/credential/id");
    client
        .request("DELETE", &format!("/api/admin/keys/{id}"))
        .bearer_auth(&admin)
        .send()
        .assert_status(200);
    client.revoke_token(&by_holder).assert_status(200);

    for root in [".", "gone"] {
        let pin = json!({ "repository": "example.com/acme/api", "root": root, "commit": "ab".repeat(20) });
        client.post_json(LINK_PATH, pin).bearer_auth(&admin).send().assert_status(200);
    }
    let deleted_link_url = format!("{LINK_PATH}?repository=example.com/acme/api&root=gone");
    client.request("DELETE", &deleted_link_url).bearer_auth(&admin).send().assert_status(200);
    let cases = json!({ "cases": [{ "role": "viewer", "scope": "eval:write" }] });
    let message = json!({ "message": { "parts": [{ "kind": "data", "data": cases }] } });
    let task = client.post_rpc("/api/a2a", "message/send", message).bearer_auth(&admin).send();
    fixture_data["task"] = task.get_string("/result/id").into();
    assert_eq!(create_relay_request(client, &admin).send().get_string("/result/id"), "t1");
    assert_relayed_task_is_listed(client, &admin);
    fixture_data["owner"] = client.get_me(&admin).get_string("/user/id").into();
    let tokens = [
        ("admin", admin),
        ("web", web),
        ("old", old),
        ("revoked", by_console),
        ("given-up", by_holder),
    ];
    for (name, token) in tokens {
        fixture_data["tokens"][name] = token.into();
    }
}

fn populate_workspace(organization: &Team, fixture_data: &mut Value) {
    let (ada, client) = (&organization.owner, &organization.owner.client);
    let writer =
        organization.create_key(ada, &[("name", "Writer"), ("scopes[]", "context:assets")]);
    let stage = |operations: Value| {
        let call = client
            .post_json(&format!("{WORKSPACE_API}/changes"), json!({ "operations": operations }));
        call.bearer_auth(&writer).send().assert_status(200).get_string("/review_url")
    };
    let decide = |review: String, decision| {
        ada.open_page(&review)
            .submit_form(&[("decision", decision), ("note", "Thank you")])
            .assert_status(200);
    };
    let page = |id, body| {
        let content = json!({ "title": id, "body": body, "owner": "support", "last_updated": "2026-10-21T00:00:00Z", "last_updated_by": "ai" });
        json!({ "op": "upsert_asset", "asset_id": id, "asset_type": "knowledge_page", "base_version": 0, "content": content })
    };
    let patch = |base, body| json!([{ "op": "patch_asset", "asset_id": "returns", "base_version": base, "field": "body", "value": body }]);
    let first = json!([
        page("returns", "Refunds take thirty days."),
        page("retired", "Crème brûlée. 我们的退货政策"),
        page("scripts", "Straße, שָׁלוֹם, 退货"),
        { "op": "upsert_asset", "asset_id": "oven", "asset_type": "runbook", "base_version": 0, "content": { "title": "Oven", "steps": ["Preheat"], "minutes": 1.5 } },
        { "op": "add_link", "from_id": "oven", "predicate": "explains", "to_id": "returns", "base_version": 0, "note": "Why" },
    ]);
    decide(stage(first), "merge");
    decide(stage(patch(1, "Refunds take fourteen days.")), "merge");
    decide(
        stage(json!([{ "op": "delete_asset", "asset_id": "retired", "base_version": 1 }])),
        "merge",
    );
    decide(stage(patch(2, "No refunds.")), "close");
    stage(patch(2, "Refunds take a fortnight."));

    let importer =
        organization.create_key(ada, &[("project", "web"), ("scopes[]", "context:assets")]);
    let export = client.get(&format!("{WORKSPACE_API}/export")).bearer_auth(&writer).send().json();
    let import =
        client.post_json("/api/projects/web/workspace/import", export).bearer_auth(&importer);
    let review = import.send().assert_status(200).get_string("/review_url");
    client.revoke_token(&importer).assert_status(200);
    decide(review, "close_all");
    fixture_data["tokens"]["writer"] = writer.into();
}

/// Returns the requests whose responses a fixture records.
fn list_views(organization: &Team, task: &Value) -> Value {
    let get = |token_name: &str, target: &str| json!({ "as": token_name, "target": target });
    let rpc = |token_name: &str, door: &str, method: &str, params: Value| json!({ "as": token_name, "target": door, "body": { "jsonrpc": "2.0", "id": 1, "method": method, "params": params } });
    let audit = ["", "about=linus@example.com", "event=credential.revoked"].map(
        |filter| json!({ "target": organization.build_path(&format!("/audit.jsonl?{filter}")) }),
    );
    let token_names = "Code Device Handoff ServiceAuth aimed admin web old revoked given-up grace linus removed suspended";
    let workspace_paths = "/assets /assets?asset_type=runbook /assets/returns /assets/returns?version=1 /changes \
        /changes?change=5 /export /export?release=1 /search?query=refund /search?query=strasse /search?query=creme";
    let others = [
        get("admin", "/api/admin/keys"),
        get("admin", &format!("{LINK_PATH}?repository=example.com/acme/api&root=.")),
        rpc("admin", "/api/a2a", "tasks/get", json!({ "id": task })),
        rpc("aimed", "/api/mcp", "ping", json!({})),
        rpc("aimed", "/mcp", "ping", json!({})),
    ];
    let identity_views = token_names.split(' ').map(|token_name| get(token_name, "/api/me"));
    let workspace_views =
        workspace_paths.split(' ').map(|rest| get("writer", &format!("{WORKSPACE_API}{rest}")));
    others.into_iter().chain(audit).chain(identity_views).chain(workspace_views).collect()
}
