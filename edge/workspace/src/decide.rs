//! A reviewer's decision on a change request. This is the only module that writes assets.

use crate::asset::{AssetHead, AssetLink, AssetSummary, AssetVersion, update_type_index};
use crate::change::{
    ChangeRequest, ChangeState, OPEN_INDEX_PREFIX, OpenChangeCount, RELEASE_INDEX_PREFIX,
    ReviewDecision,
};
use crate::draft::{Draft, DraftEffect, DraftSet};
use crate::paging::{encode_descending, scan_index_page};
use crate::search::Indexer;
use crate::store::{IndexEntry, WorkspaceCounters};
use crate::{WorkspaceError, WorkspaceErrorKind, WorkspaceRequest, WorkspaceStore, limits};
use serde::{Deserialize, Serialize};

/// Merges or closes a change request. Repeating the same decision returns the same result.
#[derive(Serialize, Deserialize)]
pub struct DecideChange {
    /// The change request's number.
    pub change: u32,
    /// The revision that the reviewer saw. The request fails if there is a later one.
    pub revision: u32,
    /// `true` to merge, and `false` to close.
    pub merge: bool,
    /// The reviewer's email address.
    pub reviewer: String,
    /// The reviewer's comment for the proposer.
    pub note: String,
}

impl WorkspaceRequest for DecideChange {
    type Output = ChangeRequest;

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<ChangeRequest, S::Error> {
        let change = ChangeRequest::load(store, self.change, None)?;
        let state = if self.merge { ChangeState::Merged } else { ChangeState::Closed };
        let is_same_decision =
            |decision: &ReviewDecision| decision.by == self.reviewer && decision.note == self.note;
        if change.revision != self.revision {
            return Err(WorkspaceErrorKind::Conflict.with_message(format!(
                "you reviewed revision {}, and the change request is now at revision {}; review it again",
                self.revision, change.revision
            )));
        } else if change.state == state && change.decision.as_ref().is_some_and(is_same_decision) {
            return Ok(change);
        }
        check_note(&self.note)?;
        change.check_open()?;
        let mut counters = WorkspaceCounters::load(store)?;
        let release =
            self.merge.then(|| create_release(store, &mut counters, self.change)).transpose()?;
        let decision =
            ReviewDecision { by: self.reviewer, at: store.now(), note: self.note, release };
        let change = ChangeRequest { state, decision: Some(decision), ..change };
        save_decided_change(store, &mut counters, change.clone())?;
        OpenChangeCount::decrement(store, &change.proposer.credential, 1)?;
        counters.save(store)?;
        Ok(change)
    }
}

/// Closes every open change request of one credential, and returns their number.
#[derive(Serialize, Deserialize)]
pub struct CloseChanges {
    /// Any change request of that credential.
    pub change: u32,
    /// The reviewer's email address.
    pub reviewer: String,
    /// The comment to record on each closed change request.
    pub note: String,
}

impl WorkspaceRequest for CloseChanges {
    type Output = u32;

    /// A retry would report that it closed none.
    const IDEMPOTENT: bool = false;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<u32, S::Error> {
        check_note(&self.note)?;
        let credential = ChangeRequest::load(store, self.change, None)?.proposer.credential;
        let (open_changes, _) = scan_index_page::<ChangeRequest, S>(
            store,
            OPEN_INDEX_PREFIX,
            "",
            limits::MAX_OPEN_CHANGES,
        )?;
        let (mut counters, mut closed_count) = (WorkspaceCounters::load(store)?, 0);
        let decision = Some(ReviewDecision {
            by: self.reviewer,
            at: store.now(),
            note: self.note,
            release: None,
        });
        for change in
            open_changes.into_iter().filter(|change| change.proposer.credential == credential)
        {
            let change =
                ChangeRequest { state: ChangeState::Closed, decision: decision.clone(), ..change };
            save_decided_change(store, &mut counters, change)?;
            closed_count += 1;
        }
        OpenChangeCount::decrement(store, &credential, closed_count)?;
        counters.save(store)?;
        Ok(closed_count)
    }
}

fn check_note(note: &str) -> Result<(), WorkspaceError> {
    if note.chars().count() > limits::MAX_NOTE_CHARS {
        return Err(WorkspaceErrorKind::Invalid.with_message(format!(
            "the note is longer than {} characters",
            limits::MAX_NOTE_CHARS
        )));
    }
    Ok(())
}

