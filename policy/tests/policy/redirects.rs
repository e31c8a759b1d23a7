//! Tests the registration and matching of redirect URIs.

use crate::{EVERY_KEY, load_sample_policy};
use doorward_policy::Policy;
use doorward_policy::origin::UrlError;
use doorward_policy::redirect::{RedirectDestination, RedirectUriError};

const SITE: &str = "https://app.example.com/cb";

fn filter_uris(policy: &Policy, uris: &[&str]) -> Result<Vec<String>, RedirectUriError> {
    policy.filter_redirect_uris(&uris.iter().map(|uri| uri.to_string()).collect::<Vec<_>>())
}

#[test]
fn private_scheme_is_usable_only_while_listed() {
    let unlisted = Policy::from_toml(&EVERY_KEY.replace(r#"["cursor"]"#, "[]")).unwrap();
    let uris = ["cursor://app/oauth/callback", SITE, "http://localhost:8787/callback"];
    assert_eq!(filter_uris(&load_sample_policy(), &uris).unwrap(), uris);
    assert_eq!(filter_uris(&unlisted, &uris).unwrap(), uris[1..]);
    assert!(
        filter_uris(&unlisted, &uris[..1])
            .unwrap_err()
            .to_string()
            .contains("agents.redirect_schemes")
    );
    assert!(unlisted.match_redirect(&[uris[0].into()], uris[0]).is_none());
}

#[test]
fn one_unsafe_uri_fails_the_whole_registration() {
    let policy = load_sample_policy();
    for (uri, error) in [
        ("https://user:word@app.example.com/cb", UrlError::Credentials),
        ("https://@app.example.com/cb", UrlError::Credentials),
        ("http://localhost:80@example.com/", UrlError::Credentials),
        ("https://app.example.com/cb#top", UrlError::Fragment),
        ("https://app.example.com/cb#", UrlError::Fragment),
        ("cursor://app/cb#top", UrlError::Fragment),
        ("javascript:alert(1)", UrlError::Insecure),
        ("JavaScript://localhost/%0Aalert(1)", UrlError::Insecure),
        ("data:text/html,hello", UrlError::Insecure),
        ("vbscript:x", UrlError::Insecure),
        ("http://app.example.com/cb", UrlError::Insecure),
        ("http://localhost.example.com/cb", UrlError::Insecure),
        ("http://127.0.0.1.example.com/cb", UrlError::Insecure),
        ("java\tscript:alert(1)", UrlError::Malformed),
        ("https://app.example.com\\.example.org/", UrlError::Malformed),
        ("https://*.example.com/cb", UrlError::Malformed),
        ("https:app.example.com/cb", UrlError::Malformed),
        ("https:///app.example.com/cb", UrlError::Malformed),
        ("https://äpp.example.com/cb", UrlError::Malformed),
        ("/cb", UrlError::Malformed),
        ("", UrlError::Malformed),
    ] {
        assert_eq!(
            filter_uris(&policy, &[SITE, uri]),
            Err(RedirectUriError::Uri(uri.into(), error))
        );
        assert!(policy.match_redirect(&[uri.into()], uri).is_none(), "{uri}");
    }
}

#[test]
fn redirect_uri_count_and_length_are_limited() {
    assert_eq!(filter_uris(&load_sample_policy(), &[SITE; 20]).unwrap(), [SITE]);
    for uris in [&[][..], &[SITE; 21], &[&format!("{SITE}{}", "a".repeat(2000))]] {
        assert_eq!(filter_uris(&load_sample_policy(), uris), Err(RedirectUriError::Size));
    }
}

/// RFC 8252 section 7.3.
#[test]
fn redirect_matches_exactly_except_loopback_port() {
    let policy = load_sample_policy();
    let padded_port = format!("http://localhost:{}1/cb", "0".repeat(2000));
    for (registered, requested, expected) in [
        ("http://localhost/callback", "http://localhost:54321/callback", true),
        ("http://127.0.0.1:33418/", "http://127.0.0.1:50000/", true),
        ("http://127.0.0.1:33418", "http://127.0.0.1:50000/", true),
        ("http://127.0.0.1:33418/", "http://127.0.0.1/", true),
        ("http://[::1]/cb", "http://[::1]:50000/cb", true),
        ("http://localhost/cb?a=1", "http://localhost:1/cb?a=1", true),
        ("http://localhost/cb", "http://127.0.0.1/cb", false),
        ("http://localhost/cb", "https://localhost/cb", false),
        ("http://localhost/cb", "http://localhost:1/cb/", false),
        ("http://localhost/cb", "http://localhost:1/cb?a=1", false),
        ("http://localhost/cb", "http://localhost:1/x/../cb", false),
        ("http://localhost/cb", "http://localhost:65536/cb", false),
        ("http://localhost/cb", "http://localhost:1@example.com/cb", false),
        ("http://localhost/cb", &padded_port, false),
        (SITE, SITE, true),
        (SITE, "https://app.example.com:8443/cb", false),
        (SITE, "https://app.example.com/CB", false),
        (SITE, "https://app.example.com/cb/more", false),
        (SITE, "https://app.example.com/%63b", false),
        ("cursor://app/cb", "cursor://app/cb", true),
        ("cursor://localhost/cb", "cursor://localhost:1/cb", false),
    ] {
        assert_eq!(
            policy.match_redirect(&[registered.into()], requested).is_some(),
            expected,
            "{requested}"
        );
    }
}

/// RFC 6749 section 3.1.2.
#[test]
fn redirect_url_keeps_requested_port_and_query() {
    let redirect = load_sample_policy()
        .match_redirect(&["http://localhost/cb?a=1".into()], "http://localhost:9/cb?a=1");
    assert_eq!(
        redirect.unwrap().build_url([("state", "x&code=y#")]),
        "http://localhost:9/cb?a=1&state=x%26code%3Dy%23"
    );
}

#[test]
fn private_scheme_destination_is_never_site() {
    for (uri, destination) in [
        (SITE, RedirectDestination::Site { host: "app.example.com" }),
        ("http://localhost:1/", RedirectDestination::Loopback { host: "localhost" }),
        ("cursor://app.example.com/cb", RedirectDestination::App { scheme: "cursor" }),
        ("cursor://localhost/cb", RedirectDestination::App { scheme: "cursor" }),
    ] {
        assert_eq!(
            load_sample_policy().match_redirect(&[uri.into()], uri).unwrap().get_destination(),
            destination
        );
    }
}

#[test]
fn uri_of_2000_characters_is_accepted() {
    let uri = format!("{SITE:a<2000}");
    assert!(
        load_sample_policy()
            .match_redirect(&filter_uris(&load_sample_policy(), &[&uri]).unwrap(), &uri)
            .is_some()
    );
}
