//! An LRU cache of rows. It is correct only on a host where a single instance owns each partition.

use crate::engine::{InternalError, Row, RowStore};
use doorward_policy::Timestamp;
use lru::LruCache;
use std::num::NonZeroUsize;
use std::ops::Range;

/// The capacity of a [`RowCache`], which all of its partitions share.
const MAX_ROWS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);
/// The maximum size of a cached row's key and value, in bytes.
const MAX_ROW_SIZE: usize = 2048;

/// The recently read rows of all partitions in one instance.
pub struct RowCache {
    rows: LruCache<(CacheGeneration, String), Row>,
    generation_count: u64,
}

/// Identifies one partition's entries in the cache. A partition needs a new generation when it
/// starts, and after each rollback.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CacheGeneration(u64);

impl RowCache {
    /// Returns a generation that has no entries yet.
    pub fn create_generation(&mut self) -> CacheGeneration {
        self.generation_count += 1;
        CacheGeneration(self.generation_count)
    }
}

impl Default for RowCache {
    fn default() -> Self {
        Self { rows: LruCache::sparse(MAX_ROWS), generation_count: 0 }
    }
}

/// A read-through cache in front of `rows`.
pub struct CachedRowStore<'a, R> {
    /// The cache, which other partitions may share.
    pub cache: &'a mut RowCache,
    /// The current generation of this partition.
    pub generation: CacheGeneration,
    /// The underlying storage.
    pub rows: R,
    /// The time of the transaction.
    pub now: Timestamp,
}

impl<R: RowStore> RowStore for CachedRowStore<'_, R> {
    /// Ignores a cached row that has expired, because it may have been deleted from storage.
    fn get_row(&mut self, key: &str) -> Result<Option<Row>, InternalError> {
        let cache_key = (self.generation, key.to_owned());
        if let Some(row) = self.cache.rows.get(&cache_key).filter(|row| row.is_live(self.now)) {
            return Ok(Some(row.clone()));
        }
        let row = self.rows.get_row(key)?;
        if let Some(row) = row.as_ref().filter(|row| key.len() + row.value.len() <= MAX_ROW_SIZE) {
            self.cache.rows.put(cache_key, row.clone());
        }
        Ok(row)
    }

    fn scan_rows(
        &mut self,
        keys: Range<&str>,
        now: Timestamp,
        limit: u32,
    ) -> Result<Vec<(String, Row)>, InternalError> {
        self.rows.scan_rows(keys, now, limit)
    }

    fn put_row(&mut self, key: &str, row: Row) -> Result<(), InternalError> {
        self.cache.rows.pop(&(self.generation, key.into()));
        self.rows.put_row(key, row)
    }

    fn delete_row(&mut self, key: &str) -> Result<(), InternalError> {
        self.cache.rows.pop(&(self.generation, key.into()));
        self.rows.delete_row(key)
    }

    fn delete_expired_rows(&mut self, now: Timestamp, limit: u32) -> Result<(), InternalError> {
        self.rows.delete_expired_rows(now, limit)
    }
}
