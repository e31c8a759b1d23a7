//! Tests of asset type definitions and field validation.

use crate::memory::{MemoryWorkspace, build_proposer};
use doorward_workspace::AssetTypes;
use doorward_workspace::stage::StageChange;
use serde_json::json;

#[test]
fn invalid_asset_type_error_names_key_and_line() {
    let field = |line| format!("[asset_types.job]\ndescription = \"A job\"\n{line}");
    for (text, line, key, problem) in [
        ("asset_types = 1".into(), 1, "asset_types", "wrong type"),
        ("\n[asset_types.job]".into(), 2, "asset_types.job.description", "missing"),
        ("[asset_types.Job]\ndescription = \"\"".into(), 1, "asset_types.Job", "name is invalid"),
        (
            "[asset_types.knowledge_page]\ndescription = \"\"".into(),
            1,
            "asset_types.knowledge_page",
            "built in",
        ),
        (field("colour = 1"), 3, "asset_types.job.colour", "no such key"),
        (
            field(r#"fields.a = { type = "string" }"#),
            3,
            "asset_types.job.fields.a.type",
            "no such value",
        ),
        (field(r#"fields.a = "text""#), 3, "asset_types.job.fields.a", "wrong type"),
        (
            field(r#"fields.a = { type = "choice" }"#),
            3,
            "asset_types.job.fields.a",
            "has no choices",
        ),
        (
            field(r#"fields.a = { type = "text", choices = ["x"] }"#),
            3,
            "asset_types.job.fields.a",
            "only a choice",
        ),
        (
            field(r#"fields.title = { type = "text" }"#),
            3,
            "asset_types.job.fields.title",
            "already",
        ),
    ] {
        let error = AssetTypes::from_toml(&text).unwrap_err();
        assert!(
            error.line == line && error.key == key && error.problem.contains(problem),
            "{text}: {error}"
        );
    }
}

#[test]
fn each_field_type_accepts_only_matching_values() {
    let values = [
        json!("x"),
        json!(1.5),
        json!(true),
        json!("2026-10-21T09:00:00+02:00"),
        json!("low"),
        json!(["x"]),
    ];
    let kinds = [
        r#""text""#,
        r#""number""#,
        r#""boolean""#,
        r#""timestamp""#,
        r#""choice", choices = ["low"]"#,
        r#""list""#,
    ];
    for (kind_index, kind) in kinds.iter().enumerate() {
        let config =
            format!("[asset_types.job]\ndescription = \"\"\nfields.a = {{ type = {kind} }}");
        for (index, value) in values.iter().enumerate() {
            let operation = json!({ "op": "upsert_asset", "asset_type": "job", "base_version": 0, "content": { "title": "T", "a": value } });
            let input = serde_json::from_value(json!({ "operations": [operation] })).unwrap();
            let stage = StageChange {
                types: AssetTypes::from_toml(&config).unwrap(),
                proposer: build_proposer("agent"),
                input,
            };
            assert_eq!(
                MemoryWorkspace::default().execute_request(stage).is_ok(),
                index == kind_index || (kind_index == 0 && value.is_string()),
                "{kind} {value}"
            );
        }
    }
}
