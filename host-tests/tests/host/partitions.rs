//! Tests of each host's storage partitions.

use crate::deployment::{CONFIG, Deployment, HOST, send_concurrently};
use host_tests::{Browser, Flow, partition_contract};
use serde_json::json;

#[test]
fn partitions_meet_contract_and_serialize_concurrent_writes() {
    let (_server, client) = Deployment::start_with_contract_route();
    partition_contract::check_contract(&client);
    let increment = client.post_script("race", json!([{ "increment": "n" }])).request;
    let responses = (0..10).flat_map(|_| send_concurrently(vec![increment.clone(); 50]));
    let mut sums: Vec<u64> =
        responses.map(|response| response.assert_status(200).json()[0].as_u64().unwrap()).collect();
    sums.sort_unstable();
    assert_eq!(sums, Vec::from_iter(1..=500));
}

#[test]
fn release_build_has_no_contract_route() {
    let (_server, client) = Deployment::get_shared();
    client.post_script("one", json!([])).send().assert_status(404);
}

/// Spin processes can share a database. Two workerd processes cannot, so the second must fail to
/// start.
#[test]
fn two_processes_sharing_state_redeem_code_once() {
    let (first, client) = Deployment::start(CONFIG);
    if *HOST == "cloudflare" {
        assert!(
            !first.create_replica().try_restart(CONFIG)
                && first.read_log().contains("another server is using")
        );
        return;
    }
    let (_second, other) = first.create_replica().start_with_config(CONFIG);
    let owner = Browser::new_owner(&client);
    let mut wins = [0; 2];
    for (round, flow) in Flow::ALL.into_iter().cycle().take(40).enumerate() {
        let attempt = flow.start_and_approve(&owner, "");
        let requests = [&client, &other].map(|process_client| {
            flow.build_redeem_request(process_client, &attempt.client_id, &attempt.secret).request
        });
        let responses =
            send_concurrently(requests.iter().cycle().skip(round / 4).take(50).cloned().collect());
        let winners: Vec<usize> =
            (0..50).filter(|index| ![400, 409].contains(&responses[*index].status)).collect();
        assert_eq!(winners.len(), 1, "round {round}");
        wins[(winners[0] + round / 4) % 2] += 1;
        let status = if flow == Flow::Code { 401 } else { 200 };
        assert_eq!(
            [&client, &other].map(|process_client| process_client
                .get_me(&responses[winners[0]].get_token())
                .status),
            [status; 2]
        );
    }
    assert!(!wins.contains(&0), "one process won every round, so they never raced");
}
