//! The values that an instance keeps between calls. Handles are never reused, so a stale handle is
//! always invalid.

use crate::response::RequestError;
use alloc::boxed::Box;
use alloc::rc::Rc;
use doorward_frame::SharedPreparedCredential;
use doorward_policy::Policy;
use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;

/// The limit on the total weight, in bytes. Exhausting memory traps, so a host that never frees its
/// handles gets an error well before that.
pub const MAX_TOTAL_WEIGHT: usize = 16 << 20;
/// The minimum weight of an entry, which accounts for its fixed overhead.
const MIN_WEIGHT: usize = 256;

/// The value that a handle refers to.
pub enum HandleValue {
    Policy(Rc<Policy>),
    Prepared(Box<SharedPreparedCredential>),
}

/// Maps handles to values, and limits their total size.
#[derive(Default)]
pub struct HandleTable {
    entries: HashMap<u64, (HandleValue, usize), FxBuildHasher>,
    /// Handles start at 1, so that 0 can represent a request without a handle.
    last_handle: u64,
    total_weight: usize,
}

impl HandleTable {
    pub const fn new() -> Self {
        Self { entries: HashMap::with_hasher(FxBuildHasher), last_handle: 0, total_weight: 0 }
    }

    /// Stores `value` and returns its handle. `weight` is the length of the request that created
    /// it.
    pub fn insert(&mut self, value: HandleValue, weight: usize) -> Result<u64, RequestError> {
        let weight = weight.max(MIN_WEIGHT);
        if self.total_weight + weight > MAX_TOTAL_WEIGHT {
            return Err(RequestError::Full);
        }
        self.total_weight += weight;
        self.last_handle += 1;
        self.entries.insert(self.last_handle, (value, weight));
        Ok(self.last_handle)
    }

    /// Frees `handle`. Freeing a policy also frees its prepared credentials, so that none applies
    /// outdated rules.
    pub fn free_handle(&mut self, handle: u64) -> Result<(), RequestError> {
        let (value, weight) = self.entries.remove(&handle).ok_or(RequestError::InvalidHandle)?;
        self.total_weight -= weight;
        if let HandleValue::Policy(policy) = value {
            self.entries.retain(|_, (value, weight)| {
                let is_dependent = matches!(value, HandleValue::Prepared(prepared) if Rc::ptr_eq(prepared.policy(), &policy));
                self.total_weight -= if is_dependent { *weight } else { 0 };
                !is_dependent
            });
        }
        Ok(())
    }

    pub fn get_policy(&self, handle: u64) -> Option<&Rc<Policy>> {
        match self.entries.get(&handle) {
            Some((HandleValue::Policy(policy), _)) => Some(policy),
            _ => None,
        }
    }

    pub fn get_prepared(&self, handle: u64) -> Option<&SharedPreparedCredential> {
        match self.entries.get(&handle) {
            Some((HandleValue::Prepared(prepared), _)) => Some(prepared),
            _ => None,
        }
    }
}
