//! Tests of the workspace's REST API, including export and import.

use super::{API, Agent, SHIPPED_CONFIG, build_patch, build_upsert, merge_change};
use crate::deployment::Deployment;
use host_tests::Team;
use serde_json::json;

#[test]
fn rest_stages_reads_and_transfers_custom_asset_types() {
    let runbook = "[asset_types.runbook]\ndescription = \"\"\nfields.steps = { type = \"list\" }";
    let (_server, client) = Deployment::start(&format!("{SHIPPED_CONFIG}\n{runbook}"));
    let (team, target) = (Team::new(&client), Team::new(&client));
    let (agent, importer) = (Agent::new_writer(&team), Agent::new_writer(&target));
    let stage = |body| agent.post(&format!("{API}/changes"), body).send();
    let staged = stage(json!({ "title": "First pages", "operations": [
        build_upsert("returns", 0, &"Crème brûlée. ".repeat(7000)),
        { "op": "upsert_asset", "asset_id": "oven", "asset_type": "runbook", "base_version": 0, "content": { "title": "Oven", "steps": ["Preheat"] } },
        { "op": "add_link", "from_id": "oven", "predicate": "explains", "to_id": "returns", "base_version": 0, "note": "Why" },
    ] }));
    assert_eq!([&staged.json()["change"], &staged.json()["revision"]], [1, 1]);
    merge_change(&team.owner, &staged.get_string("/review_url"))
        .assert_text_contains("First pages");

    for (route, tool, arguments) in [
        (
            "search?query=CREME+preheat&limit=5",
            "search",
            json!({ "query": "CREME preheat", "limit": 5 }),
        ),
        ("assets?asset_type=runbook", "list", json!({ "asset_type": "runbook" })),
        ("assets/returns?version=1", "read", json!({ "asset_id": "returns", "version": 1 })),
        ("changes?change=1", "changes", json!({ "change": 1 })),
    ] {
        let response = agent.get(&format!("{API}/{route}")).send().assert_status(200);
        assert!(
            response.json() == agent.call_tool(tool, arguments) && response.text.contains("oven"),
            "{route}"
        );
    }
    agent.get(&format!("{API}/assets?asset_type=runbok")).send().assert_error(
        400,
        "INVALID_REQUEST",
        "knowledge_page, runbook",
    );
    agent.get(&format!("{API}/search?q=oven")).send().assert_error(
        400,
        "INVALID_REQUEST",
        "unknown field `q`",
    );
    stage(json!({ "operations": [build_patch("returns", 7, "")] })).assert_error(
        409,
        "CONFLICT",
        "operations[0] (patch_asset)",
    );
    stage(json!({ "operations": [build_patch("returns", 1, "")], "revision": 1 })).assert_error(
        400,
        "INVALID_REQUEST",
        "revision",
    );
    stage(json!({ "operations": (0..126).fold(json!(0), |inner, _| json!([inner])) }))
        .assert_error(400, "INVALID_REQUEST", "nested");
    assert!(
        client
            .get(&format!("{API}/assets"))
            .send()
            .assert_status(401)
            .header("www-authenticate")
            .contains("oauth-protected-resource/mcp")
    );

    let export = agent.get(&format!("{API}/export")).send().assert_status(200).json();
    let saved = format!("\u{FEFF}{export:#}").replace('\n', "\r\n");
    let import = client
        .post(&format!("{API}/import"), "application/json", saved)
        .bearer_auth(&importer.1)
        .send()
        .assert_status(200);
    assert_eq!(importer.call_tool("list", json!({}))["total"], 0);
    merge_change(&target.owner, &import.get_string("/review_url"));
    assert_eq!(importer.get(&format!("{API}/export")).send().json(), export);
    assert_eq!(export["links"][0]["note"], "Why");
}
