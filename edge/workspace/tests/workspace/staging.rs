//! Tests of staging, conflicts and decisions.

use crate::memory::{
    MemoryWorkspace, delete_asset, link_operation, merge_objects, patch_asset, upsert_note,
};
use doorward_workspace::WorkspaceErrorKind::{Conflict, Invalid, NotFound, TooLarge};
use doorward_workspace::asset::{ListAssets, ReadAsset};
use doorward_workspace::change::{ChangesQuery, ListOwnChanges};
use doorward_workspace::limits;
use serde_json::{Value, json};

fn upsert_page(title: &str) -> Value {
    let content = json!({ "title": title, "body": "B", "owner": "O", "last_updated": "2026-10-21T00:00:00Z", "last_updated_by": "ai" });
    json!({ "op": "upsert_asset", "asset_type": "knowledge_page", "base_version": 0, "content": content })
}

/// Creates a workspace in which `a`, at version 2, links to `b`.
fn create_seeded_workspace() -> MemoryWorkspace {
    let mut workspace = MemoryWorkspace::default();
    workspace
        .stage_and_merge(json!([upsert_note("a", 0, "A", "one"), upsert_note("b", 0, "B", "two")]));
    workspace.stage_and_merge(json!([merge_objects(
        link_operation("add_link", "a", 1, "uses", "b"),
        json!({ "note": "daily" })
    )]));
    workspace
}

#[test]
fn invalid_operation_error_names_index_and_cause() {
    let content = |changes| {
        merge_objects(
            upsert_page("T"),
            json!({ "content": merge_objects(upsert_page("T")["content"].clone(), changes) }),
        )
    };
    for (operation, expected_kind, expected_message) in [
        (
            json!("upsert_asset"),
            Invalid,
            "operations[1]: the operation must be an object whose op is one of upsert_asset, patch_asset",
        ),
        (json!({ "op": "merge" }), Invalid, "op is one of"),
        (
            json!({ "op": "add_link", "from_id": "a" }),
            Invalid,
            "(add_link): missing base_version, predicate, to_id",
        ),
        (
            merge_objects(upsert_page("T"), json!({ "id": "x" })),
            Invalid,
            "unknown key id; the valid keys are op, base_version, asset_type, content, asset_id",
        ),
        (
            merge_objects(upsert_page("T"), json!({ "base_version": -1 })),
            Invalid,
            "base_version must be",
        ),
        (
            merge_objects(upsert_page("T"), json!({ "base_version": 2 })),
            Invalid,
            "missing asset_id",
        ),
        (
            merge_objects(upsert_page("T"), json!({ "asset_type": "kit" })),
            Invalid,
            "the types are knowledge_page, note",
        ),
        (
            merge_objects(upsert_page("T"), json!({ "asset_id": "a/b" })),
            Invalid,
            "asset_id must be up to 80 lower-case",
        ),
        (
            merge_objects(upsert_page("T"), json!({ "asset_id": "a", "base_version": 2 })),
            Invalid,
            "is a note, and its asset_type cannot change",
        ),
        (
            merge_objects(upsert_page("T"), json!({ "content": { "title": "T", "body": "B" } })),
            Invalid,
            "content.owner is required, and must be a string; content.last_updated is required",
        ),
        (
            content(json!({ "last_updated_by": "robot" })),
            Invalid,
            "content.last_updated_by must be one of human, ai",
        ),
        (
            content(json!({ "last_updated": "2026-02-30T00:00:00Z" })),
            Invalid,
            "content.last_updated must be a date and time",
        ),
        (
            content(json!({ "colour": "red" })),
            Invalid,
            "content.colour is not a field of knowledge_page",
        ),
        (content(json!({ "title": "two\nlines" })), Invalid, "content.title must be one line"),
        (
            content(json!({ "body": "x".repeat(limits::MAX_CONTENT_BYTES) })),
            TooLarge,
            "bytes of content",
        ),
        (patch_asset("a", 2, "text", Value::Null), Invalid, "text is required"),
        (patch_asset("a", 2, "tags", json!([1])), Invalid, "tags must be a list of strings"),
        (
            patch_asset("a", 1, "text", json!("x")),
            Conflict,
            "asset a changed after you read it: it is at version 2, and base_version is 1",
        ),
        (upsert_note("a", 0, "A", "x"), Conflict, "asset a exists already, at version 2"),
        (delete_asset("z", 1), NotFound, "asset z was not found"),
        (
            delete_asset("b", 1),
            Invalid,
            "(delete_asset): asset b cannot be retired while the link a uses b remains",
        ),
        (link_operation("add_link", "a", 2, "uses", "b"), Invalid, "exists already"),
        (
            link_operation("add_link", "a", 2, "uses", "z"),
            Invalid,
            "the link a uses z would have no live target asset",
        ),
        (link_operation("add_link", "a", 2, "Depends on", "b"), Invalid, "predicate must be"),
        (
            link_operation("remove_link", "b", 1, "uses", "a"),
            NotFound,
            "the link b uses a was not found",
        ),
    ] {
        let error = create_seeded_workspace()
            .stage_operations(json!([upsert_page("Before"), operation, upsert_page("After")]))
            .unwrap_err();
        assert!(
            error.message.starts_with("operations[1]") && error.message.contains(expected_message),
            "{error:?}"
        );
        assert_eq!(error.kind, expected_kind, "{expected_message}");
    }
}

