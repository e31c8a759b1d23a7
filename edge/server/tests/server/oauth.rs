//! Tests that the OAuth endpoints follow RFC 9700, and grant exactly what the consent page showed.

mod decisions;
mod resources;

use crate::mock_host::{CONFIG, MockHost, SECRET};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use host_tests::{Browser, Flow, Team, TestRequest};
use serde_json::json;

const SCOPES_CHANGED_MESSAGE: &str = "has changed since this page was shown";

fn add_basic_auth(call: TestRequest, credentials: &str) -> TestRequest {
    call.header("authorization", &format!("Basic {}", STANDARD.encode(credentials)))
}

#[test]
fn promotion_after_consent_page_renders_returns_409() {
    let (_, client) = MockHost::new();
    let team = Team::new(&client);
    let user = team.add_member("viewer");
    // This organization covers the whole request. Its digest must not validate the other's grant.
    user.create_organization("Their own");
    let choice = [("decision", "approve_covered"), ("organization", &team.id)];
    let mut attempt = Flow::Code.start(&user, "eval:read traces:write");
    let page = attempt.open_consent_page(&user).assert_text_contains("only: Read evaluations.");
    team.build_role_change(&team.owner, &user, "member").send().assert_status(303);

    let second_page =
        page.submit_form(&choice).assert_status(409).assert_text_contains(SCOPES_CHANGED_MESSAGE);
    assert_eq!(team.list_event_types("event=credential.approved").len(), 0);
    attempt.secret =
        second_page.submit_form(&[("decision", "approve")]).get_redirect_parameter("code").unwrap();
    let identity = client.get_me(&attempt.redeem().get_token()).json();
    assert_eq!(identity["credential"]["scopes"], json!(["eval:read", "traces:write"]));
    assert_eq!(identity["organization"]["id"], team.id);
}

