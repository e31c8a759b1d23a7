//! A command that runs raw row operations, so that one suite can test the storage of every host.
//!
//! It exists only with the feature `cell-contract`, which no shipped build enables.

use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use doorward_policy::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

commands!(ExecuteScript);

impl Record for Value {
    const TABLE: &str = "contract";
}

/// Runs `steps` in one transaction, and returns one value for each.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Script")]
pub struct ExecuteScript {
    cell: String,
    steps: Vec<ScriptStep>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Step")]
enum ScriptStep {
    Get(String),
    /// Writes a key, a value and an optional expiry.
    Put(String, Value, Option<u64>),
    Delete(String),
    /// Returns the values under a prefix, up to a limit.
    Scan(String, u32),
    /// Adds one to a number, and returns the sum.
    Increment(String),
    /// Returns a row's expiry, even if it has passed, or `"absent"`.
    Expiry(String),
    /// Fails the transaction.
    Fail,
}

impl Command for ExecuteScript {
    type Output = Vec<Value>;
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName(format!("contract/{}", self.cell))
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Vec<Value>, InternalError> {
        let execute_step = |step| match step {
            ScriptStep::Get(key) => Ok(tx.get_record(key)?.unwrap_or_default()),
            ScriptStep::Put(key, value, expires_at) => {
                tx.put_record(key, &value, expires_at.map(Timestamp::from_millis)).map(Value::from)
            }
            ScriptStep::Delete(key) => tx.delete_record::<Value>(key).map(Value::from),
            ScriptStep::Scan(prefix, limit) => tx.scan_records(prefix, limit).map(Value::Array),
            ScriptStep::Increment(key) => {
                let sum = json!(
                    tx.get_record::<Value>(&key)?.and_then(|count| count.as_u64()).unwrap_or(0) + 1
                );
                tx.put_record(key, &sum, None).map(|()| sum)
            }
            ScriptStep::Expiry(key) => {
                Ok(tx.get_row::<Value>(key)?.map_or(json!("absent"), |row| json!(row.expires_at)))
            }
            ScriptStep::Fail => Err(InternalError::new("the script contains a `fail` step")),
        };
        self.steps.into_iter().map(execute_step).collect()
    }
}
