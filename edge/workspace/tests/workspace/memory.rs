//! An in-memory store, and builders of requests and operations.

use doorward_policy::credential::CredentialKind;
use doorward_workspace::asset::{Asset, ReadAsset};
use doorward_workspace::change::{ChangeRequest, Proposer};
use doorward_workspace::decide::DecideChange;
use doorward_workspace::search::SearchAssets;
use doorward_workspace::stage::{StageChange, StageResult};
use doorward_workspace::{
    AssetTypes, WorkspaceError, WorkspaceRecord, WorkspaceRequest, WorkspaceStore,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const CONFIG: &str = r#"
[asset_types.note]
description = "A note"
fields.text = { type = "text" }
fields.tags = { type = "list", optional = true }
"#;

/// A store that counts the rows that it reads and writes.
#[derive(Default)]
pub struct MemoryWorkspace {
    pub rows: BTreeMap<String, String>,
    pub read_count: usize,
    pub write_count: usize,
}

impl WorkspaceStore for MemoryWorkspace {
    type Error = WorkspaceError;

    fn now(&self) -> String {
        "2027-01-01T00:00:00Z".into()
    }

    fn get<R: WorkspaceRecord>(&mut self, id: &str) -> Result<Option<R>, WorkspaceError> {
        self.read_count += 1;
        Ok(self
            .rows
            .get(&format!("{}/{id}", R::TABLE))
            .map(|row| serde_json::from_str(row).unwrap()))
    }

    fn scan<R: WorkspaceRecord>(
        &mut self,
        prefix: &str,
        from: &str,
        limit: u32,
    ) -> Result<Vec<(String, R)>, WorkspaceError> {
        let prefix = format!("{}/{prefix}", R::TABLE);
        let rows = self.rows.range(format!("{prefix}{from}")..).map_while(|(key, row)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), serde_json::from_str(row).unwrap()))
        });
        let rows: Vec<_> = rows.take(limit as usize).collect();
        self.read_count += rows.len().max(1);
        Ok(rows)
    }

    fn put<R: WorkspaceRecord>(&mut self, id: &str, record: R) -> Result<(), WorkspaceError> {
        self.write_count += 1;
        let row = serde_json::to_string(&record).unwrap();
        assert!(row.len() < 1_900_000, "a {} record exceeds Cloudflare's size limit", R::TABLE);
        self.rows.insert(format!("{}/{id}", R::TABLE), row);
        Ok(())
    }

    fn delete<R: WorkspaceRecord>(&mut self, id: &str) -> Result<(), WorkspaceError> {
        self.write_count += 1;
        self.rows.remove(&format!("{}/{id}", R::TABLE));
        Ok(())
    }
}

impl MemoryWorkspace {
    /// Runs `request`. This store has no rollback, so the method asserts that a rejected request
    /// wrote nothing.
    pub fn execute_request<R: WorkspaceRequest>(
        &mut self,
        request: R,
    ) -> Result<R::Output, WorkspaceError> {
        let writes_before = self.write_count;
        let result = request.execute(self);
        assert!(
            result.is_ok() || self.write_count == writes_before,
            "a rejected request wrote to the store"
        );
        result
    }

    /// Stages `input`, a stage request as JSON, on behalf of `credential`.
    pub fn stage_as(
        &mut self,
        credential: &str,
        input: Value,
    ) -> Result<StageResult, WorkspaceError> {
        let input = serde_json::from_value(input).unwrap();
        self.execute_request(StageChange {
            types: load_asset_types(),
            proposer: build_proposer(credential),
            input,
        })
    }

    /// Stages `operations` in a new change request.
    pub fn stage_operations(&mut self, operations: Value) -> Result<StageResult, WorkspaceError> {
        self.stage_as("agent", json!({ "operations": operations }))
    }

    /// Merges or closes the revision in `staged`.
    pub fn decide_change(
        &mut self,
        staged: &StageResult,
        merge: bool,
    ) -> Result<ChangeRequest, WorkspaceError> {
        let (change, revision) = (staged.change, staged.revision);
        self.execute_request(DecideChange {
            change,
            revision,
            merge,
            reviewer: "ada@example.com".into(),
            note: String::new(),
        })
    }

    /// Stages and merges `operations`, and asserts that both succeed.
    pub fn stage_and_merge(&mut self, operations: Value) {
        let staged = self.stage_operations(operations).unwrap();
        self.decide_change(&staged, true).unwrap();
    }

    /// Reads the latest version of the asset `id`.
    pub fn read_asset(&mut self, id: &str) -> Result<Asset, WorkspaceError> {
        self.execute_request(ReadAsset { asset_id: id.into(), ..ReadAsset::default() })
    }

    /// Returns the asset ids of the results of `query`, best first.
    pub fn search_ids(&mut self, query: &str) -> Vec<String> {
        let hits = self.execute_request(SearchAssets {
            query: query.into(),
            limit: Some(50),
            asset_type: None,
        });
        hits.unwrap().results.into_iter().map(|hit| hit.asset_id).collect()
    }
}

/// Returns the built-in type and the `note` type.
pub fn load_asset_types() -> AssetTypes {
    AssetTypes::from_toml(CONFIG).unwrap()
}

/// Returns an API key with the id `credential`.
pub fn build_proposer(credential: &str) -> Proposer {
    Proposer {
        credential: credential.into(),
        credential_kind: CredentialKind::ApiKey,
        email: String::new(),
    }
}

/// Builds an `upsert_asset` operation for a `note`.
pub fn upsert_note(id: &str, base: u32, title: &str, text: &str) -> Value {
    json!({ "op": "upsert_asset", "asset_id": id, "asset_type": "note", "base_version": base, "content": { "title": title, "text": text } })
}

/// Builds a `patch_asset` operation.
pub fn patch_asset(id: &str, base: u32, field: &str, value: Value) -> Value {
    json!({ "op": "patch_asset", "asset_id": id, "base_version": base, "field": field, "value": value })
}

/// Builds a `delete_asset` operation.
pub fn delete_asset(id: &str, base: u32) -> Value {
    json!({ "op": "delete_asset", "asset_id": id, "base_version": base })
}

/// Builds the link operation named `op`.
pub fn link_operation(op: &str, from: &str, base: u32, predicate: &str, to: &str) -> Value {
    json!({ "op": op, "from_id": from, "base_version": base, "predicate": predicate, "to_id": to })
}

/// Returns `base` with the members of `changes` inserted.
pub fn merge_objects(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

/// Returns a generator seeded with `DOORWARD_TEST_SEED`, or with 1 if that is unset.
pub fn create_rng() -> fastrand::Rng {
    fastrand::Rng::with_seed(
        std::env::var("DOORWARD_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()),
    )
}