#[test]
fn config_change_after_consent_page_renders_returns_409() {
    for (from, to) in [
        (r#""Read evaluations""#, r#""Read evaluations", implies = ["runs:read"]"#),
        (r#"default_scopes = ["eval:read"]"#, r#"default_scopes = ["runs:read"]"#),
    ] {
        let (host, client) = MockHost::new();
        let owner = Browser::new_owner(&client);
        let page = Flow::Code.start(&owner, "").open_consent_page(&owner);
        host.deploy_config(&CONFIG.replace(from, to), &[]);
        let second_page = page.submit_form(&[("decision", "approve")]).assert_status(409);
        second_page
            .assert_text_contains(SCOPES_CHANGED_MESSAGE)
            .assert_text_contains("Read runs")
            .submit_form(&[("decision", "approve")])
            .assert_status(303);
    }
}

#[test]
fn rejected_consent_keeps_selected_organization_and_project() {
    let (_, client) = MockHost::new();
    let team = Team::new(&client);
    team.add_project("Second");
    team.owner.create_organization("Other");
    let other = team.owner.list_organization_ids().into_iter().find(|id| *id != team.id).unwrap();
    let page = Flow::Device.start(&team.owner, "").open_consent_page(&team.owner);
    for organization in [&team.id, &other] {
        for (project, expected_project) in [("second", "second"), ("*", "*"), ("gone", "default")] {
            let choice = [("organization", organization.as_str()), ("project", project)];
            let form =
                page.fill_form(&[("decision", "approve"), ("shown", "")]).with_fields(&choice);
            let selected = team
                .owner
                .navigate(form)
                .select("[checked], [selected]", |field| field.attr("value").unwrap().to_owned());
            assert_eq!(selected, [organization, expected_project]);
        }
    }
}

#[test]
fn project_options_show_each_organizations_project_name() {
    let (_, client) = MockHost::new();
    let team = Team::new(&client);
    let list_options = || {
        let page = Flow::Device.start(&team.owner, "").open_consent_page(&team.owner);
        page.select("option:not([value='*'])", |option| option.text().collect::<String>())
    };
    team.add_project("Second");
    assert_eq!(list_options(), ["default", "Second"]);
    team.owner.create_organization("Other");
    assert_eq!(list_options(), ["default", "Second in Acme"]);
    team.open_page("/projects/default").submit_form(&[("name", "Production")]);
    let mut names: Vec<String> = list_options()[0].split(", or ").map(String::from).collect();
    names.sort();
    assert_eq!(names, ["Production in Acme", "default in Other"]);
}

#[test]
fn insufficient_role_page_lists_approvable_scopes() {
    let (_, client) = MockHost::new();
    let viewer = Team::new(&client).add_member("viewer");
    let page = |scopes| Flow::Device.start(&viewer, scopes).open_consent_page(&viewer);
    page("eval:write runs:read")
        .assert_text_contains("could approve a request for only eval:read, runs:read.");
    assert!(!page("traces:write").visible_text().contains("could approve"));
    client.get_me(&Flow::Device.obtain_token(&viewer, "eval:read, runs:read")).assert_status(200);
}

/// The endpoint must not be an open redirector (RFC 9700 section 4.11.2).
#[test]
fn remote_error_redirect_requires_pinned_client_and_session() {
    let (host, client) = MockHost::new();
    let site = "https://example.com/cb";
    host.deploy_config(
        &format!("{CONFIG}[clients.pin]\nname = 'P'\nredirect_uris = ['{site}']"),
        &[],
    );
    let (owner, anonymous) = (Browser::new_owner(&client), Browser::new(&client, ""));
    let url = |id: &str, uri, scope| {
        client.build_authorize_url(id, &[("redirect_uri", uri), ("scope", scope)])
    };
    for (uri, name) in [(site, "example.com"), ("vscode://a/cb", "vscode")] {
        let registered =
            client.post_json("/oauth/register", json!({ "redirect_uris": [uri] })).send();
        let id = registered.get_string("/client_id");
        owner
            .open_page(&url(&id, uri, ""))
            .submit_form(&[("decision", "approve")])
            .assert_status(303);
        for user in [&owner, &anonymous] {
            let page = user.open_page(&url(&id, uri, "none")).assert_status(400);
            let redirect = page
                .assert_text_contains(&format!("go back to {name}"))
                .find_link("main a")
                .unwrap();
            assert!(redirect.starts_with(&format!("{uri}?error=invalid_scope&")), "{redirect}");
        }
    }
    let invalid_url = url("pin", site, "none");
    anonymous
        .open_page(&invalid_url)
        .assert_status(400)
        .assert_text_contains("go back to example.com");
    assert_eq!(
        owner.open_page(&invalid_url).get_redirect_parameter("error").unwrap(),
        "invalid_scope"
    );
}

#[test]
fn error_page_does_not_reflect_request_values() {
    let (_, client) = MockHost::new();
    let site = ("redirect_uri", "https://example.com/cb");
    let registered =
        client.post_json("/oauth/register", json!({ "redirect_uris": [site.1] })).send();
    for field in ["scope", "resource", "response_type", "code_challenge", "code_challenge_method"] {
        let url = client
            .build_authorize_url(&registered.get_string("/client_id"), &[site, (field, "Unlock")]);
        let anonymous = Browser::new(&client, "");
        let text = anonymous
            .open_page(&url)
            .assert_text_contains(field)
            .assert_text_contains("go back to example.com")
            .visible_text();
        assert!(!text.contains("Unlock"), "{text}");
    }
}

/// RFC 9700 sections 2.6, 4.2.4 and 4.16 require these headers.
#[test]
fn flow_pages_forbid_framing_cors_and_referrer_leaks() {
    let (_, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let code = Flow::Code.start(&owner, "");
    let device = Flow::Device.start(&owner, "");
    for page in [
        Browser::new(&client, "").open_page(&code.link),
        code.open_consent_page(&owner),
        owner.open_page("/oauth/authorize"),
        owner.open_page(&device.link),
        device.open_consent_page(&owner),
        device.open_consent_page(&owner).submit_form(&[("decision", "deny")]),
    ] {
        let policy = page.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'"), "{policy}");
        assert!(policy.contains("frame-ancestors 'none'"), "{policy}");
        let headers = ["x-frame-options", "referrer-policy", "access-control-allow-origin"];
        assert_eq!(headers.map(|name| page.header(name)), ["DENY", "same-origin", ""]);
    }
}

/// RFC 9700 forbids the password grant (section 2.4) and tokens in a query (section 4.3.2).
#[test]
fn unattended_grants_and_query_string_tokens_are_rejected() {
    let (_, client) = MockHost::new();
    for grant in ["password", "client_credentials", "refresh_token"] {
        let call = client.post_form("/oauth/token", &[("grant_type", grant)]);
        call.send().assert_error(400, "unsupported_grant_type", "grant_type");
    }
    let token = Flow::Code.obtain_token(&Browser::new_owner(&client), "");
    client.get(&format!("/api/me?access_token={token}")).send().assert_status(401);
}

#[test]
fn basic_auth_accepts_raw_or_encoded_resource_secret() {
    let (host, client) = MockHost::new();
    for (secret, credentials, status) in [
        ("a:b=c&d+e", "api:a:b=c&d+e", 200),
        ("a:b=c&d+e", "api:a%3Ab%3Dc%26d%2Be", 200),
        ("a b", "api:a+b", 200),
        ("ab", "https://api.example.com:ab", 200),
        ("ab", "api:ab=more", 401),
        ("ab", "api:a&b", 401),
        ("ab", "ab", 401),
    ] {
        host.deploy_config(CONFIG, &[("INTROSPECTION_SECRET", secret)]);
        let call =
            add_basic_auth(client.post_form("/oauth/introspect", &[("token", "any")]), credentials);
        assert_eq!(call.send().status, status, "{credentials}");
    }
}

#[test]
fn basic_auth_accepts_raw_or_encoded_url_client_id() {
    let (host, client) = MockHost::new();
    let id = "https://example.com/c?v=1&w=2";
    let pin =
        format!("[clients.'{id}']\nname = 'P'\nredirect_uris = ['http://127.0.0.1/callback']");
    host.deploy_config(&format!("{CONFIG}{pin}"), &[]);
    let owner = Browser::new_owner(&client);
    for username in [id, "https%3A%2F%2Fexample.com%2Fc%3Fv%3D1%26w%3D2"] {
        let redirect = owner
            .open_page(&client.build_authorize_url(id, &[]))
            .submit_form(&[("decision", "approve")]);
        let call = Flow::Code.build_redeem_request(
            &client,
            "",
            &redirect.get_redirect_parameter("code").unwrap(),
        );
        add_basic_auth(call, &format!("{username}:")).send().assert_status(200);
    }
}

#[test]
fn credential_of_removed_secret_stays_listed_and_revocable() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let tokens = [(); 2].map(|()| Flow::Handoff.obtain_token(&owner, ""));
    let id = client.get_me(&tokens[0]).get_string("/credential/id");
    let new_secret = SECRET.replace('0', "z");
    host.deploy_config(CONFIG, &[("DOORWARD_SECRET", &new_secret)]);
    assert_eq!(tokens.each_ref().map(|token| client.get_me(token).status), [401, 401]);

    let admin =
        Flow::Device.obtain_token(&Browser::new_signed_in(&client, &owner.email), "admin:keys");
    assert!(client.get("/api/admin/keys").bearer_auth(&admin).send().text.contains(&id));
    client
        .request("DELETE", &format!("/api/admin/keys/{id}"))
        .bearer_auth(&admin)
        .send()
        .assert_status(200);
    host.deploy_config(CONFIG, &[("DOORWARD_SECRET", &format!("{new_secret},{SECRET}"))]);
    assert_eq!(tokens.each_ref().map(|token| client.get_me(token).status), [401, 200]);
}

#[test]
fn exhausted_budget_does_not_block_key_revocation() {
    let (host, client) = MockHost::new();
    let limits = "[limits]\nreads_per_minute = 1\nwrites_per_minute = 1";
    host.deploy_config(&CONFIG.replace("[limits]", limits), &[]);
    let owner = Browser::new_owner(&client);
    let (leaked, admin) = (
        Flow::Handoff.obtain_token(&owner, "eval:write"),
        Flow::Device.obtain_token(&owner, "admin:keys"),
    );
    let id = client.get_me(&leaked).get_string("/credential/id");
    let write = || client.post_json("/api/evals", json!({})).bearer_auth(&leaked).send().status;
    assert_eq!([write(), write(), client.get_me(&admin).status], [200, 429, 429]);

    assert!(client.get("/api/admin/keys").bearer_auth(&admin).send().text.contains(&id));
    client
        .request("DELETE", &format!("/api/admin/keys/{id}"))
        .bearer_auth(&admin)
        .send()
        .assert_status(200);
    assert_eq!(write(), 401);
}

#[test]
fn auth_md_lists_default_scopes_only_if_configured() {
    let (host, client) = MockHost::new();
    let get_auth_md = || client.get("/auth.md").send().text;
    assert!(get_auth_md().contains("If you name none, you ask for `eval:read`."));
    host.deploy_config(&CONFIG.replace(r#"default_scopes = ["eval:read"]"#, ""), &[]);
    assert!(get_auth_md().contains("You must name at least one."));
}
