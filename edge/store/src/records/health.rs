//! The storage health check.

use crate::counters::FLOW_STARTS_FAMILY;
use crate::engine::{Command, InternalError, PartitionName, Transaction, commands};
use doorward_policy::budget::WindowCounter;
use serde::{Deserialize, Serialize};

commands!(CheckHealth);

/// Reads one row from a partition that anonymous callers use anyway, so that it creates no new one.
#[derive(Serialize, Deserialize)]
pub struct CheckHealth;

impl Command for CheckHealth {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_shard(FLOW_STARTS_FAMILY, 0)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        tx.get_record::<WindowCounter>("").map(drop)
    }
}
