//! A URL in an upstream's headers is rewritten to the same resource behind the door, and never
//! points directly at the upstream.
//!
//! The input is the value of both `Location` and `Link`.

use crate::Target;
use crate::deployment::DEPLOYMENT;
use crate::memory_host::{ORIGIN, create_json_response};
use http::HeaderValue;
use url::Url;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        "c?d#e",
        "http://127.0.0.1:1/v1/c",
        "https://example.com/",
        r#"<c>; title="a < b, \"c\""; rel="next""#,
        r#"<//127.0.0.1:1/v1/c>; rel="next", </other>; rel="up""#,
    ],
    rejected_seeds: &["../../other", "/v1/%2e%2e/other", "/v10", "//a:b@127.0.0.1:1/v1"],
};

const UPSTREAM: &str = "http://127.0.0.1:1";

fn run(input: &[u8]) -> bool {
    let Ok(value) = HeaderValue::from_bytes(input) else { return false };
    let response = DEPLOYMENT.with(|deployment| {
        deployment.host.set_upstream(move |_| {
            let mut upstream_response = create_json_response("{}");
            upstream_response.headers_mut().insert("location", value.clone());
            upstream_response.headers_mut().insert("link", value.clone());
            upstream_response
        });
        deployment.send(deployment.client.get("/api/a/b"))
    });
    let get_header =
        |name| response.headers.get(name).map(|value| str::from_utf8(value.as_bytes()).unwrap());
    let resolve = |base: String, text: &str| Url::parse(&base).unwrap().join(text).unwrap();
    let follow = |text: &str| {
        let url = resolve(format!("{ORIGIN}/api/a/b"), text);
        assert_ne!(url.origin().ascii_serialization(), UPSTREAM);
        url
    };
    for target in list_link_targets(get_header("link").unwrap_or_default()) {
        follow(&target);
    }
    let Some(client_url) = get_header("location").map(follow) else { return false };
    let upstream_url = resolve(format!("{UPSTREAM}/v1/a/b"), str::from_utf8(input).unwrap());
    match upstream_url.as_str().strip_prefix(&format!("{UPSTREAM}/v1")) {
        Some(rest) => {
            assert!(rest.is_empty() || rest.starts_with(['/', '?', '#']));
            assert_eq!(client_url, Url::parse(&format!("{ORIGIN}/api{rest}")).unwrap());
        }
        None => assert_eq!(client_url, Url::parse(upstream_url.as_str()).unwrap()),
    }
    true
}

/// Returns the text between each pair of angle brackets outside a quoted string (RFC 8288 appendix B).
fn list_link_targets(header: &str) -> Vec<String> {
    let (mut characters, mut targets, mut is_quoted) = (header.chars(), Vec::new(), false);
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => drop(characters.next()),
            '<' if !is_quoted => {
                targets.push(characters.by_ref().take_while(|c| *c != '>').collect())
            }
            _ => {}
        }
    }
    targets
}
