//! The limits of a workspace. Sizes in bytes refer to the JSON encoding.

/// The maximum number of live assets in a project.
pub const MAX_ASSETS: u32 = 100_000;
/// The maximum number of open change requests in a project.
pub const MAX_OPEN_CHANGES: u32 = 1000;
/// The maximum number of open change requests of one credential, so that a single agent cannot
/// exhaust the project's limit.
pub const MAX_OPEN_CHANGES_PER_CREDENTIAL: u32 = 100;

/// The maximum size of one asset's content.
pub const MAX_CONTENT_BYTES: usize = 128 << 10;
/// The maximum length of an asset id.
pub const MAX_ID_CHARS: usize = 80;
/// The maximum length of the title of an asset or a change request.
pub const MAX_TITLE_CHARS: usize = 200;
/// The maximum length of a link's note or a reviewer's note.
pub const MAX_NOTE_CHARS: usize = 500;
/// The maximum number of outgoing links of one asset. Incoming links are unlimited.
pub const MAX_LINKS_PER_ASSET: usize = 100;

/// The maximum size of a stage or import request.
pub const MAX_REQUEST_BYTES: usize = 2 << 20;
/// The maximum number of operations in one stage request.
pub const MAX_OPERATIONS: usize = 500;
/// The maximum number of assets that one change request edits.
pub const MAX_ASSETS_PER_CHANGE: usize = 500;
/// The maximum size of a change request's drafts. They are one record, and Cloudflare limits a
/// record to 2 MB.
pub const MAX_DRAFT_BYTES: usize = 1_500_000;
/// The maximum size of the current content and links of the assets that one change request edits,
/// all of which a merge must read.
pub const MAX_EDITED_BYTES: usize = 4_000_000;

/// The maximum length of a search query.
pub const MAX_QUERY_CHARS: usize = 300;
/// The number of distinct query terms that a search uses. Further terms are ignored.
pub const MAX_QUERY_TERMS: usize = 32;
/// The maximum `limit` of a search.
pub const MAX_SEARCH_HITS: u32 = 50;
/// The maximum `limit` of a list.
pub const MAX_PAGE_SIZE: u32 = 200;

/// Returns the size of `value` as JSON, or `usize::MAX` if it cannot be serialized.
pub(crate) fn measure_json(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}
