//! An in-memory partition, for tests.

use crate::engine::{InternalError, Row, RowStore};
use doorward_policy::Timestamp;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;

/// A partition that keeps its rows in a map, and counts the accesses for which a platform charges.
#[derive(Clone, Debug, Default)]
pub struct MemoryPartition {
    /// All rows by key, including those that have expired.
    pub rows: BTreeMap<String, Row>,
    /// The number of rows that have been read. A lookup that finds nothing counts as one.
    pub read_count: usize,
    /// The number of rows that have been written or deleted.
    pub write_count: usize,
    /// The tables in which a read has found a row.
    pub tables_read: BTreeSet<String>,
    /// The row that each write of the open transaction replaced.
    undo_log: Vec<(String, Option<Row>)>,
}

impl MemoryPartition {
    /// Runs `operation`, and rolls back its writes if it fails.
    pub fn run_transaction<T>(
        &mut self,
        operation: impl FnOnce(&mut dyn RowStore) -> Result<T, InternalError>,
    ) -> Result<T, InternalError> {
        let result = operation(self);
        let undo_log = mem::take(&mut self.undo_log);
        if result.is_err() {
            for (key, row) in undo_log.into_iter().rev() {
                self.replace_row(key, row);
            }
        }
        result
    }

    fn record_table_read(&mut self, key: &str) {
        self.tables_read.extend(key.split('/').next().map(String::from));
    }

    fn replace_row(&mut self, key: String, row: Option<Row>) -> Option<Row> {
        match row {
            Some(row) => self.rows.insert(key, row),
            None => self.rows.remove(&key),
        }
    }

    fn write_row(&mut self, key: &str, row: Option<Row>) -> Result<(), InternalError> {
        let previous_row = self.replace_row(key.into(), row);
        self.undo_log.push((key.into(), previous_row));
        self.write_count += 1;
        Ok(())
    }
}

impl RowStore for MemoryPartition {
    fn get_row(&mut self, key: &str) -> Result<Option<Row>, InternalError> {
        self.read_count += 1;
        Ok(self.rows.get(key).cloned().inspect(|_| self.record_table_read(key)))
    }

    fn scan_rows(
        &mut self,
        keys: Range<&str>,
        now: Timestamp,
        limit: u32,
    ) -> Result<Vec<(String, Row)>, InternalError> {
        let rows =
            self.rows.range(keys.start.to_owned()..).take_while(|(key, _)| key.as_str() < keys.end);
        let live = rows.filter(|(_, row)| row.is_live(now)).take(limit as usize);
        let matching_rows: Vec<_> = live.map(|(key, row)| (key.clone(), row.clone())).collect();
        self.read_count += matching_rows.len().max(1);
        matching_rows.first().inspect(|(key, _)| self.record_table_read(key));
        Ok(matching_rows)
    }

    fn put_row(&mut self, key: &str, row: Row) -> Result<(), InternalError> {
        self.write_row(key, Some(row))
    }

    fn delete_row(&mut self, key: &str) -> Result<(), InternalError> {
        self.write_row(key, None)
    }

    fn delete_expired_rows(&mut self, now: Timestamp, limit: u32) -> Result<(), InternalError> {
        let expired = self.rows.extract_if(.., |_, row| !row.is_live(now));
        expired.take(limit as usize).for_each(drop);
        Ok(())
    }
}
