//! Full-text search over merged assets, ranked by BM25.

mod index;
#[cfg(test)]
mod snapshots;
mod snippet;
pub(crate) mod tokenizer;

pub use snippet::find_matches;

use crate::asset::{AssetHead, AssetVersion};
use crate::asset_type::{AUTHOR_KIND_FIELD, TITLE_FIELD, get_title, is_timestamp};
use crate::paging::{self, deserialize_optional_u32};
use crate::store::{IndexEntry, WorkspaceCounters};
use crate::{Content, WorkspaceErrorKind, WorkspaceRequest, WorkspaceStore, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BinaryHeap};

/// The size of the buffered postings at which a merge writes them to the index.
const MAX_BATCH_BYTES: usize = 4 << 20;
/// The multiplier of a stop word such as "how". Few pages contain it, so by inverse document
/// frequency alone it would outweigh a question's subject. It is not 0, because "IT" or "US" may be
/// the subject.
const STOP_WORD_WEIGHT: f32 = 0.05;

/// Searches the live assets.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Search")]
pub struct SearchAssets {
    /// The words to search for, in any order, case or script. At most 32 are used.
    #[schemars(length(min = 1, max = limits::MAX_QUERY_CHARS))]
    pub query: String,
    /// Return only assets of this type.
    pub asset_type: Option<String>,
    /// The maximum number of results. The default is 10.
    #[serde(default, deserialize_with = "deserialize_optional_u32")]
    #[schemars(range(min = 1, max = limits::MAX_SEARCH_HITS))]
    pub limit: Option<u32>,
}

/// The ranked results of a search.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Hits")]
pub struct SearchResults {
    /// The number of assets that contain any of the words.
    pub total: usize,
    /// The best matches, in descending order of score.
    pub results: Vec<SearchHit>,
}

/// An asset that matches a query.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Hit")]
pub struct SearchHit {
    /// The id to pass to `read`.
    pub asset_id: String,
    /// The name of the asset's type.
    pub asset_type: String,
    /// The asset's title.
    pub title: String,
    /// The asset's latest version.
    pub version: u32,
    /// The passage that best matches the query.
    pub snippet: String,
}

impl WorkspaceRequest for SearchAssets {
    type Output = SearchResults;

    const IDEMPOTENT: bool = true;

    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<SearchResults, S::Error> {
        let hit_limit = paging::resolve_page_size(self.limit, 10, limits::MAX_SEARCH_HITS)?;
        if self.query.chars().count() > limits::MAX_QUERY_CHARS {
            return Err(WorkspaceErrorKind::Invalid.with_message(format!(
                "query is longer than {} characters",
                limits::MAX_QUERY_CHARS
            )));
        }
        let (stop_terms, mut terms): (Vec<_>, Vec<_>) = tokenizer::extract_query_terms(&self.query)
            .into_iter()
            .partition(|term| tokenizer::is_stop_term(term));
        terms.extend(stop_terms);
        terms.truncate(limits::MAX_QUERY_TERMS);
        if terms.is_empty() {
            return Err(
                WorkspaceErrorKind::Invalid.with_message("query contains no letter or digit")
            );
        }
        let asset_count = WorkspaceCounters::load(store)?.live_assets as f32;
        let (mut scores, mut term_weights) = (index::Postings::new(), Vec::new());
        for term in &terms {
            let postings = index::find_postings(store, term)?;
            let multiplier = if tokenizer::is_stop_term(term) { STOP_WORD_WEIGHT } else { 1.0 };
            // This is BM25's inverse document frequency.
            let term_weight =
                multiplier * ((asset_count + 1.0) / (postings.len() as f32 + 0.5)).ln();
            for (document_number, weight) in postings {
                *scores.entry(document_number).or_default() +=
                    (1000.0 * term_weight * weight as f32) as u32;
            }
            term_weights.push(term_weight);
        }
        if let Some(asset_type) = self.asset_type.filter(|name| !name.is_empty()) {
            let type_postings = index::find_postings(store, &format_type_term(&asset_type))?;
            scores.retain(|document_number, _| type_postings.contains_key(document_number));
        }
        // Among equal scores, the more recently created asset ranks first.
        let mut ranked: BinaryHeap<_> =
            scores.into_iter().map(|(document_number, score)| (score, document_number)).collect();
        let (total, mut results) = (ranked.len(), Vec::new());
        for (_, document_number) in std::iter::from_fn(|| ranked.pop()).take(hit_limit as usize) {
            results.extend(load_hit(store, document_number, &terms, &term_weights)?);
        }
        Ok(SearchResults { total, results })
    }
}

