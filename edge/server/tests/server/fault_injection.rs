//! Fails each storage call of each kind of request, once before it commits and once after.

use crate::mock_host::{MockHost, ORIGIN, StorageFailure};
use crate::{fixture_scenario, stored};
use doorward_server::Body;
use doorward_store::reflection::list_command_names;
use host_tests::stored::Fixture;
use host_tests::{Browser, Client, Flow, Request, TestResponse};
use serde_json::{Map, Value, json};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// If the output of one of these commands is lost, the client's retry creates a second record.
const DUPLICATED_BY_CLIENT_RETRY: [&str; 8] = [
    "CreateSession",
    "CreateInvitation",
    "CreateAuthorization",
    "RegisterClient",
    "IssueCode",
    "SaveTask",
    "StageChange",
    "ImportAssets",
];
/// After these commands fail, the agent's poll records the decision, or the client restarts a flow
/// whose token was lost. The simulation covers those later requests.
const COMPLETED_BY_LATER_REQUEST: [&str; 3] =
    ["DecideAuthorization", "RecordDecision", "RedeemCode"];

/// Returns the number of rows in each table.
fn count_rows_by_table(host: &MockHost) -> BTreeMap<String, usize> {
    let mut row_counts = BTreeMap::new();
    for key in host.partitions.borrow().values().flat_map(|partition| partition.rows.keys()) {
        *row_counts.entry(key.split('/').next().unwrap().into()).or_default() += 1;
    }
    row_counts
}

/// Returns the status and the top-level numbers and booleans of a JSON response. Other values may
/// be random.
fn summarize_response(response: &TestResponse) -> (u16, Map<String, Value>) {
    let mut fields: Map<String, Value> = serde_json::from_str(&response.text).unwrap_or_default();
    fields.retain(|_, value| value.is_number() || value.is_boolean());
    (response.status, fields)
}

/// Sends `request` with each possible failure on a copy of the state, and returns the response
/// without a failure.
fn inject_each_failure(
    host: &Rc<MockHost>,
    request: &Request,
    tested_sequences: &mut BTreeSet<Vec<String>>,
) -> TestResponse {
    let send = || {
        let mut call = host.create_client(ORIGIN).get("/");
        call.request = request.clone();
        call.send()
    };
    let before = host.partitions.borrow().clone();
    host.command_names.take();
    let (response, commands) = (send(), host.command_names.take());
    if !tested_sequences.insert([vec![response.status.to_string()], commands.clone()].concat()) {
        return response;
    }
    let (expected, after) = (count_rows_by_table(host), host.partitions.take());
    for (step, commits) in (0..commands.len()).flat_map(|step| [(step, false), (step, true)]) {
        let case = format!(
            "{} {}: {} of {commands:?}, commits {commits}",
            request.method(),
            request.uri().path(),
            commands[step]
        );
        let send_failing = |transient| {
            host.partitions.replace(before.clone());
            // An instance caches the rejection of an inactive credential, and would not call
            // storage again.
            if response.status == 401 {
                host.restart_instance();
            }
            host.fail_storage_call(step, StorageFailure { commits, is_transient: transient });
            host.log.take();
            send()
        };
        // If the server retries the command itself, the response and the state must be as without a
        // failure.
        let recovered = send_failing(true);
        if recovered.status != 503 {
            assert_eq!(
                (summarize_response(&recovered), count_rows_by_table(host)),
                (summarize_response(&response), expected.clone()),
                "{case}"
            );
        }

        let failed = send_failing(false);
        // The upstream has already responded, and the record expires without the command.
        if commands[step] == "DeleteAlias" {
            assert_eq!(summarize_response(&failed), summarize_response(&response), "{case}");
            continue;
        }
        assert_eq!((failed.status, failed.header("retry-after")), (503, "1"), "{case}");
        let [line] = host.take_log_entries().try_into().unwrap();
        assert_eq!(
            [&line["event"], &line["requestId"], &line["reason"]],
            ["fault", failed.header("x-request-id"), "cut off"]
        );

        let retried = send();
        let has_committed = commits || step > 0;
        let is_already_done = has_committed && (400..500).contains(&retried.status);
        assert!(retried.status == response.status || is_already_done, "{case}: {}", retried.status);
        let (actual, command) = (count_rows_by_table(host), commands[step].as_str());
        if commits && DUPLICATED_BY_CLIENT_RETRY.contains(&command) {
            assert!(expected.iter().all(|(table, rows)| actual.get(table) >= Some(rows)), "{case}");
        } else if !COMPLETED_BY_LATER_REQUEST.contains(&command) {
            assert_eq!(actual, expected, "{case}");
        }
    }
    host.partitions.replace(after);
    response
}

