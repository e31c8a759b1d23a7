//! Storage partitions, which share one table in Spin's SQLite database.

use crate::host::read_clock;
use doorward_policy::{Policy, Timestamp};
use doorward_server::InternalError;
use doorward_store::Row;
use doorward_store::sql::{self, RowLocation, SqlParameter, SqlRowStore, SqliteConnection};
use spin_sdk::sqlite::wit::sqlite::{self, Error, RowResult, Value};
use std::cell::Cell;

/// Holds the instance's connection between transactions.
#[derive(Default)]
pub struct Database(Cell<Option<Connection>>);

struct Connection(sqlite::Connection);

impl Database {
    /// Executes a serialized `command` in `partition`, and returns its serialized output.
    ///
    /// Spin's blocking calls keep the instance from running anything else until the command ends.
    /// `BEGIN IMMEDIATE` acquires the write lock first, which excludes other instances and
    /// processes.
    pub fn execute_command(
        &self,
        policy: &Policy,
        partition: &str,
        command: &str,
    ) -> Result<String, InternalError> {
        let connection = self.0.take().map_or_else(Connection::open, Ok)?;
        connection.execute_statement("BEGIN IMMEDIATE", &[])?;
        let result = doorward_store::execute_message(
            &mut SqlRowStore { database: &connection, partition },
            policy,
            read_clock(),
            command,
        );
        // If this statement fails, the connection is dropped, which rolls the transaction back.
        connection.execute_statement(if result.is_ok() { "COMMIT" } else { "ROLLBACK" }, &[])?;
        self.0.set(Some(connection));
        Ok(result?.output)
    }

    /// Returns whether Spin keeps the database in memory, where each connection has its own copy.
    /// A database that fails to open, or rejects the pragma as a libSQL server may, is not in memory.
    pub fn is_in_memory(&self) -> bool {
        let Ok(connection) = self.0.take().map_or_else(Connection::open, Ok) else { return false };
        let result = connection.0.execute("PRAGMA journal_mode", &[]);
        self.0.set(Some(connection));
        result.is_ok_and(|result| result.rows.iter().any(|row| row.get(0) == Some("memory")))
    }
}

impl Connection {
    fn open() -> Result<Self, InternalError> {
        let connection = Self(sqlite::Connection::open("default").map_err(convert_sqlite_error)?);
        // WAL is only an optimization, so an error is ignored. The pragma fails on a libSQL server,
        // and while another process is changing the journal mode.
        connection.execute_statement("PRAGMA journal_mode = WAL", &[]).ok();
        sql::initialize_database(&connection)?;
        Ok(connection)
    }

    fn query_rows(
        &self,
        statement: &str,
        parameters: &[SqlParameter],
    ) -> Result<Vec<RowResult>, InternalError> {
        let parameters = parameters.iter().map(|parameter| match *parameter {
            SqlParameter::Text(text) => Value::Text(text.into()),
            SqlParameter::Integer(integer) => {
                integer.map_or(Value::Null, |integer| Value::Integer(integer.cast_signed()))
            }
        });
        let result = self.0.execute(statement, &parameters.collect::<Vec<_>>());
        Ok(result.map_err(convert_sqlite_error)?.rows)
    }
}

impl SqliteConnection for Connection {
    fn execute_statement(
        &self,
        statement: &str,
        parameters: &[SqlParameter],
    ) -> Result<Vec<(String, Row)>, InternalError> {
        let convert_row = |row: RowResult| {
            let expires_at = row.get(2).map(Timestamp::from_millis);
            (get_text(&row, 0), Row { value: get_text(&row, 1), expires_at })
        };
        Ok(self.query_rows(statement, parameters)?.into_iter().map(convert_row).collect())
    }

    fn select_locations(
        &self,
        statement: &str,
        parameters: &[SqlParameter],
    ) -> Result<Vec<RowLocation>, InternalError> {
        let convert_row =
            |row| RowLocation { partition: get_text(&row, 0), key: get_text(&row, 1) };
        Ok(self.query_rows(statement, parameters)?.into_iter().map(convert_row).collect())
    }
}

fn get_text(row: &RowResult, column_index: usize) -> String {
    row.get::<&str>(column_index).unwrap_or_default().to_owned()
}

/// Spin reports both a lock timeout and a lost connection as `Error::Io`, so that is transient.
fn convert_sqlite_error(error: Error) -> InternalError {
    if matches!(error, Error::Io(_)) {
        InternalError::transient(error)
    } else {
        InternalError::new(error)
    }
}
