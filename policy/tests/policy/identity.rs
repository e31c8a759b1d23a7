//! Tests which claims of an identity provider yield a verified address and a name.

use doorward_policy::email::Email;
use doorward_policy::identity::{GOOGLE_ISSUER, Identity, IssuerRules, UserClaims};
use doorward_policy::sign_in::TrustedDomains;
use serde_json::{Value, json};

const ISSUER: &str = "https://sso.example";
const ENTRA_ISSUER: &str = "https://login.microsoftonline.com/tenant/v2.0";

fn with_rules<T>(issuer: &str, operation: impl FnOnce(IssuerRules) -> T) -> T {
    let trusted_domains = &TrustedDomains::parse("trusted.example").unwrap();
    operation(IssuerRules { issuer, is_google_provider: false, trusted_domains })
}

fn parse_claims(rules: IssuerRules, overrides: &Value) -> UserClaims {
    let mut payload = json!({ "sub": "7", "email": "ada@example.com", "email_verified": true });
    payload.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    rules.parse_user_claims(&payload).unwrap()
}

#[test]
#[rustfmt::skip]
fn issuer_rules_decide_verification_and_userinfo_requests() {
    // The expected values are whether the address is verified, and whether UserInfo is needed.
    for (issuer, overrides, expected) in [
        (ISSUER, json!({}), (true, false)),
        (ISSUER, json!({ "email_verified": "TRUE" }), (true, false)),
        (ISSUER, json!({ "email_verified": 1 }), (false, false)),
        (ISSUER, json!({ "email_verified": null, "xms_edov": true }), (false, true)),
        (ISSUER, json!({ "email": null }), (false, true)),
        (ISSUER, json!({ "email": "a@trusted.example", "email_verified": null }), (true, false)),
        (GOOGLE_ISSUER, json!({}), (false, false)),
        (GOOGLE_ISSUER, json!({ "hd": "" }), (false, false)),
        (GOOGLE_ISSUER, json!({ "hd": "example.com" }), (true, false)),
        (GOOGLE_ISSUER, json!({ "email": "ada@gmail.com" }), (true, false)),
        (ENTRA_ISSUER, json!({}), (false, true)),
        (ENTRA_ISSUER, json!({ "xms_edov": "0" }), (false, false)),
        (ENTRA_ISSUER, json!({ "xms_edov": true }), (true, false)),
        (ENTRA_ISSUER, json!({ "xms_edov": 1 }), (true, false)),
        ("https://tenant.ciamlogin.com", json!({ "email_verified": null, "xms_edov": "1" }), (true, false)),
    ] {
        let actual = with_rules(issuer, |rules| {
            let claims = parse_claims(rules, &overrides);
            let needs_userinfo = rules.needs_userinfo(&claims);
            (!rules.build_identity(claims).addresses.is_empty(), needs_userinfo)
        });
        assert_eq!(actual, expected, "{issuer} {overrides}");
    }
}

#[test]
fn only_google_may_omit_the_scheme_of_iss() {
    with_rules(ISSUER, |rules| {
        let as_google = IssuerRules { is_google_provider: true, ..rules };
        let actual = [rules, as_google].map(|rules| rules.get_alternate_issuer());
        assert_eq!(actual, [None, Some("sso.example")]);
    });
}

#[test]
fn userinfo_of_the_same_subject_replaces_all_but_the_name() {
    with_rules(ISSUER, |rules| {
        let replace = |userinfo: Value| {
            parse_claims(rules, &json!({ "name": "Ada" }))
                .replace_with_userinfo(serde_json::from_value(userinfo).unwrap())
                .map(|claims| rules.build_identity(claims))
        };
        assert!(replace(json!({ "sub": "8" })).is_none());
        let identity = replace(json!({ "sub": "7", "email": "bo@example.com" })).unwrap();
        assert_eq!((identity.name.as_deref(), identity.addresses.len()), (Some("Ada"), 0));
        assert_eq!(identity.format_account_key(), "https://sso.example 7");
    });
}

#[test]
fn account_has_twenty_addresses_and_a_valid_name() {
    let addresses = Vec::from_iter(
        (0..21).map(|index| Email::parse(&format!("a{index}@example.com")).unwrap()),
    );
    for (name, expected) in [
        (None, "a0".into()),
        (Some("\u{7}".into()), "a0".into()),
        (Some("n".repeat(121)), "n".repeat(120)),
    ] {
        let (provider, subject) = (ISSUER.into(), "7".into());
        let identity = Identity { provider, subject, addresses: addresses.clone(), name };
        assert_eq!(identity.list_account_addresses(), addresses[..20]);
        assert_eq!(identity.select_display_name(&addresses[0]).unwrap().as_str(), expected);
    }
}
