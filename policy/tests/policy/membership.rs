//! Tests the permissions to change roles and to manage credentials.

use crate::scopes::{create_credential, create_membership};
use doorward_policy::Policy;
use doorward_policy::credential::{CredentialKind, Grant, Membership};
use doorward_policy::id::{MembershipId, ProjectId};
use doorward_policy::membership::MembershipError::{AboveOwnRole, LastOwner, NotAdmin};
use doorward_policy::membership::{AutoJoinState, MembershipChange};

const ROLES: &str = r#"
    [roles]
    viewer = {}
    member = { extends = "viewer" }
    billing = { extends = "viewer", admin = true }
    admin = { extends = "member", admin = true }
    owner = { extends = "admin" }
    founder = { extends = "owner" }
"#;

#[test]
fn admin_can_grant_own_role_and_its_ancestors() {
    let policy = Policy::from_toml(ROLES).unwrap();
    for (role, expected) in [
        ("owner", "owner admin member viewer"),
        ("billing", "billing viewer"),
        ("member", ""),
        ("lost", ""),
    ] {
        assert_eq!(policy.list_grantable_roles(role).collect::<Vec<_>>().join(" "), expected);
    }
}

#[test]
fn membership_change_requires_grantable_roles_and_remaining_owner() {
    let policy = Policy::from_toml(ROLES).unwrap();
    let create_membership_with_id =
        |id, role: &str| Membership { id: MembershipId::new(id), role: role.into() };
    // An empty `subject` means that the actor changes their own membership.
    for (actor, subject, role, has_other_owner, expected) in [
        ("admin", "viewer", Some("admin"), true, Ok(())),
        ("admin", "admin", None, true, Ok(())),
        ("admin", "lost", Some("viewer"), true, Ok(())),
        ("admin", "viewer", Some("owner"), true, Err(AboveOwnRole)),
        ("admin", "viewer", Some("lost"), true, Err(AboveOwnRole)),
        ("admin", "owner", Some("viewer"), true, Err(AboveOwnRole)),
        ("admin", "owner", None, true, Err(AboveOwnRole)),
        ("admin", "billing", None, true, Err(AboveOwnRole)),
        ("admin", "", Some("owner"), true, Err(AboveOwnRole)),
        ("member", "viewer", None, true, Err(NotAdmin)),
        ("member", "lost", None, true, Err(NotAdmin)),
        ("member", "", Some("viewer"), true, Err(NotAdmin)),
        ("member", "", None, false, Ok(())),
        ("lost", "", None, true, Ok(())),
        ("owner", "billing", None, true, Ok(())),
        ("owner", "billing", Some("viewer"), true, Ok(())),
        ("owner", "viewer", Some("billing"), true, Err(AboveOwnRole)),
        ("owner", "founder", None, true, Err(AboveOwnRole)),
        ("owner", "", None, true, Ok(())),
        ("owner", "", Some("owner"), false, Ok(())),
        ("owner", "", None, false, Err(LastOwner)),
        ("owner", "", Some("admin"), false, Err(LastOwner)),
    ] {
        let actor = &create_membership_with_id("a", actor);
        let subject = &if subject.is_empty() {
            actor.clone()
        } else {
            create_membership_with_id("b", subject)
        };
        let change = MembershipChange { actor, subject, role, has_other_owner };
        assert_eq!(policy.check_membership_change(change), expected, "{change:?}");
    }
}

#[test]
fn project_id_is_url_safe() {
    for (name, id) in [
        ("Web  Shop (EU)", Some("web-shop-eu")),
        ("../a", Some("a")),
        ("Café", None),
        ("***", None),
    ] {
        assert_eq!(ProjectId::from_name(name), id.map(ProjectId::new), "{name}");
    }
    assert_eq!(ProjectId::parse(" A_1 "), Some(ProjectId::new("a_1")));
    assert_eq!(
        [40, 41].map(|length| ProjectId::parse(&"a".repeat(length)).is_some()),
        [true, false]
    );
}

#[test]
fn join_rule_applies_once_unless_restoring_owner() {
    for (role, was_member, is_invited, has_owner, expected) in [
        ("viewer", false, false, true, true),
        ("viewer", true, false, false, false),
        ("viewer", false, true, false, false),
        ("owner", true, true, true, false),
        ("owner", true, true, false, true),
    ] {
        let state = AutoJoinState { was_member, is_invited, has_owner };
        assert_eq!(state.should_auto_join(role), expected, "{role} {state:?}");
    }
}

#[test]
fn only_approver_and_admins_can_manage_credential() {
    let (policy, grant) = (
        crate::load_sample_policy(),
        create_credential(CredentialKind::CliSession, ["notes:read"]).grant,
    );
    let create_other_membership =
        |role| Membership { id: MembershipId::new("another's"), ..create_membership(role) };
    let members = [
        create_membership("reader"),
        create_other_membership("owner"),
        create_other_membership("editor"),
    ];
    assert_eq!(
        members.map(|member| policy.can_manage_credential(&member, &grant)),
        [true, true, false]
    );
}

#[test]
fn project_credential_manages_only_same_project() {
    let grants = [None, Some("web"), Some("app")].map(|project| Grant {
        project: project.map(ProjectId::new),
        ..create_credential(CredentialKind::CliSession, ["admin:keys"]).grant
    });
    let list_manageable =
        |grant: &Grant| grants.each_ref().map(|other| grant.can_manage_grant(other));
    assert_eq!(
        (list_manageable(&grants[0]), list_manageable(&grants[1])),
        ([true; 3], [false, true, false])
    );
}
