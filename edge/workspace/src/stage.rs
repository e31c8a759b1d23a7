//! Staging: turns operations into a revision of a change request, without modifying any asset.

use crate::asset::AssetHead;
use crate::asset_type::{format_title_requirement, get_title, is_valid_title};
use crate::change::{
    ChangeRequest, ChangeState, OPEN_INDEX_PREFIX, OpenChangeCount, Proposer,
    format_proposer_index_prefix,
};
use crate::conflict::Conflict;
use crate::draft::{Draft, DraftSet, DraftSummary};
use crate::operation::{self, Edit, Operation};
use crate::paging::{deserialize_optional_u32, encode_descending};
use crate::search::tokenizer;
use crate::store::{IndexEntry, WorkspaceCounters};
use crate::{
    AssetTypes, WorkspaceError, WorkspaceErrorKind, WorkspaceRequest, WorkspaceStore, limits,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_SLUG_CHARS: usize = 60;

/// The operations to stage.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Operations")]
pub struct StageInput {
    /// The edits, applied in order.
    #[schemars(schema_with = "build_array_schema")]
    pub operations: Vec<Value>,
    /// A one-line description of the change for its reviewer.
    #[schemars(length(max = limits::MAX_TITLE_CHARS))]
    pub title: Option<String>,
    /// The number of your open change request to add to. If absent, a new one is opened.
    #[serde(default, deserialize_with = "deserialize_optional_u32")]
    pub change: Option<u32>,
}

/// The exact schema depends on the asset types, so the server substitutes
/// [`operation::build_operations_schema`].
fn build_array_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "array" })
}

/// Opens or revises a change request.
#[derive(Serialize, Deserialize)]
pub struct StageChange {
    /// The asset types to validate content against.
    pub types: AssetTypes,
    /// The calling credential.
    pub proposer: Proposer,
    /// The caller's operations.
    pub input: StageInput,
}

/// The state of a change request after staging.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Receipt")]
pub struct StageResult {
    /// The change request's number.
    pub change: u32,
    /// Its new revision.
    pub revision: u32,
    /// The latest release.
    pub base_release: u32,
    /// All assets that the change request now edits.
    pub assets: Vec<DraftSummary>,
    /// The assets whose earlier edits were discarded, because this call edits a newer version.
    pub restarted: Vec<String>,
    /// The merge conflicts of assets that this call did not edit.
    pub conflicts: Vec<Conflict>,
}

impl WorkspaceRequest for StageChange {
    type Output = StageResult;

    const IDEMPOTENT: bool = false;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<StageResult, S::Error> {
        let StageInput { operations, title, change } = self.input;
        if operations.is_empty() {
            return Err(WorkspaceErrorKind::Invalid.with_message("operations is empty"));
        } else if operations.len() > limits::MAX_OPERATIONS {
            return Err(WorkspaceErrorKind::TooLarge.with_message(format!(
                "there are more than {} operations",
                limits::MAX_OPERATIONS
            )));
        }
        let mut builder = RevisionBuilder::begin(store, &self.types, self.proposer, change)?;
        for (index, operation) in operations.into_iter().enumerate() {
            let location = operation::format_location(index, &operation);
            let operation = Operation::parse(operation).map_err(|error| {
                WorkspaceErrorKind::Invalid
                    .with_message::<WorkspaceError>(error)
                    .with_location(&location)
            })?;
            builder.add_operation(location, operation)?;
        }
        builder.finish(title)
    }
}

/// Builds a revision in memory. Nothing is written until [`Self::finish`] has validated it.
pub(crate) struct RevisionBuilder<'a, S> {
    store: &'a mut S,
    types: &'a AssetTypes,
    counters: WorkspaceCounters,
    change: ChangeRequest,
    /// The proposer's open count including this change request, or `None` if the change request
    /// already exists.
    open_count: Option<OpenChangeCount>,
    drafts: DraftSet,
    applied: Vec<AppliedOperation>,
    restarted: Vec<String>,
}

/// The parts of an applied operation that are needed to attribute a conflict to it.
struct AppliedOperation {
    location: String,
    asset_id: String,
    to_id: Option<String>,
}

impl<'a, S: WorkspaceStore> RevisionBuilder<'a, S> {
    /// Starts a revision of `existing_change`, or of a new change request if it is `None`.
    pub fn begin(
        store: &'a mut S,
        types: &'a AssetTypes,
        proposer: Proposer,
        existing_change: Option<u32>,
    ) -> Result<Self, S::Error> {
        let mut counters = WorkspaceCounters::load(store)?;
        let (change, drafts, open_count) = if let Some(number) = existing_change {
            let change = ChangeRequest::load(store, number, Some(&proposer.credential))?;
            change.check_open()?;
            (change, DraftSet::load(store, number)?, None)
        } else {
            let mut open_count = OpenChangeCount::load(store, &proposer.credential)?;
            let change = open_change(&mut counters, &mut open_count, proposer, store.now())?;
            (change, DraftSet::default(), Some(open_count))
        };
        let (applied, restarted) = (Vec::new(), Vec::new());
        Ok(Self { store, types, counters, change, open_count, drafts, applied, restarted })
    }

