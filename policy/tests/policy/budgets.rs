//! Tests window counters, quota reservations and leases.

use crate::property::check_property;
use doorward_policy::Timestamp;
use doorward_policy::budget::{Rate, RateLimitError, WindowCounter};
use doorward_policy::lease::{AcquireResult, Lease, LeaseSettings, LocalQuota, QuotaReservation};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use std::collections::BTreeMap;
use std::time::Duration;

const MINUTE: u64 = 60_000;

fn from_millis(millis: u64) -> Timestamp {
    Timestamp::from_millis(millis)
}

fn generate_clock_steps() -> impl Strategy<Value = i64> {
    prop_oneof![12 => Just(0), 1 => select(&[1, -1, 59_999, 60_000, -60_000][..]), 1 => -90_000..90_000i64]
}

#[test]
fn counter_enforces_limit_when_clock_steps_back() {
    let amounts = prop_oneof![9 => 1..5u32, 1 => Just(u32::MAX)];
    check_property(
        400,
        (0..12u32, vec((generate_clock_steps(), amounts), 0..50)),
        |(limit, calls), outcomes| {
            let (mut counter, mut now) = (WindowCounter::default(), 1000 * MINUTE);
            let mut charged = BTreeMap::<u64, u64>::new();
            for (step, amount) in calls {
                now = now.saturating_add_signed(step);
                // A call counts in the latest window that has been charged.
                let minute = charged.keys().copied().fold(now / MINUTE, u64::max);
                let total = charged.get(&minute).unwrap_or(&0) + u64::from(amount);
                let result = counter.try_charge(Rate::per_minute(limit), amount, from_millis(now));
                if total <= limit.into() {
                    assert_eq!(result, Ok(()));
                    charged.insert(minute, total);
                } else {
                    let retry_after = ((minute + 1) * MINUTE - now).div_ceil(1000) as u32;
                    assert_eq!(result, Err(RateLimitError { limit, retry_after }));
                }
                outcomes.record_outcome((result, (minute > now / MINUTE).then_some("behind")));
            }
        },
    )
    .assert_includes("Ok RateLimitError behind");
}

#[test]
fn reservations_in_one_window_never_exceed_limit() {
    let last_used = prop_oneof![0..20u32, Just(u32::MAX)];
    let input =
        (select(&[0u32, 1, 5, 70, 6000][..]), vec((generate_clock_steps(), last_used), 0..120));
    check_property(200, input, |(limit, requests), outcomes| {
        let (mut counter, mut now) = (WindowCounter::default(), 1000 * MINUTE);
        let mut reserved = BTreeMap::<u64, u32>::new();
        for (step, last_used) in requests {
            now = now.saturating_add_signed(step);
            let end = reserved.keys().copied().fold((now / MINUTE + 1) * MINUTE, u64::max);
            let remaining = limit - reserved.get(&end).unwrap_or(&0);
            let result =
                counter.reserve_quota(Rate::per_minute(limit), last_used, from_millis(now));
            assert_eq!(result.is_ok(), remaining > 0);
            outcomes.record_outcome(
                result.map(
                    |reservation| {
                        if reservation.call_count > 1 { "grown" } else { "single" }
                    },
                ),
            );
            let Ok(reservation) = result else { continue };
            assert_eq!(reservation.window_ends_at, from_millis(end));
            assert!(
                reservation.call_count == 1
                    || (last_used > 0
                        && (2..=(remaining / 32).min((limit - remaining) / 8))
                            .contains(&reservation.call_count))
            );
            *reserved.entry(end).or_default() += reservation.call_count;
        }
    })
    .assert_includes("single grown RateLimitError");
}

#[test]
fn refund_applies_only_to_charged_window() {
    let (mut counter, rate) = (WindowCounter::default(), Rate::per_minute(1));
    counter.try_charge(rate, 1, from_millis(0)).unwrap();
    counter.refund_charge(rate, from_millis(0));
    counter.try_charge(rate, 1, from_millis(MINUTE - 1)).unwrap();
    counter.try_charge(rate, 1, from_millis(MINUTE)).unwrap();
    counter.refund_charge(rate, from_millis(MINUTE - 1));
    assert!(counter.try_charge(rate, 1, from_millis(MINUTE)).is_err());
}

