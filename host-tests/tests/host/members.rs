//! Tests of invitations, role changes and member removal.

use crate::deployment::{Deployment, send_concurrently};
use host_tests::{Browser, Flow, Team};
use serde_json::json;

#[test]
fn invitation_is_valid_only_for_its_address() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let page = team
        .invite_user(&team.owner, " Guest@Example.NET ", "member")
        .assert_status(200)
        .assert_text_contains("guest@example.net is invited");
    let link = page.select(".copy", |link| link.text().collect::<String>()).concat();

    let other_user = Browser::new_signed_in(&client, "guest@example.net.example.org");
    assert!(!other_user.open_page(&link).assert_status(404).text.contains("Acme"));

    let guest = Browser::new(&client, "guest@example.net");
    let offer = guest
        .open_page(&link)
        .submit_form(&[("email", &guest.email)])
        .assert_text_contains("Acme")
        .assert_text_contains(&team.owner.email);
    assert_eq!(
        team.open_page("/members").list_table_rows().len(),
        1,
        "nobody joins by opening a link"
    );
    offer
        .submit_form(&[("decision", "accept")])
        .assert_status(200)
        .assert_text_contains("Projects");
    assert_eq!(
        client.get_me(&Flow::Device.obtain_token(&guest, "")).get_string("/organization/role"),
        "member"
    );
    assert_eq!(team.open_page("/invitations").list_table_rows().len(), 0);
    team.invite_user(&team.owner, &guest.email, "owner")
        .assert_status(409)
        .assert_text_contains("already a member");
    team.invite_user(&team.owner, "no address", "viewer")
        .assert_status(400)
        .assert_text_contains("email address");
}

#[test]
fn invited_user_returns_to_consent_after_joining() {
    let (_server, client) = Deployment::get_shared();
    let (team, guest) = (Team::new(&client), Browser::new(&client, "on-the-way@example.net"));
    team.invite_user(&team.owner, &guest.email, "viewer").assert_status(200);
    let offer =
        guest.open_page(&Flow::Code.start(&guest, "").link).submit_form(&[("email", &guest.email)]);
    offer.submit_form(&[("decision", "accept")]).assert_text_contains("Approve this agent?");
}

#[test]
fn declined_withdrawn_or_unauthorized_invitation_returns_404() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    for cause in ["declined", "withdrawn", "demoted", "removed"] {
        let (admin, guest) = (
            team.add_member("admin"),
            Browser::new_signed_in(&client, &format!("{cause}@example.net")),
        );
        let invited = team.invite_user(&admin, &guest.email, "admin").assert_status(200);
        let accept =
            guest.open_page(&team.build_path("/join")).fill_form(&[("decision", "accept")]);
        let cancellation = match cause {
            "declined" => accept.clone().with_fields(&[("decision", "decline")]),
            "withdrawn" => invited.fill_selected_form("td form", &[]),
            "demoted" => team.build_role_change(&team.owner, &admin, "member"),
            _ => team.build_removal(&team.owner, &admin),
        };
        cancellation.send().assert_status(303);
        accept.send().assert_status(404);
        guest.open_page(&team.build_path("")).assert_status(404);
        assert_eq!(team.open_page("/invitations").list_table_rows().len(), 0, "{cause}");
    }
}

#[test]
fn demotion_rejects_next_call_and_assertion() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let approver = team.add_member("admin");
    let redemption = Flow::ServiceAuth.start_and_approve(&approver, "eval:write").redeem();
    let unredeemed = Flow::Handoff.start_and_approve(&approver, "eval:read");
    let write = client.post_json("/api/evals", json!({})).bearer_auth(&redemption.get_token());
    let exchange = client.post_jwt_bearer(&redemption.get_string("/identity_assertion"));
    assert_eq!([write.clone().send().status, exchange.clone().send().status], [200, 200]);

    team.owner
        .navigate(team.build_role_change(&team.owner, &approver, "viewer"))
        .assert_text_contains("is now viewer");
    write.send().assert_error(403, "FORBIDDEN", "present role");
    exchange.send().assert_error(400, "invalid_grant", "present role");
    unredeemed.poll().assert_error(403, "FORBIDDEN", "only an admin");
    client.get("/api/evals").bearer_auth(&redemption.get_token()).send().assert_status(200);
    let lost_scopes = team.open_page("/keys").select("s", |scope| scope.text().collect::<String>());
    assert_eq!(lost_scopes, ["eval:write"]);
}

#[test]
fn removal_previews_and_permanently_revokes_credentials() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let owner_key = team.create_key(&team.owner, &[]);
    for leaves in [false, true] {
        let approver = team.add_member("admin");
        let redemption = Flow::ServiceAuth.start_and_approve(&approver, "").redeem();
        let tokens = [
            redemption.get_token(),
            Flow::Device.obtain_token(&approver, ""),
            team.create_key(&approver, &[]),
        ];
        let unredeemed = Flow::ALL.map(|flow| flow.start_and_approve(&approver, ""));
        let actor = if leaves { &approver } else { &team.owner };
        let preview = actor.open_page(&team.build_member_path(&approver, "/remove"));
        assert_eq!(preview.list_table_rows().len(), 3);
        assert!(tokens.iter().all(|token| {
            preview.text.contains(&client.get_me(token).get_string("/credential/id"))
        }));
        preview.submit_form(&[]).assert_status(200);
        approver.open_page(&team.build_path("")).assert_status(404);

        for has_rejoined in [false, true] {
            if has_rejoined {
                team.invite_user(&team.owner, &approver.email, "owner").assert_status(200);
                team.accept_invitation(&approver);
            }
            for token in &tokens {
                client.get_me(token).assert_error(401, "UNAUTHORIZED", "has left");
            }
            client
                .post_jwt_bearer(&redemption.get_string("/identity_assertion"))
                .send()
                .assert_error(400, "invalid_grant", "has left");
            assert!(unredeemed.iter().all(|attempt| attempt.poll().text.contains("not a member")));
            assert_eq!(team.open_page("/keys").list_table_rows().len(), 1);
        }
    }
    client.get_me(&owner_key).assert_status(200);
}

