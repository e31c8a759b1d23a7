//! Tests `sign_in.join` in an organization that has no owner left.

use crate::fixture_scenario::OPERATOR_SECRET;
use crate::mock_host::{CONFIG, MockHost, StorageFailure};
use doorward_server::Host;
use host_tests::{Browser, Flow, Team};
use serde_json::json;
use std::time::Duration;

/// Deploys a configuration whose `entries` are pairs of a `sign_in.join` key and its role.
fn deploy_joins(host: &MockHost, team: &Team, entries: &[(&str, &str)]) {
    let lines = entries.iter().map(|(key, role)| {
        format!("'{key}' = {{ organization = '{}', role = '{role}' }}\n", team.id)
    });
    let config = format!("{CONFIG}[sign_in.join]\n{}", String::from_iter(lines));
    host.deploy_config(&config, &[("DOORWARD_OPERATOR_SECRET", OPERATOR_SECRET)]);
}

fn suspend_owner(team: &Team) {
    let request =
        team.owner.client.post_json("/api/admin/suspensions", json!({ "email": team.owner.email }));
    assert_eq!(request.bearer_auth(OPERATOR_SECRET).send().json()["ownerless"], json!([team.id]));
}

/// Signs in again, and returns the role that `email` then has in its only organization.
fn get_role_after_sign_in(team: &Team, email: &str) -> Option<String> {
    let user = Browser::new_signed_in(&team.owner.client, email);
    let token =
        user.list_organization_ids().first().map(|_| Flow::Device.obtain_token(&user, ""))?;
    Some(user.client.get_me(&token).get_string("/organization/role"))
}

#[test]
fn less_specific_owner_entry_does_not_promote_a_pinned_viewer() {
    for (pinned_key, owner_key) in [("bo@example.org", "@example.org"), ("@example.org", "*")] {
        let (host, client) = MockHost::new();
        let team = Team::new(&client);
        deploy_joins(&host, &team, &[(owner_key, "owner"), (pinned_key, "viewer")]);
        assert_eq!(get_role_after_sign_in(&team, "bo@example.org").unwrap(), "viewer");
        suspend_owner(&team);
        assert_eq!(get_role_after_sign_in(&team, "bo@example.org").unwrap(), "viewer");
    }
}

#[test]
fn only_an_address_entry_reverses_a_demotion_or_a_removal() {
    for new_role in [Some("viewer"), None] {
        let (host, client) = MockHost::new();
        let team = Team::new(&client);
        let user = team.add_member("admin");
        match new_role {
            Some(role) => team.build_role_change(&team.owner, &user, role),
            None => team.build_removal(&team.owner, &user),
        }
        .send()
        .assert_status(303);
        deploy_joins(&host, &team, &[("@example.net", "owner")]);
        suspend_owner(&team);
        assert_eq!(get_role_after_sign_in(&team, &user.email).as_deref(), new_role);
        deploy_joins(&host, &team, &[(&user.email, "owner")]);
        assert_eq!(get_role_after_sign_in(&team, &user.email).unwrap(), "owner");
    }
}

#[test]
fn join_waits_for_leases_only_if_it_changes_a_role() {
    // With `transient`, the first join commits, its output is lost, and the retry changes nothing.
    for failure in [None, Some(StorageFailure { commits: true, is_transient: true })] {
        let (host, client) = MockHost::new();
        let team = Team::new(&client);
        let user = team.add_member("viewer");
        team.build_role_change(&team.owner, &user, "member").send().assert_status(303);
        let token = Flow::Device.obtain_token(&user, "");
        deploy_joins(&host, &team, &[("@example.net", "owner")]);
        let time_sign_in = || {
            let start = host.now();
            client.post_form("/auth/sign-in", &[("email", &user.email)]).send().assert_status(303);
            start.duration_until(host.now())
        };
        host.command_names.take();
        assert_eq!(time_sign_in(), Duration::ZERO);
        let join_index =
            host.command_names.take().iter().position(|name| name == "AutoJoin").unwrap();

        suspend_owner(&team);
        assert_eq!(client.get_me(&token).get_string("/organization/role"), "member");
        if let Some(failure) = failure {
            host.fail_storage_call(join_index, failure);
        }
        assert_eq!(time_sign_in(), Duration::from_millis(1100));
        assert_eq!(client.get_me(&token).get_string("/organization/role"), "owner");
        assert_eq!(time_sign_in(), Duration::ZERO);
    }
}