#[test]
fn generated_ids_are_unique_for_equal_titles() {
    let mut workspace = MemoryWorkspace::default();
    workspace.stage_and_merge(json!([upsert_note("cafe-menu-1", 0, "Mine", "")]));
    let results = ["Café menu", "Café menu", "退货"]
        .map(|title| workspace.stage_operations(json!([upsert_page(title)])).unwrap());
    assert_eq!(
        results.each_ref().map(|staged| &staged.assets[0].asset_id),
        ["cafe-menu-2", "cafe-menu-3", "asset-4"]
    );
    results.iter().for_each(|staged| drop(workspace.decide_change(staged, true).unwrap()));
}

#[test]
fn stale_change_conflicts_until_asset_is_restaged() {
    let mut workspace = create_seeded_workspace();
    let first = workspace
        .stage_operations(json!([
            patch_asset("b", 1, "title", json!("Mine")),
            upsert_note("c", 0, "C", "")
        ]))
        .unwrap();
    workspace.stage_and_merge(json!([patch_asset("b", 1, "text", json!("theirs"))]));
    assert!(
        workspace
            .decide_change(&first, true)
            .unwrap_err()
            .message
            .contains("asset b is now at version 2")
    );
    assert!(workspace.read_asset("c").is_err());

    let mut revise = |operation| {
        workspace
            .stage_as("agent", json!({ "change": first.change, "operations": [operation] }))
            .unwrap()
    };
    assert_eq!(revise(upsert_note("d", 0, "D", "")).conflicts[0].asset_id, "b");
    let third = revise(patch_asset("b", 2, "title", json!("Mine")));
    assert_eq!(
        (third.revision, third.base_release, &third.restarted[..], third.conflicts.len()),
        (3, 3, &["b".to_owned()][..], 0)
    );
    workspace.decide_change(&third, true).unwrap();
    assert_eq!(
        json!(workspace.read_asset("b").unwrap().content),
        json!({ "title": "Mine", "text": "theirs" })
    );
}

#[test]
fn decision_is_final_and_idempotent() {
    for merge in [true, false] {
        let mut workspace = create_seeded_workspace();
        let staged = workspace.stage_operations(json!([upsert_page("T")])).unwrap();
        workspace.decide_change(&staged, merge).unwrap();
        let rows = workspace.rows.clone();
        workspace.decide_change(&staged, merge).unwrap();
        assert_eq!(workspace.decide_change(&staged, !merge).unwrap_err().kind, Conflict);
        let revised = workspace.stage_as(
            "agent",
            json!({ "change": staged.change, "operations": [upsert_page("U")] }),
        );
        assert_eq!((revised.unwrap_err().kind, workspace.rows), (Conflict, rows));
    }
}

