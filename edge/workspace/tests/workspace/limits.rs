//! Tests that a request over a limit is rejected early, and that the cost of other requests is
//! proportional to their size.

use crate::memory::{
    MemoryWorkspace, build_proposer, create_rng, delete_asset, link_operation, load_asset_types,
    merge_objects, patch_asset, upsert_note,
};
use doorward_workspace::WorkspaceErrorKind::TooLarge;
use doorward_workspace::decide::CloseChanges;
use doorward_workspace::diff::diff_texts;
use doorward_workspace::search::SearchAssets;
use doorward_workspace::transfer::{ExportAssets, ImportAssets};
use serde_json::{Value, json};

#[test]
fn oversized_change_is_rejected_at_staging() {
    let mut workspace = MemoryWorkspace::default();
    let notes = |ids: std::ops::Range<u32>, size| {
        ids.map(|n| upsert_note(&format!("n{n}"), 0, "N", &" ".repeat(size))).collect::<Value>()
    };
    assert!(
        workspace
            .stage_operations(notes(0..501, 0))
            .unwrap_err()
            .message
            .contains("500 operations")
    );
    let change = workspace.stage_operations(notes(0..500, 0)).unwrap().change;
    let revised =
        workspace.stage_as("agent", json!({ "change": change, "operations": notes(500..501, 0) }));
    assert!(revised.unwrap_err().message.contains("500 assets"));
    assert!(
        workspace
            .stage_operations(notes(0..12, 130_000))
            .unwrap_err()
            .message
            .contains("1500000 bytes")
    );
    (0..3).for_each(|n| workspace.stage_and_merge(notes(n * 11..n * 11 + 11, 130_000)));
    let error = workspace
        .stage_operations((0..33).map(|n| delete_asset(&format!("n{n}"), 1)).collect())
        .unwrap_err();
    assert!(error.message.starts_with("operations[30]") && error.kind == TooLarge, "{error:?}");
}

#[test]
fn open_change_limits_apply_per_credential_and_project() {
    let mut workspace = MemoryWorkspace::default();
    let proposal = |id: u32| json!({ "operations": [upsert_note(&format!("n{id}"), 0, "N", "")] });
    let results = Vec::from_iter((0..100).map(|id| workspace.stage_as("a", proposal(id)).unwrap()));
    let count_accepted_changes = |workspace: &mut MemoryWorkspace, credential: &str| {
        (0..2000).take_while(|_| workspace.stage_as(credential, proposal(999)).is_ok()).count()
    };
    let error = workspace.stage_as("a", proposal(100)).unwrap_err();
    assert!(error.message.starts_with("this credential has 100 open"), "{error:?}");
    workspace.stage_as("a", merge_objects(proposal(100), json!({ "change": 9 }))).unwrap();

    // The last decision is a retry, as after a lost response.
    for (result, merge) in [(&results[0], true), (&results[1], false), (&results[1], false)] {
        workspace.decide_change(result, merge).unwrap();
    }
    assert_eq!(count_accepted_changes(&mut workspace, "a"), 2);
    let close_all = CloseChanges { change: 1, reviewer: String::new(), note: String::new() };
    assert_eq!(workspace.execute_request(close_all).unwrap(), 100);

    let accepted_counts = Vec::from_iter(
        "abcdefghijk".chars().map(|c| count_accepted_changes(&mut workspace, &c.to_string())),
    );
    assert_eq!(accepted_counts, [[100; 10].as_slice(), &[0]].concat());
    let error = workspace.stage_as("k", proposal(999)).unwrap_err();
    assert!(error.message.starts_with("the project has 1000 open"), "{error:?}");
}

/// Creates the assets `n0` to `n99`, and `count` assets `s0`, `s1`… that each link to all of them.
fn create_densely_linked_workspace(count: u32, link_note: &str) -> MemoryWorkspace {
    let mut workspace = MemoryWorkspace::default();
    workspace
        .stage_and_merge((0..100).map(|n| upsert_note(&format!("n{n}"), 0, "N", "")).collect());
    for source in (0..count).map(|n| format!("s{n}")) {
        let links =
            (0..100).map(|n| link_operation("add_link", &source, 0, "uses", &format!("n{n}")));
        let links = links.map(|link| merge_objects(link, json!({ "note": link_note })));
        workspace
            .stage_and_merge([upsert_note(&source, 0, "S", "")].into_iter().chain(links).collect());
    }
    workspace
}

fn build_title_patches(count: u32) -> Value {
    (0..count).map(|n| patch_asset(&format!("s{n}"), 1, "title", json!("T"))).collect()
}

#[test]
fn existing_links_count_toward_edited_bytes_limit() {
    let mut workspace = create_densely_linked_workspace(22, &"🔗".repeat(500));
    let error = workspace.stage_operations(build_title_patches(22)).unwrap_err();
    assert!(error.message.starts_with("operations[19]") && error.kind == TooLarge, "{error:?}");

    // An export counts links too, so each part can be imported into the same workspace.
    let part = workspace.execute_request(ExportAssets::default()).unwrap();
    let import =
        ImportAssets { types: load_asset_types(), proposer: build_proposer("agent"), part };
    assert!(
        workspace.execute_request(import).unwrap_err().message.contains("would change nothing")
    );
}

#[test]
fn link_target_is_read_once_per_request() {
    let mut workspace = create_densely_linked_workspace(10, "");
    let reads = workspace.read_count;
    workspace.stage_operations(build_title_patches(10)).unwrap();
    assert!(workspace.read_count - reads < 100 + 10 * 6, "{} rows", workspace.read_count - reads);
}

#[test]
fn merge_cost_is_linear_and_search_cost_constant() {
    let mut rng = create_rng();
    let [small, large] = [20, 200].map(|pages| {
        let mut workspace = MemoryWorkspace::default();
        let mut text = || (0..100).map(|_| format!("{} ", rng.u32(..20_000))).collect::<String>();
        let take_row_count = |workspace: &mut MemoryWorkspace| {
            std::mem::take(&mut workspace.read_count) + std::mem::take(&mut workspace.write_count)
        };
        let notes =
            (0..pages).map(|n| upsert_note(&format!("n{n}"), 0, "Title", &text())).collect();
        let result = workspace.stage_operations(notes).unwrap();
        let staging = take_row_count(&mut workspace);
        workspace.decide_change(&result, true).unwrap();
        let merging = take_row_count(&mut workspace);
        workspace
            .execute_request(SearchAssets { query: "title".into(), ..SearchAssets::default() })
            .unwrap();
        (staging, merging, take_row_count(&mut workspace))
    });
    assert!(large.0 <= 10 * small.0 && large.1 <= 12 * small.1, "{small:?} {large:?}");
    assert_eq!(large.2, small.2);
}

#[test]
fn diff_marks_whole_ranges_after_word_budget() {
    let text = |word: &str| -> String {
        let line = format!("{word} {}{word}\n", "same ".repeat(498));
        (0..10).map(|n| format!("{line}line {n}\n")).collect()
    };
    let marked_words = diff_texts(&text("old"), &text("new")).into_iter().filter_map(|block| {
        let marked = block.segments.iter().filter(|(marked, _)| *marked);
        Some(marked.map(|(_, text)| text.split_whitespace().count()).sum()).filter(|sum| *sum > 0)
    });
    assert_eq!(Vec::<usize>::from_iter(marked_words), [[2; 16].as_slice(), &[500; 4]].concat());
}
