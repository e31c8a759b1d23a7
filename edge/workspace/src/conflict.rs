//! Detects the conflicts that prevent a change request from merging.

use crate::WorkspaceStore;
use crate::asset::{AssetHead, AssetLink};
use crate::draft::{Draft, DraftSet};
use crate::paging::scan_page;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const BACKLINKS_PER_SCAN: u32 = 100;

/// A condition that prevents a merge.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Conflict {
    /// The asset whose draft conflicts.
    pub asset_id: String,
    /// The asset at the other end of the link, if a link causes the conflict.
    pub linked_id: Option<String>,
    /// A description of the conflict.
    pub message: String,
}

impl DraftSet {
    /// Returns the first conflict of each draft. If there is none, a merge overwrites no concurrent
    /// edit and leaves no dangling link.
    pub fn find_conflicts<S: WorkspaceStore>(
        &self,
        store: &mut S,
    ) -> Result<Vec<Conflict>, S::Error> {
        let drafted = self.0.iter().map(|draft| (draft.asset_id.as_str(), draft.live)).collect();
        let mut detector = ConflictDetector { store, drafted, undrafted: BTreeMap::new() };
        self.0.iter().filter_map(|draft| detector.find_conflict(draft).transpose()).collect()
    }
}

/// Checks drafts against the merged state. Both maps record whether an asset would be live after
/// the merge.
struct ConflictDetector<'a, S> {
    store: &'a mut S,
    drafted: BTreeMap<&'a str, bool>,
    /// A cache, so that each link target is read once.
    undrafted: BTreeMap<&'a str, bool>,
}

impl<'a, S: WorkspaceStore> ConflictDetector<'a, S> {
    fn find_conflict(&mut self, draft: &'a Draft) -> Result<Option<Conflict>, S::Error> {
        let (id, base_version) = (&draft.asset_id, draft.base_version);
        let new_conflict =
            |linked_id, message| Conflict { asset_id: id.clone(), linked_id, message };
        let version = self.store.get::<AssetHead>(id)?.map_or(0, |head| head.summary.version);
        if version != base_version {
            let message = format!(
                "asset {id} is now at version {version}, and this change was made from version {base_version}"
            );
            return Ok(Some(new_conflict(None, message)));
        }
        for link in &draft.links {
            if !self.is_live(&link.to_id)? {
                let message = format!("the link {link} would have no live target asset");
                return Ok(Some(new_conflict(Some(link.to_id.clone()), message)));
            }
        }
        let remaining = if draft.live { None } else { self.find_undrafted_backlink(id)? };
        Ok(remaining.map(|link| {
            let message = format!("asset {id} cannot be retired while the link {link} remains");
            new_conflict(Some(link.from_id), message)
        }))
    }

    fn is_live(&mut self, id: &'a str) -> Result<bool, S::Error> {
        if let Some(live) = self.drafted.get(id).or_else(|| self.undrafted.get(id)) {
            return Ok(*live);
        }
        let live = self.store.get::<AssetHead>(id)?.is_some_and(|head| head.live);
        self.undrafted.insert(id, live);
        Ok(live)
    }

    /// Returns a link to `id` from an asset that has no draft. A source with a draft is checked
    /// through the draft's own links.
    fn find_undrafted_backlink(&mut self, id: &str) -> Result<Option<AssetLink>, S::Error> {
        let mut next_cursor = Some(String::new());
        while let Some(cursor) = next_cursor {
            let (links, next) = scan_page::<AssetLink, S>(
                self.store,
                &format!("{id}/"),
                &cursor,
                BACKLINKS_PER_SCAN,
            )?;
            let is_undrafted = |link: &AssetLink| !self.drafted.contains_key(link.from_id.as_str());
            if let Some(link) = links.into_iter().find(is_undrafted) {
                return Ok(Some(link));
            }
            next_cursor = next;
        }
        Ok(None)
    }
}
