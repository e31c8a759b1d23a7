//! Snapshots of the names that stored data and users' programs depend on. docs/testing.md explains
//! how to update one.

mod audit_export;
mod log;
mod mcp_tools;
mod openapi;
mod storage;

use expect_test::ExpectFile;
use std::collections::BTreeSet;

/// The configuration of a released fixture, which never changes.
const FIXTURE_CONFIG: &str =
    include_str!("../../../../../host-tests/stored/format-1/doorward.toml");
/// The kinds of door that [`FIXTURE_CONFIG`] lacks.
const EXTRA_DOORS: &str = r#"
[doors."/tools"]
kind = "mcp"
upstream = "http://127.0.0.1:1/mcp"
tools."get_*" = { scope = "eval:read", cost = "read" }

[doors."/docs"]
kind = "mcp"
builtin = "docs"
anonymous = true

[doors."/http"]
kind = "http"
upstream = "http://127.0.0.1:1"
routes."POST /evals/{id}" = { scope = "eval:write" }
"#;

fn create_config() -> String {
    format!("{FIXTURE_CONFIG}{EXTRA_DOORS}")
}

/// Compares `snapshot` with `lines`, sorted and without duplicates.
fn assert_snapshot(snapshot: ExpectFile, lines: impl IntoIterator<Item = String>) {
    snapshot.assert_eq(
        &BTreeSet::from_iter(lines).into_iter().map(|line| line + "\n").collect::<String>(),
    );
}