#[test]
fn managing_a_higher_role_returns_403() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let (admin, member) = (team.add_member("owner"), team.add_member("member"));
    // The forms below have valid CSRF tokens, because they are opened while `admin` is still an
    // owner.
    team.invite_user(&team.owner, "next-owner@example.net", "owner").assert_status(200);
    let above_admin_role = [
        team.build_role_change(&admin, &member, "owner"),
        team.build_role_change(&admin, &admin, "owner"),
        team.build_role_change(&admin, &team.owner, "viewer"),
        team.build_role_change(&admin, &member, "emperor"),
        team.build_removal(&admin, &team.owner),
        admin
            .open_page(&team.build_path("/invitations"))
            .fill_form(&[("email", "friend@example.net"), ("role", "owner")]),
        admin
            .open_page(&team.build_path("/invitations"))
            .fill_form(&[("email", "next-owner@example.net"), ("role", "viewer")]),
        admin.open_page(&team.build_path("/invitations")).fill_selected_form("td form", &[]),
    ];
    let admin_actions = [
        team.build_role_change(&admin, &member, "admin"),
        team.build_removal(&admin, &member),
        admin
            .open_page(&team.build_path("/invitations"))
            .fill_form(&[("email", "friend@example.net"), ("role", "viewer")]),
        admin.open_page(&team.build_path("")).fill_form(&[("name", "Another")]),
        admin.open_page(&team.build_path("/settings")).fill_form(&[("name", "Mine")]),
        admin.open_page(&team.build_path("/keys/new")).fill_form(&[("name", "Mine")]),
    ];
    team.build_role_change(&team.owner, &admin, "admin").send().assert_status(303);
    let log = team.export_events("");
    for request in above_admin_role {
        assert!(request.send().assert_status(403).text.contains("only your own role"));
    }
    assert_eq!(team.export_events(""), log);

    team.build_role_change(&team.owner, &admin, "member").send().assert_status(303);
    let log = team.export_events("");
    for request in admin_actions {
        assert!(request.send().assert_status(403).text.contains("only an admin"));
    }
    for page in ["/invitations", "/audit", "/audit.csv", "/keys/new"] {
        admin.open_page(&team.build_path(page)).assert_status(403);
    }
    assert_eq!(team.export_events(""), log);
}

#[test]
fn concurrent_removals_keep_at_least_one_owner() {
    let (_server, client) = Deployment::get_shared();
    for round in 0..6 {
        let team = Team::new(&client);
        team.build_role_change(&team.owner, &team.owner, "admin").send().assert_status(403);
        team.owner
            .open_page(&team.build_member_path(&team.owner, "/remove"))
            .assert_status(403)
            .assert_text_contains("must keep an owner");
        let (viewer, others) =
            (team.add_member("viewer"), [(); 3].map(|()| team.add_member("owner")));
        let owners: Vec<&Browser> = others.iter().chain([&team.owner]).collect();
        let requests = owners.iter().enumerate().map(|(index, owner)| {
            let target = owners[(index + round % 2) % owners.len()];
            match (index + round) % 3 {
                0 => team.build_role_change(owner, target, "viewer").request,
                _ => team.build_removal(owner, target).request,
            }
        });
        let responses = send_concurrently(requests.collect());
        let success_count = responses.iter().filter(|response| response.status == 303).count();
        let roles = viewer
            .open_page(&team.build_path("/members"))
            .select("[data-heading=Role]", |role| role.text().collect::<String>());
        let owner_count = roles.iter().filter(|role| *role == "owner").count();
        assert!(
            owner_count >= 1 && success_count >= 1 && owner_count + success_count == owners.len(),
            "{roles:?}"
        );
    }
}

#[test]
fn member_list_is_sorted_paginated_and_filterable() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let mut expected: Vec<String> = (0..30).map(|_| team.add_member("viewer").email).collect();
    expected.push(team.owner.email.clone());
    expected.sort();
    let list_addresses = |page: &host_tests::Page| {
        page.select("td strong", |email| email.text().collect::<String>())
    };
    let first = team.open_page("/members");
    let second = team.owner.open_page(&first.find_link("[rel=next]").unwrap());
    assert_eq!([list_addresses(&first), list_addresses(&second)].concat(), expected);
    assert_eq!(second.find_link("[rel=next]"), None);
    assert_eq!(list_addresses(&team.open_page("/members?address=+OWNER")), [&*team.owner.email]);
}

#[test]
fn user_can_end_other_browser_sessions() {
    let (_server, client) = Deployment::get_shared();
    let owner = Browser::new_owner(&client);
    let others = [(); 3].map(|()| Browser::new_signed_in(&client, &owner.email));
    let count_signed_in =
        || others.iter().filter(|other| other.open_page("/console").path == "/console").count();
    owner
        .navigate(owner.open_page("/console/account").fill_selected_form("li form", &[]))
        .assert_status(200);
    assert_eq!(count_signed_in(), 2);
    owner
        .navigate(owner.open_page("/console/account").fill_selected_form("main > form", &[]))
        .assert_text_contains("This browser");
    assert_eq!(count_signed_in(), 0);
}
