//! A snapshot of the search index's stored keys and row format. docs/testing.md explains how to
//! update it.

use crate::memory::{MemoryWorkspace, delete_asset, upsert_note};
use expect_test::expect_file;
use serde_json::json;

/// Returns a line for each row of the index: its key, its size and its first `width` characters.
fn describe_index(title: &str, width: usize, workspace: &MemoryWorkspace) -> String {
    let rows = workspace.rows.iter().filter(|(key, _)| key.starts_with("index/"));
    let lines = rows.map(|(key, row)| format!("  {key} ({} bytes) {row:.width$}\n", row.len()));
    format!("{title}\n{}", String::from_iter(lines))
}

#[test]
fn search_index_keys_and_rows_match_snapshot() {
    let mut small = MemoryWorkspace::default();
    small.stage_and_merge(json!([upsert_note("a", 0, "Refunds", "Crème 退货")]));
    small.stage_and_merge(json!([delete_asset("a", 1)]));

    // Each term has enough postings to pass through every level and reach rows of its own.
    let mut large = MemoryWorkspace::default();
    for start in (0..3000).step_by(500) {
        let ids = (start..start + 500).map(|number| format!("n{number}"));
        large.stage_and_merge(ids.map(|id| upsert_note(&id, 0, "Refunds", "é")).collect());
    }
    let snapshot = describe_index("one asset, merged and then retired", 200, &small)
        + &describe_index("3,000 assets with equal content", 32, &large);
    expect_file!["index.txt"].assert_eq(&snapshot);
}