/// Sends the messages that only an MCP door with an upstream stores records for.
fn send_control_messages(fixture: &Fixture, host: &MockHost, client: &Client, config: &str) {
    let door = "[doors.'/tools']\nkind = 'mcp'\nupstream = 'http://127.0.0.1:1/mcp'";
    host.deploy_config(&format!("{config}\n{door}"), &[]);
    host.fetch_handler.replace(Some(Box::new(|_| {
        let response = http::Response::builder()
            .header("content-type", "application/json")
            .header("mcp-session-id", "a");
        Ok(response.body(Body::Buffered(r#"{"id":1,"result":{}}"#.into())).unwrap())
    })));
    let token = fixture.get_token("admin");
    let initialize_response =
        client.post_rpc("/tools", "initialize", json!({})).bearer_auth(token).send();
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    for call in
        [client.post_rpc("/tools", "tools/list", json!({})), client.post_json("/tools", cancel)]
    {
        call.bearer_auth(token)
            .header("mcp-session-id", initialize_response.header("mcp-session-id"))
            .send()
            .assert_status(200);
    }
}

#[test]
fn each_storage_failure_returns_503_and_retry_completes() {
    let (host, _) = MockHost::new();
    let tested_sequences = Rc::new(RefCell::new(BTreeSet::new()));
    let client = Client::new(ORIGIN, {
        let (host, tested_sequences) = (host.clone(), tested_sequences.clone());
        move |request| inject_each_failure(&host, &request, &mut tested_sequences.borrow_mut())
    });
    // With a lease, a repeated call would not reach storage.
    let config = Fixture::load_all()[0].read_config().replace("lease_ms = 1", "lease_ms = 0");
    let mut fixture_data = fixture_scenario::run_scenario(&host, &client, &config);
    let views = fixture_data["views"].take();
    fixture_data["views"] = json!([]);
    let fixture = fixture_scenario::create_fixture(fixture_data);
    let organization = fixture.restore_team(&client);
    views.as_array().unwrap().iter().for_each(|view| drop(fixture.fetch_view(&organization, view)));
    stored::assert_fixture_works(&fixture, &host, &client);
    let plan = client.post_rpc("/api/mcp", "tools/call", json!({ "name": "project_plan" }));
    plan.bearer_auth(fixture.get_token("web")).send().assert_status(200);
    let tasks = client.post_rpc("/api/a2a", "ListTasks", json!({})).header("a2a-version", "1.0");
    tasks.bearer_auth(fixture.get_token("admin")).send().assert_status(200);
    for flow in [Flow::Code, Flow::Device] {
        let tab = flow.start(&organization.owner, "").open_consent_page(&organization.owner);
        tab.submit_form(&[("decision", "approve")]);
        tab.submit_form(&[("decision", "deny")]).submit_form(&[]).assert_text_contains("Revoked");
    }
    send_control_messages(&fixture, &host, &client, &config);
    let join = format!(
        "[sign_in.join.\"@example.org\"]\norganization = \"{}\"\nrole = \"viewer\"",
        organization.id
    );
    host.deploy_config(&format!("{config}\n{join}"), &[]);
    assert_eq!(
        Browser::new_signed_in(&client, "guest@example.org").list_organization_ids(),
        [organization.id]
    );

    let failed: BTreeSet<_> = tested_sequences.take().into_iter().flatten().collect();
    let untested: Vec<_> = list_command_names().filter(|name| !failed.contains(*name)).collect();
    assert_eq!(
        untested,
        ["CheckHealth", "ExecuteScript"],
        "only the storage contract and the health route send these"
    );
}
