//! Tests the rules for users without a credential: sign-in, organization limits, invitations and
//! roles.

use crate::load_sample_policy;
use crate::scopes::create_membership;
use doorward_policy::assertion::check_email_verified;
use doorward_policy::email::Email;
use doorward_policy::id::MembershipId;
use doorward_policy::sign_in::{
    DomainListError, MembershipCounts, MembershipLimitError, TrustedDomains,
};

fn parse_emails(list: &str) -> Vec<Email> {
    list.split_whitespace().map(|text| Email::parse(text).unwrap()).collect()
}

#[test]
fn any_listed_email_or_local_provider_allows_sign_in() {
    let sign_in = load_sample_policy().sign_in;
    for (provider, list, expected) in [
        ("local", "a@example.org", (true, true, Some("a@example.org"))),
        ("https://github.com", "", (false, false, None)),
        (
            "https://github.com",
            "a@example.org b@example.org",
            (false, false, Some("a@example.org")),
        ),
        (
            "https://github.com",
            "a@example.org b@staff.example.com",
            (true, false, Some("b@staff.example.com")),
        ),
        (
            "https://github.com",
            "b@staff.example.com ada@example.com",
            (true, true, Some("ada@example.com")),
        ),
    ] {
        let emails = parse_emails(list);
        let primary = sign_in.select_primary_email(&emails).map(Email::as_str);
        assert_eq!(
            (
                sign_in.allows_sign_in(provider, &emails),
                sign_in.allows_organization_creation(provider, &emails),
                primary
            ),
            expected
        );
    }
}

#[test]
fn user_creates_at_most_10_and_joins_at_most_40() {
    for (is_suspended, created_count, joined_count, is_creating, expected) in [
        (false, 9, 39, true, Ok(())),
        (false, 10, 39, false, Ok(())),
        (false, 10, 10, true, Err(MembershipLimitError::TooManyCreated)),
        (false, 0, 40, false, Err(MembershipLimitError::TooManyJoined)),
        (false, 0, 40, true, Err(MembershipLimitError::TooManyJoined)),
        (true, 0, 0, false, Err(MembershipLimitError::Suspended)),
    ] {
        assert_eq!(
            MembershipCounts { is_suspended, created_count, joined_count }
                .check_limits(is_creating),
            expected
        );
    }
}

#[test]
fn invitation_is_invalid_after_inviter_demotion_or_removal() {
    let (policy, owner) = (load_sample_policy(), create_membership("owner"));
    assert!(policy.is_invitation_valid("editor", &owner.id, Some(&owner)));
    assert!(!policy.is_invitation_valid("editor", &owner.id, Some(&create_membership("editor"))));
    assert!(!policy.is_invitation_valid("editor", &owner.id, None));
    assert!(!policy.is_invitation_valid(
        "editor",
        &MembershipId::new("membership_0"),
        Some(&owner)
    ));
}

#[test]
fn role_has_own_and_inherited_scopes() {
    let actual = ["editor", "owner", "reader", "lost"]
        .map(|role| load_sample_policy().role_has_scope(role, "notes:write"));
    assert_eq!(actual, [true, true, false, false]);
}

#[test]
fn assertion_requires_currently_verified_email() {
    let login_hint = &parse_emails("ada@example.com")[0];
    let actual = ["b@example.com Ada@example.com", "b@example.com", ""]
        .map(|list| check_email_verified(login_hint, &parse_emails(list)).is_ok());
    assert_eq!(actual, [true, false, false]);
}

#[test]
fn trusted_domains_match_exactly_and_reject_wildcards() {
    let domains = TrustedDomains::parse(" Example.com,, @example.org\nexample.net ").unwrap();
    let emails = parse_emails(
        "a@example.com a@example.org a@example.net a@sub.example.com a@notexample.com",
    );
    let actual = Vec::from_iter(emails.iter().map(|email| domains.includes_address(email)));
    assert_eq!(actual, [true, true, true, false, false]);
    for list in ["*", "*.example.com", "a@example.com", "@", "example.com;example.org"] {
        assert_eq!(TrustedDomains::parse(list).err(), Some(DomainListError), "{list}");
    }
}

#[test]
fn removal_and_demotion_are_restrictions_and_promotion_is_not() {
    let new_roles = [None, Some("reader"), Some("editor"), Some("owner")];
    assert_eq!(
        new_roles.map(|role| load_sample_policy().is_restriction("editor", role)),
        [true, true, false, false]
    );
}

#[test]
fn each_organization_gets_its_most_specific_join_entry() {
    let config = "[roles.owner]\n[roles.viewer]\n[sign_in.join]
        '*' = { organization = 'org_111111111111111111111111', role = 'owner' }
        '@example.com' = { organization = 'org_222222222222222222222222', role = 'owner' }
        'b@example.com' = { organization = 'org_222222222222222222222222', role = 'viewer' }";
    let sign_in = doorward_policy::Policy::from_toml(config).unwrap().sign_in;
    let emails = parse_emails("a@example.com b@example.com");
    let actual = sign_in
        .match_join_rules(&emails)
        .map(|(join, email)| (join.role.as_str(), email.as_str(), join.overrides_restriction()));
    assert_eq!(
        Vec::from_iter(actual),
        [("viewer", "b@example.com", true), ("owner", "a@example.com", false)]
    );
}
