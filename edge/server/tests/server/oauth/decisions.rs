//! Tests a second decision on one request, and a decision just before the request expires.

use crate::mock_host::MockHost;
use doorward_server::Host;
use host_tests::{Browser, Flow, FlowAttempt, Page, Team};
use std::time::Duration;

const DENY: [(&str, &str); 1] = [("decision", "deny")];

/// Opens the consent page in two tabs and approves in the first. Returns the second.
fn approve_in_first_tab(flow: Flow, user: &Browser) -> (FlowAttempt, Page<'_>) {
    let attempt = flow.start(user, "");
    let second_tab = attempt.open_consent_page(user);
    (attempt.approve(user, &[]), second_tab)
}

fn has_revoke_button(page: &Page) -> bool {
    page.select("button.danger", |_| ()).len() == 1
}

#[test]
fn denial_after_redemption_shows_approval_and_offers_revocation() {
    for flow in Flow::ALL {
        let (host, client) = MockHost::new();
        let team = Team::new(&client);
        let (attempt, second_tab) = approve_in_first_tab(flow, &team.owner);
        let token = attempt.redeem().get_token();
        let page = second_tab
            .submit_form(&DENY)
            .assert_status(409)
            .assert_text_contains("that approval stands");
        client.get_me(&token).assert_status(200);

        let start = host.now();
        page.submit_form(&[]).assert_status(200).assert_text_contains("Revoked");
        assert_eq!(start.duration_until(host.now()), Duration::from_millis(1100), "the lease wait");
        client.get_me(&token).assert_error(401, "UNAUTHORIZED", "revoked");
        page.submit_form(&[]).assert_status(200).assert_text_contains("Revoked");
        let events = team.list_event_types("");
        assert_eq!(events[events.len() - 2..], ["credential.picked_up", "credential.revoked"]);

        let repeated_denial = second_tab.submit_form(&DENY);
        match flow {
            Flow::Code => assert_eq!(
                repeated_denial.get_redirect_parameter("error").unwrap(),
                "access_denied"
            ),
            _ => assert!(!has_revoke_button(
                &repeated_denial.assert_text_contains("approved and then revoked")
            )),
        }
    }
}

#[test]
fn revocation_before_redemption_prevents_redemption() {
    for flow in Flow::ALL {
        let (_, client) = MockHost::new();
        let team = Team::new(&client);
        let (attempt, second_tab) = approve_in_first_tab(flow, &team.owner);
        second_tab
            .submit_form(&DENY)
            .assert_text_contains("that approval stands")
            .submit_form(&[])
            .assert_status(200)
            .assert_text_contains("Revoked");
        match flow {
            Flow::Code => attempt.poll().assert_error(400, "invalid_grant", "authorize again"),
            Flow::Handoff => attempt.poll().assert_error(403, "FORBIDDEN", "denied"),
            _ => attempt.poll().assert_error(400, "access_denied", "denied"),
        };
        let events = team.list_event_types("");
        assert_eq!(events[events.len() - 2..], ["credential.approved", "credential.revoked"]);
    }
}

#[test]
fn revocation_form_works_after_redemption_and_authorization_expiry() {
    for flow in Flow::ALL {
        let (host, client) = MockHost::new();
        let owner = Browser::new_owner(&client);
        let (attempt, second_tab) = approve_in_first_tab(flow, &owner);
        let page = second_tab.submit_form(&DENY);
        let token = attempt.redeem().get_token();
        host.advance_clock(Duration::from_hours(1));
        let late_denial = second_tab.submit_form(&DENY);
        late_denial.assert_text_contains(if flow == Flow::Code {
            "approval stands"
        } else {
            "may have access"
        });
        page.submit_form(&[]).assert_status(200);
        client.get_me(&token).assert_status(401);
    }
}

#[test]
fn consent_page_shows_prior_approval_and_denial_redirects() {
    let (_, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let (attempt, earlier_tab) = approve_in_first_tab(Flow::Code, &owner);
    assert!(!earlier_tab.visible_text().contains("already approved"));
    let page =
        attempt.open_consent_page(&owner).assert_text_contains("You already approved this request");
    assert_eq!(page.submit_form(&DENY).get_redirect_parameter("error").unwrap(), "access_denied");
}

#[test]
fn approval_after_denial_returns_409() {
    for flow in Flow::WITH_USER_CODE {
        let (_, client) = MockHost::new();
        let owner = Browser::new_owner(&client);
        let tab = flow.start(&owner, "").open_consent_page(&owner);
        tab.submit_form(&DENY).assert_status(200);
        let page = tab
            .submit_form(&[("decision", "approve")])
            .assert_status(409)
            .assert_text_contains("It was denied");
        assert!(!has_revoke_button(&page));
    }
}

#[test]
fn only_the_approver_or_an_admin_can_revoke() {
    let (_, client) = MockHost::new();
    let team = Team::new(&client);
    let (approver, member, outsider) =
        (team.add_member("member"), team.add_member("member"), Browser::new_owner(&client));
    let attempt = Flow::Device.start_and_approve(&approver, "");
    let token = attempt.redeem().get_token();
    let pages = [&approver, &team.owner, &member, &outsider]
        .map(|user| attempt.open_consent_page(user).assert_text_contains("It was approved"));
    assert_eq!(pages.each_ref().map(has_revoke_button), [true, true, false, false]);
    assert!(!pages[3].text.contains(&team.id) && !pages[3].text.contains(&approver.email));

    member.navigate(pages[0].fill_form(&[])).assert_status(403);
    for field in ["organization", "claim", "credential", "request_digest", "form_token"] {
        pages[0].submit_form(&[(field, "changed")]).assert_status(403);
    }
    client.get_me(&token).assert_status(200);
    pages[1].submit_form(&[]).assert_status(200);
    client.get_me(&token).assert_status(401);
}

#[test]
fn decision_just_before_expiry_is_pollable_for_two_minutes() {
    for flow in Flow::WITH_USER_CODE {
        let (host, client) = MockHost::new();
        let owner = Browser::new_owner(&client);
        let [redeemed, abandoned, denied] = [(); 3].map(|()| flow.start(&owner, ""));
        host.advance_clock(Duration::from_secs(596));
        let [redeemed, abandoned] =
            [redeemed, abandoned].map(|attempt| attempt.approve(&owner, &[]));
        denied.open_consent_page(&owner).submit_form(&DENY).assert_status(200);

        host.advance_clock(Duration::from_millis(119_999));
        redeemed.open_consent_page(&owner).assert_text_contains("can pick up its credential");
        client.get_me(&redeemed.redeem().get_token()).assert_status(200);
        assert!(denied.poll().text.contains("denied"));
        host.advance_clock(Duration::from_millis(1));
        assert!(abandoned.poll().text.contains("expired"));
    }
}
