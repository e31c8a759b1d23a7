//! Tests of the API Keys pages, and of the routes that require `admin:keys`.

use crate::deployment::{Deployment, send_concurrently};
use host_tests::{Flow, Team};
use serde_json::{Value, json};
use std::time::SystemTime;

const KEYS_PATH: &str = "/api/admin/keys";

#[test]
fn key_has_submitted_settings_and_secret_shown_once() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    team.add_project("Web shop").assert_status(200);
    let fields = [
        ("name", "CI"),
        ("project", "web-shop"),
        ("scopes[]", "eval:write"),
        ("scopes[]", "runs:read"),
        ("days", "7"),
    ];
    let form = team.open_page("/keys/new").fill_form(&fields);
    let mut responses = send_concurrently(vec![form.request; 5]);
    responses.sort_by_key(|response| response.status);
    assert_eq!(
        responses.iter().map(|response| response.status).collect::<Vec<_>>(),
        [200, 409, 409, 409, 409]
    );
    assert!(responses[1..].iter().all(|response| !response.text.contains("dw_key_")));
    assert_eq!(responses[0].header("cache-control"), "no-store");

    let secret =
        responses[0].text.split("DOORWARD_API_KEY=").nth(1).unwrap().split('<').next().unwrap();
    assert!(team.open_page("/keys").list_table_rows()[0].contains("Never"));
    let me = client.get_me(secret).json();
    assert_eq!(me["credential"]["scopes"], json!(["eval:read", "eval:write", "runs:read"]));
    assert_eq!(
        (&me["credential"]["kind"], &me["project"]["id"]),
        (&json!("api_key"), &json!("web-shop"))
    );
    let expiry =
        humantime::parse_rfc3339(me["credential"]["expires_at"].as_str().unwrap()).unwrap();
    assert_eq!(expiry.duration_since(SystemTime::now()).unwrap().as_secs().div_ceil(3600), 7 * 24);
    let rows = team.open_page("/keys").list_table_rows();
    assert!(
        rows.len() == 1 && rows[0].contains("Web shop") && rows[0].contains(" UTC"),
        "{rows:?}"
    );
    for page in ["/keys", "/audit", "/audit.csv"] {
        assert!(!team.open_page(page).text.contains(secret));
    }
}

#[test]
fn client_snippets_contain_variable_name_but_no_secret() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let page = team.open_page("/keys/new").submit_form(&[("name", "'; rm -rf \"$HOME\"\n#")]);
    let [command, claude, cursor, codex] =
        &page.select("details[open] .copy", |code| code.text().collect::<String>())[..]
    else {
        panic!("{}", page.visible_text())
    };
    let url = client.url("/api/mcp");
    assert_eq!(
        *command,
        format!(
            "claude mcp add --transport http doorward-api-mcp '{url}' \\\n  --header 'Authorization: Bearer ${{DOORWARD_API_KEY}}'"
        )
    );
    let server = |text| {
        serde_json::from_str::<Value>(text).unwrap()["mcpServers"]["doorward-api-mcp"].take()
    };
    assert_eq!(
        server(claude),
        json!({ "type": "http", "url": url, "headers": { "Authorization": "Bearer ${DOORWARD_API_KEY}" } })
    );
    assert_eq!(
        server(cursor),
        json!({ "url": url, "headers": { "Authorization": "Bearer ${env:DOORWARD_API_KEY}" } })
    );
    assert_eq!(
        *codex,
        format!(
            "[mcp_servers.doorward-api-mcp]\nurl = \"{url}\"\nbearer_token_env_var = \"DOORWARD_API_KEY\""
        )
    );
    assert_eq!(
        page.text.matches("dw_key_").count(),
        2,
        "expected the token only in its own block and in the .env block"
    );
}

