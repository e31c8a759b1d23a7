//! Runs property tests from a fixed seed. Set `DOORWARD_TEST_SEED` to a number to generate other
//! cases.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Debug;

/// The outcomes that the cases of one run produced.
#[derive(Default)]
pub struct OutcomeSet(RefCell<BTreeSet<String>>);

impl OutcomeSet {
    /// Records each word of `outcome`'s `Debug` output, which includes its variant names.
    pub fn record_outcome(&self, outcome: impl Debug) {
        let text = format!("{outcome:?}");
        self.0.borrow_mut().extend(text.split(|c: char| !c.is_alphanumeric()).map(String::from));
    }

    /// Asserts that each word of `expected` was recorded. A property proves nothing about an
    /// outcome that its generator never produces.
    #[track_caller]
    pub fn assert_includes(&self, expected: &str) {
        for outcome in expected.split_whitespace() {
            assert!(self.0.borrow().contains(outcome), "no case reached {outcome}");
        }
    }
}

/// Runs `property` on `case_count` values of `input`, and returns the recorded outcomes.
#[track_caller]
pub fn check_property<S: Strategy>(
    case_count: u32,
    input: S,
    property: impl Fn(S::Value, &OutcomeSet),
) -> OutcomeSet {
    let seed = std::env::var("DOORWARD_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let rng_seed = RngSeed::Fixed(seed);
    let config = Config {
        cases: case_count,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 500,
        ..Config::default()
    };
    let outcomes = OutcomeSet::default();
    let result = TestRunner::new(config).run(&input, |value| {
        property(value, &outcomes);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("with DOORWARD_TEST_SEED={seed}: {failure}"));
    outcomes
}
