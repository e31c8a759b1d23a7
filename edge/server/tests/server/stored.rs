//! Opens state that an earlier version wrote. `host-tests/tests/host/stored.rs` does so on the real
//! hosts.

use crate::fixture_scenario;
use crate::mock_host::MockHost;
use doorward_policy::Timestamp;
use doorward_server::Host;
use doorward_store::Row;
use host_tests::stored::{Fixture, WORKSPACE_API};
use host_tests::{Browser, Client, Flow, Team};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::{env, fs};

const YEAR_2100: Timestamp = Timestamp::from_seconds(4_102_444_800);
const NEW_SECRET: &str = "fedcba9876543210fedcba9876543210";

/// Loads the rows of `fixture` into a new deployment whose `DOORWARD_SECRET` is `secret`.
pub fn load_fixture(fixture: &Fixture, secret: &str) -> (Rc<MockHost>, Client) {
    let (host, client) = MockHost::new();
    let settings = [
        ("DOORWARD_SECRET", secret),
        ("DOORWARD_OPERATOR_SECRET", fixture_scenario::OPERATOR_SECRET),
    ];
    host.deploy_config(&fixture.read_config(), &settings);
    host.advance_clock(
        host.now()
            .duration_until(Timestamp::from_millis(fixture.manifest["now"].as_u64().unwrap())),
    );
    for line in fs::read_to_string(fixture.rows_path()).unwrap().lines() {
        let (partition, key, value, expires_at) = serde_json::from_str(line).unwrap();
        host.partitions
            .borrow_mut()
            .entry(partition)
            .or_default()
            .rows
            .insert(key, Row { value, expires_at });
    }
    (host, client)
}

fn list_tables(host: &MockHost) -> BTreeSet<String> {
    let partitions = host.partitions.borrow();
    let keys = partitions.values().flat_map(|partition| partition.rows.keys());
    keys.map(|key| key.split('/').next().unwrap().into()).collect()
}

/// Runs the fixture's own check, and the checks that need its clock, its origin or a mock upstream.
pub fn assert_fixture_works(fixture: &Fixture, host: &MockHost, client: &Client) {
    fixture
        .restore_team(client)
        .open_page("/projects/default")
        .assert_text_contains("Busiest minute");
    fixture.check_all(client);
    assert_eq!(
        client.post_jwt_bearer(fixture.get_string("/assertion")).send().get_token(),
        fixture.get_token("ServiceAuth")
    );
    fixture_scenario::mock_a2a_upstream(host);
    assert_eq!(
        fixture_scenario::create_relay_request(client, fixture.get_token("admin"))
            .send()
            .get_string("/result/id"),
        "t1"
    );
    fixture_scenario::assert_relayed_task_is_listed(client, fixture.get_token("admin"));
    let suspension =
        client.post_json("/api/admin/suspensions", json!({ "email": "linus@example.com" }));
    assert_eq!(
        suspension.bearer_auth(fixture_scenario::OPERATOR_SECRET).send().json()["credentials"],
        1
    );
}

#[test]
fn fixture_check_passes_and_reads_every_table() {
    for fixture in Fixture::load_all() {
        let (host, client) = load_fixture(&fixture, fixture.get_string("/secret"));
        let stored = list_tables(&host);
        assert_fixture_works(&fixture, &host, &client);
        // A registration reads an existing slot only after its ring has wrapped around.
        host.edit_records("turn/ordinary", |_| Some("1 4095".into()));
        Flow::Code.build_start_request(&client, "", "").send().assert_status(201);
        let tables_read = host
            .partitions
            .borrow()
            .values()
            .flat_map(|partition| partition.tables_read.clone())
            .collect();
        assert_eq!(Vec::from_iter(stored.difference(&tables_read)), [""; 0]);
    }
}

#[test]
fn every_table_appears_in_a_fixture() {
    fn find_table_names(path: &Path) -> Vec<String> {
        let Ok(text) = fs::read_to_string(path) else {
            return fs::read_dir(path)
                .unwrap()
                .flat_map(|entry| find_table_names(&entry.unwrap().path()))
                .collect();
        };
        let names = text.split("const TABLE: &str = \"").skip(1);
        names.map(|rest| rest.split('"').next().unwrap().into()).collect()
    }
    let edge_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut missing_tables = [
        find_table_names(&edge_directory.join("store/src")),
        find_table_names(&edge_directory.join("workspace/src")),
    ]
    .concat();
    assert!(missing_tables.len() > 40);
    for fixture in Fixture::load_all() {
        let stored = list_tables(&load_fixture(&fixture, NEW_SECRET).0);
        missing_tables.retain(|table| !stored.contains(table));
    }
    missing_tables.sort();
    // Only tests write `contract`, and a row of `request_alias` lasts only as long as one request.
    assert_eq!(
        missing_tables,
        ["contract", "request_alias"],
        "docs/storage.md says how to add a fixture"
    );
}

