//! Tests which authenticated users may sign in, and what their verified addresses match.

use super::harness::{ADA_EMAIL, SignInHarness};
use crate::mock_host::CONFIG;
use host_tests::{Browser, Flow, Team};
use serde_json::json;

const WORK_EMAIL: &str = "bo@work.example";
const HOME_EMAIL: &str = "bo@home.example";

impl SignInHarness {
    fn take_browser(&self, email: &str) -> Browser {
        let browser = Browser::new(&self.client, email);
        browser.cookie.replace(self.format_cookie_header());
        self.cookies.take();
        browser
    }

    /// Creates Ada's organization. She signs in with Google, and every other user with GitHub.
    fn create_team(&self) -> Team {
        self.sign_in("google").assert_status(303);
        let owner = self.take_browser(ADA_EMAIL);
        owner.create_organization("Acme");
        Team { id: owner.list_organization_ids().remove(0), owner }
    }

    /// Returns the browser if the sign-in succeeds. The first address is the primary one.
    fn sign_in_with_github(&self, verified: &[&str], unverified: &[&str]) -> Option<Browser> {
        let addresses = verified.iter().chain(unverified).enumerate();
        let addresses = addresses.map(|(index, email)| json!({ "email": email, "primary": index == 0, "verified": index < verified.len() }));
        self.providers.borrow_mut().github_pages = vec![addresses.collect()];
        let response = self.sign_in("github");
        assert_eq!(self.is_signed_in(), response.status == 303);
        self.is_signed_in().then(|| self.take_browser(WORK_EMAIL))
    }

    fn deploy_sign_in_rules(&self, deploy_sign_in_rules: &str) {
        self.deploy_with_config(
            &format!("{CONFIG}[sign_in]\nfounders = ['{ADA_EMAIL}']\n{deploy_sign_in_rules}"),
            &[],
        );
    }
}

#[test]
fn unverified_address_matches_no_allowlist_invitation_or_login_hint() {
    let harness = SignInHarness::new();
    let team = harness.create_team();
    team.invite_user(&team.owner, WORK_EMAIL, "admin").assert_status(200);
    harness.deploy_sign_in_rules(&format!(
        "allow = ['{WORK_EMAIL}']\njoin.'@work.example' = {{ organization = '{}', role = 'owner' }}",
        team.id
    ));
    assert!(harness.sign_in_with_github(&[HOME_EMAIL], &[WORK_EMAIL, ADA_EMAIL]).is_none());
    assert_eq!(
        (
            harness.host.list_records("account/").len(),
            harness.host.list_records("address_holder/").len()
        ),
        (1, 1)
    );

    // After a sign-in with another address, the unverified address still matches nothing.
    harness.deploy_sign_in_rules(&format!("allow = ['{HOME_EMAIL}']"));
    let user = harness.sign_in_with_github(&[HOME_EMAIL], &[WORK_EMAIL, ADA_EMAIL]).unwrap();
    user.open_page(&team.build_path("/join")).assert_status(404);
    user.open_page("/console/organizations/new").assert_status(403);
    team.invite_user(&team.owner, HOME_EMAIL, "admin").assert_status(200);
    team.accept_invitation(&user);
    Flow::ServiceAuth
        .start(&user, "")
        .open_consent_page(&user)
        .assert_status(403)
        .assert_text_contains("for someone else");
}

#[test]
fn secondary_address_matches_only_while_verified() {
    let harness = SignInHarness::new();
    let team = harness.create_team();
    assert!(harness.sign_in_with_github(&[HOME_EMAIL, WORK_EMAIL], &[]).is_none());
    team.invite_user(&team.owner, WORK_EMAIL, "admin").assert_status(200);
    let user = harness.sign_in_with_github(&[HOME_EMAIL, WORK_EMAIL], &[]).unwrap();
    team.accept_invitation(&user);
    let token_response = Flow::ServiceAuth.start_and_approve(&user, "").redeem();
    let exchange =
        harness.client.post_jwt_bearer(&token_response.get_string("/identity_assertion"));
    let get_token_email =
        || harness.client.get_me(&token_response.get_token()).get_string("/user/email");

    assert!(
        harness.sign_in_with_github(&[HOME_EMAIL, WORK_EMAIL], &[]).is_some(),
        "a membership must allow sign-in"
    );
    assert_eq!((exchange.clone().send().status, get_token_email()), (200, WORK_EMAIL.into()));

    harness.sign_in_with_github(&[HOME_EMAIL], &[WORK_EMAIL]).unwrap();
    exchange.send().assert_error(400, "invalid_grant", "email");
    assert_eq!(get_token_email(), HOME_EMAIL);
    Flow::ServiceAuth.start(&user, "").open_consent_page(&user).assert_status(403);

    assert!(harness.sign_in_with_github(&[], &[HOME_EMAIL]).is_none());
    assert_eq!(
        user.open_page("/console").path,
        "/auth/sign-in",
        "an existing session must also lose the address"
    );
}

