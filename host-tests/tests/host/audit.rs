//! Tests of the audit log's events, filters and exports.

use crate::deployment::{Deployment, send_concurrently};
use host_tests::{Flow, Team};
use serde_json::json;

#[test]
fn every_flow_audits_approval_redemption_revocation_and_denial() {
    let (_server, client) = Deployment::get_shared();
    for flow in Flow::ALL {
        let team = Team::new(&client);
        let token = flow.obtain_token(&team.owner, "runs:read");
        let id = client.get_me(&token).get_string("/credential/id");
        (0..2).for_each(|_| drop(client.revoke_token(&token)));
        let denied = flow.start(&team.owner, "eval:read");
        denied.open_consent_page(&team.owner).submit_form(&[("decision", "deny")]);
        denied.poll();
        assert_eq!(
            team.list_event_types(""),
            [
                "organization.created",
                "credential.approved",
                "credential.picked_up",
                "credential.revoked",
                "credential.denied"
            ]
        );
        let events = team.export_events(&format!("about={id}"));
        assert_eq!(
            events.iter().map(|event| &event["actor_type"]).collect::<Vec<_>>(),
            ["person", "agent", "agent"]
        );
        assert_eq!(
            (&events[0]["actor_email"], &events[0]["scopes"]),
            (&json!(team.owner.email), &json!("runs:read"))
        );
    }
}

#[test]
fn concurrent_decisions_audit_only_the_winner() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let attempt = Flow::Device.start(&team.owner, "");
    let form = attempt.open_consent_page(&team.owner);
    send_concurrently(
        ["approve", "deny"]
            .repeat(10)
            .into_iter()
            .map(|decision| form.fill_form(&[("decision", decision)]).request)
            .collect(),
    );
    let expected: &[&str] = match attempt.poll().status {
        200 => &["credential.approved", "credential.picked_up"],
        _ => &["credential.denied"],
    };
    assert_eq!(team.list_event_types("")[1..], *expected);
}

#[test]
fn membership_changes_are_audited_and_filterable() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let (first, second) = (team.add_member("viewer"), team.add_member("viewer"));
    team.build_role_change(&team.owner, &first, "member").send();
    Flow::Device.obtain_token(&first, "");
    team.build_removal(&team.owner, &first).send();
    team.build_removal(&second, &second).send();

    let about = format!("about=+{}", first.email.to_uppercase());
    assert_eq!(
        team.list_event_types(&about),
        [
            "member.invited",
            "member.joined",
            "member.role_changed",
            "credential.approved",
            "credential.picked_up",
            "member.removed"
        ]
    );
    let change = &team.export_events(&format!("{about}&event=member.role_changed"))[..];
    assert!(
        matches!(change, [event] if event["previous"] == "viewer" && event["role"] == "member")
    );
    assert_eq!(team.export_events("event=member.removed")[0]["credentials_ended"], 1);
    assert_eq!(team.export_events("event=member.left")[0]["person"], second.email);
    assert_eq!(
        team.open_page("/audit?event=member.joined")
            .assert_text_contains("kept for 400 days")
            .list_table_rows()
            .len(),
        2
    );
    for (query, expected) in [
        ("about=nobody", "whole email address"),
        ("from=31/1/2027", "2027-01-31"),
        ("event=x", "no event"),
    ] {
        team.open_page(&format!("/audit?{query}"))
            .assert_status(400)
            .assert_text_contains(expected);
        team.open_page(&format!("/audit.csv?{query}"))
            .assert_status(400)
            .assert_text_contains(expected);
    }
}

#[test]
fn pages_and_export_contain_each_event_once() {
    let (_server, client) = Deployment::get_shared();
    let team = Team::new(&client);
    let rename = team.open_page("/settings").fill_form(&[]);
    (0..520).for_each(|index| {
        drop(
            rename.clone().with_fields(&[("name", &format!("N{index}"))]).send().assert_status(303),
        )
    });
    let expected: Vec<String> = (0..520).map(|index| format!("N{index}")).collect();
    let exported = team.export_events("event=organization.renamed");
    assert_eq!(
        exported.iter().map(|event| event["name"].as_str().unwrap()).collect::<Vec<_>>(),
        expected
    );

    let (mut next, mut shown) =
        (Some(team.build_path("/audit?event=organization.renamed")), Vec::new());
    while let Some(link) = next {
        let page = team.owner.open_page(&link);
        shown.extend(page.select("td strong bdi", |name| name.text().collect::<String>()));
        next = page.find_link("[rel=next]");
    }
    shown.reverse();
    assert_eq!(shown, expected);
}

#[test]
fn names_are_escaped_in_pages_headers_and_exports() {
    let (_server, client) = Deployment::get_shared();
    for (input, stored, csv_field) in [
        ("=1+1", "=1+1", "'=1+1"),
        (" \t@SUM(A1)", "@SUM(A1)", "'@SUM(A1)"),
        ("a;-2", "a;-2", "a;'-2"),
        (
            "\"</td><script>,\r\nSet-Cookie: é",
            "\"</td><script>, Set-Cookie: é",
            "\"</td><script>, Set-Cookie: é",
        ),
    ] {
        let team = Team::new(&client);
        team.open_page("/settings").submit_form(&[("name", input)]).assert_status(200);
        team.open_page("").submit_form(&[("name", input), ("id", "p")]).assert_status(200);
        team.invite_user(&team.owner, "=cmd|x'@example.net", "viewer").assert_status(200);
        let key = team.create_key(&team.owner, &[("name", input), ("project", "p")]);
        let leave = team.build_member_path(&team.add_member("owner"), "/remove");
        for path in
            ["", "/projects/p", "/projects/p/delete", "/keys", "/keys/new", "/audit", "/settings"]
                .map(|subpath| team.build_path(subpath))
                .iter()
                .chain([&leave])
        {
            let page = team.owner.open_page(path).assert_status(200);
            assert_eq!(page.select("script", |_| ()).len(), 0);
            assert_eq!(
                page.select(".organization-switcher bdi", |name| name.text().collect::<String>()),
                [stored]
            );
        }
        let upstream = client.get("/api/evals").bearer_auth(&key).send().assert_status(200);
        assert!(!upstream.text.contains("Set-Cookie") && upstream.header("set-cookie").is_empty());

        let export = team.open_page("/audit.csv");
        assert_eq!(
            export.header("content-disposition"),
            format!("attachment; filename=\"audit-{}.csv\"", team.id)
        );
        let rows: Vec<_> = csv::Reader::from_reader(export.text.as_bytes())
            .into_records()
            .map(Result::unwrap)
            .collect();
        assert_eq!(rows.iter().filter(|row| &row[8] == csv_field).count(), 3, "{rows:?}");
        assert!(rows.iter().any(|row| &row[5] == "'=cmd|x'@example.net"));
        assert_eq!(team.export_events("event=credential.created")[0]["name"], stored);
    }
}