#[test]
fn no_lease_outlasts_revocation_delay() {
    let lease = (0..400u64, select(&[0, 1, 50, 1000, 10_000][..]), 0..50u64, 0..5000u64);
    check_property(500, (vec(lease, 1..8), 0..1500u64), |(leases, pause), outcomes| {
        let (mut settings, mut now) = (LeaseSettings::default(), MINUTE);
        let mut issued_leases = Vec::new();
        for (step, duration_ms, latency, skew) in leases {
            now += step;
            settings = settings.with_duration(duration_ms, from_millis(now));
            issued_leases.push((
                Lease::new(from_millis(now - latency + skew), settings.get_duration()),
                skew,
            ));
        }
        now += pause;
        let responded_at =
            (from_millis(now) + settings.get_revocation_delay(from_millis(now))).as_millis();
        for (lease, skew) in issued_leases {
            outcomes
                .record_outcome(lease.is_valid(from_millis(now + skew)).then_some("outstanding"));
            // The instance's clock may have fallen 100 ms behind since its request.
            assert!(!lease.is_valid(from_millis(responded_at + skew - 100)));
        }
    })
    .assert_includes("outstanding");
}

#[test]
fn lease_is_valid_from_request_until_expiry() {
    let lease = Lease::new(from_millis(100), Duration::from_millis(50));
    assert_eq!(
        [99, 100, 149, 150].map(|now| lease.is_valid(from_millis(now))),
        [false, true, true, false]
    );
    assert_eq!(lease.requested_at(), from_millis(100));
    assert!(!Lease::new(from_millis(100), Duration::ZERO).is_valid(from_millis(100)));
    assert_eq!([136, 138].map(|now| lease.needs_renewal(from_millis(now))), [false, true]);
}

#[test]
fn revocation_delay_shrinks_after_previous_leases_expire() {
    let settings = LeaseSettings::default()
        .with_duration(5000, from_millis(0))
        .with_duration(0, from_millis(MINUTE));
    assert_eq!(
        [0, 5000, 5100]
            .map(|later| settings.get_revocation_delay(from_millis(MINUTE + later)).as_millis()),
        [5100, 100, 0]
    );
    assert_eq!(
        LeaseSettings::default()
            .with_duration(1000, from_millis(MINUTE))
            .get_revocation_delay(from_millis(MINUTE))
            .as_millis(),
        1100
    );
}

#[test]
fn instances_never_exceed_budget_and_single_instance_reaches_it() {
    let call = (0..4usize, prop_oneof![30 => 0..20u64, 1 => 0..9000u64]);
    check_property(
        60,
        (select(&[1u32, 40, 700][..]), 1..=4usize, vec(call, 0..2500)),
        |(limit, instance_count, calls), outcomes| {
            let (mut counter, mut quotas, mut now) =
                (WindowCounter::default(), [LocalQuota::default(); 4], 1000 * MINUTE);
            let mut charged = BTreeMap::<u64, u32>::new();
            for (instance, step) in calls {
                now += step;
                let (quota, local_time) = (
                    &mut quotas[instance % instance_count],
                    from_millis(now + 777 * (instance % instance_count) as u64),
                );
                let result = quota.try_acquire(local_time);
                let is_allowed = match result {
                    AcquireResult::Acquired(_) => true,
                    AcquireResult::Rejected(_) => false,
                    AcquireResult::NeedsReservation { previous_size: last } => {
                        match counter.reserve_quota(Rate::per_minute(limit), last, from_millis(now))
                        {
                            Ok(reservation) => {
                                quota.add_reservation(reservation, local_time);
                                true
                            }
                            Err(error) => {
                                quota.cache_error(error, local_time, Duration::from_secs(1));
                                matches!(quota.try_acquire(local_time), AcquireResult::Acquired(_))
                            }
                        }
                    }
                };
                outcomes.record_outcome(Some(
                    format!("{result:?}").split([' ', '(']).next().unwrap().to_owned(),
                ));
                let count = charged.entry(now / MINUTE).or_default();
                assert!(
                    is_allowed || instance_count > 1 || *count == limit,
                    "rejected after {count} of {limit}"
                );
                *count += u32::from(is_allowed);
                assert!(*count <= limit);
            }
        },
    )
    .assert_includes("Acquired NeedsReservation Rejected");
}

