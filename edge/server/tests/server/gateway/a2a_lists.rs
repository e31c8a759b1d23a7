//! Tests `ListTasks` with many tasks and with large tasks.

use super::GatewayFixture;
use serde_json::{Value, json};
use std::time::Duration;

/// Starts `count` tasks, whose ids sort in the order of their age. Every tenth is in the context `tens`.
fn start_tasks(count: usize, artifact_bytes: usize) -> GatewayFixture {
    let gateway =
        GatewayFixture::start("reads_per_minute = 100000\nwrites_per_minute = 100000", "");
    gateway.set_result(move |message| match message["method"].as_str() {
        Some("GetTask") => {
            json!({ "id": message["params"]["id"], "artifacts": ["x".repeat(artifact_bytes)] })
        }
        _ => json!({ "task": message["params"]["metadata"] }),
    });
    (0..count).for_each(|index| send_message(&gateway, index));
    gateway
}

fn send_message(gateway: &GatewayFixture, index: usize) {
    gateway.host.advance_clock(Duration::from_millis(1));
    let task = json!({ "id": format_id(index), "contextId": if index.is_multiple_of(10) { "tens" } else { "rest" } });
    gateway
        .create_a2a_request("SendMessage", json!({ "metadata": task }))
        .send()
        .assert_status(200);
}

fn format_id(index: usize) -> String {
    format!("task-{index:04}")
}

/// Returns the ids on each page, and checks that every page has the same `totalSize`.
fn list_pages(gateway: &GatewayFixture, door: &str, mut params: Value) -> Vec<Vec<String>> {
    let (mut pages, mut total_sizes) = (Vec::<Vec<String>>::new(), Vec::new());
    while pages.is_empty() || params["pageToken"] != "" {
        let list = gateway.client.post_rpc(door, "ListTasks", params.clone());
        let result =
            list.bearer_auth(&gateway.token).header("a2a-version", "1.0").send().json()["result"]
                .take();
        let tasks = result["tasks"].as_array().unwrap();
        pages.push(tasks.iter().map(|task| task["id"].as_str().unwrap().into()).collect());
        total_sizes.push(result["totalSize"].clone());
        params["pageToken"] = result["nextPageToken"].clone();
    }
    assert_eq!(total_sizes, vec![pages.concat().len(); pages.len()]);
    pages
}

#[test]
fn list_of_1100_tasks_is_complete_and_newest_first() {
    let gateway = start_tasks(1100, 0);
    let assert_complete = |newest: &[usize]| {
        let others = (0..1100).rev().filter(|index| !newest.contains(index));
        let expected = Vec::from_iter(newest.iter().copied().chain(others));
        let list_ids = |params| list_pages(&gateway, "/relay", params).concat();
        assert_eq!(list_ids(json!({})), Vec::from_iter(expected.iter().copied().map(format_id)));
        let tens = expected.into_iter().filter(|index| index.is_multiple_of(10));
        assert_eq!(list_ids(json!({ "contextId": "tens" })), Vec::from_iter(tens.map(format_id)));
    };
    // Format 1 stored tasks with no index.
    for table in ["task_index/", "task_count/"] {
        gateway.host.edit_records(table, |_| None);
    }
    send_message(&gateway, 500);
    assert_complete(&[500]);
    send_message(&gateway, 3);
    assert_complete(&[3, 500]);

    let count_reads = || {
        gateway
            .host
            .partitions
            .borrow()
            .values()
            .map(|partition| partition.read_count)
            .sum::<usize>()
    };
    let reads_before = count_reads();
    gateway.create_a2a_request("ListTasks", json!({})).send().assert_status(200);
    assert!(count_reads() - reads_before < 40);
}

#[test]
fn list_of_1100_builtin_tasks_is_complete() {
    let gateway = start_tasks(0, 0);
    let cases = json!({ "cases": [{ "role": "viewer", "scope": "eval:read" }] });
    let send = gateway.client.post_rpc(
        "/api/a2a",
        "message/send",
        json!({ "message": { "parts": [{ "data": cases }] } }),
    );
    let mut ids = Vec::from_iter((0..1100).map(|_| {
        gateway.host.advance_clock(Duration::from_millis(1));
        send.clone().bearer_auth(&gateway.token).send().get_string("/result/id")
    }));
    ids.reverse();
    assert_eq!(list_pages(&gateway, "/api/a2a", json!({})).concat(), ids);
}

#[test]
fn large_task_page_ends_at_message_size_limit() {
    let gateway = start_tasks(20, 1_000_000);
    let expected = Vec::from_iter((0..20).rev().map(format_id));
    assert_eq!(list_pages(&gateway, "/relay", json!({})), [expected.as_slice()]);
    assert_eq!(
        list_pages(&gateway, "/relay", json!({ "includeArtifacts": true })),
        Vec::from_iter(expected.chunks(4))
    );
}
