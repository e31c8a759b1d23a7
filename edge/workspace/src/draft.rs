//! Drafts: the state that each asset would have after a change request is merged.

use crate::asset::{AssetHead, AssetLink, AssetVersion, measure_links};
use crate::asset_type::get_title;
use crate::operation::Edit;
use crate::paging::encode_descending;
use crate::{
    AssetTypes, Content, WorkspaceError, WorkspaceErrorKind, WorkspaceRecord, WorkspaceStore,
    limits,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The proposed state of one asset.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Draft {
    /// The asset's id.
    pub asset_id: String,
    /// The name of its type after the merge.
    pub asset_type: String,
    /// Its title after the merge.
    pub title: String,
    /// The version that the draft was made from, or 0 for a new asset.
    pub base_version: u32,
    /// The size of the base version's content and links, or 0 if the asset is new or was retired.
    pub base_bytes: usize,
    /// Whether the asset is live after the merge.
    pub live: bool,
    /// The new content, or `None` to keep that of the base version.
    pub content: Option<Content>,
    /// All outgoing links after the merge.
    pub links: Vec<AssetLink>,
}

/// What merging a draft does to its asset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Effect")]
#[expect(missing_docs, reason = "variant docs would turn the schema's `enum` into a `oneOf`")]
pub enum DraftEffect {
    Create,
    Update,
    Retire,
}

/// The effect of a change request on one asset.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DraftSummary {
    /// The asset's id.
    pub asset_id: String,
    /// Its title after the merge.
    pub title: String,
    /// Whether the merge creates, updates or retires it.
    pub effect: DraftEffect,
    /// The version that the edit was made from, or 0 for a new asset.
    pub base_version: u32,
}

/// The drafts of one change request at its latest revision, stored as one record.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct DraftSet(pub Vec<Draft>);

impl WorkspaceRecord for DraftSet {
    const TABLE: &str = "drafts";
}

impl Draft {
    /// Creates a draft that equals the asset's current version. `head` is `None` for a new asset.
    pub(crate) fn from_head<S: WorkspaceStore>(
        store: &mut S,
        asset_id: &str,
        head: Option<AssetHead>,
    ) -> Result<Self, S::Error> {
        let Some(AssetHead { summary, live, content_bytes, has_links, .. }) = head else {
            return Ok(Self { asset_id: asset_id.into(), ..Self::default() });
        };
        let base =
            if has_links { AssetVersion::load(store, asset_id, summary.version)? } else { None };
        let links = base.map(|base| base.links).unwrap_or_default();
        Ok(Self {
            asset_id: summary.asset_id,
            asset_type: summary.asset_type,
            title: summary.title,
            base_version: summary.version,
            base_bytes: content_bytes + measure_links(&links),
            live,
            content: None,
            links,
        })
    }

    /// Loads the version that the draft was made from.
    pub(crate) fn load_base<S: WorkspaceStore>(
        &self,
        store: &mut S,
    ) -> Result<Option<AssetVersion>, S::Error> {
        AssetVersion::load(store, &self.asset_id, self.base_version)
    }

    /// Returns whether the merge creates, updates or retires the asset.
    pub fn classify_effect(&self) -> DraftEffect {
        match (self.base_bytes, self.live) {
            (_, false) => DraftEffect::Retire,
            (0, true) => DraftEffect::Create,
            (_, true) => DraftEffect::Update,
        }
    }

