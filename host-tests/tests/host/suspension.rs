//! Tests of the operator's suspension route.

use crate::deployment::{CONFIG, Deployment, OPERATOR_SECRET, send_concurrently};
use host_tests::{Browser, Client, Flow, Team, TestRequest};
use serde_json::json;

fn build_suspension(client: &Client, email: &str) -> TestRequest {
    client
        .post_json("/api/admin/suspensions", json!({ "email": email }))
        .bearer_auth(OPERATOR_SECRET)
}

#[test]
fn suspension_revokes_all_access_in_every_organization() {
    let (_server, client) = Deployment::get_shared();
    let teams = [(); 3].map(|()| Team::new(&client));
    let suspended_user = teams[0].add_member("admin");
    teams[1..].iter().for_each(|team| {
        drop(team.invite_user(&team.owner, &suspended_user.email, "member").assert_status(200))
    });
    teams[1].accept_invitation(&suspended_user);
    let other_organization_attempt = Flow::Device
        .start(&suspended_user, "")
        .approve(&suspended_user, &[("organization", &teams[1].id)]);
    let tokens = [
        teams[0].create_key(&suspended_user, &[]),
        other_organization_attempt.redeem().get_token(),
    ];
    let (unredeemed, owner_key) = (
        Flow::Device.start_and_approve(&suspended_user, ""),
        teams[0].create_key(&teams[0].owner, &[]),
    );

    let report = build_suspension(&client, &suspended_user.email.to_uppercase())
        .send()
        .assert_status(200)
        .json();
    let counts = ["accounts", "sessions", "memberships", "credentials", "invitations"];
    assert_eq!(counts.map(|name| report[name].as_u64().unwrap()), [1, 1, 2, 2, 1]);
    assert_eq!(tokens.map(|token| client.get_me(&token).status), [401, 401]);
    assert_eq!((unredeemed.poll().status, client.get_me(&owner_key).status), (400, 200));
    assert_eq!(teams[0].export_events("event=member.suspended")[0]["actor_type"], "operator");
    assert_eq!(teams[2].open_page("/invitations").list_table_rows().len(), 0);

    teams[2].invite_user(&teams[2].owner, &suspended_user.email, "member").assert_status(200);
    let rejection = suspended_user
        .open_page("/console")
        .submit_form(&[("email", &suspended_user.email)])
        .assert_status(403);
    assert_eq!(
        rejection.assert_text_contains(report["id"].as_str().unwrap()).header("set-cookie"),
        ""
    );
    let repeated = build_suspension(&client, &suspended_user.email).send().json();
    assert_eq!((&repeated["id"], &repeated["memberships"]), (&report["id"], &json!(0)));
}

#[test]
fn operator_secret_is_required_and_grants_nothing_else() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let admin = Flow::Device.obtain_token(&team.owner, "admin:keys");
    for token in ["", &admin, &OPERATOR_SECRET[1..]] {
        team.owner
            .with_cookie(build_suspension(&client, &team.owner.email))
            .bearer_auth(token)
            .send()
            .assert_status(401);
    }
    build_suspension(&client, "@example.com").send().assert_error(400, "INVALID_REQUEST", "email");
    for path in ["/api/me", "/api/admin/keys", "/api/evals"] {
        client.get(path).bearer_auth(OPERATOR_SECRET).send().assert_status(401);
    }
    client.get_me(&admin).assert_status(200);
}

#[test]
fn concurrent_sign_in_and_join_do_not_survive_suspension() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    for round in 0..15 {
        let user = Browser::new_signed_in(&client, &format!("racer{round}@example.net"));
        team.invite_user(&team.owner, &user.email, "admin").assert_status(200);
        let mut requests = [
            user.open_page(&team.build_path("/join")).fill_form(&[("decision", "accept")]),
            client.post_form("/auth/sign-in", &[("email", &user.email)]),
            build_suspension(&client, &user.email),
        ];
        requests.rotate_left(round % 3);
        for response in send_concurrently(requests.map(|request| request.request).into()) {
            user.cookie.replace(response.header("set-cookie").split(';').next().unwrap().into());
            assert_eq!(user.open_page("/console").path, "/auth/sign-in");
        }
        assert_eq!(team.open_page("/members").list_table_rows().len(), 1);
    }
}

#[test]
fn configuration_cancels_suspension_and_restores_an_owner() {
    let (mut server, client) = Deployment::start(CONFIG);
    let team = Team::new(&client);
    let (next_owner, key) = (team.add_member("member"), team.create_key(&team.owner, &[]));
    let report = build_suspension(&client, &team.owner.email).send();
    let repeat = build_suspension(&client, &team.owner.email).send();
    assert_eq!(
        [&report, &repeat].map(|response| response.json()["ownerless"].take()),
        [json!([team.id]), json!([team.id])]
    );
    server.restart(&format!(
        "{CONFIG}[sign_in]\nlifted = ['{}']\njoin.'{}' = {{ organization = '{}', role = 'owner' }}",
        report.get_string("/id"),
        next_owner.email,
        team.id
    ));
    let former = Browser::new_signed_in(&client, &team.owner.email);
    assert_eq!((former.list_organization_ids().len(), client.get_me(&key).status), (0, 401));
    let team = Team { owner: Browser::new_signed_in(&client, &next_owner.email), ..team };
    team.invite_user(&team.owner, &former.email, "owner").assert_status(200);
    team.accept_invitation(&former);

    // While the organization has an owner, the `join` entry does not undo a demotion. `lifted` does
    // not cancel a new suspension.
    team.build_role_change(&former, &next_owner, "viewer").send().assert_status(303);
    Browser::new_signed_in(&client, &next_owner.email)
        .open_page(&team.build_path("/audit"))
        .assert_status(403);
    assert_ne!(
        build_suspension(&client, &former.email).send().get_string("/id"),
        report.get_string("/id")
    );
    former.open_page("/console").submit_form(&[("email", &former.email)]).assert_status(403);
}
