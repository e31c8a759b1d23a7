//! A storage partition, implemented as one Durable Object and its SQLite database.

use crate::host::read_clock;
use crate::platform::{self, Storage};
use crate::{convert_js_error, get_instance};
use doorward_policy::budget::MINUTE;
use doorward_policy::{Policy, Timestamp};
use doorward_server::InternalError;
use doorward_store::row_cache::{CacheGeneration, CachedRowStore, RowCache};
use doorward_store::sql::{self, RowLocation, SqlParameter, SqlRowStore, SqliteConnection};
use doorward_store::{ExecutionResult, Row, RowStore};
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use wasm_bindgen::prelude::*;

/// If more expired rows remain after an alarm, the next alarm is scheduled immediately.
const MAX_SWEPT_ROWS_PER_ALARM: u32 = 1000;

thread_local! {
    static ROW_CACHE: RefCell<RowCache> = RefCell::default();
}

/// The state of the Durable Object class `Cell`. Its methods are synchronous, so commands never
/// interleave.
#[wasm_bindgen]
pub struct Partition {
    storage: Storage,
    database: Database,
    cache_generation: CacheGeneration,
    /// The time of the alarm that this instance has set, if any.
    alarm_time: Option<Timestamp>,
}

#[wasm_bindgen]
impl Partition {
    /// Opens the partition in `storage`, and creates its table if it is missing.
    #[wasm_bindgen(constructor)]
    pub fn new(storage: Storage) -> Result<Partition, JsError> {
        let database = Database(storage.sql());
        sql::initialize_database(&database)?;
        Ok(Self {
            storage,
            database,
            cache_generation: ROW_CACHE.with_borrow_mut(RowCache::create_generation),
            alarm_time: None,
        })
    }

    /// Executes a serialized `command` in a transaction, and returns its serialized output. An
    /// error invalidates this partition's cached rows, because the transaction was rolled back.
    pub fn run_command(&mut self, command: &str) -> Result<String, JsValue> {
        let instance = get_instance()?;
        let service =
            instance.service.as_ref().map_err(|error| JsError::new(&error.to_string()))?;
        let result = ROW_CACHE.with_borrow_mut(|row_cache| {
            self.execute_in_transaction(row_cache, service.policy(), command)
        });
        let ExecutionResult { output, first_expiry } = result
            .inspect_err(|_| {
                self.cache_generation = ROW_CACHE.with_borrow_mut(RowCache::create_generation)
            })
            .map_err(JsError::from)?;
        if first_expiry.is_some_and(|expiry| {
            self.alarm_time.is_none_or(|alarm_time| expiry.next_multiple_of(MINUTE) < alarm_time)
        }) && let Err(error) = self.schedule_sweep()
        {
            // The command has committed, so its output must still be returned.
            platform::log_sweep_error(&error.to_string());
        }
        Ok(output)
    }

    /// Deletes expired rows, so that they are removed even if the partition receives no command.
    pub fn handle_alarm(&mut self) -> Result<(), JsError> {
        self.alarm_time = None;
        self.database.as_rows().delete_expired_rows(read_clock(), MAX_SWEPT_ROWS_PER_ALARM)?;
        Ok(self.schedule_sweep()?)
    }
}

impl Partition {
    fn execute_in_transaction(
        &self,
        row_cache: &mut RowCache,
        policy: &Policy,
        command: &str,
    ) -> Result<ExecutionResult, InternalError> {
        let (mut output, now) = (None, read_clock());
        let mut rows = CachedRowStore {
            cache: row_cache,
            generation: self.cache_generation,
            rows: self.database.as_rows(),
            now,
        };
        let mut transaction = || {
            output = Some(
                doorward_store::execute_message(&mut rows, policy, now, command)
                    .map_err(JsError::from)?,
            );
            Ok(())
        };
        self.storage.transaction_sync(&mut transaction).map_err(convert_js_error)?;
        output.ok_or_else(|| InternalError::new("transactionSync did not call its callback"))
    }

    /// Sets the alarm for the earliest expiry, rounded up to a whole minute because each `setAlarm`
    /// call is billed as a row write.
    fn schedule_sweep(&mut self) -> Result<(), InternalError> {
        let alarm_time =
            sql::get_next_expiry(&self.database)?.map(|expiry| expiry.next_multiple_of(MINUTE));
        if let Some(alarm_time) =
            alarm_time.filter(|alarm_time| self.alarm_time != Some(*alarm_time))
        {
            platform::set_alarm(&self.storage, alarm_time.max(read_clock()).as_millis() as f64);
            self.alarm_time = Some(alarm_time);
        }
        Ok(())
    }
}

struct Database(JsValue);

impl Database {
    fn as_rows(&self) -> SqlRowStore<'_> {
        SqlRowStore { database: self, partition: "" }
    }

    fn query_rows<T: DeserializeOwned>(
        &self,
        statement: &str,
        parameters: &[SqlParameter],
    ) -> Result<Vec<T>, InternalError> {
        let parameters = parameters.iter().map(|parameter| match *parameter {
            SqlParameter::Text(text) => text.into(),
            SqlParameter::Integer(integer) => {
                integer.map_or(JsValue::NULL, |integer| JsValue::from(integer as f64))
            }
        });
        let Some(json) = platform::run_sql(&self.0, statement, &parameters.collect())
            .map_err(convert_js_error)?
        else {
            return Ok(Vec::new());
        };
        serde_json::from_str(&json).map_err(InternalError::new)
    }
}

impl SqliteConnection for Database {
    fn execute_statement(
        &self,
        statement: &str,
        parameters: &[SqlParameter],
    ) -> Result<Vec<(String, Row)>, InternalError> {
        let rows = self.query_rows(statement, parameters)?.into_iter();
        Ok(rows.map(|(key, value, expires_at)| (key, Row { value, expires_at })).collect())
    }

    fn select_locations(
        &self,
        statement: &str,
        parameters: &[SqlParameter],
    ) -> Result<Vec<RowLocation>, InternalError> {
        let rows = self.query_rows(statement, parameters)?.into_iter();
        Ok(rows.map(|(partition, key)| RowLocation { partition, key }).collect())
    }
}
