//! A deterministic simulation of the real server, on in-memory partitions and virtual time. Agents,
//! users and admins act concurrently on three instances, while storage calls fail and instances
//! crash. A model checks every response.
//!
//! The seed determines the whole run. `DOORWARD_TEST_SEED` is the first seed, and `DOORWARD_STEPS`
//! is the total number of steps. A step is one event: a message arrives, or a timer fires.

#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::string_slice,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod admins;
mod agents;
mod calls;
mod clock;
mod model;
mod network;
mod users;
mod workspace;

use futures_util::future::{FutureExt, join_all};
use network::{Defect, Network};
use std::collections::BTreeMap;
use std::env;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;

const STEPS_PER_SEED: u64 = 10_000;
const AGENT_COUNT: usize = 8;

/// The number of occurrences of each event.
type EventCounts = BTreeMap<String, u64>;

async fn run_actors(network: Rc<Network>) {
    let model = &users::create_initial_state(&network).await;
    let network = &network;
    let mut actors = vec![
        admins::run_deployments(network).boxed_local(),
        calls::reuse_credentials(network, model).boxed_local(),
        workspace::run_workspace_actors(network, &model.organizations[0]).boxed_local(),
    ];
    actors.extend((0..AGENT_COUNT).map(|_| agents::run_agent(network, model).boxed_local()));
    actors.extend(
        model
            .organizations
            .iter()
            .map(|organization| admins::cycle_projects(network, organization).boxed_local()),
    );
    let non_owners = model
        .member_slots
        .iter()
        .filter(|member_slot| !Rc::ptr_eq(&member_slot.user, &member_slot.organization.owner));
    actors.extend(
        non_owners.map(|member_slot| admins::cycle_membership(network, member_slot).boxed_local()),
    );
    join_all(actors).await;
}

/// Runs one seed. An error describes the violated invariant, with the seed and the step that
/// reproduce it.
fn run_simulation(seed: u64, steps: u64, defect: Option<Defect>) -> Result<EventCounts, String> {
    let network = Network::new(seed, defect);
    let result = panic::catch_unwind(AssertUnwindSafe(|| {
        let mut actors = run_actors(network.clone()).boxed_local();
        while network.clock.step_count() < steps {
            assert!(actors.as_mut().now_or_never().is_none());
            network.clock.fire_next_timer();
        }
    }));
    result.map(|()| network.event_counts.take()).map_err(|error| {
        let message =
            error.downcast_ref::<String>().map(String::as_str).or(error.downcast_ref().copied());
        format!(
            "DOORWARD_TEST_SEED={seed}, step {}: {}",
            network.clock.step_count(),
            message.unwrap()
        )
    })
}

fn get_env_number(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn all_invariants_hold_under_faults() {
    let (first_seed, steps) =
        (get_env_number("DOORWARD_TEST_SEED", 1), get_env_number("DOORWARD_STEPS", 40_000));
    let mut event_counts = EventCounts::new();
    for seed in (first_seed..).take(steps.div_ceil(STEPS_PER_SEED) as usize) {
        for (event, count) in
            run_simulation(seed, STEPS_PER_SEED, None).unwrap_or_else(|message| panic!("{message}"))
        {
            *event_counts.entry(event).or_default() += count;
        }
    }
    println!("{event_counts:#?}");
    // The model checks only events that occur, so the default seeds must produce all of these.
    if first_seed == 1 {
        let expected = "Code Device Handoff ServiceAuth key denial replay exchange revocation removal \
            role-change project-deletion call-200 call-401 call-403 call-404 call-429 budget-spent \
            merge merge-rejected failure-before failure-after internal-retry crash deployment clock-jump";
        let missed = expected.split_whitespace().filter(|event| !event_counts.contains_key(*event));
        assert_eq!(Vec::from_iter(missed), [""; 0]);
    }
}

#[test]
fn same_seed_gives_same_events() {
    assert_eq!(run_simulation(7, 3000, None).unwrap(), run_simulation(7, 3000, None).unwrap());
}

#[test]
fn model_detects_each_injected_defect() {
    for (defect, invariant) in [
        (Defect::DenialApproves, "token issued without approval"),
        (Defect::LosesWrites("ConsumeAuthorization"), "more than one redemption succeeded"),
        (Defect::IgnoresMaxScopes, "access exceeded the role"),
        (Defect::LosesWrites("RevokeCredential"), "inactive credential was accepted"),
        (Defect::SkipsLeaseWait, "inactive credential was accepted"),
        (Defect::LosesWrites("Authorize"), "budget exceeded"),
        (Defect::CommitsPartialMerge, "merge was not atomic"),
        (Defect::Returns401OnFailure, "status does not match the storage failures"),
    ] {
        let mut violations =
            (1..=10).filter_map(|seed| run_simulation(seed, STEPS_PER_SEED, Some(defect)).err());
        assert!(
            violations.any(|message| message.contains(invariant)),
            "{defect:?} was not detected"
        );
    }
}
