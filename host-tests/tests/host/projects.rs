//! Tests of projects, their usage charts and an organization's settings.

use crate::deployment::{Deployment, wait_for_window_capacity};
use host_tests::{Flow, Team};
use serde_json::json;

#[test]
fn project_id_is_derived_from_name_or_entered() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    team.add_project("  Web Shop (EU) ").assert_status(200).assert_text_contains("web-shop-eu");
    team.add_project("web shop, EU").assert_status(409).assert_text_contains("already a project");
    team.add_project("客服")
        .assert_status(400)
        .assert_text_contains("an ID")
        .submit_form(&[("id", " Support ")])
        .assert_status(200)
        .assert_text_contains("客服");
    for id in ["..", "a/b", "*", &"a".repeat(41)] {
        team.open_page("").submit_form(&[("name", "Name"), ("id", id)]).assert_status(400);
    }
    team.open_page("/projects/support")
        .submit_form(&[("name", "Help desk")])
        .assert_text_contains("is saved");
    team.open_page("/settings")
        .submit_form(&[("name", "Acme Ltd")])
        .assert_text_contains("is saved");
    let me = client.get_me(&team.create_key(&team.owner, &[("project", "support")])).json();
    assert_eq!(
        (&me["project"], &me["organization"]["name"]),
        (&json!({ "id": "support", "name": "Help desk" }), &json!("Acme Ltd"))
    );
}

#[test]
fn project_deletion_revokes_credentials_and_retires_id() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    team.add_project("old").assert_status(200);
    let approve =
        |flow: Flow| flow.start(&team.owner, "").approve(&team.owner, &[("project", "old")]);
    let (redemption, unredeemed) = (approve(Flow::ServiceAuth).redeem(), approve(Flow::Device));
    let all_projects_key =
        team.create_key(&team.owner, &[("project", "*"), ("scopes[]", "traces:write")]);
    let trace =
        client.post_json("/api/projects/old/traces", json!({})).bearer_auth(&all_projects_key);
    trace.clone().send().assert_status(200);

    team.open_page("/projects/old/delete")
        .submit_form(&[("id", "other")])
        .assert_status(400)
        .submit_form(&[("id", "old")])
        .assert_text_contains("is deleted");
    client.get_me(&redemption.get_token()).assert_error(401, "UNAUTHORIZED", "project was deleted");
    client.post_jwt_bearer(&redemption.get_string("/identity_assertion")).send().assert_error(
        400,
        "invalid_grant",
        "deleted",
    );
    unredeemed.poll().assert_error(400, "access_denied", "deleted");
    trace.send().assert_status(404);
    assert_eq!(team.open_page("/keys").list_table_rows().len(), 1);
    team.add_project("old").assert_status(409).assert_text_contains("a deleted project");
    team.open_page("/projects/default/delete").submit_form(&[("id", "default")]).assert_status(409);
}

#[test]
fn usage_chart_counts_calls_per_project() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    team.add_project("idle").assert_status(200);
    let key = team.create_key(&team.owner, &[("scopes[]", "eval:write")]);
    wait_for_window_capacity(60);
    (0..12).for_each(|_| drop(client.get_me(&key).assert_status(200)));
    client.post_json("/api/evals", json!({})).bearer_auth(&key).send().assert_status(200);
    let page = team
        .open_page("/projects/default")
        .assert_text_contains("12 reads in all. Busiest minute: 12, or 0.2%")
        .assert_text_contains("1 write in all");
    assert_eq!(
        page.select(".chart rect", |bar| bar.attr("height").unwrap().to_owned()),
        ["60", "60", "10", "10"]
    );
    assert_eq!(
        team.open_page("/projects/idle")
            .assert_text_contains("0 reads in all")
            .select(".chart rect", |_| ())
            .len(),
        0
    );
}
