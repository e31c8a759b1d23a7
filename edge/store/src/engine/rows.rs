//! The interface that a back end implements.

use super::InternalError;
use doorward_policy::Timestamp;
use std::ops::Range;

/// The value and the expiry that are stored under one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The format version, a space, and the record's JSON.
    pub value: String,
    /// From this time on, the row counts as absent, whether or not it has been deleted.
    pub expires_at: Option<Timestamp>,
}

impl Row {
    /// Returns whether the row has not expired at `now`.
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|expires_at| now < expires_at)
    }
}

/// The rows of one partition, inside a transaction that the host holds open.
pub trait RowStore {
    /// Returns the row at `key`, even if it has expired.
    fn get_row(&mut self, key: &str) -> Result<Option<Row>, InternalError>;

    /// Returns the first `limit` rows in `keys` that are live at `now`, in key order.
    fn scan_rows(
        &mut self,
        keys: Range<&str>,
        now: Timestamp,
        limit: u32,
    ) -> Result<Vec<(String, Row)>, InternalError>;

    /// Inserts `row` at `key`, or replaces the row that is there.
    fn put_row(&mut self, key: &str, row: Row) -> Result<(), InternalError>;

    /// Deletes the row at `key`, if there is one.
    fn delete_row(&mut self, key: &str) -> Result<(), InternalError>;

    /// Deletes up to `limit` rows that have expired at `now`.
    fn delete_expired_rows(&mut self, now: Timestamp, limit: u32) -> Result<(), InternalError>;
}
