//! Tests that concurrent requests for a single-use action have exactly one winner.

use crate::deployment::{Deployment, send_concurrently};
use host_tests::{Browser, Flow};

const CONCURRENCY: usize = 50;
const ROUNDS: usize = 20;

fn assert_one_redemption_succeeds(flow: Flow, losing_status: u16) {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    for round in 0..ROUNDS {
        let responses = send_concurrently(vec![
            flow.start_and_approve(&owner, "")
                .build_redeem_request()
                .request;
            CONCURRENCY
        ]);
        let (winners, losers): (Vec<_>, Vec<_>) =
            responses.into_iter().partition(|response| response.status == 200);
        assert_eq!(winners.len(), 1, "round {round}");
        for response in losers {
            assert!(!response.assert_status(losing_status).text.contains("dw_"));
        }
        // The losing requests replayed the authorization code, which revokes its token.
        client.get_me(&winners[0].get_token()).assert_status(if flow == Flow::Code {
            401
        } else {
            200
        });
    }
}

#[test]
fn concurrent_authorization_code_redemptions_have_one_winner() {
    assert_one_redemption_succeeds(Flow::Code, 400);
}

#[test]
fn concurrent_device_code_redemptions_have_one_winner() {
    assert_one_redemption_succeeds(Flow::Device, 400);
}

#[test]
fn concurrent_handoff_redemptions_have_one_winner() {
    assert_one_redemption_succeeds(Flow::Handoff, 409);
}

#[test]
fn concurrent_claim_token_redemptions_have_one_winner() {
    assert_one_redemption_succeeds(Flow::ServiceAuth, 400);
}

#[test]
fn concurrent_decisions_have_one_winner() {
    let (_server, client) = Deployment::get_shared();
    let users = [Browser::new_owner(&client), Browser::new_owner(&client)];
    let decisions = [(&users[0], "approve"), (&users[1], "approve"), (&users[1], "deny")];
    for round in 0..ROUNDS {
        let attempt = Flow::Device.start(&users[0], "");
        let forms = decisions.map(|(user, decision)| {
            attempt.open_consent_page(user).fill_form(&[("decision", decision)]).request
        });
        let responses =
            send_concurrently(forms.iter().cycle().skip(round).take(12).cloned().collect());
        let winners: Vec<usize> =
            (0..responses.len()).filter(|index| responses[*index].status != 409).collect();
        assert_eq!(winners.len(), 1, "round {round}");
        match decisions[(winners[0] + round) % decisions.len()] {
            (user, "approve") => assert_eq!(
                client.get_me(&attempt.redeem().get_token()).get_string("/user/email"),
                user.email
            ),
            _ => drop(attempt.poll().assert_error(400, "access_denied", "denied")),
        }
    }
}

#[test]
fn new_token_is_immediately_valid_on_every_connection() {
    let (_server, client) = Deployment::get_shared();
    let token = Flow::Code.obtain_token(&Browser::new_owner(&client), "");
    for response in
        send_concurrently(vec![client.get("/api/evals").bearer_auth(&token).request; CONCURRENCY])
    {
        response.assert_status(200);
    }
}

#[test]
fn concurrent_form_submissions_create_one_organization() {
    let (_server, client) = Deployment::get_shared();
    let user = Browser::new_signed_in(&client, "impatient@example.com");
    for response in
        send_concurrently(vec![
            user.open_page("/console").fill_form(&[("name", "Acme")]).request;
            10
        ])
    {
        response.assert_status(303);
    }
    assert_eq!(user.list_organization_ids().len(), 1);
}
