//! A configuration is either rejected with a valid line number, or is safe and can be served. A
//! byte order mark and CRLF line endings do not change the result.
//!
//! The input is `doorward.toml`.

use crate::Target;
use crate::deployment::CONFIG;
use crate::memory_host::{MemoryHost, ORIGIN};
use doorward_policy::door::{self, Protocol};
use doorward_policy::origin::Origin;
use doorward_server::StartupError;
use serde_json::Value;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        CONFIG,
        r#"name = "A"
issuer = "https://a.example"
scopes.a = { description = "A", implies = ["b"] }
scopes.b.description = "B"
roles = { a = { scopes = ["b"] }, owner = { extends = "a", scopes = ["a"], admin = true } }
agents = { default_scopes = ["a"], origins = ["https://b.example"] }
resources."https://c.example" = { scopes = ["a"], secret = "C" }
clients."https://d.example.com/e" = { name = "D", redirect_uris = ["http://[::1]/f"] }
asset_types.g = { description = "G", fields.h = { type = "list", optional = true } }
[doors."/i"]
kind = "http"
upstream = "https://j.example/k"
secret_headers.L = "M"
organizations = "any"
routes."PUT /{organization}/n/{*o}" = { scope = "a", cost = "read" }"#,
    ],
    rejected_seeds: &[
        "name = “a”",
        "roles.a = { extends = 'a', admin = true }",
        "[scopes]\na.description = 'a'\n[limits]\nlease_ms = -1",
        "a = [[[[[[[[]]]]]]]]",
    ],
};

fn run(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let loaded = MemoryHost::load(text, &[]);
    let get_error_line = |loaded: &Result<_, _>| match loaded {
        Err(StartupError::File(error)) => Some(error.line),
        _ => None,
    };
    assert!(
        get_error_line(&loaded).is_none_or(|line| (1..=text.split('\n').count()).contains(&line))
    );
    if !text.contains(['\r', '\u{FEFF}']) {
        let windows_loaded =
            MemoryHost::load(&format!("\u{FEFF}{}", text.replace('\n', "\r\n")), &[]);
        assert_eq!(get_error_line(&windows_loaded), get_error_line(&loaded));
    }
    let Ok(host) = loaded else { return false };

    let policy = host.service.policy();
    for door in policy.doors() {
        assert_eq!(policy.match_door(&door.path).unwrap().0.path, door.path);
        let is_defined = |name| policy.scopes.all().iter().any(|scope| scope.name == name);
        assert!(door.list_required_scopes().into_iter().all(is_defined));
        if let door::Target::Upstream(upstream) = &door.target {
            let origin = Origin::parse(&upstream.url.origin().ascii_serialization()).unwrap();
            assert!(origin.is_https() || origin.is_loopback());
        }
        let Protocol::Http(routes) = &door.protocol else { continue };
        for (route, _) in routes.list_allowed_routes() {
            assert!(
                routes.find_route(route.method, &route.to_string()).is_ok(),
                "{route} is unreachable"
            );
        }
    }
    let get = |path| {
        let response =
            host.send(http::Request::get(format!("{ORIGIN}{path}")).body(vec![]).unwrap());
        assert_eq!(response.status, 200);
        response.body
    };
    get("/auth.md");
    serde_json::from_slice::<Value>(&get("/openapi.json")).unwrap();
    true
}
