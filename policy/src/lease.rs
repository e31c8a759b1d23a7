//! Leases and quota reservations, which let an instance authorize calls from cached state while
//! revocation and budgets stay exact.
//!
//! The store keeps [`LeaseSettings`], and a command that revokes access responds only after every
//! lease that it may have granted has expired. An instance measures a lease from before its
//! request, so the lease expires there first.

use crate::budget::{Rate, RateLimitError, WindowCounter};
use crate::time::Timestamp;
use core::mem;
use core::time::Duration;
use serde::{Deserialize, Serialize};

/// An allowance for an instance's clock running slower than the store's.
pub const CLOCK_MARGIN: Duration = Duration::from_millis(100);
/// A reservation is at most the remaining budget divided by this, so that idle instances leave
/// little of a budget unusable.
const REMAINING_DIVISOR: u32 = 32;
/// A reservation is at most the used budget divided by this, so that the count of a project with
/// few calls stays accurate.
const USED_DIVISOR: u32 = 8;
/// The limit on one credential's storage trips that end in a rejection, on one instance.
const REJECTED_TRIP_RATE: Rate = Rate { limit: 20, window: Duration::from_secs(10) };
/// Above that limit, cached state that rejects a call is reloaded at this interval.
pub const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The interval, on an instance's clock, in which it can use cached state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lease {
    requested_at: Timestamp,
    duration: Duration,
}

impl Lease {
    /// Creates a lease. `requested_at` must be read before the request to the store is sent.
    pub fn new(requested_at: Timestamp, duration: Duration) -> Self {
        Self { requested_at, duration }
    }

    /// Returns the start of the lease.
    pub fn requested_at(&self) -> Timestamp {
        self.requested_at
    }

    /// Returns whether `now` is within the lease. A time before its start is not.
    pub fn is_valid(&self, now: Timestamp) -> bool {
        (self.requested_at..self.requested_at + self.duration).contains(&now)
    }

    /// Returns whether three quarters of the lease have elapsed. One request then renews it while
    /// the others continue to use it.
    pub fn needs_renewal(&self, now: Timestamp) -> bool {
        now >= self.requested_at + self.duration * 3 / 4
    }
}

/// The store's record of its lease duration. It changes only with `limits.lease_ms`, so granting a
/// lease needs no write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseSettings {
    #[serde(rename = "length_ms")]
    duration_ms: u32,
    /// When the last lease that was granted under a previous duration expires.
    #[serde(rename = "earlier_end")]
    previous_leases_end_at: Timestamp,
}

impl LeaseSettings {
    /// Returns the settings under which leases of `duration_ms` can be granted. A shorter duration
    /// does not shorten the delay for leases that were already granted.
    pub fn with_duration(self, duration_ms: u32, now: Timestamp) -> Self {
        if duration_ms == self.duration_ms {
            return self;
        }
        let previous_end =
            if self.duration_ms == 0 { Timestamp::default() } else { now + self.get_duration() };
        Self { duration_ms, previous_leases_end_at: self.previous_leases_end_at.max(previous_end) }
    }

    /// Returns the duration of a newly granted lease.
    pub fn get_duration(&self) -> Duration {
        Duration::from_millis(self.duration_ms.into())
    }

    /// Returns how long a command that revokes access must wait after it commits.
    pub fn get_revocation_delay(&self, now: Timestamp) -> Duration {
        let previous_delay = now.duration_until(self.previous_leases_end_at + CLOCK_MARGIN);
        if self.duration_ms == 0 {
            previous_delay
        } else {
            previous_delay.max(self.get_duration() + CLOCK_MARGIN)
        }
    }
}

/// Calls that an instance can allow without a request to the store. Those unused at the end of the
/// window are lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuotaReservation {
    /// The number of calls that were charged in advance.
    pub call_count: u32,
    /// The end of the window on the store's clock, which identifies the window.
    pub window_ends_at: Timestamp,
    /// The milliseconds that remained of the window when the store made the reservation.
    pub duration_ms: u32,
}