#[test]
fn other_credentials_change_request_is_not_found() {
    let mut workspace = create_seeded_workspace();
    let change = workspace.stage_operations(json!([upsert_page("T")])).unwrap().change;
    let revised =
        workspace.stage_as("other", json!({ "change": change, "operations": [upsert_page("U")] }));
    assert_eq!(revised.unwrap_err().kind, NotFound);
    let mut list_changes = |credential: &str, change| {
        workspace.execute_request(ListOwnChanges {
            credential: credential.into(),
            query: ChangesQuery { change, ..ChangesQuery::default() },
        })
    };
    assert_eq!(list_changes("other", Some(change)).unwrap_err().kind, NotFound);
    assert!(list_changes("other", None).unwrap().changes.is_empty());
    assert!(
        list_changes("agent", None)
            .unwrap()
            .changes
            .iter()
            .map(|change| change.change)
            .eq([3, 2, 1])
    );
}

#[test]
fn update_link_keeps_note_unless_provided() {
    let mut workspace = create_seeded_workspace();
    workspace.stage_and_merge(json!([link_operation("update_link", "a", 2, "needs", "b")]));
    assert_eq!(
        json!(workspace.read_asset("b").unwrap().linked_from),
        json!([{ "from_id": "a", "predicate": "needs", "to_id": "b", "note": "daily" }])
    );
    workspace.stage_and_merge(json!([merge_objects(
        link_operation("update_link", "a", 3, "needs", "b"),
        json!({ "note": "weekly" })
    )]));
    assert_eq!(workspace.read_asset("b").unwrap().linked_from[0].note, "weekly");
}

#[test]
fn retired_asset_keeps_versions_and_id_is_reusable() {
    let mut workspace = create_seeded_workspace();
    workspace.stage_and_merge(json!([delete_asset("b", 1), delete_asset("a", 2)]));
    assert_eq!(workspace.read_asset("a").unwrap_err().message, "asset a was retired at version 3");
    let old = workspace
        .execute_request(ReadAsset { asset_id: "a".into(), version: Some(1), cursor: None })
        .unwrap();
    assert_eq!((&old.content["text"], old.latest_version), (&json!("one"), 3));
    workspace.stage_and_merge(json!([merge_objects(upsert_page("T"), json!({ "asset_id": "a" }))]));
    assert_eq!(workspace.read_asset("a").unwrap().version, 4);
    let mut count = |name: &str| {
        workspace
            .execute_request(ListAssets { asset_type: Some(name.into()), ..ListAssets::default() })
            .unwrap()
            .assets
            .len()
    };
    assert_eq!([count("note"), count("knowledge_page")], [0, 1]);
}

#[test]
fn pagination_returns_each_asset_and_backlink_once() {
    let mut workspace = create_seeded_workspace();
    let ids: Vec<String> = (0..150).map(|n| format!("n{n:03}")).collect();
    workspace.stage_and_merge(
        ids.iter()
            .flat_map(|id| {
                [upsert_note(id, 0, "N", ""), link_operation("add_link", id, 0, "uses", "a")]
            })
            .collect(),
    );
    let first = workspace.read_asset("a").unwrap();
    let rest = workspace
        .execute_request(ReadAsset { asset_id: "a".into(), version: None, cursor: first.next })
        .unwrap();
    assert!(
        first.linked_from.iter().chain(&rest.linked_from).map(|link| &link.from_id).eq(&ids)
            && rest.next.is_none()
    );
    let (mut listed, mut cursor) = (Vec::new(), Some(String::new()));
    while cursor.is_some() {
        let list = workspace
            .execute_request(ListAssets { cursor, limit: Some(19), asset_type: None })
            .unwrap();
        listed.extend(list.assets.into_iter().map(|asset| asset.asset_id));
        cursor = list.next;
    }
    assert_eq!(listed[2..], ids);
}

#[test]
fn new_link_and_target_retirement_conflict() {
    for first in [0, 1] {
        let mut workspace = create_seeded_workspace();
        workspace.stage_and_merge(json!([upsert_note("c", 0, "C", "")]));
        let results = [delete_asset("c", 1), link_operation("add_link", "b", 1, "uses", "c")]
            .map(|operation| workspace.stage_operations(json!([operation])).unwrap());
        workspace.decide_change(&results[first], true).unwrap();
        assert!(
            workspace
                .decide_change(&results[1 - first], true)
                .unwrap_err()
                .message
                .contains("the link b uses c")
        );
    }
}
