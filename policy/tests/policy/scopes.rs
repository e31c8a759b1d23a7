//! Tests scopes, roles and credential kinds against a reference model that uses sets of strings.

use crate::property::check_property;
use doorward_policy::access::{
    AccessError, AccessQuery, AccessQueryRef, CredentialView, PreparedCredential,
};
use doorward_policy::approval::{AccessRequest, ApprovalError, Consent, ScopeCoverage, ScopeError};
use doorward_policy::budget::LimitKind;
use doorward_policy::credential::{Credential, CredentialKind, Grant, Membership};
use doorward_policy::id::{MembershipId, OrganizationId, UserId};
use doorward_policy::{Policy, Timestamp};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use std::collections::BTreeSet;

type ScopeNames = BTreeSet<String>;

const SCOPES: [&str; 7] = ["a", "b:read", "b:write", "c", "m", "x", "z"];
const ROLES: [&str; 4] = ["viewer", "member", "owner", "auditor"];
const NOW: Timestamp = Timestamp::from_seconds(1_000_000);

#[derive(Clone, Debug)]
struct Model {
    admin: ScopeNames,
    implies: Vec<(&'static str, &'static str)>,
    /// For each of `ROLES`: its own scopes, its `admin` setting, and the index of the role that it
    /// extends.
    roles: Vec<(ScopeNames, bool, Option<usize>)>,
    /// The number of unused scopes, which move the others past the first word of a bit set.
    padding: usize,
}

fn generate_names(max_count: usize) -> impl Strategy<Value = ScopeNames> {
    btree_set(select(&SCOPES[..]).prop_map(String::from), 0..=max_count)
}

fn generate_implications() -> impl Strategy<Value = Vec<(&'static str, &'static str)>> {
    vec((select(&SCOPES[..]), select(&SCOPES[..])), 0..7)
}

fn generate_models() -> impl Strategy<Value = Model> {
    let roles = vec((generate_names(3), prop::bool::weighted(0.4), 0..4usize), ROLES.len());
    (generate_names(2), generate_implications(), roles, select(&[0, 0, 0, 62][..])).prop_map(
        |(admin, implies, roles, padding)| {
            let roles = roles.into_iter().enumerate();
            let roles = roles
                .map(|(index, (own, admin, base))| (own, admin, (base < index).then_some(base)));
            Model { admin, implies, roles: roles.collect(), padding }
        },
    )
}

fn generate_kinds() -> impl Strategy<Value = CredentialKind> {
    select(&CredentialKind::ALL[..])
}

fn generate_roles() -> impl Strategy<Value = &'static str> {
    prop_oneof![9 => select(&ROLES[..]), 1 => Just("deleted")]
}

impl Model {
    /// Only an admin scope may imply an admin scope.
    fn list_implied(&self, scope: &str) -> Vec<&str> {
        let is_valid = |to: &&str| self.admin.contains(scope) || !self.admin.contains(*to);
        self.implies
            .iter()
            .filter(|(from, _)| *from == scope)
            .map(|(_, to)| *to)
            .filter(is_valid)
            .collect()
    }

    fn compute_closure(&self, mut names: ScopeNames) -> ScopeNames {
        for _ in SCOPES {
            for name in names.clone() {
                names.extend(self.list_implied(&name).into_iter().map(String::from));
            }
        }
        names
    }

    fn resolve_role(&self, name: &str) -> (ScopeNames, bool) {
        let (mut scopes, mut admin) = (ScopeNames::new(), false);
        let mut next = ROLES.iter().position(|role| *role == name);
        while let Some((own, is_admin, base)) = next.map(|index| &self.roles[index]) {
            scopes.extend(own.clone());
            admin |= is_admin;
            next = *base;
        }
        (self.compute_closure(scopes), admin)
    }

    fn compute_effective_scopes(
        &self,
        kind: CredentialKind,
        granted: &ScopeNames,
        role: &str,
    ) -> ScopeNames {
        let within_role = granted & &self.resolve_role(role).0;
        if kind == CredentialKind::CliSession { within_role } else { &within_role - &self.admin }
    }

