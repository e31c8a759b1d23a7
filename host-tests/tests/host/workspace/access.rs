//! Tests of the workspace's project isolation, scopes and budgets.

use super::{API, Agent, NOTICE, SHIPPED_CONFIG, build_upsert, merge_change};
use crate::deployment::{Deployment, wait_for_window_capacity};
use host_tests::{Team, TestRequest};
use serde_json::json;

#[test]
fn foreign_project_and_forbidden_tool_appear_missing() {
    let (_server, client) = Deployment::start(SHIPPED_CONFIG);
    let team = Team::new(&client);
    team.add_project("Other").assert_status(200);
    let (agent, other) = (Agent::new_writer(&team), Agent::new(&team, "other", "context:assets"));
    merge_change(&team.owner, &other.stage_change(json!([build_upsert("secret", 0, "hidden")])));
    let operations = json!([build_upsert("a", 0, "")]);
    for (tool, mut arguments) in [
        ("search", json!({ "query": "hidden" })),
        ("read", json!({ "asset_id": "secret" })),
        ("list", json!({})),
        ("changes", json!({})),
        ("stage", json!({ "operations": operations })),
    ] {
        let [foreign, missing] = ["other", "missing"].map(|project| {
            arguments["project"] = json!(project);
            agent.get_tool_error(tool, arguments.clone())
        });
        assert!(foreign == missing && foreign.contains("not found"), "{foreign}");
    }
    for route in ["search?query=hidden", "assets", "assets/secret", "changes", "export"] {
        for project in ["other", "missing"] {
            agent.get(&format!("/api/projects/{project}/workspace/{route}")).send().assert_error(
                404,
                "NOT_FOUND",
                "no such organization or project",
            );
        }
    }
    assert_eq!(agent.call_tool("search", json!({ "query": "hidden" }))["total"], 0);
    assert_eq!(
        Agent::new_writer(&Team::new(&client)).call_tool("list", json!({ "project": "default" }))["total"],
        0
    );

    let all_projects_agent = Agent::new(&team, "*", "context:read");
    assert_eq!(
        [json!({}), json!({ "project": "other" })]
            .map(|arguments| all_projects_agent.call_tool("list", arguments)["total"].take()),
        [0, 1]
    );
    assert!(
        all_projects_agent
            .get_tool_error("list", json!({ "project": ["other"] }))
            .contains("project must be")
    );
    for reader in [Agent::new(&team, "default", "context:read"), all_projects_agent] {
        assert_eq!(reader.list_tools(), ["search", "read", "list", "changes"]);
        for project in [json!(null), json!("default"), json!("other"), json!("missing"), json!(7)] {
            let [stage, missing] = ["stage", "merge"].map(|tool| {
                reader
                    .build_tool_call(tool, json!({ "project": project, "operations": operations }))
                    .send()
            });
            assert!(
                (stage.status, &stage.text) == (missing.status, &missing.text)
                    && stage.text.contains("unknown tool"),
                "{project}: {stage:?}"
            );
        }
        for (route, body) in
            [("changes", json!({ "operations": operations })), ("import", json!({}))]
        {
            reader.post(&format!("{API}/{route}"), body).send().assert_error(
                403,
                "FORBIDDEN",
                "context:assets",
            );
        }
    }
}

#[test]
fn mcp_and_rest_share_the_project_budget() {
    let config = SHIPPED_CONFIG
        .replace("reads_per_minute = 6000", "reads_per_minute = 6")
        .replace("writes_per_minute = 600", "writes_per_minute = 2");
    let (_server, client) = Deployment::start(&config);
    let team = Team::new(&client);
    team.add_project("Other").assert_status(200);
    let (one, two, other_project_agent) = (
        Agent::new_writer(&team),
        Agent::new_writer(&team),
        Agent::new(&team, "other", "context:read"),
    );
    let (query, operations) =
        (json!({ "query": "a" }), json!({ "operations": [build_upsert("a", 0, "")] }));
    let assert_rate_limited = |request: TestRequest, budget: &str| {
        let response = request.send().assert_status(200);
        let text = response.get_string("/result/content/0/text");
        assert!(
            response.json()["result"]["isError"] == false
                && text.starts_with("Rate limited")
                && text.contains(budget)
                && text.contains(NOTICE),
            "{text}"
        );
    };
    wait_for_window_capacity(60);

    for route in ["search?query=a", "search?query=b", "export"] {
        one.call_tool("search", query.clone());
        two.get(&format!("{API}/{route}")).send().assert_status(200);
    }
    assert_rate_limited(two.build_tool_call("search", query.clone()), "read budget");
    let limited =
        one.get(&format!("{API}/assets")).send().assert_error(429, "RATE_LIMITED", "read budget");
    assert!((1..=60).contains(&limited.header("retry-after").parse::<u32>().unwrap()));
    other_project_agent.call_tool("search", query);

    one.call_tool("stage", operations.clone());
    two.post(&format!("{API}/changes"), operations.clone()).send().assert_status(200);
    assert_rate_limited(two.build_tool_call("stage", operations.clone()), "write budget");
    one.post(&format!("{API}/changes"), operations).send().assert_error(
        429,
        "RATE_LIMITED",
        "write budget",
    );
}
