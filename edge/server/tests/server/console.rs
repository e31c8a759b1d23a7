//! Tests of the console over time and under storage failures.

use crate::mock_host::{MockHost, StorageFailure};
use doorward_policy::time::duration_from_days;
use host_tests::{Browser, Flow, Team, TestRequest};
use serde_json::json;
use std::time::Duration;

const MINUTE: Duration = Duration::from_mins(1);

/// Advances the clock by `duration`, and signs the owner in again.
fn advance_and_sign_in(host: &MockHost, team: Team, duration: Duration) -> Team {
    host.advance_clock(duration);
    Team { owner: Browser::new_signed_in(&team.owner.client, &team.owner.email), ..team }
}

#[test]
fn invitation_session_and_event_expire_on_schedule() {
    let (host, client) = MockHost::new();
    let team = Team::new(&client);
    team.invite_user(&team.owner, "guest@example.net", "viewer").assert_status(200);
    let guest = Browser::new_signed_in(&client, "guest@example.net");
    host.advance_clock(duration_from_days(7) - MINUTE);
    let accept = guest.open_page(&team.build_path("/join")).fill_form(&[("decision", "accept")]);
    host.advance_clock(MINUTE);
    accept.send().assert_status(404);
    let team = advance_and_sign_in(&host, team, duration_from_days(7));
    assert_eq!(guest.open_page("/console").path, "/auth/sign-in");
    let team = advance_and_sign_in(&host, team, duration_from_days(386) - MINUTE);
    assert_eq!(team.export_events("").len(), 2);
    host.advance_clock(MINUTE);
    assert_eq!(team.export_events("").len(), 0);
}

#[test]
fn audit_date_filter_uses_whole_utc_days() {
    let (host, client) = MockHost::new();
    let team = Team::new(&client);
    // The clock starts at 2027-01-15T08:00Z.
    for duration in [
        Duration::from_hours(16) - Duration::from_millis(1),
        Duration::from_millis(1),
        duration_from_days(1),
    ] {
        host.advance_clock(duration);
        team.create_key(&team.owner, &[]);
    }
    for filter in [
        "event=credential.created",
        &format!("about={}&event=credential.created", team.owner.email),
    ] {
        let count = |dates| team.export_events(&format!("{filter}&{dates}")).len();
        let dates = [
            "to=2027-01-15",
            "from=2027-01-16&to=2027-01-16",
            "from=2027-01-16",
            "from=2027-01-18",
        ];
        assert_eq!(dates.map(count), [1, 1, 2, 0]);
    }
}

#[test]
fn key_shows_last_use_until_it_expires() {
    let (host, client) = MockHost::new();
    let team = Team::new(&client);
    let key = team.create_key(&team.owner, &[("days", "1")]);
    for _ in 0..3 {
        host.advance_clock(MINUTE);
        client.get_me(&key).assert_status(200);
    }
    host.advance_clock(duration_from_days(1) - 4 * MINUTE);
    team.open_page("/keys").assert_text_contains("2027-01-15 08:03 UTC");
    host.advance_clock(MINUTE);
    assert_eq!(
        (team.open_page("/keys").list_table_rows().len(), client.get_me(&key).status),
        (0, 401)
    );
}

#[test]
fn usage_charts_show_60_minutes_and_24_hours() {
    let (host, client) = MockHost::new();
    let team = Team::new(&client);
    let key = team.create_key(&team.owner, &[]);
    for (calls, idle_minutes) in [(9, 60), (5, 1), (2, 59), (1, 0)] {
        (0..calls).for_each(|_| drop(client.get_me(&key).assert_status(200)));
        host.advance_clock(idle_minutes * MINUTE);
    }
    let list_bar_titles = || {
        team.open_page("/projects/default")
            .select(".chart title", |bar| bar.text().collect::<String>())
    };
    let (hour, day) = (
        ["09:01 UTC: 2 reads", "10:00 UTC: 1 read"],
        ["08:00 UTC: 9 reads", "09:00 UTC: 5 reads", "10:00 UTC: 1 read"],
    );
    assert_eq!(list_bar_titles(), [&hour[..], &day].concat());
    team.open_page("/projects/default")
        .assert_text_contains("3 reads in all")
        .assert_text_contains("17 reads in all");
    host.advance_clock(Duration::from_hours(22));
    assert_eq!(list_bar_titles(), day[1..]);
}

#[test]
fn session_over_limit_evicts_the_oldest() {
    let (host, client) = MockHost::new();
    let sessions = [(); 51].map(|()| {
        host.advance_clock(MINUTE);
        Browser::new_signed_in(&client, "many@example.com")
    });
    let is_signed_in = sessions
        .iter()
        .map(|browser| browser.open_page("/console/account").path == "/console/account");
    assert_eq!(is_signed_in.collect::<Vec<_>>(), [[false].as_slice(), &[true; 50]].concat());
}

