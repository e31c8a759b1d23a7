//! Limits the storage trips of rejected calls, which no budget limits.

use super::{LeaseCache, MAX_ENTRIES};
use doorward_policy::Timestamp;
use doorward_policy::budget::{MINUTE, RateLimitError};
use doorward_policy::id::CredentialId;
use doorward_policy::lease::RejectedTripCounter;
use doorward_store::authorization::AuthorizeError;
use lru::LruCache;
use std::cell::RefCell;
use std::time::Duration;

/// How long an instance caches a permanent rejection.
const PERMANENT_REJECTION_TTL: Duration = MINUTE;

/// The recent rejections of each credential. Times are from the host's monotonic clock.
pub(super) struct RejectionTracker(RefCell<LruCache<String, CredentialRejections>>);

#[derive(Default)]
struct CredentialRejections {
    trip_counter: RejectedTripCounter,
    /// The permanent rejection of the credential, and the time at which this entry expires.
    permanent_error: Option<(AuthorizeError, Timestamp)>,
}

impl Default for RejectionTracker {
    fn default() -> Self {
        Self(LruCache::sparse(MAX_ENTRIES).into())
    }
}

impl RejectionTracker {
    /// Returns an error if `credential` is permanently rejected or has reached
    /// the limit on rejected trips.
    pub(super) fn check_credential(
        &self,
        credential: &CredentialId,
        now: Timestamp,
    ) -> Result<(), AuthorizeError> {
        let mut table = self.0.borrow_mut();
        let Some(rejections) = table.get(credential.as_str()) else { return Ok(()) };
        match &rejections.permanent_error {
            Some((error, expires_at)) if now < *expires_at => Err(error.clone()),
            _ => {
                rejections.trip_counter.check_limit(now).map_err(AuthorizeError::TooManyRejections)
            }
        }
    }

    /// Records that a storage trip ended in `error`. An exhausted budget is cached with its quota,
    /// and does not count.
    pub(super) fn record_rejection(
        &self,
        credential: &CredentialId,
        error: &AuthorizeError,
        now: Timestamp,
    ) {
        if !matches!(error, AuthorizeError::BudgetExceeded(..)) {
            self.count_trip(
                credential.as_str(),
                now,
                Some(error).filter(|error| error.is_permanent()),
            );
        }
    }

    fn count_trip(&self, credential: &str, now: Timestamp, permanent: Option<&AuthorizeError>) {
        let mut table = self.0.borrow_mut();
        let rejections = table.get_or_insert_mut_ref(credential, CredentialRejections::default);
        rejections.trip_counter.count_trip(now);
        if let Some(error) = permanent {
            rejections.permanent_error = Some((error.clone(), now + PERMANENT_REJECTION_TTL));
        }
    }
}

/// A storage lookup that validates a call, such as the lookup of a task's owner. Dropping it counts
/// a rejected trip, unless [`Self::mark_succeeded`] was called.
pub struct StorageCheck<'a> {
    rejections: &'a RejectionTracker,
    credential: Option<CredentialId>,
    started_at: Timestamp,
}

impl<'a> StorageCheck<'a> {
    /// Returns an error if `credential` has reached the limit on rejected trips.
    pub fn start(
        leases: &'a LeaseCache,
        credential: &CredentialId,
        now: Timestamp,
    ) -> Result<Self, RateLimitError> {
        match leases.rejections.check_credential(credential, now) {
            Err(AuthorizeError::TooManyRejections(limit_error)) => Err(limit_error),
            _ => Ok(Self {
                rejections: &leases.rejections,
                credential: Some(credential.clone()),
                started_at: now,
            }),
        }
    }

    /// Ends the check of a call that was authorized and charged.
    pub fn mark_succeeded(mut self) {
        self.credential = None;
    }
}

impl Drop for StorageCheck<'_> {
    fn drop(&mut self) {
        if let Some(credential) = &self.credential {
            self.rejections.count_trip(credential.as_str(), self.started_at, None);
        }
    }
}