    /// Validates and applies `edit`. Before a patch, the caller must load the base's content into
    /// `content`.
    pub(crate) fn apply_edit(
        &mut self,
        edit: Edit,
        types: &AssetTypes,
    ) -> Result<(), WorkspaceError> {
        let invalid =
            |message: String| WorkspaceErrorKind::Invalid.with_message::<WorkspaceError>(message);
        let (id, edits_content) = (&self.asset_id, edit.as_link().is_none());
        match edit {
            Edit::Upsert { asset_type, .. } if self.live && asset_type != self.asset_type => {
                return Err(invalid(format!(
                    "asset {id} is a {}, and its asset_type cannot change",
                    self.asset_type
                )));
            }
            Edit::Upsert { asset_type, content } => {
                (self.asset_type, self.content, self.live) = (asset_type, Some(content), true);
            }
            _ if !self.live => {
                return Err(
                    WorkspaceErrorKind::NotFound.with_message(format!("asset {id} was not found"))
                );
            }
            Edit::Patch { field, value } => {
                let checked = types
                    .find_type(&self.asset_type)
                    .and_then(|definition| definition.validate_field(&field, &value));
                checked.map_err(invalid)?;
                self.content.get_or_insert_default().insert(field, value);
            }
            Edit::Delete => (self.live, self.content, self.links) = (false, None, Vec::new()),
            Edit::AddLink(link) if self.find_link_index(&link).is_some() => {
                return Err(invalid(format!("the link {link} exists already")));
            }
            Edit::AddLink(link) | Edit::EnsureLink(link) => match self.find_link_index(&link) {
                Some(index) => self.replace_link(index, link, true),
                None => self.links.push(link),
            },
            Edit::RemoveLink(link) => {
                self.links
                    .remove(self.find_link_index(&link).ok_or_else(|| link_not_found(&link))?);
            }
            Edit::UpdateLink { link, has_note } => {
                let index = self
                    .find_link_index(&link)
                    .or_else(|| self.find_unique_link_index(&link.to_id));
                self.replace_link(index.ok_or_else(|| link_not_found(&link))?, link, has_note);
            }
        }
        self.check_size(edits_content)
    }

    fn check_size(&mut self, edits_content: bool) -> Result<(), WorkspaceError> {
        let too_large = |limit| {
            Err(WorkspaceErrorKind::TooLarge
                .with_message(format!("asset {} would have more than {limit}", self.asset_id)))
        };
        if self.links.len() > limits::MAX_LINKS_PER_ASSET {
            return too_large(format!("{} links", limits::MAX_LINKS_PER_ASSET));
        }
        if let Some(content) = self.content.as_mut().filter(|_| edits_content) {
            content.retain(|_, value| !value.is_null());
            self.title = get_title(content).into();
            if limits::measure_json(content) > limits::MAX_CONTENT_BYTES {
                return too_large(format!("{} bytes of content", limits::MAX_CONTENT_BYTES));
            }
        }
        Ok(())
    }

    fn find_link_index(&self, link: &AssetLink) -> Option<usize> {
        self.links.iter().position(|existing| {
            existing.to_id == link.to_id && existing.predicate == link.predicate
        })
    }

    fn find_unique_link_index(&self, to_id: &str) -> Option<usize> {
        let has_target = |link: &AssetLink| link.to_id == to_id;
        let first = self.links.iter().position(has_target);
        first.filter(|_| first == self.links.iter().rposition(has_target))
    }

    fn replace_link(&mut self, index: usize, link: AssetLink, replaces_note: bool) {
        if let Some(existing) = self.links.get_mut(index) {
            existing.predicate = link.predicate;
            if replaces_note {
                existing.note = link.note;
            }
        }
    }

    /// Discards `content` if it equals the base version's, and returns whether the draft still
    /// changes anything.
    pub(crate) fn prune_unchanged<S: WorkspaceStore>(
        &mut self,
        store: &mut S,
    ) -> Result<bool, S::Error> {
        let Some(base) = self.load_base(store)?.filter(|base| base.content.is_some()) else {
            return Ok(self.live);
        };
        self.content.take_if(|content| {
            Some(&*content) == base.content.as_ref() && self.asset_type == base.summary.asset_type
        });
        let same_links = self.links.len() == base.links.len()
            && self.links.iter().all(|link| base.links.contains(link));
        Ok(!self.live || self.content.is_some() || !same_links)
    }
}

fn link_not_found(link: &AssetLink) -> WorkspaceError {
    WorkspaceErrorKind::NotFound.with_message(format!("the link {link} was not found"))
}

impl DraftSet {
    /// Loads the drafts of the change request `change`.
    pub fn load<S: WorkspaceStore>(store: &mut S, change: u32) -> Result<Self, S::Error> {
        Ok(store.get(&encode_descending(change))?.unwrap_or_default())
    }

    /// Returns a summary of each draft, in staging order.
    pub fn list_summaries(&self) -> Vec<DraftSummary> {
        let summarize = |draft: &Draft| DraftSummary {
            asset_id: draft.asset_id.clone(),
            title: draft.title.clone(),
            effect: draft.classify_effect(),
            base_version: draft.base_version,
        };
        self.0.iter().map(summarize).collect()
    }
}
