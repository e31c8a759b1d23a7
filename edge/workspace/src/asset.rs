//! Merged assets, and the requests that read them.

use crate::paging::{
    self, deserialize_optional_u32, encode_descending, scan_index_page, scan_page,
};
use crate::store::{IndexEntry, WorkspaceCounters};
use crate::{
    Content, WorkspaceErrorKind, WorkspaceRecord, WorkspaceRequest, WorkspaceStore, limits,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

const BACKLINKS_PER_PAGE: u32 = 100;
const VERSIONS_PER_PAGE: u32 = 20;

/// An asset's current state, without its content. The record is kept after retirement, so version
/// numbers never restart.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AssetHead {
    pub summary: AssetSummary,
    /// The asset's id in the search index's postings.
    #[serde(rename = "number")]
    pub document_number: u32,
    /// `false` if the latest version retired the asset.
    pub live: bool,
    pub content_bytes: usize,
    pub has_links: bool,
}

impl WorkspaceRecord for AssetHead {
    const TABLE: &str = "asset";
}

/// The metadata of one version of an asset.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AssetSummary {
    /// The asset's id, unique in its project.
    pub asset_id: String,
    /// The name of its type.
    pub asset_type: String,
    /// The `title` field of its content.
    pub title: String,
    /// The version number. Use it as the `base_version` of an operation that edits the asset.
    pub version: u32,
    /// The release that created this version.
    pub release: u32,
    /// When this version was merged, in RFC 3339.
    pub updated_at: String,
}

/// One immutable version of an asset.
#[derive(Debug, Serialize, Deserialize)]
pub struct AssetVersion {
    /// The version's metadata.
    pub summary: AssetSummary,
    /// The number of the change request that created it.
    pub change: u32,
    /// The content, or `None` for a version that retired the asset.
    pub content: Option<Content>,
    /// The asset's outgoing links at this version.
    pub links: Vec<AssetLink>,
}

impl WorkspaceRecord for AssetVersion {
    const TABLE: &str = "version";
}

impl AssetVersion {
    /// Returns the record id of `version`. An asset's versions sort newest first.
    pub(crate) fn format_key(asset_id: &str, version: u32) -> String {
        format!("{asset_id}/{}", encode_descending(version))
    }

    /// Loads `version` of the asset. Version 0, the base of a new asset, yields `None`.
    pub(crate) fn load<S: WorkspaceStore>(
        store: &mut S,
        asset_id: &str,
        version: u32,
    ) -> Result<Option<Self>, S::Error> {
        if version == 0 { Ok(None) } else { store.get(&Self::format_key(asset_id, version)) }
    }
}

/// A directed link between two assets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Link")]
pub struct AssetLink {
    /// The id of the source asset.
    pub from_id: String,
    /// The relation, such as `depends_on`.
    pub predicate: String,
    /// The id of the target asset.
    pub to_id: String,
    /// An optional comment.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

/// A link is stored in the versions of its source. This table holds a copy, indexed by target.
impl WorkspaceRecord for AssetLink {
    const TABLE: &str = "backlink";
}

impl AssetLink {
    /// Returns the id of the link's record in the `backlink` table.
    pub(crate) fn format_backlink_key(&self) -> String {
        format!("{}/{}/{}", self.to_id, self.from_id, self.predicate)
    }
}

impl fmt::Display for AssetLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.from_id, self.predicate, self.to_id)
    }
}

/// Returns the total size of `links` as JSON, in bytes.
pub(crate) fn measure_links(links: &[AssetLink]) -> usize {
    links.iter().map(limits::measure_json).sum()
}

/// Returns the key of a live asset in the index of `asset_type`. The empty type indexes all assets.
pub(crate) fn format_type_index_key(asset_type: &str, asset_id: &str) -> String {
    format!("type/{asset_type}/{asset_id}")
}

/// Returns whether `text` has the syntax and length of an asset id.
pub(crate) fn is_valid_asset_id(text: &str) -> bool {
    text.len() <= limits::MAX_ID_CHARS
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.'))
}

fn load_head<S: WorkspaceStore>(store: &mut S, asset_id: &str) -> Result<AssetHead, S::Error> {
    let head = if is_valid_asset_id(asset_id) { store.get(asset_id)? } else { None };
    head.ok_or_else(|| {
        WorkspaceErrorKind::NotFound.with_message(format!("asset {asset_id:.80} was not found"))
    })
}

/// Reads one asset.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Read")]
pub struct ReadAsset {
    /// The id that `search` or `list` returned.
    pub asset_id: String,
    /// The version to read. The default is the latest.
    #[serde(default, deserialize_with = "deserialize_optional_u32")]
    pub version: Option<u32>,
    /// The `next` of a previous response, to continue `linked_from`.
    pub cursor: Option<String>,
}

/// The options for reading an asset whose id is in the path.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Selection")]
pub struct ReadAssetOptions {
    /// The version to read. The default is the latest.
    #[serde(default, deserialize_with = "deserialize_optional_u32")]
    pub version: Option<u32>,
    /// The `next` of a previous response, to continue `linked_from`.
    pub cursor: Option<String>,
}

