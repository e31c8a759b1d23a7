//! Tests the matching of request paths to doors and routes.

use crate::load_sample_policy;
use crate::property::check_property;
use doorward_policy::budget::LimitKind::{Read, Write};
use doorward_policy::door::{PathError, Protocol, Routes};
use proptest::collection::vec;
use proptest::sample::select;

fn load_routes() -> Routes {
    let Protocol::Http(routes) = load_sample_policy().get_door("/api").unwrap().protocol.clone()
    else {
        panic!()
    };
    routes
}

#[test]
fn longest_door_matches_on_segment_boundary() {
    let policy = load_sample_policy();
    for (path, expected) in [
        ("/api", Some(("/api", ""))),
        ("/api/notes", Some(("/api", "/notes"))),
        ("/api/mcp/", Some(("/api/mcp", "/"))),
        ("/api/mcp/docs", Some(("/api/mcp/docs", ""))),
        ("/api/mcpx", Some(("/api", "/mcpx"))),
        ("/apiary", Some(("/apiary", ""))),
        ("/apis", None),
        ("/API", None),
        ("/api/MCP", None),
        ("/api/%6Dcp", None),
        ("/tools/more", None),
        (
            "/api/a2a/.well-known/agent-card.json",
            Some(("/api/a2a", "/.well-known/agent-card.json")),
        ),
        ("/api/a2a/more", Some(("/api", "/a2a/more"))),
        ("/api/mcp/more", Some(("/api", "/mcp/more"))),
    ] {
        assert_eq!(
            policy.match_door(path).map(|(door, rest)| (door.path.as_str(), rest)),
            expected,
            "{path}"
        );
    }
}

#[test]
fn most_specific_route_sets_scope_and_cost() {
    let routes = load_routes();
    for (method, path, scope, cost) in [
        ("GET", "", "notes:read", Read),
        ("GET", "/", "notes:read", Read),
        ("GET", "/tags/", "notes:read", Read),
        ("GET", "/notes/7", "notes:read", Read),
        ("GET", "/notes/keys", "admin:keys", Read),
        ("GET", "/notes/%6Beys", "admin:keys", Read),
        ("GET", "/files/a/history", "notes:write", Read),
        ("GET", "/files/a/history/b", "files:read", Read),
        ("GET", "/files/a/", "files:read", Read),
        ("HEAD", "/files/a", "files:read", Read),
        ("POST", "/notes/search", "notes:read", Read),
        ("POST", "/orgs/a/projects/b/notes", "notes:write", Write),
    ] {
        let rule = routes.find_route(method, path).unwrap().unwrap().rule;
        assert_eq!((rule.scope.as_str(), rule.cost), (scope, cost), "{method} {path}");
    }
}

#[test]
fn unmatched_path_or_near_miss_matches_no_route() {
    let routes = load_routes();
    for request in [
        "DELETE /notes",
        "get /notes",
        "HEAD /notes",
        "GET /notes/7/8",
        "GET /files",
        "GET /notes/",
        "GET /tags",
        "GET /Notes",
        "GET /notes/KEYS",
        "GET /notes/keys/",
        "GET /notes/key%C5%BF",
        "GET /notes/%E2%84%AAeys",
        "GET /files/a/History",
        "GET /files/a/h%C4%B1story",
        "GET /files/a/h%C4%B0story",
        "GET /files/a/history/",
        "GET /files/secrets/a",
        "GET /files/secrets/",
        "GET /files/secrets",
        "GET /files/Secrets/a",
        "GET /files/%73ecrets/a",
        "GET /files/secrets/history",
        "HEAD /files/secrets/a",
        "HEAD /files/a/history",
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        assert_eq!(routes.find_route(method, path), Ok(None), "{request}");
    }
}

#[test]
fn ambiguous_path_is_rejected() {
    let routes = load_routes();
    for (error, subpaths) in [
        (PathError::DotSegment, &["../notes", ".", "%2e%2E/a", ".%2e", "..;/a", "..%3Bx/a"][..]),
        (PathError::Slash, &["a%2Fb", "a%2fb", "a%5Cb", "a\\b"]),
        (PathError::EmptySegment, &["/a", "a//b", "a//"]),
        (PathError::Semicolon, &["secrets;x/a"]),
        (PathError::Invisible, &["a%00", "a%0D%0Ab", "secrets%20/a", "%C2%A0a"]),
        (PathError::Encoding, &["%252e%252e", "%", "%zz", "%u002e", "%C0%AE", "a?b", "a#b"]),
    ] {
        for rest in subpaths {
            assert_eq!(routes.find_route("GET", &format!("/files/{rest}")), Err(error), "{rest}");
        }
    }
}

#[test]
fn ordinary_segments_are_forwarded_unchanged() {
    for name in ["a%20b.txt", "caf%C3%A9", ".env", "a..b", "100%25", "a%3Bb", "a%3Fb", "a+b@c"] {
        let path = format!("/files/{name}");
        assert_eq!(load_routes().find_route("GET", &path).unwrap().unwrap().path, path);
    }
}

