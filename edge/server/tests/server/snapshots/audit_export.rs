//! The columns of the audit log's exports, and the values of `event`, `actor_type` and `kind`.

use super::{assert_snapshot, create_config};
use crate::fixture_scenario::{create_fixture, run_scenario};
use crate::mock_host::MockHost;
use expect_test::expect_file;
use host_tests::Flow;
use serde_json::Value;

fn format_csv_field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[test]
fn columns_and_values_match_snapshot() {
    let (host, client) = MockHost::new();
    let fixture = create_fixture(run_scenario(&host, &client, &create_config()));
    let team = fixture.restore_team(&client);
    // The scenario has no replayed authorization code, and no member who leaves.
    let attempt = Flow::Code.start_and_approve(&team.owner, "");
    assert_eq!([attempt.poll().status, attempt.poll().status], [200, 400]);
    let member = team.add_member("viewer");
    team.build_removal(&member, &member).send().assert_status(303);

    let export = team.open_page("/audit.csv").assert_status(200);
    let mut reader = csv::Reader::from_reader(export.text.as_bytes());
    let columns = reader.headers().unwrap().clone();
    let rows = Vec::from_iter(reader.records().map(Result::unwrap));
    let events = team.export_events("");
    assert_eq!(rows.len(), events.len());

    let mut lines = vec![format!("columns {}", Vec::from_iter(&columns).join(","))];
    for (row, event) in rows.iter().zip(events.iter().rev()) {
        // Both formats have the same names and values.
        assert_eq!(event.as_object().unwrap().len(), columns.len());
        for (column, field) in columns.iter().zip(row) {
            assert_eq!(field, format_csv_field(event.get(column).unwrap()), "{column}");
        }
        for column in ["event", "actor_type", "kind"] {
            lines.extend(event[column].as_str().map(|value| format!("{column} {value}")));
        }
    }
    assert_snapshot(expect_file!["audit_export.txt"], lines);
}
