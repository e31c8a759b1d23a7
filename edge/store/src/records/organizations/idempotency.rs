//! Idempotency keys, for work that must happen once although its request may be repeated.

use crate::engine::{InternalError, Record, Transaction};
use crate::sessions;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct IdempotencyKey {}

impl Record for IdempotencyKey {
    const TABLE: &str = "done";
}

/// Returns whether `id` was already stored, and stores it if not. It is kept for as long as a
/// browser could submit the same form again.
pub fn check_and_insert_key(id: &str, tx: &mut Transaction) -> Result<bool, InternalError> {
    let is_duplicate = tx.get_record::<IdempotencyKey>(id)?.is_some();
    if !is_duplicate {
        tx.put_record(id, &IdempotencyKey {}, Some(tx.now + sessions::SESSION_LIFETIME))?;
    }
    Ok(is_duplicate)
}
