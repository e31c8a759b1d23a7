//! The `spin:sqlite` interface, backed by `rusqlite`.

use crate::guest::Guest;
use rusqlite::types::Value as SqliteValue;
use rusqlite::{Connection, params_from_iter};
use tokio::task::block_in_place;
use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, LinkerInstance, Lower, Resource};

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the type must have every variant of the WIT type")]
enum Error {
    #[component(name = "no-such-database")]
    NoSuchDatabase,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "invalid-connection")]
    InvalidConnection,
    #[component(name = "database-full")]
    DatabaseFull,
    #[component(name = "io")]
    Io(String),
}

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
enum Value {
    #[component(name = "integer")]
    Integer(i64),
    #[component(name = "real")]
    Real(f64),
    #[component(name = "text")]
    Text(String),
    #[component(name = "blob")]
    Blob(Vec<u8>),
    #[component(name = "null")]
    Null,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Row {
    values: Vec<Value>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Rows {
    columns: Vec<String>,
    rows: Vec<Row>,
}

/// Defines `open` and `execute` in `interface`.
pub fn define_interface(interface: &mut LinkerInstance<Guest>) -> Result<()> {
    super::define_resource::<Connection>(interface, "connection")?;
    interface.func_wrap("[static]connection.open", |mut guest, (name,): (String,)| {
        Ok((open_connection(guest.data_mut(), &name),))
    })?;
    interface.func_wrap(
        "[method]connection.execute",
        |guest, (connection, statement, parameters): (Resource<Connection>, String, Vec<Value>)| {
            let connection = guest.data().table.get(&connection)?;
            // The statement may wait for a lock that another instance on this thread holds.
            Ok((block_in_place(|| execute_statement(connection, &statement, parameters))
                .map_err(to_io_error),))
        },
    )
}

/// As in Spin, each call makes a new connection to the same file, or a new in-memory database.
fn open_connection(guest: &mut Guest, name: &String) -> Result<Resource<Connection>, Error> {
    if !guest.shared.app.sqlite_databases.contains(name) {
        return Err(Error::AccessDenied);
    }
    let connection = match &guest.shared.state_directory {
        Some(directory) => Connection::open(directory.join("sqlite_db.db")),
        None => Connection::open_in_memory(),
    };
    guest.table.push(connection.map_err(to_io_error)?).map_err(to_io_error)
}

fn execute_statement(
    connection: &Connection,
    statement: &str,
    parameters: Vec<Value>,
) -> rusqlite::Result<Rows> {
    let mut statement = connection.prepare_cached(statement)?;
    let columns: Vec<String> = statement.column_names().map(String::from).collect();
    let parameters = params_from_iter(parameters.into_iter().map(SqliteValue::from));
    let read_row = |row: &rusqlite::Row| {
        (0..columns.len())
            .map(|column| row.get::<_, SqliteValue>(column).map(Value::from))
            .collect()
    };
    let rows = statement
        .query_map(parameters, |row| read_row(row))
        .and_then(|rows| rows.map(|values| Ok(Row { values: values? })).collect())?;
    Ok(Rows { columns, rows })
}

fn to_io_error(error: impl ToString) -> Error {
    Error::Io(error.to_string())
}

macro_rules! impl_value_conversion {
    ($from:ident => $to:ident) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value {
                    $from::Integer(number) => Self::Integer(number),
                    $from::Real(number) => Self::Real(number),
                    $from::Text(text) => Self::Text(text),
                    $from::Blob(bytes) => Self::Blob(bytes),
                    $from::Null => Self::Null,
                }
            }
        }
    };
}

impl_value_conversion!(Value => SqliteValue);
impl_value_conversion!(SqliteValue => Value);
