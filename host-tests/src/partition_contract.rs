//! The contract that every host's storage partitions must meet. The server must be built with the
//! feature that adds the contract route.

use crate::client::{Client, TestRequest};
use serde_json::{Value, json};

/// A Unix time in the year 2149, in milliseconds. It checks that an expiry keeps its full
/// precision.
const FAR_FUTURE_MS: u64 = 5_678_901_234_567;

impl Client {
    /// Builds a request that runs `steps` in `partition` as one transaction.
    pub fn post_script(&self, partition: &str, steps: Value) -> TestRequest {
        self.post_json("/cell-contract", json!({ "cell": partition, "steps": steps }))
    }
}

/// Asserts the contract's isolation, rollback, scan order, encoding and expiry rules.
pub fn check_contract(client: &Client) {
    let run_script = |partition: &str, steps| {
        client.post_script(partition, steps).send().assert_status(200).json()
    };
    let put = |key: &str, value: Value| json!({ "put": [key, value, null] });

    let steps = json!([{ "get": "a" }, put("a", json!(1)), { "get": "a" }, put("a", json!(2)), put("b", json!(3)), { "delete": "b" }, { "delete": "c" }]);
    assert_eq!(
        run_script("one", steps),
        json!([null, null, 1, null, null, null, null]),
        "a command reads its own writes"
    );
    assert_eq!(
        run_script("one", json!([{ "get": "a" }, { "get": "b" }])),
        json!([2, null]),
        "writes persist across commands"
    );
    assert_eq!(
        run_script("two", json!([{ "get": "a" }, { "scan": ["", 10] }])),
        json!([null, []]),
        "partitions are isolated"
    );

    client
        .post_script(
            "one",
            json!([put("new", json!(1)), { "increment": "a" }, { "delete": "a" }, "fail"]),
        )
        .send()
        .assert_status(503);
    assert_eq!(
        run_script("one", json!([{ "scan": ["", 10] }])),
        json!([[2]]),
        "an error rolls back every write"
    );

    let keys = [
        "a",
        "a%",
        "a'--",
        "a/",
        "a/1",
        "a/10",
        "a/2",
        "a/é",
        "a/\u{FFFD}",
        "a/😀",
        "a0",
        "a_",
        "b",
    ];
    run_script("scan", keys.iter().rev().chain(&["A/1"]).map(|key| put(key, json!(key))).collect());
    let scans = json!([{ "scan": ["a", 100] }, { "scan": ["a/", 100] }, { "scan": ["a/", 2] }, { "scan": ["a%", 100] }, { "scan": ["c", 100] }]);
    assert_eq!(
        run_script("scan", scans),
        json!([keys[..12], keys[3..10], keys[3..5], ["a%"], []]),
        "a scan is by prefix, in byte order"
    );

    for value in [json!(""), json!("\0 ' \" \\ é 😀"), json!(u64::MAX), json!("x".repeat(60_000))]
    {
        run_script("values", json!([put("key", value.clone())]));
        assert_eq!(
            run_script("values", json!([{ "get": "key" }])),
            json!([value]),
            "a value is read back unchanged"
        );
    }

    let steps = json!([{ "put": ["past", 1, 1] }, { "put": ["future", 2, FAR_FUTURE_MS] }, { "put": ["kept", 3, 1] }, put("kept", json!(3)), { "get": "past" }, { "scan": ["", 10] }]);
    assert_eq!(
        run_script("expiry", steps),
        json!([null, null, null, null, null, [2, 3]]),
        "an expired record is absent before it is swept"
    );
    let expiries = json!([{ "expiry": "past" }, { "expiry": "future" }, { "expiry": "kept" }]);
    assert_eq!(
        run_script("expiry", expiries),
        json!(["absent", FAR_FUTURE_MS, null]),
        "a sweep deletes only expired records"
    );
}