    /// Validates `operation` and applies it to its asset's draft. `location` prefixes any error
    /// message.
    pub fn add_operation(
        &mut self,
        location: String,
        operation: Operation,
    ) -> Result<(), S::Error> {
        let add_location = |error: WorkspaceError| error.with_location(&location);
        operation
            .validate(self.types)
            .map_err(|error| add_location(WorkspaceErrorKind::Invalid.with_message(error)))?;
        let Operation { asset_id, base_version, edit } = operation;
        let asset_id = asset_id.map_or_else(|| self.generate_asset_id(&edit), Ok)?;
        let head = self.store.get::<AssetHead>(&asset_id)?;
        if let Some(stated_version) = base_version {
            check_base_version(&asset_id, stated_version, head.as_ref()).map_err(add_location)?;
        }
        let (index, mut draft) = self.take_draft(&asset_id, head)?;
        if matches!(edit, Edit::Patch { .. }) && draft.live && draft.content.is_none() {
            draft.content = draft.load_base(self.store)?.and_then(|base| base.content);
        }
        let to_id = edit.as_link().map(|link| link.to_id.clone());
        draft.apply_edit(edit, self.types).map_err(add_location)?;
        self.drafts.0.insert(index, draft);
        let edited_bytes: usize = self.drafts.0.iter().map(|draft| draft.base_bytes).sum();
        if self.drafts.0.len() > limits::MAX_ASSETS_PER_CHANGE {
            return Err(
                add_location(change_too_large(limits::MAX_ASSETS_PER_CHANGE, "assets")).into()
            );
        } else if edited_bytes > limits::MAX_EDITED_BYTES {
            return Err(add_location(change_too_large(
                limits::MAX_EDITED_BYTES,
                "bytes of existing content and links",
            ))
            .into());
        }
        self.applied.push(AppliedOperation { location, asset_id, to_id });
        Ok(())
    }

    /// Generates an id from the title's words and a counter that is never reused, so new assets
    /// never collide.
    fn generate_asset_id(&mut self, edit: &Edit) -> Result<String, S::Error> {
        let title = if let Edit::Upsert { content, .. } = edit { get_title(content) } else { "" };
        let words = tokenizer::split_words(title)
            .into_iter()
            .map(|word| word.text)
            .filter(|word| word.is_ascii());
        let slug = format!("{:.MAX_SLUG_CHARS$}", words.collect::<Vec<_>>().join("-"));
        let slug =
            Some(slug.trim_end_matches('-')).filter(|slug| !slug.is_empty()).unwrap_or("asset");
        loop {
            self.counters.last_suffix += 1;
            let id = format!("{slug}-{}", self.counters.last_suffix);
            if self.find_draft_index(&id).is_none() && self.store.get::<AssetHead>(&id)?.is_none() {
                return Ok(id);
            }
        }
    }

    fn find_draft_index(&self, asset_id: &str) -> Option<usize> {
        self.drafts.0.iter().position(|draft| draft.asset_id == asset_id)
    }

    /// Removes and returns the asset's draft, with the index at which to reinsert it. A missing or
    /// stale draft is replaced by one made from the current version.
    fn take_draft(
        &mut self,
        asset_id: &str,
        head: Option<AssetHead>,
    ) -> Result<(usize, Draft), S::Error> {
        let Some(index) = self.find_draft_index(asset_id) else {
            return Ok((self.drafts.0.len(), Draft::from_head(self.store, asset_id, head)?));
        };
        let draft = self.drafts.0.remove(index);
        if draft.base_version == head.as_ref().map_or(0, |head| head.summary.version) {
            return Ok((index, draft));
        }
        self.restarted.push(draft.asset_id);
        Ok((index, Draft::from_head(self.store, asset_id, head)?))
    }

