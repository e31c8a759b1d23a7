//! Tests of startup errors, restarts and the data on disk.

use crate::deployment::{CONFIG, Deployment};
use host_tests::{Browser, Flow, VERIFIER};
use std::fs;
use std::path::Path;

fn read_recursively(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| read_recursively(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into(),
    }
}

#[test]
fn state_survives_restart_and_contains_no_secret() {
    let (mut server, client) = Deployment::start(CONFIG);
    let owner = Browser::new_owner(&client);
    let pending = Flow::ALL.map(|flow| flow.start(&owner, ""));
    let approved = Flow::ALL.map(|flow| flow.start_and_approve(&owner, ""));
    let redeemed = Flow::ALL.map(|flow| flow.start_and_approve(&owner, ""));
    let redemptions = redeemed.each_ref().map(|attempt| attempt.redeem());
    let (revoked, assertion) =
        (Flow::Handoff.obtain_token(&owner, ""), redemptions[3].get_string("/identity_assertion"));
    client.revoke_token(&revoked).assert_status(200);

    server.stop();
    let disk = read_recursively(&server.state_directory()) + &server.read_log();
    assert!(disk.contains(&owner.email), "expected the stored records to be readable as text");
    assert!(!disk.contains("dw_"));
    let mut secrets =
        vec![owner.cookie.borrow().clone(), VERIFIER.into(), assertion.clone(), revoked.clone()];
    secrets.extend(redemptions.iter().map(|redemption| redemption.get_token()));
    for attempt in pending.iter().chain(&approved).chain(&redeemed) {
        secrets.extend([
            attempt.secret.clone(),
            attempt.user_code.clone(),
            attempt.user_code.replace('-', ""),
        ]);
        secrets
            .extend(attempt.link.split_once("claim_attempt_token=").map(|(_, token)| token.into()));
    }
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        assert!(!disk.contains(&secret[secret.len().saturating_sub(43)..]), "{secret}");
    }

    server.restart(CONFIG);
    client.get_me(&revoked).assert_status(401);
    assert_eq!(client.post_jwt_bearer(&assertion).send().get_token(), redemptions[3].get_token());
    for (redemption, attempt) in redemptions.iter().zip(redeemed) {
        client.get_me(&redemption.get_token()).assert_status(200);
        assert_ne!(attempt.poll().status, 200);
    }
    for attempt in pending.map(|attempt| attempt.approve(&owner, &[])).iter().chain(&approved) {
        client.get_me(&attempt.redeem().get_token()).assert_status(200);
    }
}

#[test]
fn invalid_configuration_fails_startup_and_names_setting() {
    let mut server = Deployment::new_stopped();
    assert!(!server.try_restart(
        &CONFIG.replace(r#"default_scopes = ["eval:read"]"#, r#"default_scopes = ["eval:raed"]"#)
    ));
    let expected = r#"line 21, agents.default_scopes: there is no scope "eval:raed". To fix it, add it to [scopes], or use one of"#;
    assert!(server.read_log().contains(expected));
    assert!(!server.try_restart(&CONFIG.replace("UPSTREAM_TOKEN", "UNSET_TOKEN")));
    assert!(server.read_log().contains("UNSET_TOKEN is not set; the door /api sends it upstream"));
}
