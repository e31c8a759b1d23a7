//! Tests of the settings that the host supplies: secrets, the issuer and local sign-in.

use crate::mock_host::{CONFIG, MockHost, SECRET, load_service};
use host_tests::{Browser, Flow};

const NEW_SECRET: &str = "fedcba9876543210fedcba9876543210";

#[test]
fn invalid_setting_error_has_name_but_no_value() {
    for (name, value, expected) in [
        ("DOORWARD_SECRET", "", "is not set"),
        ("DOORWARD_SECRET", "hunter2", "at least 32 characters"),
        ("DOORWARD_SECRET", &format!("{SECRET},hunter2"), "at least 32 characters"),
        ("DOORWARD_ISSUER", "", "is not set"),
        ("DOORWARD_ISSUER", "http://auth.example.com", "must use HTTPS"),
        ("DOORWARD_ISSUER", "https://example.com/auth", "no path"),
        ("GATEWAY_KEY", "", "is not set"),
        ("INTROSPECTION_SECRET", "", "is not set"),
        ("UPSTREAM_TOKEN", "hunter2\nx", "does not fit in a header"),
    ] {
        let error = load_service(CONFIG, &[(name, value)]).err().unwrap();
        assert!(
            error.starts_with(name) && error.contains(expected) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn issuer_variable_overrides_configuration_file() {
    let (host, client) = MockHost::new();
    let config = format!("issuer = \"HTTPS://File.example.com:443/\"\n{CONFIG}");
    for (variable, issuer) in [
        ("", "https://file.example.com"),
        ("https://variable.example.com/\n", "https://variable.example.com"),
    ] {
        host.deploy_config(&config, &[("DOORWARD_ISSUER", variable)]);
        assert_eq!(
            client.get("/.well-known/oauth-authorization-server").send().get_string("/issuer"),
            issuer
        );
    }
}

#[test]
fn local_sign_in_requires_flag_and_loopback_issuer() {
    for change in [
        ("DOORWARD_LOCAL_SIGN_IN", ""),
        ("DOORWARD_LOCAL_SIGN_IN", "false"),
        ("DOORWARD_ISSUER", "https://auth.example.com"),
    ] {
        let (host, client) = MockHost::new();
        let owner = Browser::new_owner(&client);
        host.deploy_config(CONFIG, &[change]);
        client.post_form("/auth/sign-in", &[("email", "a@example.com")]).send().assert_status(403);
        assert!(
            owner
                .with_cookie(client.get("/console"))
                .send()
                .header("location")
                .contains("/auth/sign-in")
        );
    }
}

#[test]
fn https_cookie_is_secure_with_host_prefix() {
    let (host, _) = MockHost::new();
    host.deploy_config(CONFIG, &[("DOORWARD_ISSUER", "https://localhost")]);
    let response = host
        .create_client("https://localhost")
        .post_form("/auth/sign-in", &[("email", "a@example.com")])
        .send();
    assert!(
        response.header("set-cookie").starts_with("__Host-doorward=")
            && response.header("set-cookie").contains("; Secure; Path=/")
    );
}

#[test]
fn rotated_secret_stays_valid_until_removed() {
    let (host, client) = MockHost::new();
    let owner = Browser::new_owner(&client);
    let old = Flow::ServiceAuth.start_and_approve(&owner, "").redeem();
    let (pending, approved) =
        (Flow::Device.start(&owner, ""), Flow::Code.start_and_approve(&owner, ""));
    let list_keys =
        || client.get("/.well-known/jwks.json").send().json()["keys"].as_array().unwrap().clone();
    let first_key = list_keys().remove(0);

    host.deploy_config(CONFIG, &[("DOORWARD_SECRET", &format!("{NEW_SECRET}, {SECRET}\n"))]);
    assert_eq!((list_keys().len(), &list_keys()[1]), (2, &first_key));
    assert_eq!(
        client.post_jwt_bearer(&old.get_string("/identity_assertion")).send().get_token(),
        old.get_token()
    );
    let new = pending.approve(&owner, &[]).redeem().get_token();
    client.get_me(&approved.redeem().get_token()).assert_status(200);

    host.deploy_config(CONFIG, &[("DOORWARD_SECRET", NEW_SECRET)]);
    assert_eq!([client.get_me(&new).status, client.get_me(&old.get_token()).status], [200, 401]);
    assert_eq!(Browser::new_signed_in(&client, &owner.email).list_organization_ids().len(), 1);
}