fn load_hit<S: WorkspaceStore>(
    store: &mut S,
    document_number: u32,
    terms: &[String],
    term_weights: &[f32],
) -> Result<Option<SearchHit>, S::Error> {
    let Some(IndexEntry(id)) = store.get(&format_document_key(document_number))? else {
        return Ok(None);
    };
    let Some(AssetHead { summary, .. }) = store.get(&id)? else { return Ok(None) };
    let content =
        AssetVersion::load(store, &id, summary.version)?.and_then(|version| version.content);
    Ok(content.map(|content| SearchHit {
        asset_id: id,
        asset_type: summary.asset_type,
        title: summary.title,
        version: summary.version,
        snippet: snippet::select_snippet(&list_searchable_texts(&content), terms, term_weights),
    }))
}

/// Buffers the index updates of a merge, so that each row is written once for each batch.
#[derive(Default)]
pub(crate) struct Indexer(String);

/// An asset's type and content, or `None` if it is not live.
type IndexedContent<'a> = Option<(&'a str, &'a Content)>;

impl Indexer {
    /// Allocates the number that identifies a new asset in postings.
    pub fn assign_document_number<S: WorkspaceStore>(
        store: &mut S,
        counters: &mut WorkspaceCounters,
        asset_id: &str,
    ) -> Result<u32, S::Error> {
        counters.last_document_number += 1;
        store.put(
            &format_document_key(counters.last_document_number),
            IndexEntry(asset_id.into()),
        )?;
        Ok(counters.last_document_number)
    }

    /// Buffers a posting for each term whose weight differs between `before` and `after`.
    pub fn update_document<S: WorkspaceStore>(
        &mut self,
        store: &mut S,
        document_number: u32,
        before: IndexedContent,
        after: IndexedContent,
    ) -> Result<(), S::Error> {
        if before == after {
            return Ok(());
        }
        let mut old_weights = compute_term_weights(before);
        for (term, weight) in compute_term_weights(after) {
            if old_weights.remove(&term) != Some(weight) {
                index::write_posting(&mut self.0, &term, document_number, weight);
            }
        }
        old_weights
            .keys()
            .for_each(|term| index::write_posting(&mut self.0, term, document_number, 0));
        if self.0.len() > MAX_BATCH_BYTES { self.flush(store) } else { Ok(()) }
    }

    /// Writes the buffered postings to the index.
    pub fn flush<S: WorkspaceStore>(&mut self, store: &mut S) -> Result<(), S::Error> {
        if self.0.is_empty() {
            Ok(())
        } else {
            index::append_postings(store, "", &std::mem::take(&mut self.0))
        }
    }
}

/// Returns each term's weight, from 1 to 99: the sum of BM25's term frequency component in the
/// title and in the other fields. The average lengths are constants, so that one asset's weights
/// never depend on another asset.
fn compute_term_weights(asset: IndexedContent) -> BTreeMap<String, u32> {
    let Some((asset_type, content)) = asset else { return BTreeMap::new() };
    let mut weights = BTreeMap::from([(format_type_term(asset_type), 1)]);
    for (texts, average_length, max_weight) in
        [(vec![get_title(content)], 4.0, 59.0), (list_searchable_texts(content), 300.0, 40.0)]
    {
        let (mut word_counts, mut term_counts) =
            (BTreeMap::<String, u32>::new(), BTreeMap::<String, u32>::new());
        for word in texts.into_iter().flat_map(tokenizer::tokenize_text) {
            *word_counts.entry(word.text).or_default() += 1;
        }
        for (word, count) in word_counts {
            *term_counts.entry(tokenizer::stem_word(&word)).or_default() += count;
        }
        let length_norm =
            1.2 * (0.25 + 0.75 * term_counts.values().sum::<u32>() as f32 / average_length);
        for (term, count) in term_counts {
            *weights.entry(term).or_default() +=
                (max_weight * count as f32 / (count as f32 + length_norm)).ceil() as u32;
        }
    }
    weights
}

/// Returns the searchable strings other than the title. The author kind is excluded, because the
/// query "AI" would otherwise match nearly every page.
fn list_searchable_texts(content: &Content) -> Vec<&str> {
    let values = content
        .iter()
        .filter(|(name, _)| *name != TITLE_FIELD && *name != AUTHOR_KIND_FIELD)
        .map(|(_, value)| value);
    let items = values
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    items.filter_map(Value::as_str).filter(|text| !is_timestamp(text)).collect()
}

/// Returns the term that indexes assets by type. No token contains `#`, so it cannot collide with a
/// word.
fn format_type_term(asset_type: &str) -> String {
    format!("#{asset_type}")
}

fn format_document_key(document_number: u32) -> String {
    format!("number/{document_number}")
}