    fn compute_approval(
        &self,
        kind: CredentialKind,
        requested: &ScopeNames,
        role: &str,
        accept_partial: bool,
    ) -> Result<ScopeNames, ApprovalError> {
        let covered = self.compute_effective_scopes(kind, requested, role);
        let unattended = [CredentialKind::ApiKey, CredentialKind::ServiceAuth].contains(&kind);
        if ROLES.contains(&role) && unattended && !self.resolve_role(role).1 {
            Err(ApprovalError::NeedsAdmin)
        } else if covered == *requested
            || (kind == CredentialKind::OauthClient && accept_partial && !covered.is_empty())
        {
            Ok(covered)
        } else {
            Err(ApprovalError::AboveRole)
        }
    }

    fn build_policy(&self) -> Policy {
        let mut text = String::from("[scopes]\n");
        for index in 0..self.padding {
            text += &format!("d{index}.description = 'Unused'\n");
        }
        for scope in SCOPES {
            let (implies, admin) = (self.list_implied(scope), self.admin.contains(scope));
            text += &format!(
                "{scope:?} = {{ description = 'Any', implies = {implies:?}, admin = {admin} }}\n"
            );
        }
        for (name, (own, admin, base)) in ROLES.iter().zip(&self.roles) {
            text += &format!("[roles.{name}]\nscopes = {:?}\n", Vec::from_iter(own));
            text.extend(admin.then_some("admin = true\n"));
            text.extend(base.map(|base| format!("extends = {:?}\n", ROLES[base])));
        }
        Policy::from_toml(&text).unwrap()
    }
}

pub fn create_membership(role: &str) -> Membership {
    Membership { id: MembershipId::new("membership_1"), role: role.into() }
}

pub fn create_credential(
    kind: CredentialKind,
    scopes: impl IntoIterator<Item: Into<String>>,
) -> Credential {
    let grant = Grant {
        kind,
        organization: OrganizationId::new("org_a"),
        approver: UserId::new("ada"),
        membership: create_membership("").id,
        project: None,
        scopes: scopes.into_iter().map(Into::into).collect(),
        audience: None,
    };
    Credential { grant, expires_at: Timestamp::from_seconds(2_000_000), revoked: false }
}

fn create_consent(role: &str, accept_partial: bool) -> Consent {
    let (approver, organization) = (UserId::new("ada"), OrganizationId::new("org_a"));
    Consent {
        approver,
        membership: create_membership(role),
        organization,
        project: None,
        accept_partial,
    }
}

/// Returns the effective scopes, after asserting that a prepared credential gets the same result.
#[track_caller]
pub fn authorize_query(
    policy: &Policy,
    credential: &Credential,
    approver: Option<&Membership>,
    query: AccessQueryRef,
    now: Timestamp,
) -> Result<Vec<String>, AccessError> {
    let view = CredentialView::new(policy, credential, approver);
    let prepared = PreparedCredential::new(policy, credential.clone(), approver);
    let [result, prepared_result] = [
        policy.authorize(&view, &query, now).map(|access| access.compute_effective_scopes()),
        policy
            .authorize(&prepared.as_view(), &query, now)
            .map(|access| access.compute_effective_scopes()),
    ]
    .map(|result| result.map(|scopes| policy.scopes.list_names(&scopes)));
    assert_eq!(prepared_result, result, "{query:?}");
    result
}

fn get_effective_scopes(policy: &Policy, credential: &Credential, role: &str) -> ScopeNames {
    let (approver, query) = (create_membership(role), AccessQuery::default());
    let scopes = authorize_query(policy, credential, Some(&approver), query.as_query_ref(), NOW);
    scopes.unwrap().into_iter().collect()
}