#[test]
fn invalid_key_form_keeps_input_and_creates_nothing() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let admin = team.add_member("admin");
    for (field, value, status, expected) in [
        ("name", " ", 400, "must not be empty"),
        ("scopes[]", "", 400, "at least one scope"),
        ("scopes[]", "openid", 400, "at least one scope"),
        ("scopes[]", "admin:keys", 400, "admin scope"),
        ("scopes[]", "agent:execute", 403, "does not cover"),
        ("days", "91", 400, "from 1 to 90"),
        ("days", "0", 400, "from 1 to 90"),
        ("project", "none", 404, "does not exist"),
    ] {
        let form = admin
            .open_page(&team.build_path("/keys/new"))
            .fill_form(&[("name", "Kept")])
            .with_fields(&[(field, value)]);
        let page = admin.navigate(form).assert_status(status).assert_text_contains(expected);
        assert!(field == "name" || page.text.contains(r#"value="Kept""#));
    }
    assert_eq!(team.open_page("/keys").list_table_rows().len(), 0);
}

#[test]
fn members_manage_own_credentials_and_admins_manage_all() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let member = team.add_member("admin");
    let owner_tokens = Flow::ALL.map(|flow| flow.obtain_token(&team.owner, ""));
    let stale_form = team.build_revocation(&member, &owner_tokens[0]);
    team.build_role_change(&team.owner, &member, "member").send().assert_status(303);
    let member_tokens = [Flow::Code, Flow::Device].map(|flow| flow.obtain_token(&member, ""));

    let all = team.open_page("/keys").list_table_rows().concat();
    for kind in [
        "Application token",
        "Command-line session",
        "API key",
        "Service credential",
        &member.email,
    ] {
        assert!(all.contains(kind), "{kind}");
    }
    for query in ["", "?project=default"] {
        let rows = member.open_page(&team.build_path(&format!("/keys{query}"))).list_table_rows();
        assert!(rows.len() == 2 && rows.iter().all(|row| row.contains(&member.email)));
    }
    stale_form.send().assert_status(404);
    member
        .navigate(team.build_revocation(&member, &member_tokens[0]))
        .assert_text_contains("is revoked");
    team.build_revocation(&team.owner, &member_tokens[1]).send().assert_status(303);
    assert_eq!(
        [&member_tokens[0], &member_tokens[1], &owner_tokens[0]]
            .map(|token| client.get_me(token).status),
        [401, 401, 200]
    );
    assert_eq!(team.open_page("/keys").list_table_rows().len(), 4);
}

#[test]
fn admin_api_paginates_credentials_and_revokes_by_id() {
    let (_server, client) = Deployment::get_shared();
    let (team, other) = (Team::new(&client), Team::new(&client));
    let admin = Flow::Device
        .start(&team.owner, "admin:keys")
        .approve(&team.owner, &[("project", "*")])
        .redeem()
        .get_token();
    let keys: Vec<String> = (0..52)
        .map(|index| team.create_key(&team.owner, &[("name", &format!("Key {index}"))]))
        .collect();
    let list = |query: &str| {
        client.get(&format!("{KEYS_PATH}?{query}")).bearer_auth(&admin).send().assert_status(200)
    };
    let first = list("");
    let second = list(&format!("cursor={}", first.get_string("/next_cursor"))).json();
    assert_eq!(
        (first.json()["keys"].as_array().unwrap().len(), &second["next_cursor"]),
        (50, &Value::Null)
    );
    let last = second["keys"].as_array().unwrap();
    assert_eq!(
        (last.len(), &last[2]["kind"], &last[2]["scopes"]),
        (3, &json!("cli_session"), &json!(["admin:keys"]))
    );
    assert_eq!(
        (&last[0]["approver"]["email"], &last[0]["last_used_at"]),
        (&json!(team.owner.email), &Value::Null)
    );

    let revoke = |token: &str| {
        client.request(
            "DELETE",
            &format!("{KEYS_PATH}/{}", client.get_me(token).get_string("/credential/id")),
        )
    };
    let revocation = revoke(&keys[0]);
    for request in [revocation.clone(), client.get(KEYS_PATH)] {
        request.clone().send().assert_status(401);
        request.bearer_auth(&keys[1]).send().assert_error(403, "FORBIDDEN", "admin:keys");
    }
    revoke(&other.create_key(&other.owner, &[])).bearer_auth(&admin).send().assert_error(
        404,
        "NOT_FOUND",
        "no such",
    );
    for _ in 0..2 {
        revocation.clone().bearer_auth(&admin).send().assert_status(200);
    }
    client.get_me(&keys[0]).assert_error(401, "UNAUTHORIZED", "revoked");
    let events = team.export_events("event=credential.revoked");
    assert_eq!((events.len(), &events[0]["actor_type"]), (1, &json!("credential")));
}

#[test]
fn admin_api_is_limited_by_project_and_role() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    team.add_project("other").assert_status(200);
    let approver = team.add_member("admin");
    let admin = Flow::Device.obtain_token(&approver, "admin:keys");
    for project in ["other", "*"] {
        let id = client
            .get_me(&team.create_key(&team.owner, &[("project", project)]))
            .get_string("/credential/id");
        client
            .request("DELETE", &format!("{KEYS_PATH}/{id}"))
            .bearer_auth(&admin)
            .send()
            .assert_status(404);
    }
    let list = client.get(KEYS_PATH).bearer_auth(&admin);
    assert_eq!(list.clone().send().json()["keys"].as_array().unwrap().len(), 1);
    team.build_role_change(&team.owner, &approver, "member").send().assert_status(303);
    list.send().assert_error(403, "FORBIDDEN", "present role");
}
