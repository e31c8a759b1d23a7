//! The partition's record of how long its leases last.

use super::{InternalError, Record, Transaction};
use doorward_policy::lease::LeaseSettings;

impl Record for LeaseSettings {
    const TABLE: &str = "lease_term";
}

/// Returns the partition's lease settings, after updating them to the configured duration.
pub fn sync_lease_settings(tx: &mut Transaction) -> Result<LeaseSettings, InternalError> {
    let stored: LeaseSettings = tx.get_record("")?.unwrap_or_default();
    let settings = stored.with_duration(tx.policy.limits.lease_ms, tx.now);
    if settings != stored {
        tx.put_record("", &settings, None)?;
    }
    Ok(settings)
}
