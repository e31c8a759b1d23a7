//! Timestamps. This crate has no clock, so the caller passes the current time to each rule.

use core::ops::Add;
use core::time::Duration;
use serde::{Deserialize, Serialize};

/// A Unix time in seconds stays below this value until the year 5138.
const MIN_CLOCK_MILLIS: u64 = 100_000_000_000;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(u64);

impl Timestamp {
    /// Creates a timestamp from milliseconds since the Unix epoch.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// Validates a clock reading from an embedding program. Returns `None` for a time before March
    /// 1973: a value in seconds falls in that range, and would make every credential appear
    /// unexpired.
    pub const fn from_clock_millis(millis: u64) -> Option<Self> {
        if millis < MIN_CLOCK_MILLIS { None } else { Some(Self(millis)) }
    }

    /// Creates a timestamp from seconds since the Unix epoch, saturating on overflow.
    pub const fn from_seconds(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// Returns the milliseconds since the Unix epoch.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// Returns the seconds since the Unix epoch, rounded down, as JWT claims use them.
    pub const fn as_seconds(self) -> u64 {
        self.0 / 1000
    }

    /// Returns the duration from `self` to `later`, or zero if `later` is not later.
    pub const fn duration_until(self, later: Self) -> Duration {
        Duration::from_millis(later.0.saturating_sub(self.0))
    }

    /// Returns the first multiple of `period` since the epoch that is after `self`.
    pub fn next_multiple_of(self, period: Duration) -> Self {
        Self(self.0 - self.0.checked_rem(to_saturating_millis(period)).unwrap_or(0)) + period
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(to_saturating_millis(duration)))
    }
}

fn to_saturating_millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// Returns a duration of `count` times 24 hours.
pub const fn duration_from_days(count: u32) -> Duration {
    Duration::from_hours(count as u64 * 24)
}
