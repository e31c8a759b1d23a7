//! Agents use credentials while other actors revoke them.

use crate::model::{BUDGET, Credential, Model};
use crate::network::Network;
use futures_util::future::{join, join_all};
use serde_json::json;
use std::rc::Rc;

/// Sends concurrent calls for long enough to overlap a revocation. Sometimes it sends more than the
/// budget.
pub async fn use_credential(network: &Rc<Network>, credential: &Credential) {
    let exceeds_budget = network.is_one_in(12);
    let max_pause_ms = if exceeds_budget { 10 } else { *network.choose_random(&[20, 150, 400]) };
    let calls = (0..if exceeds_budget { 4 } else { 1 + network.random_below(2) }).map(|_| async {
        for _ in 0..if exceeds_budget { BUDGET / 2 } else { network.random_below(25) } {
            send_guarded_call(network, credential).await;
            network.sleep_random(max_pause_ms).await;
        }
    });
    let revocation = async {
        if network.is_one_in(3) {
            network.sleep_random(max_pause_ms * 5).await;
            revoke_credential(network, credential).await;
        }
    };
    join(join_all(calls), revocation).await;
}

/// Sends calls with credentials of any age.
pub async fn reuse_credentials(network: &Rc<Network>, model: &Model) {
    loop {
        network.sleep_random(400).await;
        let credentials = model.credentials.borrow().clone();
        if !credentials.is_empty() {
            send_guarded_call(network, network.choose_random(&credentials).as_ref()).await;
        }
    }
}

async fn revoke_credential(network: &Rc<Network>, credential: &Credential) {
    let organization = &credential.member_slot.organization;
    let mut request = network.client.post_form("/oauth/revoke", &[("token", &credential.token)]);
    if network.is_one_in(2) {
        let identity = network
            .send_with_retries(network.client.get("/api/me").bearer_auth(&credential.token))
            .await
            .response
            .json();
        let keys_page =
            organization.owner.open_page(network, &organization.format_path("/keys")).await;
        let console_request = identity["credential"]["id"]
            .as_str()
            .and_then(|id| organization.owner.fill_form(&keys_page, id, &[]));
        request = console_request.unwrap_or(request);
    }
    let revoke = async {
        assert!([200, 303].contains(&network.send_with_retries(request).await.response.status))
    };
    credential.revoked.apply_change(true, &network.clock, revoke).await;
    network.count_event("revocation");
}

async fn send_guarded_call(network: &Rc<Network>, credential: &Credential) {
    let (client, organization) = (&network.client, &credential.member_slot.organization);
    let own_project = if credential.project == "*" { "default" } else { &credential.project };
    let newest_project = organization.projects.borrow().keys().next_back().unwrap().clone();
    let requested_project = if network.is_one_in(8) { &newest_project } else { own_project };
    let items_path = format!("/api/projects/{requested_project}/items");
    let (call, scope, project) = match (network.random_below(10), &credential.assertion) {
        (0, Some((assertion, valid_until))) => {
            return exchange_assertion(network, credential, assertion, *valid_until, own_project)
                .await;
        }
        (1, _) => (client.get("/api/admin/keys"), "admin:keys", own_project),
        (2..5, _) => (client.post_json(&items_path, json!({})), "write", requested_project),
        _ => (client.get(&items_path), "read", requested_project),
    };
    let start = network.clock.next_event_time();
    let status =
        network.send_with_retries(call.bearer_auth(&credential.token)).await.response.status;
    network.count_event(format!("call-{status}"));
    let allowed_statuses =
        credential.list_allowed_statuses(scope, project, start, network.clock.now());
    let invariant = match status {
        200 | 429 if allowed_statuses.iter().eq(&[401]) => "inactive credential was accepted",
        200 | 429 => "access exceeded the role",
        _ => "valid credential was rejected",
    };
    let is_allowed = allowed_statuses.contains(if status == 429 { &200 } else { &status });
    assert!(
        is_allowed,
        "{invariant}: {scope} at {project} got {status}, and may get {allowed_statuses:?}"
    );

    let minute = start.time.as_seconds() / 60;
    if status == 200 && scope != "admin:keys" && minute == network.clock.now().as_seconds() / 60 {
        let mut call_counts = organization.call_counts.borrow_mut();
        let call_counts = call_counts.entry((project.into(), scope, minute)).or_default();
        *call_counts += 1;
        assert!(
            *call_counts <= BUDGET,
            "budget exceeded: {call_counts} calls for {scope} at {project}"
        );
        if *call_counts == BUDGET * 9 / 10 {
            network.count_event("budget-spent");
        }
    }
}

/// Asserts that the jwt-bearer grant returns the same token, and only while that has lost no
/// access.
async fn exchange_assertion(
    network: &Rc<Network>,
    credential: &Credential,
    assertion: &str,
    valid_until: doorward_policy::Timestamp,
    project: &str,
) {
    let start = network.clock.next_event_time();
    let response =
        network.send_with_retries(network.client.post_jwt_bearer(assertion)).await.response;
    let allowed_statuses =
        credential.list_allowed_statuses(credential.scopes, project, start, network.clock.now());
    if response.status == 200 {
        assert!(
            allowed_statuses.contains(&200) && response.get_token() == credential.token,
            "access exceeded the role: jwt-bearer grant"
        );
        network.count_event("exchange");
    } else {
        assert!(
            !allowed_statuses.iter().eq(&[200]) || network.clock.now() >= valid_until,
            "valid credential was rejected: {response:?}"
        );
    }
}
