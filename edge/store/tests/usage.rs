//! Tests of the usage history's buckets and retention.

#![allow(clippy::indexing_slicing, clippy::unwrap_used, reason = "a test fails by panicking")]

use doorward_policy::Timestamp;
use doorward_policy::budget::{Rate, WindowCounter};
use doorward_store::usage::{UsageHistory, UsageWindow};

const START_MINUTE: u64 = 1000 * 60;

fn at_minute(number: u64) -> Timestamp {
    Timestamp::from_seconds((START_MINUTE + number) * 60)
}

fn build_history(minutes: impl IntoIterator<Item = (u64, u32)>) -> UsageHistory {
    let mut history = UsageHistory::default();
    for (number, calls) in minutes {
        let mut counter = WindowCounter::default();
        counter.try_charge(Rate::per_minute(100), calls, at_minute(number)).unwrap();
        history.record_minute(&counter);
    }
    history
}

#[test]
fn bucket_has_call_total_and_peak_minute() {
    let history = build_history([(0, 9), (1, 5), (59, 7), (60, 2)]);
    let list_busy_buckets = |window| -> Vec<_> {
        let buckets = history.list_buckets(window, at_minute(60)).into_iter().enumerate();
        let busy = buckets.filter(|(_, bucket)| bucket.calls > 0);
        busy.map(|(index, bucket)| (index, bucket.start, bucket.calls, bucket.peak)).collect()
    };
    assert_eq!(
        list_busy_buckets(UsageWindow::HOUR),
        [(0, at_minute(1), 5, 5), (58, at_minute(59), 7, 7), (59, at_minute(60), 2, 2)]
    );
    assert_eq!(
        list_busy_buckets(UsageWindow::DAY),
        [(22, at_minute(0), 21, 9), (23, at_minute(60), 2, 2)]
    );
}

#[test]
fn empty_history_lists_every_bucket() {
    let starts = UsageHistory::default()
        .list_buckets(UsageWindow::HOUR, at_minute(59))
        .into_iter()
        .map(|bucket| bucket.start);
    assert!(starts.eq((0..60).map(at_minute)));
}

#[test]
fn history_retains_60_minutes_and_24_hours() {
    let stored = serde_json::json!(build_history((0..26 * 60).map(|number| (number, 1))));
    assert_eq!(
        ["minutes", "hours"].map(|buckets| stored[buckets].as_array().unwrap().len()),
        [60, 24]
    );
}
