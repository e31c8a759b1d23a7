//! Tests of reviewing and merging change requests.

use super::{Agent, SHIPPED_CONFIG, build_patch, build_upsert, merge_change};
use crate::deployment::Deployment;
use host_tests::{Browser, Flow, Team};
use serde_json::{Value, json};

#[test]
fn change_is_visible_only_after_reviewed_revision_merges() {
    let (_server, client) = Deployment::start(SHIPPED_CONFIG);
    let team = Team::new(&client);
    let (agent, member) = (Agent::new_writer(&team), team.add_member("member"));
    let review =
        agent.stage_change(json!([build_upsert("returns", 0, "Refunds take thirty days.")]));
    assert_eq!(agent.call_tool("search", json!({ "query": "refund" }))["total"], 0);
    assert!(agent.get_tool_error("read", json!({ "asset_id": "returns" })).contains("not found"));
    assert_eq!(agent.call_tool("list", json!({}))["assets"], json!([]));

    let credential = client.get_me(&agent.1).get_string("/credential/id");
    let stale_page = member
        .open_page(&review)
        .assert_text_contains(&team.owner.email)
        .assert_text_contains("API key “Test key”")
        .assert_text_contains(&credential)
        .assert_text_contains("thirty days");
    agent.call_tool("stage", json!({ "change": 1, "operations": [build_patch("returns", 0, "Refunds take <b>no</b> days.\u{E0041}")] }));
    let current_page = stale_page
        .submit_form(&[("decision", "merge")])
        .assert_status(409)
        .assert_text_contains("now at revision 2")
        .assert_text_contains("<b>no</b> days.U+E0041");
    assert_eq!(agent.call_tool("list", json!({}))["release"], 0);
    current_page
        .submit_form(&[("decision", "merge"), ("note", "Thanks")])
        .assert_status(200)
        .assert_text_contains("release 1");
    assert_eq!(
        agent.call_tool("search", json!({ "query": "refund" }))["results"][0]["asset_id"],
        "returns"
    );

    let competing_reviews = ["Ten days.", "Sixty days."].map(|body| {
        member.open_page(&agent.stage_change(json!([build_patch("returns", 1, body)])))
    });
    competing_reviews[0].submit_form(&[("decision", "merge")]).assert_status(200);
    let conflict_page = competing_reviews[1]
        .submit_form(&[("decision", "merge")])
        .assert_status(409)
        .assert_text_contains("asset returns is now at version 2");
    assert_eq!(conflict_page.list_decisions(), ["close"]);
    assert_eq!(
        agent.call_tool("changes", json!({ "change": 3 }))["conflicts"][0]["asset_id"],
        "returns"
    );
    assert!(
        agent
            .get_tool_error("stage", json!({ "operations": [build_patch("returns", 1, "")] }))
            .contains("read it again")
    );
    conflict_page.submit_form(&[("decision", "close"), ("note", "Too late")]).assert_status(200);

    let changes = agent.call_tool("changes", json!({}))["changes"].take();
    let outcomes = changes
        .as_array()
        .unwrap()
        .iter()
        .map(|change| json!([change["state"], change["decision"]["note"]]));
    assert_eq!(
        Value::from_iter(outcomes),
        json!([["closed", "Too late"], ["merged", ""], ["merged", "Thanks"]])
    );
    assert_eq!(Agent::new_writer(&team).call_tool("changes", json!({}))["changes"], json!([]));
    let history = team
        .open_page("/projects/default/workspace/assets/returns")
        .assert_text_contains("Ten days.")
        .list_table_rows();
    assert!(
        history.len() == 2 && history.iter().all(|row| row.contains(&member.email)),
        "{history:?}"
    );
}

#[test]
fn merge_requires_browser_session_and_review_scope() {
    let (_server, client) = Deployment::start(
        &SHIPPED_CONFIG
            .replace("[roles]", "[roles]\nguest = { scopes = [\"eval:read\"] }")
            .replace("viewer = { ", "viewer = { extends = \"guest\", "),
    );
    let team = Team::new(&client);
    let (agent, member) = (Agent::new_writer(&team), team.add_member("member"));
    let review = agent.stage_change(json!([build_upsert("returns", 0, "")]));
    let form = member.open_page(&review).fill_form(&[("decision", "merge")]);
    team.build_role_change(&team.owner, &member, "viewer").send().assert_status(303);
    form.send().assert_status(403);
    assert!(member.open_page(&review).assert_status(200).list_decisions().is_empty());
    team.add_member("guest")
        .open_page(&review)
        .assert_status(403)
        .assert_text_contains("context:read");
    Browser::new_owner(&client).open_page(&review).assert_status(404);

    let session =
        Agent(&client, Flow::Device.obtain_token(&team.owner, "context:assets admin:keys"));
    assert_eq!(session.list_tools(), ["search", "read", "list", "changes", "stage"]);
    let with_key = team
        .owner
        .open_page(&review)
        .fill_form(&[("decision", "merge")])
        .header("cookie", "")
        .bearer_auth(&session.1)
        .send();
    assert!(!with_key.header("location").contains("done="), "{with_key:?}");
    assert_eq!(agent.call_tool("changes", json!({}))["changes"][0]["state"], "open");
}

#[test]
fn largest_change_is_paginated_and_merged_atomically() {
    let (_server, client) = Deployment::start(SHIPPED_CONFIG);
    let team = Team::new(&client);
    let agent = Agent::new_writer(&team);
    // Every word is unique, which is the worst case for the search index.
    let body =
        |n: u32| (n * 380..n * 380 + 380).map(|word| format!("w{word:05x} ")).collect::<String>();
    let review =
        agent.stage_change((0..500).map(|n| build_upsert(&format!("p{n}"), 0, &body(n))).collect());
    let next = team
        .owner
        .open_page(&review)
        .assert_text_contains("Assets 1 to 25 of 500")
        .find_link("a[rel=next]")
        .unwrap();
    team.owner.open_page(&next).assert_status(200).assert_text_contains("Assets 26 to 50 of 500");
    agent.call_tool(
        "stage",
        json!({ "change": 1, "operations": [build_patch("p0", 0, "revised")] }),
    );
    team.owner
        .open_page(&next)
        .assert_status(409)
        .assert_text_contains("revised while you were reading")
        .assert_text_contains("Assets 1 to 25");
    merge_change(&team.owner, &review);
    assert_eq!(agent.call_tool("list", json!({}))["total"], 500);
    assert_eq!(
        agent.call_tool("search", json!({ "query": format!("w{:05x}", 499 * 380) }))["results"][0]
            ["asset_id"],
        "p499"
    );
}
