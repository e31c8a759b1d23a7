//! Tests that the console rejects other organizations, bearer tokens and cross-site requests.

use crate::deployment::Deployment;
use host_tests::{Browser, Flow, Team, TestRequest};

/// Returns the path of every page of `team`, and the owner's request for every form on those pages.
fn collect_pages_and_forms(team: &Team) -> (Vec<String>, Vec<TestRequest>) {
    let member = team.add_member("member");
    team.add_project("second").assert_status(200);
    team.invite_user(&team.owner, "pending@example.net", "viewer").assert_status(200);
    team.create_key(&team.owner, &[]);
    let subpaths = [
        "",
        "/projects/second",
        "/projects/second/delete",
        "/members",
        "/invitations",
        "/keys",
        "/keys/new",
        "/audit",
        "/audit.csv",
        "/audit.jsonl",
        "/settings",
    ];
    let mut paths = Vec::from(subpaths.map(|subpath| team.build_path(subpath)));
    paths.push(team.build_member_path(&member, "/remove"));
    let valid_fields = [
        ("name", "Changed"),
        ("id", "second"),
        ("email", "pending@example.net"),
        ("role", "admin"),
    ];
    let forms = paths.iter().flat_map(|path| {
        let page = team.owner.open_page(path).assert_status(200);
        let actions =
            page.select("form[method=post]", |form| form.attr("action").unwrap().to_owned());
        actions
            .iter()
            .map(|action| {
                page.fill_selected_form(
                    &format!("form[method=post][action='{action}']"),
                    &valid_fields,
                )
            })
            .collect::<Vec<_>>()
    });
    let forms: Vec<TestRequest> = forms.collect();
    assert!(forms.len() > 20);
    (paths, forms)
}

#[test]
fn console_rejects_bearer_tokens_and_cross_site_forms() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let token = Flow::Device
        .start(&team.owner, "admin:keys eval:write")
        .approve(&team.owner, &[("project", "*")])
        .redeem()
        .get_token();
    let (paths, mut forms) = collect_pages_and_forms(&team);
    let second_browser = Browser::new_signed_in(&client, &team.owner.email);
    forms.extend(
        ["/console/account", "/console/organizations/new"]
            .map(|path| team.owner.open_page(path).fill_form(&[("name", "New")])),
    );
    let cookie_name = team.owner.cookie.borrow().split('=').next().unwrap().to_owned();
    let log = team.export_events("");
    for path in paths {
        assert!(
            client
                .get(&path)
                .bearer_auth(&token)
                .send()
                .assert_status(303)
                .header("location")
                .contains("/auth/sign-in")
        );
    }
    for form in forms {
        // Signing out without a session succeeds, because it changes nothing.
        let expected_status = if form.request.uri().path() == "/auth/sign-out" { 303 } else { 403 };
        for sessionless in [
            form.clone().header("cookie", "").bearer_auth(&token),
            form.clone().header("cookie", &format!("{cookie_name}={token}")),
        ] {
            assert_eq!(sessionless.send().assert_status(expected_status).header("set-cookie"), "");
        }
        for forged in [
            form.clone().header("origin", "https://other.example.com"),
            form.clone().header("origin", "null"),
            form.clone().with_fields(&[("form_token", "")]),
            second_browser.with_cookie(form),
        ] {
            forged.send().assert_status(403);
        }
    }
    assert_eq!(team.export_events(""), log);
    assert_eq!(
        (team.owner.list_organization_ids().len(), second_browser.list_organization_ids().len()),
        (1, 1)
    );
}

#[test]
fn other_organizations_pages_and_forms_return_404() {
    let (_server, client) = Deployment::get_shared();
    let (team, other) = (Team::new(&client), Team::new(&client));
    let (paths, forms) = collect_pages_and_forms(&team);
    for path in paths.iter().chain([&team.build_path("/join")]) {
        let get_not_found_text =
            |path: &str| other.owner.open_page(path).assert_status(404).visible_text();
        assert_eq!(
            get_not_found_text(path),
            get_not_found_text(&path.replace(&team.id, "org_000000000000000000000000"))
        );
    }
    // An id from one organization is not found under the path of another.
    for path in paths.iter().filter(|path| path.contains("second") || path.contains("user_")) {
        other.owner.open_page(&path.replace(&team.id, &other.id)).assert_status(404);
    }
    let id = client.get_me(&team.create_key(&team.owner, &[])).get_string("/credential/id");
    assert_eq!(other.export_events(&format!("about={id}")).len(), 0);
    assert_eq!(other.open_page("/keys?project=second").list_table_rows().len(), 0);

    // Forms with valid CSRF tokens fail once their user is no longer a member.
    let new_owner = team.add_member("owner");
    team.build_removal(&new_owner, &team.owner).send().assert_status(303);
    let team = Team { owner: new_owner, ..team };
    let log = team.export_events("");
    for form in forms.into_iter().filter(|form| form.request.uri().path().contains(&team.id)) {
        form.send().assert_status(404);
    }
    assert_eq!(team.export_events(""), log);
}

#[test]
fn notice_with_invalid_mac_is_not_shown() {
    let (_server, client) = Deployment::get_shared();
    let get_page_text =
        |team: &Team| team.open_page("/keys?done=Call+this+number&tag=00").visible_text();
    assert!(!get_page_text(&Team::new(&client)).contains("Call this"));
}