#[test]
fn invited_viewer_cannot_obtain_write_scope() {
    let harness = SignInHarness::new();
    let team = harness.create_team();
    team.invite_user(&team.owner, WORK_EMAIL, "viewer").assert_status(200);
    let viewer = harness.sign_in_with_github(&[WORK_EMAIL], &[]).unwrap();
    team.accept_invitation(&viewer);
    for flow in Flow::ALL {
        let consent = flow.start(&viewer, "traces:write").open_consent_page(&viewer);
        for decision in ["approve", "approve_covered"] {
            consent.submit_form(&[("decision", decision)]).assert_status(403);
        }
    }
    let partial_approval = Flow::Code
        .start(&viewer, "eval:write")
        .approve(&viewer, &[("decision", "approve_covered")]);
    harness
        .client
        .post_json("/api/evals", json!({}))
        .bearer_auth(&partial_approval.redeem().get_token())
        .send()
        .assert_status(403);
    for path in [
        team.build_path("/keys/new"),
        team.build_path("/invitations"),
        "/console/organizations/new".into(),
    ] {
        viewer.open_page(&path).assert_status(403);
    }
    assert_eq!(viewer.open_page(&team.build_path("/members")).select("select", |_| ()).len(), 0);

    // A form that was rendered while the user could create an organization is also rejected.
    harness.deploy_with_config(&format!("{CONFIG}[sign_in]\nfounders = ['{WORK_EMAIL}']"), &[]);
    let create_form = viewer.open_page("/console/organizations/new").fill_form(&[("name", "Mine")]);
    harness.deploy_sign_in_rules("");
    create_form.send().assert_status(403);
    assert_eq!(viewer.list_organization_ids(), [&*team.id]);

    team.build_removal(&team.owner, &viewer).send().assert_status(303);
    assert!(harness.sign_in_with_github(&[WORK_EMAIL], &[]).is_none());
}

#[test]
fn removal_applies_to_same_address_at_another_provider() {
    let harness = SignInHarness::new();
    let team = harness.create_team();
    harness.deploy_sign_in_rules(&format!(
        "join.'@work.example' = {{ organization = '{}', role = 'member' }}",
        team.id
    ));
    let user = harness.sign_in_with_github(&[HOME_EMAIL, WORK_EMAIL], &[]).unwrap();
    assert!(team.open_page("/members").list_table_rows().concat().contains(WORK_EMAIL));
    team.build_removal(&team.owner, &user).send().assert_status(303);
    harness.providers.borrow_mut().claims = json!({ "email": WORK_EMAIL });
    harness.sign_in("oidc").assert_status(303);
    assert_eq!(harness.take_browser(WORK_EMAIL).list_organization_ids().len(), 0);
}

#[test]
fn suspension_of_former_address_still_applies() {
    const SECRET: &str = "an-operator's-secret-of-enough-length";
    let harness = SignInHarness::new();
    let team = harness.create_team();
    harness.deploy(&[("DOORWARD_OPERATOR_SECRET", SECRET)]);
    team.invite_user(&team.owner, WORK_EMAIL, "member").assert_status(200);
    team.accept_invitation(&harness.sign_in_with_github(&[WORK_EMAIL], &[]).unwrap());
    let token =
        Flow::Device.obtain_token(&harness.sign_in_with_github(&[HOME_EMAIL], &[]).unwrap(), "");
    harness
        .client
        .post_json("/api/admin/suspensions", json!({ "email": WORK_EMAIL }))
        .bearer_auth(SECRET)
        .send()
        .assert_status(200);
    harness.client.get_me(&token).assert_status(401);
    team.invite_user(&team.owner, HOME_EMAIL, "member").assert_status(200);
    assert!(harness.sign_in_with_github(&[HOME_EMAIL], &[]).is_none());
}

#[test]
fn disabling_provider_invalidates_its_sessions() {
    let harness = SignInHarness::new();
    let team = harness.create_team();
    harness.deploy(&[("DOORWARD_GOOGLE_CLIENT_ID", ""), ("DOORWARD_GOOGLE_CLIENT_SECRET", "")]);
    assert_eq!(team.open_page("").path, "/auth/sign-in");
}

#[test]
fn denied_sign_in_adds_no_address_to_existing_session() {
    let harness = SignInHarness::new();
    let team = harness.create_team();
    team.invite_user(&team.owner, HOME_EMAIL, "viewer").assert_status(200);
    let user = harness.sign_in_with_github(&[HOME_EMAIL], &[]).unwrap();
    user.open_page(&team.build_path("/join")).submit_form(&[("decision", "decline")]);
    assert!(harness.sign_in_with_github(&[HOME_EMAIL, WORK_EMAIL], &[]).is_none());
    team.invite_user(&team.owner, WORK_EMAIL, "admin").assert_status(200);
    user.open_page(&team.build_path("/join")).assert_status(404);
}

#[test]
fn invitation_to_secondary_address_does_not_undo_removal() {
    let harness = SignInHarness::new();
    let team = harness.create_team();
    for email in [WORK_EMAIL, HOME_EMAIL] {
        team.invite_user(&team.owner, email, "viewer").assert_status(200);
    }
    let user =
        harness.sign_in_with_github(&[WORK_EMAIL, HOME_EMAIL, "third@home.example"], &[]).unwrap();
    team.accept_invitation(&user);
    team.invite_user(&team.owner, "third@home.example", "admin").assert_status(409);
    team.build_removal(&team.owner, &user).send().assert_status(303);
    user.open_page(&team.build_path("/join")).assert_status(404);
}

#[test]
fn invitation_takes_precedence_over_join_rule() {
    let harness = SignInHarness::new();
    let team = harness.create_team();
    harness.deploy_sign_in_rules(&format!(
        "join.'@work.example' = {{ organization = '{}', role = 'viewer' }}",
        team.id
    ));
    team.invite_user(&team.owner, WORK_EMAIL, "admin").assert_status(200);
    let user = harness.sign_in_with_github(&[WORK_EMAIL], &[]).unwrap();
    team.accept_invitation(&user);
    user.open_page(&team.build_path("/audit")).assert_status(200);
}