#[test]
fn effective_scopes_never_exceed_grant_role_or_kind() {
    check_property(
        500,
        (generate_models(), generate_kinds(), generate_names(5), generate_roles()),
        |(model, kind, granted, role), outcomes| {
            let (policy, credential) = (model.build_policy(), create_credential(kind, &granted));
            let expected = model.compute_effective_scopes(kind, &granted, role);
            assert_eq!(get_effective_scopes(&policy, &credential, role), expected);
            for scope in SCOPES.into_iter().chain(["undefined"]) {
                let query = AccessQuery { scope: Some(scope.into()), ..AccessQuery::default() };
                let error = authorize_query(
                    &policy,
                    &credential,
                    Some(&create_membership(role)),
                    query.as_query_ref(),
                    NOW,
                )
                .err();
                let reason = if !granted.contains(scope) {
                    AccessError::ScopeNotGranted
                } else if kind != CredentialKind::CliSession && model.admin.contains(scope) {
                    AccessError::AboveKind
                } else {
                    AccessError::AboveRole
                };
                assert_eq!(error, (!expected.contains(scope)).then_some(reason), "{scope}");
                outcomes.record_outcome(error);
            }
            let intact = authorize_query(
                &policy,
                &credential,
                Some(&create_membership(role)),
                AccessQueryRef::JWT_BEARER_GRANT,
                NOW,
            );
            assert_eq!(intact.is_ok(), expected == granted);
            outcomes.record_outcome(intact);
        },
    )
    .assert_includes("None ScopeNotGranted AboveRole AboveKind Ok Err");
}

#[test]
fn access_request_includes_implied_scopes() {
    check_property(
        300,
        (generate_models(), generate_kinds(), generate_names(3)),
        |(model, kind, scope_names), outcomes| {
            let requested = model
                .build_policy()
                .parse_access_request(kind, scope_names.iter().map(String::as_str));
            outcomes.record_outcome(&requested);
            let expected = match (&scope_names & &model.admin).pop_first() {
                Some(admin) if kind != CredentialKind::CliSession => Err(ScopeError::Admin(admin)),
                _ if scope_names.is_empty() => Err(ScopeError::Empty),
                _ => Ok(Vec::from_iter(model.compute_closure(scope_names))),
            };
            assert_eq!(requested.map(|request| request.scopes), expected);
        },
    )
    .assert_includes("Ok Admin Empty");
}

#[test]
fn approval_and_issuance_each_check_current_role() {
    let input = (
        generate_models(),
        generate_kinds(),
        generate_names(2),
        select(&SCOPES[..]),
        generate_roles(),
        generate_roles(),
        any::<bool>(),
    );
    check_property(
        600,
        input,
        |(model, kind, mut requested, required_scope, role, later_role, accept_partial),
         outcomes| {
            requested.insert(required_scope.into());
            let policy = model.build_policy();
            let request =
                AccessRequest { kind, scopes: requested.iter().cloned().collect(), audience: None };
            let coverage = policy.compute_coverage(kind, &request.scopes, role);
            outcomes.record_outcome(&coverage);
            let covered = match coverage {
                ScopeCoverage::Full => Ok(requested.clone()),
                ScopeCoverage::Partial { covered } => {
                    Ok(policy.scopes.list_names(&covered).into_iter().collect())
                }
                ScopeCoverage::Rejected(error) => Err(error),
            };
            assert_eq!(covered, model.compute_approval(kind, &requested, role, true));

            let grant = policy.approve_request(&request, create_consent(role, accept_partial));
            let expected = model.compute_approval(kind, &requested, role, accept_partial);
            assert_eq!(grant, expected.clone().map(|scopes| create_credential(kind, scopes).grant));

            let (Ok(grant), Ok(granted)) = (grant, expected) else { return };
            let issued =
                policy.issue_credential(grant.clone(), Some(&create_membership(later_role)), NOW);
            outcomes.record_outcome(if issued.is_ok() { "issued" } else { "demoted" });
            assert_eq!(
                issued.map(|credential| credential.grant),
                model.compute_approval(kind, &granted, later_role, false).map(|_| grant)
            );
        },
    )
    .assert_includes("Full Partial NeedsAdmin AboveRole issued demoted");
}