#[test]
fn project_and_organization_parameters_are_decoded() {
    let routes = load_routes();
    let route_match =
        routes.find_route("POST", "/orgs/org%5Fa/%70rojects/w%65b/notes").unwrap().unwrap();
    assert_eq!(
        (route_match.organization.as_deref(), route_match.project.as_deref()),
        (Some("org_a"), Some("web"))
    );
    assert_eq!(route_match.path, "/orgs/org%5Fa/projects/w%65b/notes");
    let other = routes.find_route("GET", "/notes/7").unwrap().unwrap();
    assert_eq!((other.organization, other.project), (None, None));
}

#[test]
fn normalized_path_matches_same_rule() {
    let routes = load_routes();
    let first = select(&["files", "notes", "%66iles"][..]);
    let rest = [
        "secrets",
        "SECRETS",
        "keys",
        "%4Beys",
        "history",
        "History",
        "a",
        "",
        "..",
        "%2e",
        "keys;a",
        "a%2Fhistory",
    ];
    check_property(1000, (first, vec(select(rest.to_vec()), 0..4)), |(first, rest), outcomes| {
        let Ok(Some(route_match)) =
            routes.find_route("GET", &format!("/{first}/{}", rest.join("/")))
        else {
            return;
        };
        let decoded = percent_encoding::percent_decode_str(&route_match.path)
            .decode_utf8_lossy()
            .to_lowercase();
        let mut normalized = Vec::new();
        for segment in decoded.split('/').filter_map(|segment| segment.split(';').next()) {
            match segment {
                "" | "." => {}
                ".." => drop(normalized.pop()),
                _ => normalized.push(segment),
            }
        }
        let served = routes.find_route("GET", &format!("/{}", normalized.join("/"))).unwrap();
        assert_eq!(served.map(|served| served.rule), Some(route_match.rule));
        outcomes.record_outcome(route_match.rule);
    })
    .assert_includes("files notes admin");
}

#[test]
fn allowed_routes_are_listed_as_configured() {
    let routes = load_routes();
    let listed: Vec<String> = routes
        .list_allowed_routes()
        .map(|(route, _)| format!("{} {route}", route.method))
        .collect();
    assert_eq!(listed.len(), 10);
    for route in ["GET /notes/{id}", "GET /tags/", "HEAD /files/{*path}"] {
        assert!(listed.contains(&route.into()), "{route} in {listed:?}");
    }
}

const SUFFIX_CONFIG: &str = "
scopes = { read.description = 'Read', pay.description = 'Pay' }
roles.owner = {}
doors.'/api/admin' = { kind = 'http', upstream = 'https://a.example/admin' }
doors.'/api/docs' = { kind = 'mcp', builtin = 'docs' }
[doors.'/api']
kind = 'http'
upstream = 'https://a.example'
[doors.'/api'.routes]
'GET /{*path}'.scope = 'read'
'HEAD /{*path}'.scope = 'read'
'GET /files/payroll'.deny = true
'GET /files/payroll.pdf'.scope = 'read'
'GET /files/salaries'.scope = 'pay'
'GET /files/index'.scope = 'read'
'GET /files/internal/{*path}'.deny = true
'GET /projects/{project}/runs'.scope = 'read'
'GET /admin.css'.scope = 'read'
'GET /files/budget.json'.deny = true
'GET /files/app.js'.deny = true
'GET /p/{project}/{*path}'.scope = 'read'
'GET /p/{project}/index'.scope = 'read'
";

fn is_routed(request: &str) -> bool {
    let policy = doorward_policy::Policy::from_toml(SUFFIX_CONFIG).unwrap();
    let (method, path) = request.split_once(' ').unwrap();
    policy.match_door(path).is_some_and(|(door, rest)| {
        matches!(&door.protocol, Protocol::Http(routes) if routes.find_route(method, rest).unwrap().is_some())
    })
}

#[test]
fn format_suffix_on_a_narrower_route_or_door_matches_nothing() {
    for request in [
        "GET /api/files/payroll.json",
        "GET /api/files/Payroll.JSON/",
        "GET /api/files/payroll%2Exml",
        "GET /api/files/payroll.tar.gz",
        "GET /api/files/payroll.",
        "HEAD /api/files/payroll.json",
        "GET /api/files/salaries.csv",
        "GET /api/files/budget",
        "GET /api/files/budget.xml",
        "GET /api/files/internal.json",
        "GET /api/files/internal./a",
        "GET /api/files./payroll",
        "GET /api/projects/other/runs.json",
        "GET /api/admin.json",
        "GET /api/Admin./users",
    ] {
        assert!(!is_routed(request), "{request}");
    }
}

#[test]
fn ordinary_file_names_match_the_wide_route() {
    for path in [
        "/files/report.json",
        "/files/payroll2.json",
        "/files/payroll-2026.json",
        "/files/old.payroll",
        "/files/payroll.d/a.txt",
        "/files/2026/payroll.json",
        "/files/payroll.pdf",
        "/files/index.html",
        "/files/budgets",
        "/files/app.css",
        "/p/default/index.html",
        "/admin.css",
        "/admin.d/a",
        "/administrators.json",
        "/docs.json",
    ] {
        assert!(is_routed(&format!("GET /api{path}")), "{path}");
    }
}
