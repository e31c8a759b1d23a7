//! Tests that the approver's role limits a credential's scopes.

use crate::deployment::{CONFIG, Deployment};
use host_tests::{Browser, Flow};
use serde_json::json;

#[test]
fn approval_cannot_exceed_the_approvers_role() {
    let (mut server, client) = Deployment::start(CONFIG);
    let organization = &Browser::new_owner(&client).list_organization_ids()[0];
    server.restart(&format!(
        r#"{CONFIG}
        [sign_in]
        join."@example.org" = {{ organization = "{organization}", role = "viewer" }}
        join."member@example.org" = {{ organization = "{organization}", role = "member" }}"#
    ));
    let (viewer, member) = (
        Browser::new_signed_in(&client, "viewer@example.org"),
        Browser::new_signed_in(&client, "member@example.org"),
    );

    assert_eq!(
        client
            .get_me(&Flow::Device.obtain_token(&viewer, "eval:read"))
            .get_string("/organization/role"),
        "viewer"
    );
    assert_eq!(
        client
            .get_me(&Flow::Code.obtain_token(&member, "eval:write"))
            .get_string("/organization/role"),
        "member"
    );
    for (approver, flow, scopes, expected) in [
        (&viewer, Flow::Device, "eval:write", "cannot grant: Create and edit evaluations."),
        (&viewer, Flow::Code, "traces:write", "cannot grant: Send traces."),
        (&member, Flow::Device, "admin:keys", "cannot grant: List and revoke credentials."),
        (&member, Flow::Handoff, "eval:read", "Only an admin"),
        (&member, Flow::ServiceAuth, "eval:read", "Only an admin"),
    ] {
        let attempt = flow.start(approver, scopes);
        let page = attempt.open_consent_page(approver).assert_text_contains(expected);
        assert_eq!(page.list_decisions(), ["deny"]);
        for decision in ["approve", "approve_covered"] {
            page.submit_form(&[("decision", decision)]).assert_status(403);
        }
        assert!(flow == Flow::Code || attempt.poll().text.contains("pending"));
    }

    // An OAuth client's request can be partially approved, but only with the separate decision
    // `approve_covered`.
    let attempt = Flow::Code.start(&viewer, "eval:write runs:read traces:write");
    let page = attempt
        .open_consent_page(&viewer)
        .assert_text_contains("cannot grant: Create and edit evaluations; Send traces.")
        .assert_text_contains("only: Read evaluations; Read runs.");
    assert_eq!(page.list_decisions(), ["deny", "approve_covered"]);
    page.submit_form(&[("decision", "approve")]).assert_status(403);
    assert_eq!(
        attempt.approve(&viewer, &[("decision", "approve_covered")]).redeem().get_string("/scope"),
        "eval:read runs:read"
    );
}

#[test]
fn configuration_change_narrows_but_never_widens_credential() {
    let (mut server, client) = Deployment::start(CONFIG);
    let owner = Browser::new_owner(&client);
    let redemption = Flow::ServiceAuth.start_and_approve(&owner, "eval:write").redeem();
    let unredeemed = Flow::Device.start_and_approve(&owner, "eval:write");
    let (token, assertion) = (redemption.get_token(), redemption.get_string("/identity_assertion"));

    let implies_more =
        CONFIG.replace(r#""Read evaluations""#, r#""Read evaluations", implies = ["runs:read"]"#);
    server
        .restart(&implies_more.replace(r#"["eval:write", "traces:write"]"#, r#"["traces:write"]"#));
    assert_eq!(client.get_me(&token).json()["credential"]["scopes"], json!(["eval:read"]));
    client.post_json("/api/evals", json!({})).bearer_auth(&token).send().assert_error(
        403,
        "FORBIDDEN",
        "present role",
    );
    client.post_jwt_bearer(&assertion).send().assert_error(400, "invalid_grant", "present role");
    unredeemed.poll().assert_error(400, "access_denied", "no longer valid");
    let plan = client
        .post_rpc("/api/mcp", "tools/call", json!({ "name": "project_plan" }))
        .bearer_auth(&token)
        .send();
    assert!(
        plan.get_string("/result/structuredContent/next")
            .starts_with("Ask an admin about eval:write")
    );
}
