//! Tests changes to the approver that happen after the approval.

use crate::mock_host::{CONFIG, MockHost};
use host_tests::{Browser, Flow, Team};

#[test]
fn changed_email_invalidates_the_assertion() {
    let (host, client) = MockHost::new();
    let redemption = Flow::ServiceAuth.start_and_approve(&Browser::new_owner(&client), "").redeem();
    host.edit_records("account/", |user| Some(user.replace("@example.com", "@example.org")));
    client.post_jwt_bearer(&redemption.get_string("/identity_assertion")).send().assert_error(
        400,
        "invalid_grant",
        "email",
    );
}

#[test]
fn removed_member_is_not_auto_joined_again() {
    let (host, client) = MockHost::new();
    let team = Team::new(&client);
    let id = team.id.clone();
    let format_join_rule = |pattern, id| {
        format!("join.\"{pattern}\" = {{ organization = \"{id}\", role = \"viewer\" }}\n")
    };
    host.deploy_config(
        &format!(
            "{CONFIG}[sign_in]\n{}{}",
            format_join_rule("@example.org", id.as_str()),
            format_join_rule("*", "org_000000000000000000000000")
        ),
        &[],
    );
    assert_eq!(Browser::new_signed_in(&client, "guest@example.org").list_organization_ids(), [id]);
    assert!(host.log.borrow().contains("org_000000000000000000000000"));
    let guest = Browser::new_signed_in(&client, "guest@example.org");
    team.build_removal(&team.owner, &guest).send().assert_status(303);
    for email in ["guest@example.org", "guest@sub.example.org"] {
        assert_eq!(Browser::new_signed_in(&client, email).list_organization_ids().len(), 0);
    }
}