#[test]
fn refund_does_not_apply_to_later_reservation() {
    let create_reservation = |minute: u64, calls| QuotaReservation {
        call_count: calls,
        window_ends_at: from_millis(minute * MINUTE),
        duration_ms: 1000,
    };
    let mut quota = LocalQuota::default();
    quota.add_reservation(create_reservation(1, 2), from_millis(0));
    let AcquireResult::Acquired(minute) = quota.try_acquire(from_millis(1)) else {
        panic!("the reservation should have one call left")
    };
    quota.add_reservation(create_reservation(2, 1), from_millis(0));
    quota.refund_call(minute);
    assert_eq!(
        quota.try_acquire(from_millis(2)),
        AcquireResult::NeedsReservation { previous_size: 1 }
    );
}

#[test]
fn reservation_size_doubles_up_to_its_caps() {
    let rate = Rate::per_minute(6400);
    for (used, last, calls) in [(800, 0, 1), (800, 3, 6), (800, 99, 100), (5760, 99, 20)] {
        let mut counter = WindowCounter::default();
        counter.try_charge(rate, used, from_millis(0)).unwrap();
        let expected = QuotaReservation {
            call_count: calls,
            window_ends_at: from_millis(MINUTE),
            duration_ms: 59_000,
        };
        assert_eq!(counter.reserve_quota(rate, last, from_millis(1000)), Ok(expected));
    }
}

#[test]
fn one_request_prefetches_reservation_at_last_quarter() {
    let mut quota = LocalQuota::default();
    quota.add_reservation(
        QuotaReservation { call_count: 12, window_ends_at: from_millis(MINUTE), duration_ms: 1000 },
        from_millis(0),
    );
    let acquired = AcquireResult::Acquired(from_millis(MINUTE));
    assert_eq!(
        [(); 9].map(|()| quota.try_acquire(from_millis(1)))[7..],
        [acquired, AcquireResult::NeedsReservation { previous_size: 12 }]
    );
    assert_eq!(
        [(); 4].map(|()| quota.try_acquire(from_millis(1))),
        [acquired, acquired, acquired, AcquireResult::NeedsReservation { previous_size: 0 }]
    );
    quota.refund_call(from_millis(MINUTE));
    assert_eq!(
        [(); 2].map(|()| quota.try_acquire(from_millis(1))),
        [acquired, AcquireResult::NeedsReservation { previous_size: 0 }]
    );
}

#[test]
fn reservations_accumulate_only_within_current_window() {
    let create_reservation = |minute: u64| QuotaReservation {
        call_count: 2,
        window_ends_at: from_millis(minute * MINUTE),
        duration_ms: 1000,
    };
    let mut quota = LocalQuota::default();
    for minute in [2, 2, 1] {
        quota.add_reservation(create_reservation(minute), from_millis(0));
    }
    let acquired = AcquireResult::Acquired(from_millis(2 * MINUTE));
    assert_eq!(
        [(); 3].map(|()| quota.try_acquire(from_millis(1))),
        [acquired, acquired, AcquireResult::NeedsReservation { previous_size: 2 }]
    );
}

#[test]
fn cached_rate_limit_error_expires_with_lease_or_window() {
    let create_error = |retry_after| RateLimitError { limit: 9, retry_after };
    for (retry_after, now, expected) in [
        (30, 2500, AcquireResult::Rejected(create_error(28))),
        (30, 5000, AcquireResult::NeedsReservation { previous_size: 0 }),
        (2, 999, AcquireResult::Rejected(create_error(2))),
        (2, 1000, AcquireResult::NeedsReservation { previous_size: 0 }),
    ] {
        let mut quota = LocalQuota::default();
        quota.cache_error(create_error(retry_after), from_millis(0), Duration::from_secs(5));
        assert_eq!(quota.try_acquire(from_millis(now)), expected, "{retry_after} {now}");
    }
}

#[test]
fn unchanged_duration_leaves_lease_settings_equal() {
    let settings = LeaseSettings::default().with_duration(1000, from_millis(MINUTE));
    assert_eq!(settings.with_duration(1000, from_millis(2 * MINUTE)), settings);
    assert_eq!(
        settings.with_duration(0, from_millis(MINUTE)).with_duration(5, from_millis(9 * MINUTE)),
        settings.with_duration(5, from_millis(MINUTE))
    );
}
