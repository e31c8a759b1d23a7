//! Rate limit counters for callers that have no credential.

use crate::engine::{
    Command, InternalError, PartitionName, Record, Transaction, commands, compute_shard,
};
use doorward_policy::Timestamp;
use doorward_policy::budget::{Rate, RateLimitError, WindowCounter};
use serde::{Deserialize, Serialize};

commands!(IncrementCounters, DecrementCounters);

impl Record for WindowCounter {
    const TABLE: &str = "meter";
}

/// The family of partitions that count the flows that anonymous callers start, and that store the
/// clients that they register.
pub const FLOW_STARTS_FAMILY: &str = "starts";

/// Increments all of `counters`, or none if one is at its limit. Returns the time of the increment.
#[derive(Clone, Serialize, Deserialize)]
pub struct IncrementCounters {
    /// The key and the rate of each counter. The first key selects the partition, and starts with
    /// its family and a slash.
    pub counters: Vec<(String, Rate)>,
}

impl IncrementCounters {
    fn get_first_key(&self) -> &str {
        self.counters.first().map_or("", |(key, _)| key)
    }

    /// Returns the index of the shard that stores the counters.
    pub fn get_shard(&self) -> u8 {
        compute_shard(self.get_first_key())
    }
}

impl Command for IncrementCounters {
    type Output = Result<Timestamp, RateLimitError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_shard(
            self.get_first_key().split('/').next().unwrap_or_default(),
            self.get_shard(),
        )
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let mut incremented = Vec::new();
        for (key, rate) in &self.counters {
            let mut counter: WindowCounter = tx.get_record(key)?.unwrap_or_default();
            if let Err(error) = counter.try_charge(*rate, 1, tx.now) {
                return Ok(Err(error));
            }
            incremented.push((key, counter));
        }
        for (key, counter) in incremented {
            tx.put_record(key, &counter, Some(counter.resets_at()))?;
        }
        Ok(Ok(tx.now))
    }
}

/// Reverses an [`IncrementCounters`], in each counter whose window has not ended since.
#[derive(Serialize, Deserialize)]
pub struct DecrementCounters {
    /// The command to reverse.
    pub increment: IncrementCounters,
    /// The output of that command.
    pub incremented_at: Timestamp,
}

impl Command for DecrementCounters {
    type Output = ();
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        self.increment.get_partition()
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        for (key, rate) in self.increment.counters {
            if let Some(mut counter) = tx.get_record::<WindowCounter>(&key)? {
                counter.refund_charge(rate, self.incremented_at);
                tx.put_record(&key, &counter, Some(counter.resets_at()))?;
            }
        }
        Ok(())
    }
}
