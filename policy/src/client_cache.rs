//! When a Client ID Metadata Document is cached, and what replaces one that cannot be fetched.

use crate::budget::Rate;
use crate::client::{DocumentUrl, FALLBACK_LIFETIME, MAX_STALE_AGE};
use crate::time::{Timestamp, duration_from_days};
use alloc::string::String;
use core::time::Duration;
use serde::{Deserialize, Serialize};

/// The limit on one user's cache writes that replace no cached document. The cache key is a
/// `client_id`, which the request chooses, so without a limit one user could create any number of
/// entries.
pub const NEW_ENTRIES_PER_USER: Rate = Rate { limit: 50, window: duration_from_days(1) };

/// A metadata document as it is stored in the cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CachedMetadata {
    /// The document's JSON. It is validated at each use, because the configuration may change.
    #[serde(rename = "text")]
    pub text: String,
    /// Until this time, the document is used without a fetch.
    #[serde(rename = "fresh_until")]
    pub fresh_until: Timestamp,
}

/// The cache entry for one `client_id`.
#[derive(Debug, PartialEq, Eq)]
pub enum CacheEntry {
    /// The cache has no entry.
    Missing,
    /// The publisher has removed the document, or replaced it with an invalid one.
    Withdrawn,
    /// The last valid document, or the shipped fallback.
    Document(CachedMetadata),
}

/// A value to store for a `client_id`.
#[derive(Debug, PartialEq, Eq)]
pub struct CacheWrite {
    /// `None` records that the document is withdrawn.
    pub value: Option<CachedMetadata>,
    /// How long the cache retains the value.
    pub lifetime: Duration,
    /// Whether [`NEW_ENTRIES_PER_USER`] applies. The replacement of a document is exempt, because
    /// skipping it would leave the superseded document in the cache.
    pub is_rate_limited: bool,
}

/// The document to use after a failed fetch.
#[derive(Debug, PartialEq, Eq)]
pub enum Substitute {
    /// The text of the cached document, which is no longer fresh.
    Stale(String),
    /// The text of the shipped fallback, and the write that postpones the next fetch.
    Fallback(String, CacheWrite),
}

impl CacheEntry {
    /// Converts the result of a cache read, whose value is a [`CacheWrite::value`].
    pub fn from_cached(cached: Option<Option<CachedMetadata>>) -> Self {
        cached.map_or(Self::Missing, |value| value.map_or(Self::Withdrawn, Self::Document))
    }

    /// Returns the document's text if it may be used at `now` without a fetch.
    pub fn get_fresh_text(&self, now: Timestamp) -> Option<&str> {
        match self {
            Self::Document(metadata) if now < metadata.fresh_until => Some(&metadata.text),
            _ => None,
        }
    }

    /// Returns the write that follows a response from the publisher. `valid_document` is `None` if
    /// the document is missing or invalid, which is recorded only if a cached or shipped document
    /// would otherwise be used in its place.
    pub fn plan_write(
        &self,
        url: &DocumentUrl,
        valid_document: Option<CachedMetadata>,
    ) -> Option<CacheWrite> {
        let has_document = matches!(self, Self::Document(_));
        let is_needed =
            valid_document.is_some() || has_document || url.get_fallback_document().is_some();
        is_needed.then_some(CacheWrite {
            value: valid_document,
            lifetime: MAX_STALE_AGE,
            is_rate_limited: !has_document,
        })
    }

    /// Returns the document to use while `url` cannot be fetched. A withdrawn one has no substitute.
    pub fn select_substitute(self, url: &DocumentUrl, now: Timestamp) -> Option<Substitute> {
        match self {
            Self::Document(metadata) => Some(Substitute::Stale(metadata.text)),
            Self::Withdrawn => None,
            Self::Missing => url.get_fallback_document().map(|text| {
                let lifetime = FALLBACK_LIFETIME;
                let value =
                    Some(CachedMetadata { text: text.clone(), fresh_until: now + lifetime });
                Substitute::Fallback(text, CacheWrite { value, lifetime, is_rate_limited: true })
            }),
        }
    }
}
