//! Messages between a server instance and a partition that run different builds.

use crate::mock_host::MockHost;
use doorward_store::memory::MemoryPartition;
use doorward_store::reflection::{list_command_names, trace_commands};
use doorward_store::{PROTOCOL_VERSION, compute_digest};
use host_tests::{Browser, Flow};
use std::collections::BTreeSet;

fn count_row_accesses(host: &MockHost) -> usize {
    let count = |partition: &MemoryPartition| partition.read_count + partition.write_count;
    host.partitions.borrow().values().map(count).sum()
}

#[test]
fn protocol_version_matches_command_schemas() {
    let lines = BTreeSet::from_iter(trace_commands().unwrap().into_iter().flatten());
    let digest = compute_digest(&Vec::from_iter(lines).join("\n"));
    let (number, _) = PROTOCOL_VERSION.split_once('-').unwrap();
    let expected = format!("{number}-{digest:.8}");
    assert_eq!(PROTOCOL_VERSION, expected, "a command changed: set PROTOCOL_VERSION to {expected}");
}

/// A build without protocol versions looks up the first word of a message as a command's name, and
/// all of its names start with a letter.
#[test]
fn command_names_are_unique_and_differ_from_any_version() {
    assert_eq!(BTreeSet::from_iter(list_command_names()).len(), list_command_names().count());
    assert!(list_command_names().all(|name| name.starts_with(char::is_alphabetic)));
    assert!(PROTOCOL_VERSION.starts_with(char::is_numeric));
}

#[test]
fn mismatched_message_returns_503_and_accesses_no_row() {
    let unversioned = format!("{PROTOCOL_VERSION} ");
    for (original, replacement, expected_reason) in [
        (unversioned.as_str(), "", "starts with RevokeCredential, but the partition has protocol"),
        (PROTOCOL_VERSION, "9-12345678", "starts with 9-12345678, but the partition has protocol"),
        ("RevokeCredential", "Revoke", "the partition has no command Revoke"),
        ("\"actor\"", "\"by\"", "cannot deserialize RevokeCredential"),
    ] {
        let (host, client) = MockHost::new();
        let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
        let access_count = count_row_accesses(&host);
        host.message_edit.replace(Some((original.into(), replacement.into())));
        host.log.take();

        let response = client.revoke_token(&token).assert_status(503);
        assert_eq!(response.header("retry-after"), "1");
        assert_eq!(count_row_accesses(&host), access_count);
        let [entry] = host.take_log_entries().try_into().unwrap();
        assert!(entry["reason"].as_str().unwrap().contains(expected_reason), "{entry}");

        host.message_edit.take();
        client.get_me(&token).assert_status(200);
        client.revoke_token(&token).assert_status(200);
        client.get_me(&token).assert_status(401);
    }
}

#[test]
fn unreadable_output_returns_503_and_authorizes_nothing() {
    for (original, replacement) in [("\"snapshot\"", "\"facts\""), ("0 {", "{")] {
        let (host, client) = MockHost::new();
        let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "");
        let call = client.get("/api/evals").bearer_auth(&token);
        host.message_edit.replace(Some((original.into(), replacement.into())));
        assert_eq!(call.clone().send().assert_status(503).header("retry-after"), "1");
        assert_eq!(host.fetched_urls.borrow().len(), 0);

        host.message_edit.take();
        call.send().assert_status(200);
    }
}
