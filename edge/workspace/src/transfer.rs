//! Export and import. An export is split into parts, each of which fits in one change request. All
//! assets precede all links, so importing and merging the parts in order never creates a dangling
//! link.

use crate::asset::{AssetHead, AssetLink, AssetVersion, measure_links};
use crate::change::Proposer;
use crate::limits::{self, measure_json};
use crate::operation::{Edit, Operation};
use crate::paging::{deserialize_optional_u32, scan_page};
use crate::stage::{RevisionBuilder, StageResult};
use crate::store::WorkspaceCounters;
use crate::{AssetTypes, Content, WorkspaceErrorKind, WorkspaceRequest, WorkspaceStore};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Well below [`limits::MAX_DRAFT_BYTES`], because a draft repeats its asset's id and title.
const MAX_PART_BYTES: usize = 800_000;
const HEADS_PER_SCAN: u32 = 200;

/// Exports one part of a release.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Export")]
pub struct ExportAssets {
    /// The release to export. The default is the latest.
    #[serde(default, deserialize_with = "deserialize_optional_u32")]
    pub release: Option<u32>,
    /// The `next` of the previous part. It also fixes the release.
    pub cursor: Option<String>,
}

/// One part of an export, which is also the input of an import.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Part")]
pub struct ExportPart {
    /// The exported release. An import ignores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<u32>,
    /// The assets, in order of id.
    #[serde(default)]
    pub assets: Vec<ExportedAsset>,
    /// The links, in order of source id.
    #[serde(default)]
    pub links: Vec<AssetLink>,
    /// The cursor of the next part, if there is one. An import ignores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// An asset without its history.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportedAsset {
    /// The asset's id.
    pub asset_id: String,
    /// The name of its type.
    pub asset_type: String,
    /// The fields that its type defines.
    pub content: Content,
}

const PASSES: [&str; 2] = ["assets", "links"];

impl WorkspaceRequest for ExportAssets {
    type Output = ExportPart;

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<ExportPart, S::Error> {
        let latest = WorkspaceCounters::load(store)?.release;
        let (release, first_pass, start_id) = match &self.cursor {
            None => (self.release.unwrap_or(latest), "assets", ""),
            Some(cursor) => parse_cursor(cursor).ok_or_else(|| {
                WorkspaceErrorKind::Invalid
                    .with_message("cursor must be the `next` value of a previous part")
            })?,
        };
        if release > latest {
            return Err(WorkspaceErrorKind::NotFound
                .with_message(format!("release {release} was not found; the latest is {latest}")));
        }
        let mut builder = PartBuilder {
            part: ExportPart { release: Some(release), ..ExportPart::default() },
            ..PartBuilder::default()
        };
        for pass in PASSES.into_iter().skip_while(|pass| *pass != first_pass) {
            let (is_links_pass, mut cursor) =
                (pass == "links", Some(if pass == first_pass { start_id } else { "" }.to_owned()));
            while let Some(start_id) = cursor {
                let (heads, next) =
                    scan_page::<AssetHead, S>(store, "", &start_id, HEADS_PER_SCAN)?;
                for head in heads.iter().filter(|head| {
                    !is_links_pass || head.has_links || head.summary.release > release
                }) {
                    if load_version_at_release(store, head, release)?
                        .is_some_and(|version| !builder.try_add(version, is_links_pass))
                    {
                        builder.part.next =
                            Some(format!("{release}.{pass}.{}", head.summary.asset_id));
                        return Ok(builder.part);
                    }
                }
                cursor = next;
            }
        }
        Ok(builder.part)
    }
}

fn parse_cursor(cursor: &str) -> Option<(u32, &str, &str)> {
    let (release, rest) = cursor.split_once('.')?;
    let (pass, start_id) = rest.split_once('.').filter(|(pass, _)| PASSES.contains(pass))?;
    Some((release.parse().ok()?, pass, start_id))
}

/// Finds, by binary search, the asset's last version that is no later than `release`.
fn load_version_at_release<S: WorkspaceStore>(
    store: &mut S,
    head: &AssetHead,
    release: u32,
) -> Result<Option<AssetVersion>, S::Error> {
    let (id, latest) = (&head.summary.asset_id, head.summary.version);
    let (mut low, mut high) = (if head.summary.release <= release { latest } else { 0 }, latest);
    while low + 1 < high {
        let middle = low.midpoint(high);
        let is_included = AssetVersion::load(store, id, middle)?
            .is_some_and(|version| version.summary.release <= release);
        (low, high) = if is_included { (middle, high) } else { (low, middle) };
    }
    AssetVersion::load(store, id, low)
}

/// Fills a part, and measures it against the limits that its import will check.
#[derive(Default)]
struct PartBuilder {
    part: ExportPart,
    asset_count: usize,
    payload_bytes: usize,
    edited_bytes: usize,
}

impl PartBuilder {
    /// Adds the version's links if `is_links_pass` is set, and otherwise its content. Returns
    /// `false` if they do not fit.
    fn try_add(&mut self, version: AssetVersion, is_links_pass: bool) -> bool {
        let Some(content) = version.content.filter(|_| !is_links_pass || !version.links.is_empty())
        else {
            return true;
        };
        let id = version.summary.asset_id;
        let (content_bytes, link_bytes) = (measure_json(&content), measure_links(&version.links));
        self.payload_bytes += if is_links_pass { link_bytes } else { content_bytes };
        if !is_links_pass || !self.part.assets.iter().any(|asset| asset.asset_id == id) {
            self.asset_count += 1;
            self.edited_bytes += content_bytes + link_bytes;
        }
        if self.asset_count > limits::MAX_ASSETS_PER_CHANGE
            || self.payload_bytes > MAX_PART_BYTES
            || self.edited_bytes > limits::MAX_EDITED_BYTES
        {
            return false;
        }
        if is_links_pass {
            self.part.links.extend(version.links);
        } else {
            self.part.assets.push(ExportedAsset {
                asset_id: id,
                asset_type: version.summary.asset_type,
                content,
            });
        }
        true
    }
}

/// Opens a change request with a part's assets and links. It replaces content, and never retires an
/// asset or removes a link.
#[derive(Serialize, Deserialize)]
pub struct ImportAssets {
    /// The asset types to validate content against.
    pub types: AssetTypes,
    /// The calling credential.
    pub proposer: Proposer,
    /// The data to import.
    pub part: ExportPart,
}

impl WorkspaceRequest for ImportAssets {
    type Output = StageResult;

    const IDEMPOTENT: bool = false;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<StageResult, S::Error> {
        let ExportPart { assets, links, .. } = self.part;
        let title = format!("Import (assets: {}, links: {})", assets.len(), links.len());
        let mut builder = RevisionBuilder::begin(store, &self.types, self.proposer, None)?;
        let new_operation = |id, edit| Operation { asset_id: Some(id), base_version: None, edit };
        let mut seen_ids = std::collections::BTreeSet::new();
        for (index, ExportedAsset { asset_id, asset_type, content }) in
            assets.into_iter().enumerate()
        {
            let location = format!("assets[{index}]");
            if !seen_ids.insert(asset_id.clone()) {
                return Err(WorkspaceErrorKind::Invalid
                    .with_message(format!("{location}: asset {asset_id:.80} appears twice")));
            }
            builder.add_operation(
                location,
                new_operation(asset_id, Edit::Upsert { asset_type, content }),
            )?;
        }
        for (index, link) in links.into_iter().enumerate() {
            builder.add_operation(
                format!("links[{index}]"),
                new_operation(link.from_id.clone(), Edit::EnsureLink(link)),
            )?;
        }
        builder.finish(Some(title))
    }
}
