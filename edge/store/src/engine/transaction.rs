//! Typed, versioned records on top of a host's rows.

use super::{InternalError, Row, RowStore, codec};
use doorward_policy::{Policy, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fmt::Display;

/// The version of the stored format. A stored value is this version, a space, and JSON.
pub const FORMAT_VERSION: &str = "1";

/// A type that is stored. The key of a record is `TABLE/id`.
pub trait Record: Serialize + DeserializeOwned {
    /// The first segment of the key. It is part of the stored format.
    const TABLE: &str;
}

/// One page of a list.
#[derive(Serialize, Deserialize)]
pub struct Page<T> {
    /// The items on this page, in the order of the list.
    pub items: Vec<T>,
    /// The cursor of the following page, or `None` on the last page.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// Maps each item with `load_item`, and omits those for which it returns `None`.
    pub fn load_items<U>(
        self,
        load_item: impl FnMut(T) -> Result<Option<U>, InternalError>,
    ) -> Result<Page<U>, InternalError> {
        let items = self.items.into_iter().map(load_item).filter_map(Result::transpose);
        Ok(Page { items: items.collect::<Result<_, _>>()?, next_cursor: self.next_cursor })
    }
}

/// A command's access to the records of its partition.
pub struct Transaction<'a> {
    /// The configuration under which the command runs.
    pub policy: &'a Policy,
    /// The partition's time, which is constant during the transaction.
    pub now: Timestamp,
    rows: &'a mut dyn RowStore,
    first_expiry: Option<Timestamp>,
}

impl<'a> Transaction<'a> {
    /// Wraps `rows`, on which the host has opened a transaction.
    pub fn new(rows: &'a mut dyn RowStore, policy: &'a Policy, now: Timestamp) -> Self {
        Self { policy, now, rows, first_expiry: None }
    }

    /// Returns the earliest expiry of the rows that have been written.
    pub fn first_expiry(&self) -> Option<Timestamp> {
        self.first_expiry
    }

    /// Returns the record with `id`, unless it has expired.
    pub fn get_record<R: Record>(&mut self, id: impl Display) -> Result<Option<R>, InternalError> {
        self.get_row::<R>(id)?
            .filter(|row| row.is_live(self.now))
            .map(|row| decode_record(&row))
            .transpose()
    }

    /// Returns the row of the record with `id`, even if it has expired.
    pub fn get_row<R: Record>(&mut self, id: impl Display) -> Result<Option<Row>, InternalError> {
        self.rows.get_row(&format_key::<R>(id))
    }

    /// Returns up to `limit` records whose ids start with `prefix`.
    pub fn scan_records<R: Record>(
        &mut self,
        prefix: impl Display,
        limit: u32,
    ) -> Result<Vec<R>, InternalError> {
        Ok(self.scan_entries(prefix, "", limit)?.into_iter().map(|(_, record)| record).collect())
    }

    /// Returns up to `limit` records whose ids start with `prefix`, beginning at the id `prefix` +
    /// `start_suffix`. Each is paired with the part of its id after `prefix`.
    pub fn scan_entries<R: Record>(
        &mut self,
        prefix: impl Display,
        start_suffix: &str,
        limit: u32,
    ) -> Result<Vec<(String, R)>, InternalError> {
        let prefix = format_key::<R>(prefix);
        let (start, end) = (format!("{prefix}{start_suffix}"), format!("{prefix}{}", char::MAX));
        let rows = self.rows.scan_rows(&start..&end, self.now, limit)?.into_iter();
        rows.map(|(key, row)| {
            Ok((key.get(prefix.len()..).unwrap_or_default().into(), decode_record(&row)?))
        })
        .collect()
    }

    /// Returns `page_size` records from `cursor`, which is empty for the first page.
    pub fn scan_page<R: Record>(
        &mut self,
        prefix: impl Display,
        cursor: &str,
        page_size: u32,
    ) -> Result<Page<R>, InternalError> {
        let mut entries = self.scan_entries(prefix, cursor, page_size + 1)?.into_iter();
        let items = entries.by_ref().take(page_size as usize).map(|(_, record)| record).collect();
        Ok(Page { items, next_cursor: entries.next().map(|(suffix, _)| suffix) })
    }

    /// Inserts or replaces the record with `id`. With `expires_at` of `None`, it never expires.
    pub fn put_record<R: Record>(
        &mut self,
        id: impl Display,
        record: &R,
        expires_at: Option<Timestamp>,
    ) -> Result<(), InternalError> {
        self.first_expiry = self.first_expiry.into_iter().chain(expires_at).min();
        let value = codec::encode_prefixed(&[FORMAT_VERSION], record)?;
        self.rows.put_row(&format_key::<R>(id), Row { value, expires_at })
    }

    /// Deletes the record with `id`, if there is one.
    pub fn delete_record<R: Record>(&mut self, id: impl Display) -> Result<(), InternalError> {
        self.rows.delete_row(&format_key::<R>(id))
    }

    /// Deletes up to `limit` live rows of any table, and returns whether more may remain. It reads
    /// them in small batches, because each row may be large.
    pub fn delete_all_rows(&mut self, limit: u32) -> Result<bool, InternalError> {
        const BATCH_SIZE: u32 = 16;
        for _ in 0..limit.div_ceil(BATCH_SIZE) {
            let rows = self.rows.scan_rows(""..&char::MAX.to_string(), self.now, BATCH_SIZE)?;
            if rows.is_empty() {
                return Ok(false);
            }
            rows.iter().try_for_each(|(key, _)| self.rows.delete_row(key))?;
        }
        Ok(true)
    }
}

/// Encodes `number` so that greater numbers sort first, for lists that start with the newest item.
pub fn encode_descending(number: u64) -> String {
    format!("{:016x}", u64::MAX - number)
}

fn format_key<R: Record>(id: impl Display) -> String {
    #[cfg(feature = "reflection")]
    crate::reflection::register_record::<R>();
    format!("{}/{id}", R::TABLE)
}

fn decode_record<R: Record>(row: &Row) -> Result<R, InternalError> {
    match row.value.split_once(' ').unwrap_or_default() {
        (FORMAT_VERSION, text) => codec::decode_json(R::TABLE, text),
        (format, _) => Err(create_format_error(&format!("a {} record", R::TABLE), format)),
    }
}

/// Returns the error for `subject`, which a later version stored in `format`.
pub fn create_format_error(subject: &str, format: &str) -> InternalError {
    InternalError::new(format!(
        "{subject} has format {format:.8}, and this version reads format {FORMAT_VERSION}; deploy a newer version"
    ))
}