#[test]
fn former_memberships_do_not_count_toward_limit() {
    let (host, client) = MockHost::new();
    let user = Browser::new_owner(&client);
    for _ in 0..45 {
        let team = Team::new(&client);
        team.invite_user(&team.owner, &user.email, "viewer").assert_status(200);
        team.accept_invitation(&user);
        host.advance_clock(10 * MINUTE);
        user.navigate(team.build_removal(&user, &user)).assert_status(200);
    }
    assert_eq!(host.list_records("affiliation/").len(), 46);
}

/// Fails each storage command of a request in turn, before and after its commit. Asserts that
/// `event` is in the audit log exactly when the change was applied.
fn assert_audited_under_faults(
    scenario: impl Fn(&Team) -> (TestRequest, Box<dyn Fn(&Team) -> bool>),
    event: &str,
) {
    for (step, commits) in (0..8).flat_map(|step| [(step, false), (step, true)]) {
        let (host, client) = MockHost::new();
        let team = Team::new(&client);
        let (request, is_applied) = scenario(&team);
        let failure = StorageFailure { commits, is_transient: false };
        host.failures.replace((0..=step).map(|index| (index == step).then_some(failure)).collect());
        let status = request.send().status;
        assert_eq!(status == 503, host.failures.take().is_empty(), "{event} at {step}");
        let was_applied = is_applied(&team);
        assert!(was_applied || status == 503);
        assert_eq!(
            team.export_events(&format!("event={event}")).len(),
            usize::from(was_applied),
            "{event} at {step}"
        );
    }
}

#[test]
fn storage_failure_logs_event_only_if_change_applied() {
    for (decision, status, event) in [
        ("approve", "access_token", "credential.approved"),
        ("deny", "access_denied", "credential.denied"),
    ] {
        assert_audited_under_faults(
            |team| {
                let attempt = Flow::Device.start(&team.owner, "");
                let request =
                    attempt.open_consent_page(&team.owner).fill_form(&[("decision", decision)]);
                (request, Box::new(move |_| attempt.poll().text.contains(status)))
            },
            event,
        );
    }
    for event in ["member.removed", "credential.revoked"] {
        assert_audited_under_faults(
            |team| {
                let member = team.add_member("member");
                let token = Flow::Device.obtain_token(&member, "");
                let request = match event {
                    "member.removed" => team.build_removal(&team.owner, &member),
                    _ => team.build_revocation(&team.owner, &token),
                };
                (request, Box::new(move |team| team.owner.client.get_me(&token).status == 401))
            },
            event,
        );
    }
}

#[test]
fn suspension_route_without_operator_secret_returns_404() {
    let (_, client) = MockHost::new();
    let request = client.post_json("/api/admin/suspensions", json!({ "email": "a@example.com" }));
    request.bearer_auth("").send().assert_error(404, "NOT_FOUND", "DOORWARD_OPERATOR_SECRET");
}

#[test]
fn unknown_organization_creates_no_partition() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    for subpath in ["", "/join", "/keys"] {
        owner.open_page(&format!("/console/org_guess{subpath}")).assert_status(404);
    }
    assert!(host.partitions.borrow().keys().all(|cell| !cell.contains("org_guess")));
}

#[test]
fn promotion_does_not_restore_cancelled_invitation() {
    let (_, client) = MockHost::new();
    let team = Team::new(&client);
    let admin = team.add_member("admin");
    team.invite_user(&admin, "friend@example.net", "admin").assert_status(200);
    for role in ["member", "admin"] {
        team.build_role_change(&team.owner, &admin, role).send().assert_status(303);
    }
    assert_eq!(team.open_page("/invitations").list_table_rows().len(), 0);
    assert_eq!(
        team.list_event_types("about=friend@example.net"),
        ["member.invited", "member.uninvited"]
    );
}

#[test]
fn credential_audit_trail_includes_member_removal() {
    let (_, client) = MockHost::new();
    let team = Team::new(&client);
    let admin = team.add_member("admin");
    let id = client.get_me(&team.create_key(&admin, &[])).get_string("/credential/id");
    team.build_removal(&team.owner, &admin).send().assert_status(303);
    assert_eq!(
        team.list_event_types(&format!("about={id}")),
        ["credential.created", "member.removed"]
    );
}

#[test]
fn resubmitted_form_creates_no_duplicate() {
    let (host, client) = MockHost::new();
    let team = Team::new(&client);
    let forms = [team.open_page("/keys/new"), team.owner.open_page("/console/organizations/new")];
    for _ in 0..2 {
        forms.iter().for_each(|form| drop(form.submit_form(&[("name", "Same")])));
        host.advance_clock(duration_from_days(6));
    }
    assert_eq!(
        (team.open_page("/keys").list_table_rows().len(), team.owner.list_organization_ids().len()),
        (1, 2)
    );
    team.owner.create_organization("Same");
    assert_eq!(team.owner.list_organization_ids().len(), 3);
}
