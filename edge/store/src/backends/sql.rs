//! Partitions as rows of one SQLite table. A host supplies only the means to run a statement.

use crate::engine::{FORMAT_VERSION, InternalError, Row, RowStore, create_format_error};
use doorward_policy::Timestamp;
use std::ops::Range;

const SCHEMA: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS records (
        cell TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, expires INTEGER,
        PRIMARY KEY (cell, key)
    ) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires) WHERE expires IS NOT NULL",
];

/// A value for one `?` in a statement.
pub enum SqlParameter<'a> {
    /// A `TEXT` value.
    Text(&'a str),
    /// An `INTEGER`, or `NULL` for `None`. Every value fits in a double, which is how Cloudflare
    /// passes it.
    Integer(Option<u64>),
}

/// The primary key of a row in the table `records`.
pub struct RowLocation {
    /// The column `cell`.
    pub partition: String,
    /// The column `key`.
    pub key: String,
}

/// A host's connection to an SQLite database.
pub trait SqliteConnection {
    /// Runs one statement. If it selects anything, the columns are `key`, `value` and `expires`.
    fn execute_statement(
        &self,
        statement: &str,
        parameters: &[SqlParameter],
    ) -> Result<Vec<(String, Row)>, InternalError>;

    /// Runs one statement that selects the columns `cell` and `key`.
    fn select_locations(
        &self,
        statement: &str,
        parameters: &[SqlParameter],
    ) -> Result<Vec<RowLocation>, InternalError>;
}

/// Creates the table if it is absent, and rejects a database that a later version has migrated.
///
/// Such a version writes a format marker before it changes anything else, so that this version can
/// neither misread nor overwrite the data. Without a marker, the format is 1.
pub fn initialize_database(database: &dyn SqliteConnection) -> Result<(), InternalError> {
    SCHEMA.iter().try_for_each(|statement| database.execute_statement(statement, &[]).map(drop))?;
    match (SqlRowStore { database, partition: "database" }).get_row("format")? {
        Some(marker) if marker.value != FORMAT_VERSION => {
            Err(create_format_error("the database", &marker.value))
        }
        _ => Ok(()),
    }
}

/// Returns the earliest expiry of any row in any partition of `database`.
pub fn get_next_expiry(
    database: &dyn SqliteConnection,
) -> Result<Option<Timestamp>, InternalError> {
    let rows = database.execute_statement(
        "SELECT key, value, expires FROM records WHERE expires IS NOT NULL ORDER BY expires LIMIT 1",
        &[],
    )?;
    Ok(rows.first().and_then(|(_, row)| row.expires_at))
}

/// The rows of one partition in an SQLite database.
pub struct SqlRowStore<'a> {
    /// The connection, on which the host has opened a transaction.
    pub database: &'a dyn SqliteConnection,
    /// The value of the column `cell`, which separates the partitions that share the database.
    pub partition: &'a str,
}

impl RowStore for SqlRowStore<'_> {
    fn get_row(&mut self, key: &str) -> Result<Option<Row>, InternalError> {
        let statement = "SELECT key, value, expires FROM records WHERE cell = ? AND key = ?";
        Ok(self
            .database
            .execute_statement(
                statement,
                &[SqlParameter::Text(self.partition), SqlParameter::Text(key)],
            )?
            .pop()
            .map(|(_, row)| row))
    }

    fn scan_rows(
        &mut self,
        keys: Range<&str>,
        now: Timestamp,
        limit: u32,
    ) -> Result<Vec<(String, Row)>, InternalError> {
        use SqlParameter::{Integer, Text};
        let statement = "SELECT key, value, expires FROM records
            WHERE cell = ? AND key >= ? AND key < ? AND coalesce(expires > ?, TRUE) ORDER BY key LIMIT ?";
        let (now, limit) = (Integer(Some(now.as_millis())), Integer(Some(limit.into())));
        self.database.execute_statement(
            statement,
            &[Text(self.partition), Text(keys.start), Text(keys.end), now, limit],
        )
    }

    fn put_row(&mut self, key: &str, row: Row) -> Result<(), InternalError> {
        use SqlParameter::{Integer, Text};
        let statement = "INSERT INTO records (cell, key, value, expires) VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET value = excluded.value, expires = excluded.expires";
        let expires_at = Integer(row.expires_at.map(Timestamp::as_millis));
        self.database
            .execute_statement(
                statement,
                &[Text(self.partition), Text(key), Text(&row.value), expires_at],
            )
            .map(drop)
    }

    fn delete_row(&mut self, key: &str) -> Result<(), InternalError> {
        let statement = "DELETE FROM records WHERE cell = ? AND key = ?";
        self.database
            .execute_statement(
                statement,
                &[SqlParameter::Text(self.partition), SqlParameter::Text(key)],
            )
            .map(drop)
    }

    /// Deletes from every partition in the database, so that a partition that receives no command
    /// is cleaned too.
    fn delete_expired_rows(&mut self, now: Timestamp, limit: u32) -> Result<(), InternalError> {
        // A single `DELETE` with `(cell, key) IN (...)` makes workerd's SQLite scan the whole
        // table.
        let statement = "SELECT cell, key FROM records WHERE expires <= ? ORDER BY expires LIMIT ?";
        let parameters = [
            SqlParameter::Integer(Some(now.as_millis())),
            SqlParameter::Integer(Some(limit.into())),
        ];
        for RowLocation { partition, key } in
            self.database.select_locations(statement, &parameters)?
        {
            SqlRowStore { database: self.database, partition: &partition }.delete_row(&key)?;
        }
        Ok(())
    }
}
