//! An HTTP door forwards the path that it checked, and no server normalizes that to a forbidden
//! path.
//!
//! The input is a method, a space, and the request target after the door's path.

use crate::Target;
use crate::deployment::{DEPLOYMENT, split_once};
use crate::memory_host::{ORIGIN, create_json_response};
use percent_encoding::percent_decode_str;
use url::Url;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        "GET /files/a%20b/%C3%A9?c=%2F&d",
        "HEAD /files/key/",
        "GET /pr%6Fjects/default/runs",
        "GET /a%3Bb/..c",
    ],
    rejected_seeds: &[
        "GET /files/keys",
        "HEAD /files/Key%C5%BF/",
        "GET /a/%2e%2e/sealed/b",
        "GET /files;a/keys",
        "GET /%69nside/a",
        "GET /projects/other/runs",
        "GET /a?_method=POST",
        "POST /a",
    ],
};

fn run(input: &[u8]) -> bool {
    let Some((method, rest)) = split_once(input, b' ') else { return false };
    let target = [ORIGIN.as_bytes(), b"/api", rest].concat();
    let Ok(request) = http::Request::builder().method(method).uri(target).body(Vec::new()) else {
        return false;
    };
    let requested_uri = request.uri().clone();
    let mut response = DEPLOYMENT.with(|deployment| {
        deployment.host.set_upstream(|_| create_json_response("{}"));
        let mut call = deployment.client.get("/");
        call.request = request;
        deployment.send(call)
    });
    assert!(response.status < 500);
    let Some(forwarded) = response.upstream_requests.pop() else { return false };
    assert!(matches!(forwarded.method().as_str(), "GET" | "HEAD"));
    assert_eq!(forwarded.uri().query(), requested_uri.query());

    // A host may parse the URL again, as `fetch` does.
    let url = Url::parse(&forwarded.uri().to_string()).unwrap();
    assert_eq!(url.origin().ascii_serialization(), "http://127.0.0.1:1");
    assert!(url.query_pairs().all(|(name, _)| name != "_method"));
    for path in [forwarded.uri().path(), url.path()] {
        assert_eq!(
            percent_decode(path),
            percent_decode(requested_uri.path()).replacen("/api", "/v1", 1)
        );
        assert_eq!(percent_decode(&percent_decode(path)), percent_decode(path));
        let segments = normalize_segments(path);
        match Vec::from_iter(segments.iter().map(String::as_str))[..] {
            ["v1", "files", "keys"] | ["v1", "sealed", ..] | ["v1", "inside", ..] => {
                panic!("{path}")
            }
            ["v1", "projects", project, "runs"] => assert_eq!(project, "default"),
            ["v1", ..] => {}
            _ => panic!("{path} is outside the upstream's base path"),
        }
    }
    true
}

fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// Returns the segments of `path` after every normalization that a known server applies.
fn normalize_segments(path: &str) -> Vec<String> {
    let without_parameters =
        Vec::from_iter(path.split('/').map(|segment| segment.split(';').next().unwrap()));
    let path = percent_decode(&percent_decode(&without_parameters.join("/")))
        .replace('İ', "i")
        .to_uppercase()
        .to_lowercase();
    let mut segments = Vec::new();
    for segment in path.split('\0').next().unwrap().split(['/', '\\']).map(str::trim) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment.into()),
        }
    }
    segments
}