#[test]
fn editing_implies_never_widens_a_stored_grant() {
    check_property(
        400,
        (generate_models(), generate_implications(), generate_names(2), generate_roles()),
        |(model, implies, scope_names, role), outcomes| {
            let before = model.build_policy();
            let Ok(request) = before.parse_access_request(
                CredentialKind::CliSession,
                scope_names.iter().map(String::as_str),
            ) else {
                return;
            };
            let Ok(grant) = before.approve_request(&request, create_consent(role, false)) else {
                return;
            };
            let credential =
                before.issue_credential(grant, Some(&create_membership(role)), NOW).unwrap();
            let approved = model.compute_closure(scope_names);
            let edited = Model { implies, ..model };
            assert!(
                get_effective_scopes(&edited.build_policy(), &credential, role)
                    .is_subset(&approved)
            );
            let widest = edited.compute_effective_scopes(
                CredentialKind::CliSession,
                &edited.compute_closure(approved.clone()),
                role,
            );
            outcomes.record_outcome((!widest.is_subset(&approved)).then_some("wider"));
        },
    )
    .assert_includes("wider");
}

#[test]
fn revocation_expiry_or_approver_removal_denies_credential() {
    let (policy, active) =
        (crate::load_sample_policy(), create_credential(CredentialKind::ApiKey, ["notes:read"]));
    let revoked = Credential { revoked: true, ..active.clone() };
    let (owner, end) = (create_membership("owner"), active.expires_at);
    let rejoined = Membership { id: MembershipId::new("membership_2"), ..owner.clone() };
    for (credential, approver, now, expected) in [
        (&active, Some(&owner), Timestamp::from_millis(end.as_millis() - 1), None),
        (&active, Some(&owner), end, Some(AccessError::Expired)),
        (&revoked, Some(&owner), NOW, Some(AccessError::Revoked)),
        (&revoked, None, end, Some(AccessError::Revoked)),
        (&active, None, NOW, Some(AccessError::ApproverLeft)),
        (&active, Some(&rejoined), NOW, Some(AccessError::ApproverLeft)),
    ] {
        assert_eq!(
            authorize_query(
                &policy,
                credential,
                approver,
                AccessQuery::default().as_query_ref(),
                now
            )
            .err(),
            expected
        );
        assert_eq!(
            authorize_query(&policy, credential, approver, AccessQueryRef::JWT_BEARER_GRANT, now)
                .err(),
            expected
        );
    }
    for approver in [None, Some(&rejoined)] {
        assert_eq!(
            policy.issue_credential(active.grant.clone(), approver, NOW),
            Err(ApprovalError::NotMember)
        );
    }
    let issued = policy.issue_credential(active.grant, Some(&owner), NOW).unwrap();
    assert_eq!(issued.expires_at.as_seconds() - NOW.as_seconds(), 30 * 86_400);
}

#[test]
fn only_the_four_openid_names_are_ignored() {
    let parse_scopes = |names: &str| {
        crate::load_sample_policy()
            .parse_access_request(CredentialKind::OauthClient, names.split_whitespace())
            .map(|request| request.scopes.join(" "))
    };
    assert_eq!(parse_scopes("").unwrap(), "notes:read");
    assert_eq!(parse_scopes("openid email profile offline_access").unwrap(), "notes:read");
    assert_eq!(parse_scopes("openid files:read files:read").unwrap(), "files:read");
    for unknown in ["phone", "Notes:Read", "*"] {
        assert_eq!(
            parse_scopes(&format!("notes:read {unknown}")),
            Err(ScopeError::Unknown(unknown.into()))
        );
    }
}

#[test]
fn granted_but_undefined_scope_is_above_role() {
    let (policy, credential) =
        (crate::load_sample_policy(), create_credential(CredentialKind::ApiKey, ["lost"]));
    let get_error = |scope: &str| {
        let query = AccessQuery { scope: Some(scope.into()), ..AccessQuery::default() };
        authorize_query(
            &policy,
            &credential,
            Some(&create_membership("owner")),
            query.as_query_ref(),
            NOW,
        )
        .unwrap_err()
    };
    assert_eq!(
        ["lost", "other"].map(get_error),
        [AccessError::AboveRole, AccessError::ScopeNotGranted]
    );
}

#[test]
fn as_str_matches_serialized_name() {
    for kind in CredentialKind::ALL {
        assert_eq!(serde_json::json!(kind), kind.as_str());
    }
    for cost in [LimitKind::Read, LimitKind::Write] {
        assert_eq!(serde_json::json!(cost), cost.as_str());
    }
}