    /// Validates the revision as a whole, and stores it.
    pub fn finish(self, title: Option<String>) -> Result<StageResult, S::Error> {
        let Self {
            store,
            counters,
            mut change,
            open_count,
            drafts: unpruned,
            applied,
            restarted,
            ..
        } = self;
        let mut drafts = DraftSet::default();
        for mut draft in unpruned.0 {
            if draft.prune_unchanged(store)? {
                drafts.0.push(draft);
            }
        }
        let conflicts = drafts.find_conflicts(store)?;
        if let Some(error) =
            conflicts.iter().find_map(|conflict| attribute_conflict(conflict, &applied))
        {
            return Err(error.into());
        } else if limits::measure_json(&drafts) > limits::MAX_DRAFT_BYTES {
            return Err(change_too_large(
                limits::MAX_DRAFT_BYTES,
                "bytes of new content and links",
            )
            .into());
        }
        let Some(first) = drafts.0.first() else {
            return Err(WorkspaceErrorKind::Invalid.with_message(
                "this would change nothing: every asset already has this content and these links",
            ));
        };
        match title.as_deref().map(str::trim).filter(|title| !title.is_empty()) {
            Some(title) if is_valid_title(title) => change.title = title.into(),
            Some(_) => {
                return Err(WorkspaceErrorKind::Invalid
                    .with_message(format!("title {}", format_title_requirement())));
            }
            None if change.revision == 0 => change.title.clone_from(&first.title),
            None => {}
        }
        let key = encode_descending(change.change);
        if let Some(open_count) = open_count {
            store.put(&change.proposer.credential, open_count)?;
            for index_prefix in
                [OPEN_INDEX_PREFIX, &format_proposer_index_prefix(&change.proposer.credential)]
            {
                store.put(&format!("{index_prefix}{key}"), IndexEntry(key.clone()))?;
            }
        }
        let (revision, base_release, assets) =
            (change.revision + 1, counters.release, drafts.list_summaries());
        let result = StageResult {
            change: change.change,
            revision,
            base_release,
            assets,
            restarted,
            conflicts,
        };
        let (asset_count, revised_at) = (drafts.0.len(), store.now());
        store.put(
            &key,
            ChangeRequest { revision, base_release, asset_count, revised_at, ..change },
        )?;
        store.put(&key, drafts)?;
        counters.save(store)?;
        Ok(result)
    }
}

fn open_change(
    counters: &mut WorkspaceCounters,
    open_count: &mut OpenChangeCount,
    proposer: Proposer,
    now: String,
) -> Result<ChangeRequest, WorkspaceError> {
    for (owner, count, max) in [
        ("this credential", &mut open_count.0, limits::MAX_OPEN_CHANGES_PER_CREDENTIAL),
        ("the project", &mut counters.open_changes, limits::MAX_OPEN_CHANGES),
    ] {
        if *count >= max {
            return Err(WorkspaceErrorKind::Conflict.with_message(format!(
                "{owner} has {max} open change requests; add to one of yours, or wait until some are reviewed"
            )));
        }
        *count += 1;
    }
    counters.last_change += 1;
    Ok(ChangeRequest {
        change: counters.last_change,
        title: String::new(),
        state: ChangeState::Open,
        revision: 0,
        base_release: 0,
        asset_count: 0,
        proposer,
        revised_at: now.clone(),
        created_at: now,
        decision: None,
    })
}

/// Checks an operation's `base_version`. A retired asset accepts 0, so that its id can be reused.
fn check_base_version(
    asset_id: &str,
    stated_version: u32,
    head: Option<&AssetHead>,
) -> Result<(), WorkspaceError> {
    let (version, live) = head.map_or((0, false), |head| (head.summary.version, head.live));
    let (kind, detail) = match version {
        _ if stated_version == version || (stated_version == 0 && !live) => return Ok(()),
        0 => (
            WorkspaceErrorKind::NotFound,
            "was not found; until it is merged, a new asset has base_version 0".into(),
        ),
        _ if !live => (
            WorkspaceErrorKind::Conflict,
            format!("changed after you read it: it was retired at version {version}"),
        ),
        _ if stated_version == 0 => (
            WorkspaceErrorKind::Conflict,
            format!("exists already, at version {version}; read it, or choose another asset_id"),
        ),
        _ => (
            WorkspaceErrorKind::Conflict,
            format!(
                "changed after you read it: it is at version {version}, and base_version is {stated_version}; read it again before you retry"
            ),
        ),
    };
    Err(kind.with_message(format!("asset {asset_id} {detail}")))
}

/// Returns an error if one of this call's operations is involved in `conflict`.
fn attribute_conflict(conflict: &Conflict, applied: &[AppliedOperation]) -> Option<WorkspaceError> {
    let (asset_id, linked_id) = (&conflict.asset_id, conflict.linked_id.as_ref()?);
    let find_last = |id: &String, to_id: Option<&String>| {
        applied.iter().rfind(|operation| {
            operation.asset_id == *id && (to_id.is_none() || operation.to_id.as_ref() == to_id)
        })
    };
    let operation = find_last(asset_id, Some(linked_id))
        .or_else(|| find_last(linked_id, None))
        .or_else(|| find_last(asset_id, None))?;
    Some(
        WorkspaceErrorKind::Invalid
            .with_message::<WorkspaceError>(&conflict.message)
            .with_location(&operation.location),
    )
}

fn change_too_large(limit: usize, unit: &str) -> WorkspaceError {
    WorkspaceErrorKind::TooLarge
        .with_message(format!("a change request covers at most {limit} {unit}; split it"))
}
