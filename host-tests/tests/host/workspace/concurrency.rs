//! Tests of concurrent changes to one workspace.

use super::{API, Agent, SHIPPED_CONFIG, build_patch, build_upsert, merge_change};
use crate::deployment::{Deployment, send_concurrently};
use host_tests::{Team, TestRequest};
use serde_json::{Value, json};

/// Each agent appends its name to one of four assets and, in the same change request, to that
/// asset's copy.
#[test]
fn concurrent_stages_and_merges_are_atomic_and_lossless() {
    const AGENT_COUNT: usize = 20;
    const PAIR_COUNT: usize = 4;
    let (_server, client) = Deployment::start(
        &SHIPPED_CONFIG.replace("writes_per_minute = 600", "writes_per_minute = 6000"),
    );
    let team = Team::new(&client);
    let agents: Vec<Agent> = (0..AGENT_COUNT).map(|_| Agent::new_writer(&team)).collect();
    let ids = |agent: usize| ["ledger", "copy"].map(|kind| format!("{kind}{}", agent % PAIR_COUNT));
    merge_change(
        &team.owner,
        &agents[0].stage_change(
            (0..PAIR_COUNT).flat_map(ids).map(|id| build_upsert(&id, 0, "")).collect(),
        ),
    );
    let get_body = |export: &Value, id: &str| {
        let asset =
            export["assets"].as_array().unwrap().iter().find(|asset| asset["asset_id"] == id);
        asset.unwrap()["content"]["body"].as_str().unwrap().to_owned()
    };
    let export = || agents[0].get(&format!("{API}/export"));

    // Each round concurrently sends the merges of the previous round's change requests, new change
    // requests and exports.
    let (mut unstaged, mut reviews) =
        (Vec::from_iter(0..AGENT_COUNT), Vec::<(usize, TestRequest)>::new());
    let (mut merged, mut conflicts) = (Vec::new(), 0);
    for round in 0.. {
        assert!(round < 100, "agents {unstaged:?} had no merge in 100 rounds");
        let stage = |agent: &usize| {
            let [original, copy] = ids(*agent);
            let read = agents[*agent].call_tool("read", json!({ "asset_id": original }));
            let body = format!("{}agent{agent} ", read["content"]["body"].as_str().unwrap());
            let operations = [original, copy]
                .map(|id| build_patch(&id, read["version"].as_u64().unwrap(), &body));
            agents[*agent].build_tool_call("stage", json!({ "operations": operations }))
        };
        let staging: Vec<usize> =
            unstaged.drain(..if round == 0 { AGENT_COUNT / 2 } else { unstaged.len() }).collect();
        let requests = reviews
            .iter()
            .map(|(_, form)| form.clone())
            .chain(staging.iter().map(stage))
            .chain(vec![export(); 5]);
        let mut responses =
            send_concurrently(requests.map(|request| request.request).collect()).into_iter();
        for ((agent, _), response) in
            std::mem::take(&mut reviews).into_iter().zip(responses.by_ref())
        {
            if response.status == 303 {
                merged.push(agent);
            } else {
                assert!(response.assert_status(409).text.contains("nothing was merged"));
                conflicts += 1;
                unstaged.push(agent);
            }
        }
        for (agent, response) in staging.into_iter().zip(responses.by_ref()) {
            if response.json()["result"]["isError"] == true {
                assert!(response.text.contains("changed after you read it"), "{}", response.text);
                unstaged.push(agent);
            } else {
                let review = team
                    .owner
                    .open_page(&response.get_string("/result/structuredContent/review_url"));
                reviews.push((agent, review.fill_form(&[("decision", "merge")])));
            }
        }
        for snapshot in responses.map(|response| response.assert_status(200).json()) {
            assert!(
                (0..PAIR_COUNT)
                    .map(ids)
                    .all(|[original, copy]| get_body(&snapshot, &original)
                        == get_body(&snapshot, &copy)),
                "{snapshot}"
            );
        }
        if merged.len() == AGENT_COUNT {
            break;
        }
    }

    let last = export().send().json();
    assert!(conflicts > 0 && last["release"] == AGENT_COUNT + 1, "{conflicts} conflicts, {last}");
    for (agent, client) in agents.iter().enumerate() {
        let name = format!("agent{agent} ");
        assert_eq!(ids(agent).map(|id| get_body(&last, &id).matches(&name).count()), [1, 1]);
        assert_eq!(client.call_tool("search", json!({ "query": name }))["total"], 2);
    }
}
