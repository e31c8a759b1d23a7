//! Tests of HSTS, and of requests that a proxy received over plain HTTP.

use crate::mock_host::{CONFIG, MockHost};
use host_tests::Client;
use serde_json::json;
use std::rc::Rc;

const HSTS: &str = "strict-transport-security";
const ISSUER: &str = "https://auth.example.com";

/// Returns a client that simulates a TLS-terminating proxy, whose own requests use plain HTTP.
fn start_behind_proxy() -> (Rc<MockHost>, Client) {
    let (host, _) = MockHost::new();
    host.deploy_config(CONFIG, &[("DOORWARD_ISSUER", ISSUER)]);
    let proxy = host.create_client("http://doorward.internal:3000");
    (host, proxy)
}

#[test]
fn https_issuer_sends_hsts_on_every_response() {
    let (_, proxy) = start_behind_proxy();
    for (path, status) in [("/health", 200), ("/console", 303), ("/api/me", 401), ("/none", 404)] {
        assert_eq!(proxy.get(path).send().assert_status(status).header(HSTS), "max-age=31536000");
    }
}

#[test]
fn http_issuer_accepts_plain_http_and_sends_no_hsts() {
    let (_, client) = MockHost::new();
    let plain = client.get("/auth.md").header("x-forwarded-proto", "http");
    for request in [plain, client.get("/auth.md")] {
        assert!(!request.send().assert_status(200).headers.contains_key(HSTS));
    }
}

#[test]
fn forwarded_plain_http_returns_403_before_any_storage_call() {
    let (host, proxy) = start_behind_proxy();
    for (name, value) in [
        ("x-forwarded-proto", "http"),
        ("x-forwarded-proto", "HTTP, https"),
        ("forwarded", "for=192.0.2.1;proto=http"),
        ("forwarded", r#"Proto="http";for="[2001:db8::1]", proto=https"#),
    ] {
        let start = proxy.post_json("/api/agent-setup/start", json!({})).header(name, value);
        let response = start.send().assert_error(403, "FORBIDDEN", ISSUER);
        assert!(!response.headers.contains_key(HSTS));
        proxy.get("/console").header(name, value).send().assert_status(403);
    }
    assert_eq!(host.storage_call_count.get(), 0);
}

#[test]
fn forwarded_https_is_accepted_across_a_later_plain_hop() {
    let (_, proxy) = start_behind_proxy();
    for (name, value) in [
        ("x-forwarded-proto", "https"),
        ("x-forwarded-proto", "https, http"),
        ("forwarded", "proto=https, proto=http"),
        ("forwarded", "for=192.0.2.1"),
    ] {
        proxy.get("/auth.md").header(name, value).send().assert_status(200);
    }
}

#[test]
fn health_probe_over_plain_http_returns_200() {
    let (_, proxy) = start_behind_proxy();
    proxy.get("/health").header("x-forwarded-proto", "http").send().assert_status(200);
}
