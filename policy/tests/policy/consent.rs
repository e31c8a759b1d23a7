//! Tests the validation of a submitted consent form and of its authorization request.

use doorward_policy::approval::{AccessRequest, IssuedAudienceError, check_issued_audience};
use doorward_policy::authorization_code::{StateLengthError, check_state_length};
use doorward_policy::consent::{
    UnknownProjectError, digest_offer, select_approver_email, select_project, was_offered,
};
use doorward_policy::credential::{CredentialKind, Grant};
use doorward_policy::email::Email;
use doorward_policy::id::{MembershipId, OrganizationId, ProjectId, UserId};
use doorward_policy::pending_authorization::{Flow, PendingRequest};
use doorward_policy::resource::Resource;

#[test]
fn selected_project_must_exist_or_be_all_projects() {
    let projects = ["default", "second"].map(ProjectId::new);
    assert_eq!(
        ["second", "*", "third"].map(|selected| select_project(selected, projects.iter())),
        [Ok(Some(ProjectId::new("second"))), Ok(None), Err(UnknownProjectError)]
    );
}

#[test]
fn offer_covers_exactly_one_organization_and_scope_list() {
    let create_grant = |organization: &str, scopes: &[&str]| Grant {
        kind: CredentialKind::OauthClient,
        organization: OrganizationId::new(organization),
        approver: UserId::new("user_1"),
        membership: MembershipId::new("mem_1"),
        project: None,
        scopes: scopes.iter().map(|scope| scope.to_string()).collect(),
        audience: None,
    };
    let offered = create_grant("org_1", &["a", "b"]);
    let digest = digest_offer(&offered.organization, &offered.scopes);
    assert_eq!(digest, "6ddfb415633bcd09dac323e394b1fc84", "an open page must survive a deploy");
    let grants = [offered, create_grant("org_2", &["a", "b"]), create_grant("org_1", &["a"])];
    let shown_digests = format!("other {digest}");
    assert_eq!(grants.map(|grant| was_offered(&grant, &shown_digests)), [true, false, false]);
}

#[test]
fn login_hint_takes_precedence_as_the_approver_email() {
    let [hint, primary] =
        ["a@example.com", "b@example.com"].map(|text| Email::parse(text).unwrap());
    for (login_hint, expected) in [(Some(hint.clone()), &hint), (None, &primary)] {
        let kind = CredentialKind::ServiceAuth;
        let access = AccessRequest { kind, scopes: Vec::new(), audience: None };
        let request =
            PendingRequest { flow: Flow::ServiceAuth, access, client_name: None, login_hint };
        assert_eq!(select_approver_email(&request, &primary), expected);
    }
}

#[test]
fn state_is_limited_to_2048_bytes() {
    let results = [2048, 2049].map(|length| check_state_length(&"s".repeat(length)));
    assert_eq!(results, [Ok(()), Err(StateLengthError)]);
}

#[test]
fn requested_resource_must_equal_the_issued_audience() {
    let origin = Some(&Resource::Origin);
    assert_eq!(
        [(origin, origin), (origin, None), (None, origin)]
            .map(|(issued, requested)| check_issued_audience(issued, requested)),
        [Ok(()), Ok(()), Err(IssuedAudienceError)]
    );
}