#[test]
fn fixture_works_at_both_secret_rotation_stages() {
    for fixture in Fixture::load_all() {
        let old = fixture.get_string("/secret");
        for secret in [format!("{old},{NEW_SECRET}"), format!("{NEW_SECRET},{old}")] {
            let (host, client) = load_fixture(&fixture, &secret);
            assert_fixture_works(&fixture, &host, &client);
        }
    }
}

#[test]
fn removed_secret_invalidates_tokens_and_keeps_records() {
    for fixture in Fixture::load_all() {
        let (_world, client) = load_fixture(&fixture, NEW_SECRET);
        client.get_me(fixture.get_token("admin")).assert_status(401);
        let owner = Browser::new_signed_in(&client, "ada@example.com");
        let organization = Team { id: owner.list_organization_ids().remove(0), owner };
        assert_eq!(organization.open_page("/members").list_table_rows().len(), 3);
        let views = fixture.manifest["views"].as_array().unwrap();
        let get_recorded_body = |end| {
            &views.iter().find(|view| view["target"].as_str().unwrap().ends_with(end)).unwrap()["shown"]
                ["body"]
        };
        assert_eq!(
            organization.export_events("").len(),
            get_recorded_body("audit.jsonl?").as_array().unwrap().len()
        );
        let key = organization.create_key(&organization.owner, &[("scopes[]", "context:read")]);
        let export = client.get(&format!("{WORKSPACE_API}/export")).bearer_auth(&key).send().json();
        assert_eq!(export["assets"], get_recorded_body("/export")[0]["assets"]);
    }
}

#[test]
fn newer_record_format_returns_503_and_changes_nothing() {
    let fixture = &Fixture::load_all()[0];
    let (host, client) = load_fixture(fixture, fixture.get_string("/secret"));
    host.edit_records("credential/", |value| Some(value.replacen("1 ", "2 ", 1)));
    let before = host.list_records("");
    client.get_me(fixture.get_token("admin")).assert_status(503);
    client.revoke_token(fixture.get_token("admin")).assert_status(503);
    let reason =
        "a credential record has format 2, and this version reads format 1; deploy a newer version";
    assert_eq!(
        Vec::from_iter(host.take_log_entries().iter().map(|line| &line["reason"])),
        [reason; 2]
    );
    assert_eq!(host.list_records(""), before);
}

/// With `DOORWARD_NEW_FIXTURE`, this also saves the state in that directory of `host-tests/stored`.
#[test]
fn current_version_state_passes_fixture_check() {
    let name = env::var("DOORWARD_NEW_FIXTURE").ok();
    let directory = Fixture::root_directory().join(name.as_deref().unwrap_or("format-1"));
    let (host, client) = MockHost::new();
    host.advance_clock(host.now().duration_until(YEAR_2100));
    let config = fs::read_to_string(directory.join("doorward.toml")).unwrap();
    let mut fixture =
        fixture_scenario::create_fixture(fixture_scenario::run_scenario(&host, &client, &config));
    let partitions = host.partitions.borrow().clone();
    let organization = fixture.restore_team(&client);
    let mut views = fixture.manifest["views"].take();
    for view in views.as_array_mut().unwrap() {
        view["shown"] = fixture.fetch_view(&organization, view);
    }
    fixture.manifest["views"] = views;
    assert_fixture_works(&fixture, &host, &client);
    if name.is_some() {
        let line = |partition, (key, row): (_, &Row)| {
            format!("{}\n", json!([partition, key, row.value, row.expires_at]))
        };
        let rows = partitions
            .iter()
            .flat_map(|(name, partition)| partition.rows.iter().map(move |row| line(name, row)));
        let create_file = |file, text: String| {
            assert!(!directory.join(file).exists(), "{file} exists, and must not be overwritten");
            fs::write(directory.join(file), text).unwrap();
        };
        create_file("rows.jsonl", rows.collect());
        create_file("kept.json", format!("{}\n", Value::to_string(&fixture.manifest)));
    }
}
