//! Change requests, and the requests that read them.

use crate::asset::AssetVersion;
use crate::conflict::Conflict;
use crate::draft::{Draft, DraftSet, DraftSummary};
use crate::paging::{
    self, deserialize_optional_u32, encode_descending, scan_index_page, scan_page,
};
use crate::{WorkspaceErrorKind, WorkspaceRecord, WorkspaceRequest, WorkspaceStore, limits};
use doorward_policy::credential::CredentialKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const CHANGES_PER_PAGE: u32 = 50;
/// The number of drafts that one [`ReviewChange`] returns.
pub const DRAFTS_PER_PAGE: usize = 25;

/// A proposed set of edits, which a user merges or closes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Change")]
pub struct ChangeRequest {
    /// The change request's number, unique in its project.
    pub change: u32,
    /// A one-line description for the reviewer.
    pub title: String,
    /// Whether it is open, merged or closed.
    pub state: ChangeState,
    /// The number of times that operations were staged into it, starting at 1.
    pub revision: u32,
    /// The latest release at the time of the last revision.
    pub base_release: u32,
    /// The number of assets that it edits.
    pub asset_count: usize,
    /// The credential that opened it.
    pub proposer: Proposer,
    /// When it was opened, in RFC 3339.
    pub created_at: String,
    /// When it was last revised, in RFC 3339.
    pub revised_at: String,
    /// The reviewer's decision, or null while it is open.
    pub decision: Option<ReviewDecision>,
}

impl WorkspaceRecord for ChangeRequest {
    const TABLE: &str = "change";
}

/// The state of a change request. `merged` and `closed` are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "State")]
#[expect(missing_docs, reason = "variant docs would turn the schema's `enum` into a `oneOf`")]
pub enum ChangeState {
    Open,
    Merged,
    Closed,
}

/// The credential that opened a change request, and its approver at that time.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposer {
    /// The credential's id.
    pub credential: String,
    /// The credential's kind, such as `api_key`.
    #[schemars(with = "String")]
    pub credential_kind: CredentialKind,
    /// The approver's email address.
    pub email: String,
}

/// A reviewer's decision to merge or close a change request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Decision")]
pub struct ReviewDecision {
    /// The reviewer's email address.
    pub by: String,
    /// When the decision was made, in RFC 3339.
    pub at: String,
    /// The reviewer's comment for the proposer.
    pub note: String,
    /// The release that the merge created, or null if the change request was closed.
    pub release: Option<u32>,
}

/// The key prefix of the index of open change requests.
pub(crate) const OPEN_INDEX_PREFIX: &str = "open/";
/// The key prefix of the index from release to change request.
pub(crate) const RELEASE_INDEX_PREFIX: &str = "release/";

/// Returns the key prefix of the index of the change requests that `credential` opened.
pub(crate) fn format_proposer_index_prefix(credential: &str) -> String {
    format!("credential/{credential}/")
}

/// The number of open change requests of one credential. A count of 0 has no record.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OpenChangeCount(pub u32);

impl WorkspaceRecord for OpenChangeCount {
    const TABLE: &str = "backlog";
}

impl OpenChangeCount {
    /// Loads the count of `credential`.
    pub fn load<S: WorkspaceStore>(store: &mut S, credential: &str) -> Result<Self, S::Error> {
        Ok(store.get(credential)?.unwrap_or_default())
    }

    /// Subtracts `amount` from the count of `credential`, and deletes the record at 0.
    pub fn decrement<S: WorkspaceStore>(
        store: &mut S,
        credential: &str,
        amount: u32,
    ) -> Result<(), S::Error> {
        match Self::load(store, credential)?.0.saturating_sub(amount) {
            0 => store.delete::<Self>(credential),
            remaining => store.put(credential, Self(remaining)),
        }
    }
}

impl ChangeRequest {
    /// Loads the change request `number`. If `credential` is given, one that another credential
    /// opened is reported as not found.
    pub(crate) fn load<S: WorkspaceStore>(
        store: &mut S,
        number: u32,
        credential: Option<&str>,
    ) -> Result<Self, S::Error> {
        store
            .get::<Self>(&encode_descending(number))?
            .filter(|change| {
                credential.is_none_or(|expected| expected == change.proposer.credential)
            })
            .ok_or_else(|| {
                WorkspaceErrorKind::NotFound
                    .with_message(format!("change request {number} was not found"))
            })
    }

    /// Returns a conflict error if the change request has been merged or closed.
    pub(crate) fn check_open(&self) -> Result<(), crate::WorkspaceError> {
        let state = match self.state {
            ChangeState::Open => return Ok(()),
            ChangeState::Merged => "merged",
            ChangeState::Closed => "closed",
        };
        Err(WorkspaceErrorKind::Conflict
            .with_message(format!("change request {} has been {state} already", self.change)))
    }

