//! An accepted redirect URI differs from the registered one by at most a loopback port.
//!
//! The input is two lines: the registered URI, and an edit script that produces the requested URI.

use crate::deployment::{CONFIG, split_once};
use crate::{Target, edit_script};
use doorward_policy::Policy;
use doorward_policy::redirect::RedirectDestination;
use std::sync::LazyLock;
use url::{Host, Url};

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        "https://example.com/back?a=b\n*",
        "http://127.0.0.1/back\n|~~~~~~:8080*",
        "http://[::1]:1\n|~~:2/",
        "http://localhost:1/?a\n|~~~~~~!!*",
        "app:/back\n*",
    ],
    rejected_seeds: &[
        "https://example.com/back\n|~~~~~~~~~:8080*",
        "http://127.0.0.1/back\n|~~~~~~:1@example.com*",
        "http://localhost/back\n*/../other",
        "http://example.com/\n*",
        "javascript:a\n*",
    ],
};

static POLICY: LazyLock<Policy> = LazyLock::new(|| Policy::from_toml(CONFIG).unwrap());

fn run(input: &[u8]) -> bool {
    let Some((registered_uri, script)) = split_once(input, b'\n') else { return false };
    let registered_uri = String::from_utf8_lossy(registered_uri).into_owned();
    let Ok(registered) = POLICY.filter_redirect_uris(std::slice::from_ref(&registered_uri)) else {
        return false;
    };
    assert!(POLICY.match_redirect(&registered, &registered_uri).is_some());
    let requested =
        String::from_utf8_lossy(&edit_script::apply_edits(script, &registered_uri)).into_owned();
    let Some(redirect) = POLICY.match_redirect(&registered, &requested) else { return false };

    let (mut registered_url, requested_url) =
        (Url::parse(&registered_uri).unwrap(), Url::parse(&requested).unwrap());
    let is_web = matches!(registered_url.scheme(), "http" | "https");
    let is_loopback = is_web
        && match registered_url.host().unwrap() {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
    if is_loopback {
        registered_url.set_port(requested_url.port()).unwrap();
        assert_eq!(registered_url, requested_url);
    } else {
        assert_eq!(registered_uri, requested);
        assert!(matches!(registered_url.scheme(), "https" | "app"));
    }

    // The redirect has the destination that the consent page shows, and its parameters are intact.
    let location = Url::parse(&redirect.build_url([("state", "a&b#c")])).unwrap();
    assert!(
        location.username().is_empty()
            && location.password().is_none()
            && location.fragment().is_none()
    );
    assert_eq!(
        (location.scheme(), location.host(), location.port()),
        (registered_url.scheme(), registered_url.host(), registered_url.port())
    );
    assert_eq!(location.query_pairs().last(), Some(("state".into(), "a&b#c".into())));
    let host = location.host_str().unwrap_or_default();
    let expected_destination = match (is_web, is_loopback) {
        (true, true) => RedirectDestination::Loopback { host },
        (true, false) => RedirectDestination::Site { host },
        (false, _) => RedirectDestination::App { scheme: location.scheme() },
    };
    assert_eq!(redirect.get_destination(), expected_destination);
    true
}
