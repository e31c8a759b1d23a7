//! Checks the figures behind the free plan's table in docs/cloudflare.md.

use super::harness::SignInHarness;
use crate::mock_host::MockHost;
use host_tests::{Browser, Flow};
use std::time::Duration;

/// Returns the number of storage calls and of row writes that `operation` causes.
fn measure_cost(host: &MockHost, operation: impl FnOnce()) -> [usize; 2] {
    let get_totals = || {
        [
            host.storage_call_count.get(),
            host.partitions.borrow().values().map(|partition| partition.write_count).sum(),
        ]
    };
    let before = get_totals();
    operation();
    [0, 1].map(|index| get_totals()[index] - before[index])
}

#[test]
fn common_operations_stay_within_documented_storage_costs() {
    let harness = SignInHarness::new();
    let sign_in =
        measure_cost(&harness.host, || drop(harness.sign_in("github").assert_status(303)));
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let mut token = String::new();
    let approval = measure_cost(&host, || token = Flow::Device.obtain_token(&owner, ""));
    let [first_call, next_call] =
        [(); 2].map(|()| measure_cost(&host, || drop(client.get_me(&token).assert_status(200))));
    host.advance_clock(Duration::from_mins(5));
    let later_call = measure_cost(&host, || drop(client.get_me(&token).assert_status(200)));
    let forged = measure_cost(&host, || drop(client.get_me("dw_key_forged").assert_status(401)));
    for (description, actual, limit) in [
        ("a first sign-in", sign_in, [4, 4]),
        ("a device grant", approval, [19, 24]),
        ("a credential's first call", first_call, [1, 3]),
        ("another call", next_call, [1, 1]),
        ("the first call of a minute", later_call, [1, 3]),
        ("a forged token", forged, [0, 0]),
    ] {
        println!("{description}: {actual:?} (storage calls, records written)");
        assert!(actual[0] <= limit[0] && actual[1] <= limit[1], "{description}: {actual:?}");
    }
}