    fn find_conflicts<S: WorkspaceStore>(
        &self,
        drafts: &DraftSet,
        store: &mut S,
    ) -> Result<Vec<Conflict>, S::Error> {
        if self.state == ChangeState::Open { drafts.find_conflicts(store) } else { Ok(Vec::new()) }
    }
}

/// Selects among the caller's change requests.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangesQuery {
    /// Return only this change request, with its assets and merge conflicts.
    #[serde(default, deserialize_with = "deserialize_optional_u32")]
    pub change: Option<u32>,
    /// The page size. The default is 20.
    #[serde(default, deserialize_with = "deserialize_optional_u32")]
    #[schemars(range(min = 1, max = limits::MAX_PAGE_SIZE))]
    pub limit: Option<u32>,
    /// The `next` of the previous page.
    pub cursor: Option<String>,
}

/// Lists the change requests that one credential opened.
#[derive(Serialize, Deserialize)]
pub struct ListOwnChanges {
    /// The id of the calling credential.
    pub credential: String,
    /// The filter and page to return.
    pub query: ChangesQuery,
}

/// One page of change requests.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ChangeList {
    /// The change requests, newest first.
    pub changes: Vec<ChangeRequest>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
    /// The edited assets. Present only if `change` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assets: Option<Vec<DraftSummary>>,
    /// The conflicts that prevent a merge. Present only if `change` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflicts: Option<Vec<Conflict>>,
}

impl From<paging::Page<ChangeRequest>> for ChangeList {
    fn from((changes, next): paging::Page<ChangeRequest>) -> Self {
        Self { changes, next, assets: None, conflicts: None }
    }
}

impl WorkspaceRequest for ListOwnChanges {
    type Output = ChangeList;

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<ChangeList, S::Error> {
        let ChangesQuery { change, limit, cursor } = self.query;
        let page_size = paging::resolve_page_size(limit, 20, limits::MAX_PAGE_SIZE)?;
        let Some(number) = change else {
            return Ok(scan_index_page(
                store,
                &format_proposer_index_prefix(&self.credential),
                &cursor.unwrap_or_default(),
                page_size,
            )?
            .into());
        };
        let change = ChangeRequest::load(store, number, Some(&self.credential))?;
        let drafts = DraftSet::load(store, number)?;
        let conflicts = Some(change.find_conflicts(&drafts, store)?);
        Ok(ChangeList {
            changes: vec![change],
            next: None,
            assets: Some(drafts.list_summaries()),
            conflicts,
        })
    }
}

/// Lists the change requests of all credentials, for a reviewer.
#[derive(Serialize, Deserialize)]
pub struct ListChanges {
    /// The change requests to include.
    pub filter: ChangeFilter,
    /// The cursor of the previous page, or an empty string for the first page.
    pub cursor: String,
}

/// Selects change requests by state.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeFilter {
    /// Open change requests, newest first.
    Open,
    /// Merged change requests, latest release first.
    Merged,
    /// All change requests, newest first.
    All,
}

impl WorkspaceRequest for ListChanges {
    type Output = ChangeList;

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<ChangeList, S::Error> {
        let result = match self.filter {
            ChangeFilter::Open => {
                scan_index_page(store, OPEN_INDEX_PREFIX, &self.cursor, CHANGES_PER_PAGE)
            }
            ChangeFilter::Merged => {
                scan_index_page(store, RELEASE_INDEX_PREFIX, &self.cursor, CHANGES_PER_PAGE)
            }
            ChangeFilter::All => scan_page(store, "", &self.cursor, CHANGES_PER_PAGE),
        };
        Ok(result?.into())
    }
}

/// Reads a change request and one page of its drafts, all at the same revision.
#[derive(Serialize, Deserialize)]
pub struct ReviewChange {
    /// The change request's number.
    pub change: u32,
    /// The 0-based index of the first draft to return.
    pub offset: usize,
}

/// The output of [`ReviewChange`].
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangeReview {
    /// The change request's metadata.
    pub change: ChangeRequest,
    /// The conflicts of all its drafts, including those on other pages.
    pub conflicts: Vec<Conflict>,
    /// One page of drafts, each with its base version unless the asset is new.
    pub drafts: Vec<(Draft, Option<AssetVersion>)>,
}

impl WorkspaceRequest for ReviewChange {
    type Output = ChangeReview;

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<ChangeReview, S::Error> {
        let change = ChangeRequest::load(store, self.change, None)?;
        let all_drafts = DraftSet::load(store, self.change)?;
        let conflicts = change.find_conflicts(&all_drafts, store)?;
        let page_drafts = all_drafts.0.into_iter().skip(self.offset).take(DRAFTS_PER_PAGE);
        let drafts = page_drafts.map(|draft| draft.load_base(store).map(|base| (draft, base)));
        Ok(ChangeReview { change, conflicts, drafts: drafts.collect::<Result<_, _>>()? })
    }
}