impl WindowCounter {
    /// Charges a reservation: one call at first, and then up to twice `previous_size`, which is the
    /// size of the instance's last reservation.
    pub fn reserve_quota(
        &mut self,
        rate: Rate,
        previous_size: u32,
        now: Timestamp,
    ) -> Result<QuotaReservation, RateLimitError> {
        let used = self.get_count(now);
        let max_size =
            (rate.limit.saturating_sub(used) / REMAINING_DIVISOR).min(used / USED_DIVISOR);
        let call_count = previous_size.saturating_mul(2).min(max_size).max(1);
        self.try_charge(rate, call_count, now)?;
        let duration_ms = now.duration_until(self.resets_at()).min(rate.window).as_millis() as u32;
        Ok(QuotaReservation { call_count, window_ends_at: self.resets_at(), duration_ms })
    }
}

/// An instance's unused reservations of one project budget.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalQuota {
    remaining: u32,
    window_ends_at: Timestamp,
    /// The remainder of the window, on the instance's clock.
    window_lease: Lease,
    /// The size of the latest reservation. It is zero once a request has left to fetch the next.
    previous_size: u32,
    cached_error: Option<(RateLimitError, Lease)>,
}

/// The result of [`LocalQuota::try_acquire`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AcquireResult {
    /// One call was taken from the reservations of the window that ends at this time.
    Acquired(Timestamp),
    /// The caller must request a reservation from the store.
    NeedsReservation {
        /// The value to pass to [`WindowCounter::reserve_quota`].
        previous_size: u32,
    },
    /// The store recently reported that the budget is exhausted.
    Rejected(RateLimitError),
}

impl LocalQuota {
    /// Takes one call from the quota. When a quarter of the latest reservation is left, one caller
    /// is told to fetch the next while the others use the remainder.
    pub fn try_acquire(&mut self, now: Timestamp) -> AcquireResult {
        if !self.window_lease.is_valid(now) {
            (self.remaining, self.previous_size) = (0, 0);
        }
        if self.remaining > self.previous_size / 4 {
            self.remaining -= 1;
            return AcquireResult::Acquired(self.window_ends_at);
        }
        match self.cached_error.filter(|(_, lease)| lease.is_valid(now)) {
            Some((RateLimitError { limit, retry_after }, lease)) => {
                let elapsed_seconds = lease.requested_at.duration_until(now).as_secs() as u32;
                AcquireResult::Rejected(RateLimitError {
                    limit,
                    retry_after: retry_after.saturating_sub(elapsed_seconds),
                })
            }
            None => AcquireResult::NeedsReservation {
                previous_size: mem::take(&mut self.previous_size),
            },
        }
    }

    /// Returns an acquired call that was then denied to the quota, unless a later window has
    /// started.
    pub fn refund_call(&mut self, window_ends_at: Timestamp) {
        self.remaining += u32::from(window_ends_at == self.window_ends_at);
    }

    /// Adds `reservation`, minus one call for the request that fetched it.
    pub fn add_reservation(&mut self, reservation: QuotaReservation, requested_at: Timestamp) {
        if reservation.window_ends_at > self.window_ends_at {
            let window_lease =
                Lease::new(requested_at, Duration::from_millis(reservation.duration_ms.into()));
            *self = Self {
                window_ends_at: reservation.window_ends_at,
                window_lease,
                ..Self::default()
            };
        }
        if reservation.window_ends_at == self.window_ends_at {
            self.remaining += reservation.call_count.saturating_sub(1);
            self.previous_size = self.previous_size.max(reservation.call_count);
        }
    }

    /// Caches the store's `error` for `lease_duration`, but never into the next window.
    pub fn cache_error(
        &mut self,
        error: RateLimitError,
        requested_at: Timestamp,
        lease_duration: Duration,
    ) {
        // `retry_after` is rounded up, so its last second may belong to the next window.
        let min_window_remainder = Duration::from_secs(error.retry_after.saturating_sub(1).into());
        (self.previous_size, self.cached_error) =
            (0, Some((error, Lease::new(requested_at, lease_duration.min(min_window_remainder)))));
    }
}

/// Counts the storage trips of one credential that ended in a rejection. No budget limits those.
#[derive(Clone, Copy, Debug, Default)]
pub struct RejectedTripCounter(WindowCounter);

impl RejectedTripCounter {
    /// Returns an error if the credential has reached the limit.
    pub fn check_limit(mut self, now: Timestamp) -> Result<(), RateLimitError> {
        self.0.try_charge(REJECTED_TRIP_RATE, 1, now)
    }

    /// Counts one trip. A counter that has reached the limit stays there until its window ends.
    pub fn count_trip(&mut self, now: Timestamp) {
        self.0.try_charge(REJECTED_TRIP_RATE, 1, now).ok();
    }
}
