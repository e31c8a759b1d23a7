//! Tests of repository links and policy tests that inspect stored records or compare two endpoints.

use crate::mock_host::MockHost;
use host_tests::{Client, Flow, Team, TestRequest};
use serde_json::json;
use std::rc::Rc;

const SHIPPED_CONFIG: &str = include_str!("../../../../doorward.toml");

fn deploy_shipped_config() -> (Rc<MockHost>, Client, Team) {
    let (host, client) = MockHost::new();
    host.deploy_config(SHIPPED_CONFIG, &[]);
    let team = Team::new(&client);
    (host, client, team)
}

/// Creates `project`, and returns a function that builds the request to link a root to it.
fn create_project_linker(
    client: &Client,
    team: &Team,
    project: &str,
) -> impl Fn(&str) -> TestRequest {
    team.add_project(project).assert_status(200);
    let attempt = Flow::Device.start(&team.owner, "repo:link");
    let token = attempt.approve(&team.owner, &[("project", project)]).redeem().get_token();
    let path = format!("/api/doorward/projects/{project}/link");
    move |root| {
        let pin = json!({ "repository": "a/b", "root": root, "commit": "a".repeat(40) });
        client.post_json(&path, pin).bearer_auth(&token)
    }
}

#[test]
fn deleting_project_deletes_only_its_links() {
    let (host, client, team) = deploy_shipped_config();
    for project in ["docs", "docs-2"] {
        let link = create_project_linker(&client, &team, project);
        link(".").send().assert_status(200);
        link("api").send().assert_status(200);
    }
    team.open_page("/projects/docs/delete").submit_form(&[("id", "docs")]).assert_status(200);
    let remaining = host.list_records("link/");
    assert!(
        remaining.len() == 2 && remaining.iter().all(|link| link.contains("docs-2")),
        "{remaining:?}"
    );
}

#[test]
fn leased_call_cannot_link_deleted_project() {
    let (host, client, team) = deploy_shipped_config();
    let link = create_project_linker(&client, &team, "docs");
    // A write is authorized without a storage command only while the instance holds a quota
    // reservation.
    let mut command_counts = (0..40).map(|_| {
        host.storage_call_count.set(0);
        link(".").send().assert_status(200);
        host.storage_call_count.get()
    });
    // The next renewal returns a full reservation.
    assert!(
        command_counts.any(|command_counts| command_counts == 1)
            && command_counts.any(|command_counts| command_counts == 2)
    );
    host.edit_records("project/docs", |_| None);
    link("api").send().assert_error(404, "NOT_FOUND", "has been deleted");
    assert_eq!(host.list_records("link/").len(), 1);
}

#[test]
fn gate_and_policy_eval_agent_return_same_decisions() {
    let (_world, client, team) = deploy_shipped_config();
    let token = Flow::Device.obtain_token(&team.owner, "repo:link agent:execute");
    let cases = json!([
        { "role": "viewer", "scope": "eval:write" },
        { "role": "owner", "scopes": ["eval:read"], "scope": "eval:write" },
        { "role": "viewer", "door": "/api/mcp", "tool": "project_plan" },
    ]);
    let gate =
        client.post_json("/api/doorward/gate", json!({ "organization": "org_a", "cases": cases }));
    let gate_response = gate.bearer_auth(&token).send().assert_status(200).json();
    assert_eq!(gate_response["decisions"][0]["reason"], "above_role");
    let message = json!({ "message": { "parts": [{ "data": { "cases": cases } }] } });
    let task =
        client.post_rpc("/api/a2a", "message/send", message).bearer_auth(&token).send().json();
    assert_eq!(task["result"]["artifacts"][0]["parts"][0]["data"], gate_response);
}
