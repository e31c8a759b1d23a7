//! A role or a scope is renamed in the configuration while stored records use the old name.

use crate::mock_host::{CONFIG, MockHost};
use host_tests::{Browser, Flow, Team};
use serde_json::json;

const ROLE_CAUSE: &str = "the configuration no longer defines the role 'member'";
const SCOPE_CAUSE: &str = "the configuration no longer defines the granted scope 'eval:write'";

fn rename_role() -> String {
    CONFIG.replace("member = ", "editor = ").replace("\"member\"", "\"editor\"")
}

fn rename_scope() -> String {
    CONFIG.replace("eval:write", "eval:edit")
}

#[test]
fn rejection_and_log_name_undefined_role_or_scope() {
    for (config, cause) in [(rename_role(), ROLE_CAUSE), (rename_scope(), SCOPE_CAUSE)] {
        let (host, client) = MockHost::new();
        let member = Team::new(&client).add_member("member");
        let token = Flow::Device.obtain_token(&member, "eval:write");
        assert_eq!(client.get_me(&token).json().get("warning"), None);
        let approved = Flow::Device.start_and_approve(&member, "eval:write");
        host.deploy_config(&config, &[]);
        assert_eq!(client.get_me(&token).get_string("/warning"), cause);
        approved.build_redeem_request().send().assert_error(400, "access_denied", cause);

        let write = client.post_json("/api/evals", json!({})).bearer_auth(&token);
        write.clone().send().assert_error(403, "FORBIDDEN", cause);
        let tool = client.post_rpc("/tools/json", "tools/call", json!({ "name": "create_eval" }));
        for call in [write, tool.bearer_auth(&token)] {
            host.log.take();
            call.send();
            let line = host.take_log_entries().pop().unwrap();
            assert!(line["reason"].as_str().unwrap().ends_with(cause), "{line}");
        }
    }
}

#[test]
fn empty_tool_list_of_an_undefined_role_is_logged() {
    let (host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Team::new(&client).add_member("member"), "runs:read");
    host.deploy_config(&rename_role(), &[]);
    host.log.take();
    let list = client.post_rpc("/private", "tools/list", json!({})).bearer_auth(&token).send();
    assert_eq!(list.json()["result"]["tools"], json!([]));
    let [line] = host.take_log_entries().try_into().unwrap();
    assert_eq!(line["reason"], format!("no scope is effective: {ROLE_CAUSE}"));
}

#[test]
fn hidden_and_missing_tools_get_same_response_after_rename() {
    let (host, client) = MockHost::new();
    let token = Flow::Device.obtain_token(&Browser::new_owner(&client), "eval:write");
    host.deploy_config(&rename_scope(), &[]);
    let [hidden, missing] = ["create_eval", "no_such_tool"].map(|name| {
        client
            .post_rpc("/tools/json", "tools/call", json!({ "name": name }))
            .bearer_auth(&token)
            .send()
            .text
    });
    assert_eq!(hidden, missing);
    assert!(hidden.contains(&format!("unknown tool: {SCOPE_CAUSE}")), "{hidden}");
}

#[test]
fn assertion_exchange_names_the_undefined_scope() {
    let (host, client) = MockHost::new();
    let issued =
        Flow::ServiceAuth.start_and_approve(&Browser::new_owner(&client), "eval:write").redeem();
    host.deploy_config(&rename_scope(), &[]);
    let exchange = client.post_jwt_bearer(&issued.get_string("/identity_assertion"));
    exchange.send().assert_error(400, "invalid_grant", SCOPE_CAUSE);
}

#[test]
fn console_names_the_undefined_role_and_scope() {
    let (host, client) = MockHost::new();
    let organization = Team::new(&client);
    let member = organization.add_member("member");
    Flow::Device.obtain_token(&member, "eval:write");
    organization.invite_user(&organization.owner, "guest@example.net", "member").assert_status(200);
    host.deploy_config(&rename_role().replace("eval:write", "eval:edit"), &[]);
    let role = "no longer defines the role <code>member</code>";
    for (page, expected) in [
        (organization.open_page("/members"), role),
        (organization.open_page("/invitations"), role),
        (
            organization.open_page("/keys"),
            "no longer defines the approver's role <code>member</code>",
        ),
        (
            organization.open_page("/keys"),
            r#"configuration:</small><s><code class="scope">eval:write"#,
        ),
        (member.open_page("/console"), role),
        (
            member.open_page(&organization.build_path("")),
            "no longer defines your role, <strong>member</strong>",
        ),
        (member.open_page(&organization.build_path("/audit")), "no longer defines the role"),
        (member.open_page(&organization.build_path("/invitations")), "no longer defines the role"),
    ] {
        let text = page.text.replace("&#39;", "'").replace("&#x27;", "'");
        assert!(text.contains(expected), "{} lacks {expected}", page.path);
    }
    organization
        .build_role_change(&organization.owner, &member, "editor")
        .send()
        .assert_status(303);
    assert!(!organization.open_page("/members").text.contains("no longer defines"));
}