/// Stores a change request that has just been decided, and removes it from the open index.
fn save_decided_change<S: WorkspaceStore>(
    store: &mut S,
    counters: &mut WorkspaceCounters,
    decided: ChangeRequest,
) -> Result<(), S::Error> {
    let key = encode_descending(decided.change);
    counters.open_changes -= 1;
    store.delete::<IndexEntry>(&format!("{OPEN_INDEX_PREFIX}{key}"))?;
    store.put(&key, decided)
}

/// Applies every draft of `change` and returns the new release number. All checks precede the first
/// write.
fn create_release<S: WorkspaceStore>(
    store: &mut S,
    counters: &mut WorkspaceCounters,
    change: u32,
) -> Result<u32, S::Error> {
    let drafts = DraftSet::load(store, change)?;
    if let Some(conflict) = drafts.find_conflicts(store)?.first() {
        return Err(WorkspaceErrorKind::Conflict
            .with_message(format!("nothing was merged: {}", conflict.message)));
    }
    let count_drafts =
        |effect| drafts.0.iter().filter(|draft| draft.classify_effect() == effect).count() as u32;
    counters.live_assets = counters.live_assets + count_drafts(DraftEffect::Create)
        - count_drafts(DraftEffect::Retire);
    if counters.live_assets > limits::MAX_ASSETS {
        return Err(WorkspaceErrorKind::Conflict.with_message(format!(
            "nothing was merged: a project holds at most {} assets",
            limits::MAX_ASSETS
        )));
    }
    counters.release += 1;
    let mut indexer = Indexer::default();
    for draft in drafts.0 {
        apply_draft(store, counters, &mut indexer, change, draft)?;
    }
    indexer.flush(store)?;
    store.put(
        &format!("{RELEASE_INDEX_PREFIX}{}", encode_descending(counters.release)),
        IndexEntry(encode_descending(change)),
    )?;
    Ok(counters.release)
}

fn apply_draft<S: WorkspaceStore>(
    store: &mut S,
    counters: &mut WorkspaceCounters,
    indexer: &mut Indexer,
    change: u32,
    draft: Draft,
) -> Result<(), S::Error> {
    let base = draft.load_base(store)?;
    let Draft { asset_id: id, asset_type, title, base_version, live, content, links, .. } = draft;
    let document_number = match store.get::<AssetHead>(&id)? {
        Some(head) => head.document_number,
        None => Indexer::assign_document_number(store, counters, &id)?,
    };
    let before = base
        .as_ref()
        .and_then(|base| Some((base.summary.asset_type.as_str(), base.content.as_ref()?)));
    let content = content.or_else(|| before.filter(|_| live).map(|(_, content)| content.clone()));
    let after = content.as_ref().map(|content| (asset_type.as_str(), content));
    indexer.update_document(store, document_number, before, after)?;
    update_type_index(
        store,
        &id,
        before.map(|(asset_type, _)| asset_type),
        after.map(|(asset_type, _)| asset_type),
    )?;
    update_backlinks(store, base.as_ref().map_or(&[], |base| &base.links), &links)?;

    let (version, release, updated_at) = (base_version + 1, counters.release, store.now());
    let summary =
        AssetSummary { asset_id: id.clone(), asset_type, title, version, release, updated_at };
    let content_bytes = content.as_ref().map_or(0, limits::measure_json);
    store.put(
        &id,
        AssetHead {
            summary: summary.clone(),
            document_number,
            live,
            content_bytes,
            has_links: !links.is_empty(),
        },
    )?;
    store.put(
        &AssetVersion::format_key(&id, version),
        AssetVersion { summary, change, content, links },
    )
}

fn update_backlinks<S: WorkspaceStore>(
    store: &mut S,
    before: &[AssetLink],
    after: &[AssetLink],
) -> Result<(), S::Error> {
    for link in before.iter().filter(|link| !after.contains(link)) {
        store.delete::<AssetLink>(&link.format_backlink_key())?;
    }
    for link in after.iter().filter(|link| !before.contains(link)) {
        store.put(&link.format_backlink_key(), link.clone())?;
    }
    Ok(())
}
