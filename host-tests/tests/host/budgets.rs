//! Tests of project budgets and of the limits on anonymous requests.

use crate::deployment::{CONFIG, Deployment, send_concurrently, wait_for_window_capacity};
use host_tests::{Browser, Flow, TestResponse};
use serde_json::json;

fn count_status(responses: &[TestResponse], status: u16) -> usize {
    responses.iter().filter(|response| response.status == status).count()
}

#[test]
fn project_credentials_share_read_and_write_budgets() {
    let (server, client) = Deployment::start(
        &CONFIG.replace("[limits]", "[limits]\nreads_per_minute = 20\nwrites_per_minute = 5"),
    );
    let (owner, other_owner) = (Browser::new_owner(&client), Browser::new_owner(&client));
    let (key, session) = (
        Flow::Handoff.obtain_token(&owner, "eval:write"),
        Flow::Device.obtain_token(&owner, "eval:write"),
    );
    let (reader, other_token) = (
        Flow::Device.obtain_token(&owner, "eval:read"),
        Flow::Device.obtain_token(&other_owner, ""),
    );
    let build_write = |token| client.post_json("/api/evals", json!({})).bearer_auth(token);
    wait_for_window_capacity(60);

    // Rejected calls are not charged.
    assert_eq!(count_status(&send_concurrently(vec![build_write(&reader).request; 10]), 403), 10);
    let writes = send_concurrently(
        [&key, &session].iter().cycle().take(20).map(|token| build_write(token).request).collect(),
    );
    assert_eq!(
        (
            count_status(&writes, 200),
            count_status(&writes, 429),
            server.upstream.count_calls_by(&owner.email)
        ),
        (5, 15, 5)
    );

    let reads = [
        client.get("/api/me"),
        client.get("/api/evals"),
        client.post_json("/api/evals/search", json!({})),
        client.post_rpc("/api/mcp", "tools/list", json!({})),
    ];
    let reads = send_concurrently(
        reads
            .iter()
            .cycle()
            .take(40)
            .map(|request| request.clone().bearer_auth(&key).request)
            .collect(),
    );
    assert_eq!((count_status(&reads, 200), count_status(&reads, 429)), (20, 20));

    let limited = client.get_me(&reader).assert_error(429, "RATE_LIMITED", "read budget");
    assert!((1..=60).contains(&limited.header("retry-after").parse::<u32>().unwrap()));
    assert_eq!(
        ["limit", "remaining", "reset"].map(|name| limited.header(&format!("ratelimit-{name}"))),
        ["20", "0", limited.header("retry-after")]
    );
    let tool = client
        .post_rpc("/api/mcp", "tools/call", json!({ "name": "project_plan" }))
        .bearer_auth(&key)
        .send()
        .assert_status(200);
    assert_eq!(tool.json()["result"]["isError"], false);
    assert!(
        tool.get_string("/result/content/0/text").starts_with("Rate limited")
            && tool.text.contains("Retry in")
    );
    client.get_me(&other_token).assert_status(200);
    client.revoke_token(&key).assert_status(200);
}

#[test]
fn anonymous_limits_ignore_forwarded_address_headers() {
    let (_server, client) =
        Deployment::start(&CONFIG.replace("= 100000", "= 8\nanonymous_reads_per_minute = 3"));
    wait_for_window_capacity(60);
    let start = |index: usize| {
        Flow::ALL[index % 4]
            .build_start_request(&client, "a@example.com", "")
            .header("x-forwarded-for", &format!("192.0.2.{index}"))
    };
    let starts = send_concurrently(
        (0..20)
            .map(|index| {
                start(index).header("spin-client-addr", &format!("192.0.2.{index}:1")).request
            })
            .collect(),
    );
    assert_eq!(
        (count_status(&starts, 200) + count_status(&starts, 201), count_status(&starts, 429)),
        (8, 12)
    );
    let lists =
        send_concurrently(vec![client.post_rpc("/api/mcp", "tools/list", json!({})).request; 5]);
    assert_eq!((count_status(&lists, 200), count_status(&lists, 429)), (3, 2));
    client.get("/auth.md").send().assert_status(200);
}
