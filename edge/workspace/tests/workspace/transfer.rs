//! Tests of export and import.

use crate::memory::{
    MemoryWorkspace, build_proposer, delete_asset, link_operation, load_asset_types, patch_asset,
    upsert_note,
};
use doorward_workspace::WorkspaceError;
use doorward_workspace::stage::StageResult;
use doorward_workspace::transfer::{ExportAssets, ExportPart, ImportAssets};
use serde_json::{Value, json};

fn import_part(
    workspace: &mut MemoryWorkspace,
    part: Value,
) -> Result<StageResult, WorkspaceError> {
    let part = serde_json::from_value(part).unwrap();
    workspace.execute_request(ImportAssets {
        types: load_asset_types(),
        proposer: build_proposer("agent"),
        part,
    })
}

/// Exports the latest release, and calls `between_parts` before each part after the first.
fn export_all_parts(
    workspace: &mut MemoryWorkspace,
    mut between_parts: impl FnMut(&mut MemoryWorkspace),
) -> Vec<ExportPart> {
    let mut parts = vec![workspace.execute_request(ExportAssets::default()).unwrap()];
    while let Some(cursor) = parts.last().unwrap().next.clone() {
        between_parts(workspace);
        parts.push(
            workspace
                .execute_request(ExportAssets { cursor: Some(cursor), release: None })
                .unwrap(),
        );
    }
    parts
}

#[test]
fn multipart_export_is_consistent_and_round_trips() {
    let (mut source, mut target) = (MemoryWorkspace::default(), MemoryWorkspace::default());
    let id = |n: usize| format!("n{}", n % 700);
    for batch in [0..10, 10..20, 20..30, 30..40, 40..400, 400..700] {
        source.stage_and_merge(
            batch
                .map(|n| upsert_note(&id(n), 0, "N", &" ".repeat(if n < 40 { 120_000 } else { n })))
                .collect(),
        );
    }
    for batch in [0..20, 20..400, 400..700] {
        source.stage_and_merge(
            batch.map(|n| link_operation("add_link", &id(n), 1, "precedes", &id(n + 1))).collect(),
        );
    }
    let mut version = 1;
    let parts = export_all_parts(&mut source, |source| {
        version += 1;
        source.stage_and_merge(json!([patch_asset(
            "n99",
            version,
            "text",
            json!(format!("later {version}"))
        )]));
    });
    assert!(parts.len() > 6);
    for part in &parts {
        let staged = import_part(&mut target, json!(part)).unwrap();
        target.decide_change(&staged, true).unwrap();
    }
    let reexported = export_all_parts(&mut target, |_| ());
    assert!(
        reexported
            .iter()
            .map(|part| (&part.assets, &part.links))
            .eq(parts.iter().map(|part| (&part.assets, &part.links)))
    );
    assert_eq!(
        reexported.iter().map(|part| part.assets.len() + part.links.len()).sum::<usize>(),
        1400
    );
    assert_eq!(target.read_asset("n99").unwrap().content["text"], " ".repeat(99));
}

#[test]
fn import_stages_only_differences_and_detects_conflicts() {
    let mut workspace = MemoryWorkspace::default();
    workspace.stage_and_merge(json!([
        upsert_note("a", 0, "A", ""),
        upsert_note("b", 0, "B", ""),
        link_operation("add_link", "a", 0, "uses", "b")
    ]));
    let backup = json!(workspace.execute_request(ExportAssets::default()).unwrap());
    assert!(
        import_part(&mut workspace, backup.clone()).unwrap_err().message.contains("change nothing")
    );
    workspace.stage_and_merge(json!([delete_asset("a", 1)]));
    let staged = import_part(&mut workspace, backup).unwrap();
    assert!(
        staged.assets.iter().map(|asset| &asset.asset_id).eq(["a"])
            && workspace.read_asset("a").is_err()
    );
    workspace.stage_and_merge(json!([upsert_note("a", 0, "Another", "")]));
    assert!(workspace.decide_change(&staged, true).is_err());
}

#[test]
fn invalid_import_error_names_entry() {
    let asset = |content| json!({ "asset_id": "a", "asset_type": "note", "content": content });
    let valid_asset = asset(json!({ "title": "A", "text": "" }));
    for (part, expected_message) in [
        (
            json!({ "assets": [asset(json!({ "title": "A" }))] }),
            "assets[0]: content.text is required",
        ),
        (json!({ "assets": [valid_asset, valid_asset] }), "assets[1]: asset a appears twice"),
        (
            json!({ "assets": [valid_asset], "links": [{ "from_id": "a", "predicate": "uses", "to_id": "z" }] }),
            "links[0]: the link a uses z",
        ),
    ] {
        let error = import_part(&mut MemoryWorkspace::default(), part).unwrap_err();
        assert!(error.message.starts_with(expected_message), "{error:?}");
    }
}
