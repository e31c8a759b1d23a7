//! Tests 300 users behind one IP address under the default limits. The clock does not advance, so
//! all requests fall in one rate window, and none is retried.

use super::harness::{ADA_EMAIL, SignInHarness};
use crate::mock_host::load_service;
use doorward_server::Host;
use host_tests::{Browser, Flow};
use serde_json::json;
use std::net::IpAddr;

const SHIPPED_CONFIG: &str = include_str!("../../../../../doorward.toml");
const USER_COUNT: usize = 300;
const WRONG_CODES_PER_USER: usize = 3;

fn sign_in(harness: &SignInHarness, email: &str) -> Browser {
    harness.providers.borrow_mut().claims = json!({ "sub": email, "email": email });
    harness.sign_in("oidc").assert_status(303);
    let browser = Browser::new(&harness.client, email);
    browser.cookie.replace(harness.format_cookie_header());
    harness.cookies.take();
    browser
}

/// Sends what an MCP client sends to a public door before it has a token.
fn discover_anonymously(harness: &SignInHarness) {
    let client_info = json!({ "name": "Test agent", "version": "1" });
    let initialize =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client_info });
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let call = |method, params| harness.client.post_rpc("/api/mcp", method, params).send();
    call("initialize", initialize).assert_status(200);
    harness.client.post_json("/api/mcp", notification).send().assert_status(202);
    call("tools/list", json!({})).assert_status(200);
    for method in ["server/discover", "prompts/list", "resources/list", "resources/templates/list"]
    {
        assert_ne!(call(method, json!({})).status, 429);
    }
    call("tools/call", json!({ "name": "project_plan" })).assert_status(401);
}

fn connect_all_users(flow: Flow, address: &str) {
    let harness = SignInHarness::new();
    let config = SHIPPED_CONFIG.replace("founders = []", &format!("founders = ['{ADA_EMAIL}']"));
    harness.deploy_with_config(&config, &[]);
    let owner = sign_in(&harness, ADA_EMAIL);
    owner.create_organization("Acme");
    let organization = owner.list_organization_ids().remove(0);
    let join =
        format!("[sign_in.join.'@example.com']\norganization = '{organization}'\nrole = 'admin'");
    harness.deploy_with_config(&format!("{config}\n{join}"), &[]);

    harness.host.client_ip.set(Some(address.parse::<IpAddr>().unwrap()));
    let start = harness.host.now();
    // Each phase finishes for all users before the next, so that 300 requests are pending at once.
    let users = Vec::from_iter(
        (0..USER_COUNT).map(|index| sign_in(&harness, &format!("user{index}@example.com"))),
    );
    let attempts = Vec::from_iter(users.iter().map(|user| {
        if flow == Flow::Code {
            discover_anonymously(&harness);
        }
        // Each user abandons a first attempt.
        flow.start(user, "");
        flow.start(user, "")
    }));
    for (user, attempt) in users.iter().zip(&attempts).filter(|_| flow != Flow::Code) {
        let wrong_code = user.open_page(&attempt.link).fill_form(&[("user_code", "ZZZZ-ZZZZ")]);
        for _ in 0..WRONG_CODES_PER_USER {
            wrong_code.clone().send().assert_status(400);
        }
    }
    for (user, attempt) in users.iter().zip(attempts) {
        let token = attempt.approve(user, &[]).redeem().get_token();
        assert_eq!(harness.client.get_me(&token).get_string("/user/email"), user.email);
    }
    assert_eq!(harness.host.now(), start);
}

#[test]
fn shipped_configuration_has_the_default_address_limits() {
    let [shipped, default] = [SHIPPED_CONFIG, "[roles.owner]"].map(|config| {
        let service = load_service(config, &[]).unwrap();
        let limits = &service.policy().limits;
        (limits.starts_per_minute, limits.anonymous_reads_per_minute)
    });
    assert_eq!(shipped, default);
}

#[test]
fn three_hundred_users_at_one_address_complete_device_grant() {
    connect_all_users(Flow::Device, "192.0.2.1");
}

#[test]
fn three_hundred_users_at_one_address_complete_handoff() {
    connect_all_users(Flow::Handoff, "192.0.2.1");
}

#[test]
fn three_hundred_users_in_one_ipv6_subnet_complete_service_auth() {
    connect_all_users(Flow::ServiceAuth, "2001:db8::1");
}

#[test]
fn three_hundred_users_at_one_address_complete_code_grant() {
    connect_all_users(Flow::Code, "192.0.2.1");
}
