//! A bounded history of how many calls were charged to a budget, for the console's charts.

use doorward_policy::Timestamp;
use doorward_policy::budget::WindowCounter;
use serde::{Deserialize, Serialize};

const MINUTE_MS: u64 = 60_000;

/// A period that ends at the current time, divided into buckets of equal width.
#[derive(Clone, Copy, Debug)]
pub struct UsageWindow {
    /// The number of buckets in the period.
    pub bucket_count: u64,
    bucket_width_ms: u64,
}

impl UsageWindow {
    /// The last 60 minutes, with one bucket for each minute.
    pub const HOUR: Self = Self { bucket_count: 60, bucket_width_ms: MINUTE_MS };
    /// The last 24 hours, with one bucket for each hour.
    pub const DAY: Self = Self { bucket_count: 24, bucket_width_ms: 60 * MINUTE_MS };

    fn get_bucket_start(self, millis: u64, buckets_back: u64) -> Timestamp {
        Timestamp::from_millis(
            (millis / self.bucket_width_ms).saturating_sub(buckets_back) * self.bucket_width_ms,
        )
    }
}

/// The calls in one minute or one hour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageBucket {
    /// The start of the minute or hour.
    pub start: Timestamp,
    /// The total number of calls.
    pub calls: u64,
    /// The number of calls in the busiest minute, which is the quantity that a budget limits.
    pub peak: u32,
}

/// The buckets that have calls, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UsageHistory {
    minutes: Vec<UsageBucket>,
    hours: Vec<UsageBucket>,
}

impl UsageHistory {
    /// Adds the calls of the minute that `counter` covers, and drops expired buckets. The caller
    /// must record each minute only once, in order.
    pub fn record_minute(&mut self, counter: &WindowCounter) {
        let minute_start_ms = counter.resets_at().as_millis().saturating_sub(MINUTE_MS);
        let used = counter.get_count(Timestamp::from_millis(minute_start_ms));
        for (buckets, window) in
            [(&mut self.minutes, UsageWindow::HOUR), (&mut self.hours, UsageWindow::DAY)]
        {
            let start = window.get_bucket_start(minute_start_ms, 0);
            let existing = buckets.pop_if(|bucket| bucket.start == start).unwrap_or_default();
            buckets.retain(|bucket| {
                bucket.start > window.get_bucket_start(minute_start_ms, window.bucket_count)
            });
            let calls = existing.calls + u64::from(used);
            buckets.push(UsageBucket { start, calls, peak: existing.peak.max(used) });
        }
    }

    /// Returns every bucket of `window` as of `now`, including empty ones, oldest first.
    pub fn list_buckets(&self, window: UsageWindow, now: Timestamp) -> Vec<UsageBucket> {
        let stored = if window.bucket_width_ms == MINUTE_MS { &self.minutes } else { &self.hours };
        let starts = (0..window.bucket_count)
            .rev()
            .map(|buckets_back| window.get_bucket_start(now.as_millis(), buckets_back));
        let find_bucket = |start| stored.iter().find(|bucket| bucket.start == start).copied();
        starts
            .map(|start| {
                find_bucket(start).unwrap_or(UsageBucket { start, ..UsageBucket::default() })
            })
            .collect()
    }
}