/// One version of an asset, with its content and links.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Asset {
    /// The asset's id, unique in its project.
    pub asset_id: String,
    /// The name of its type.
    pub asset_type: String,
    /// The version that was read.
    pub version: u32,
    /// The latest version. Use it as the `base_version` of an operation that edits the asset.
    pub latest_version: u32,
    /// The release that created this version.
    pub release: u32,
    /// The change request that created this version.
    pub change: u32,
    /// When this version was merged, in RFC 3339.
    pub updated_at: String,
    /// The fields that the asset's type defines.
    pub content: Content,
    /// The outgoing links at this version.
    pub links: Vec<AssetLink>,
    /// The current incoming links.
    pub linked_from: Vec<AssetLink>,
    /// The cursor that continues `linked_from`, if there are more.
    pub next: Option<String>,
}

impl WorkspaceRequest for ReadAsset {
    type Output = Asset;

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<Asset, S::Error> {
        let asset_id = self.asset_id.trim();
        let latest_version = load_head(store, asset_id)?.summary.version;
        let requested_version = self.version.unwrap_or(latest_version);
        let not_found = |detail| {
            WorkspaceErrorKind::NotFound.with_message(format!("asset {asset_id} {detail}"))
        };
        let Some(AssetVersion { summary, change, content, links }) =
            AssetVersion::load(store, asset_id, requested_version)?
        else {
            return Err(not_found(format!("has versions 1 to {latest_version}")));
        };
        let AssetSummary { asset_id: id, asset_type, version, release, updated_at, .. } = summary;
        let content =
            content.ok_or_else(|| not_found(format!("was retired at version {version}")))?;
        let cursor = self.cursor.unwrap_or_default();
        let (linked_from, next) = scan_page(store, &format!("{id}/"), &cursor, BACKLINKS_PER_PAGE)?;
        Ok(Asset {
            asset_id: id,
            asset_type,
            version,
            latest_version,
            release,
            change,
            updated_at,
            content,
            links,
            linked_from,
            next,
        })
    }
}

/// Lists the live assets.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "List")]
pub struct ListAssets {
    /// Return only assets of this type.
    pub asset_type: Option<String>,
    /// The page size. The default is 50.
    #[serde(default, deserialize_with = "deserialize_optional_u32")]
    #[schemars(range(min = 1, max = limits::MAX_PAGE_SIZE))]
    pub limit: Option<u32>,
    /// The `next` of the previous page.
    pub cursor: Option<String>,
}

/// One page of assets.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AssetList {
    /// The latest release, or 0 before the first merge.
    pub release: u32,
    /// The number of live assets of all types.
    pub total: u32,
    /// The assets, in order of id.
    pub assets: Vec<AssetSummary>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

impl WorkspaceRequest for ListAssets {
    type Output = AssetList;

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<AssetList, S::Error> {
        let page_size = paging::resolve_page_size(self.limit, 50, limits::MAX_PAGE_SIZE)?;
        let prefix = format_type_index_key(&self.asset_type.unwrap_or_default(), "");
        let (heads, next) =
            scan_index_page(store, &prefix, &self.cursor.unwrap_or_default(), page_size)?;
        let assets = heads.into_iter().map(|head: AssetHead| head.summary).collect();
        let counters = WorkspaceCounters::load(store)?;
        Ok(AssetList { release: counters.release, total: counters.live_assets, assets, next })
    }
}

/// Updates the asset's entries in the type index and in the index of all assets. A type of `None`
/// means that the asset is not live.
pub(crate) fn update_type_index<S: WorkspaceStore>(
    store: &mut S,
    asset_id: &str,
    old_type: Option<&str>,
    new_type: Option<&str>,
) -> Result<(), S::Error> {
    for (old_type, new_type) in
        [(old_type, new_type), (old_type.and(Some("")), new_type.and(Some("")))]
    {
        if let Some(asset_type) = old_type.filter(|_| old_type != new_type) {
            store.delete::<IndexEntry>(&format_type_index_key(asset_type, asset_id))?;
        }
        if let Some(asset_type) = new_type.filter(|_| old_type != new_type) {
            store.put(&format_type_index_key(asset_type, asset_id), IndexEntry(asset_id.into()))?;
        }
    }
    Ok(())
}

/// Lists an asset's versions, newest first, without their content.
#[derive(Serialize, Deserialize)]
pub struct ListVersions {
    /// The asset, which may be retired.
    pub asset_id: String,
    /// The cursor of the previous page, or an empty string for the first page.
    pub cursor: String,
}

/// One entry of an asset's version history.
#[derive(Debug, Serialize, Deserialize)]
pub struct VersionEntry {
    /// The version's metadata.
    pub summary: AssetSummary,
    /// Whether this version retired the asset.
    pub retired: bool,
    /// The change request that created this version.
    pub change: crate::change::ChangeRequest,
}

impl WorkspaceRequest for ListVersions {
    type Output = (Vec<VersionEntry>, Option<String>);

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<Self::Output, S::Error> {
        load_head(store, &self.asset_id)?;
        let prefix = format!("{}/", self.asset_id);
        let (versions, next) = scan_page(store, &prefix, &self.cursor, VERSIONS_PER_PAGE)?;
        let mut entries = Vec::new();
        for AssetVersion { summary, change, content, .. } in versions {
            let change = crate::change::ChangeRequest::load(store, change, None)?;
            entries.push(VersionEntry { summary, retired: content.is_none(), change });
        }
        Ok((entries, next))
    }
}
