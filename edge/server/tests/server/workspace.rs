//! Tests of the workspace's routes and pages on the mock host.

use crate::mock_host::{MockHost, StorageFailure};
use host_tests::{Client, Flow, Team, TestRequest};
use serde_json::{Value, json};
use std::ops::Range;
use std::rc::Rc;

const SHIPPED_CONFIG: &str = include_str!("../../../../doorward.toml");
const API: &str = "/api/projects/docs/workspace";

/// An organization with the project `docs`, and an API key for that project.
struct WorkspaceFixture {
    host: Rc<MockHost>,
    client: Client,
    team: Team,
    key: String,
}

impl WorkspaceFixture {
    fn new() -> Self {
        let (host, client) = MockHost::new();
        host.deploy_config(SHIPPED_CONFIG, &[]);
        let team = Team::new(&client);
        team.add_project("Docs").assert_status(200);
        let key =
            team.create_key(&team.owner, &[("project", "docs"), ("scopes[]", "context:assets")]);
        Self { host, client, team, key }
    }

    fn get(&self, route: &str) -> TestRequest {
        self.client.get(&format!("{API}/{route}")).bearer_auth(&self.key)
    }

    fn build_stage_request(&self, operations: Value) -> TestRequest {
        self.client
            .post_json(&format!("{API}/changes"), json!({ "operations": operations }))
            .bearer_auth(&self.key)
    }

    fn build_merge_request(&self, operations: Value) -> TestRequest {
        self.team
            .owner
            .open_page(&self.build_stage_request(operations).send().get_string("/review_url"))
            .fill_form(&[("decision", "merge")])
    }

    /// Returns the counts of row reads, row writes and stored rows in the project's workspace
    /// partition.
    fn get_row_counts(&self) -> [usize; 3] {
        let partitions = self.host.partitions.borrow();
        let (_, partition) = partitions.iter().find(|(name, _)| name.ends_with("/docs")).unwrap();
        [partition.read_count, partition.write_count, partition.rows.len()]
    }
}

fn build_page_upserts(numbers: Range<u32>) -> Value {
    let build_upsert = |n| {
        let body = format!("Common words, some{} others, and only{n}.", n % 97);
        let content = json!({ "title": "Page", "body": body, "owner": "", "last_updated": "2026-10-21T00:00:00Z", "last_updated_by": "ai" });
        json!({ "op": "upsert_asset", "asset_id": format!("p{n}"), "asset_type": "knowledge_page", "base_version": 0, "content": content })
    };
    numbers.map(build_upsert).collect()
}

#[test]
fn row_accesses_are_independent_of_workspace_size() {
    let fixture = WorkspaceFixture::new();
    let measure_costs = || {
        let patch = json!([{ "op": "patch_asset", "asset_id": "p7", "base_version": 1, "field": "owner", "value": "p7" }]);
        [
            fixture.get("assets/p7"),
            fixture.build_stage_request(patch),
            fixture.get("search?query=only7"),
        ]
        .map(|request| {
            let [reads, writes, _] = fixture.get_row_counts();
            assert!(request.send().assert_status(200).text.contains("\"p7\""));
            (fixture.get_row_counts()[0] - reads, fixture.get_row_counts()[1] - writes)
        })
    };
    fixture.build_merge_request(build_page_upserts(0..250)).send().assert_status(303);
    let small = measure_costs();
    for start in (250..2500).step_by(450) {
        fixture
            .build_merge_request(build_page_upserts(start..start + 450))
            .send()
            .assert_status(303);
    }
    assert_eq!([small, measure_costs()], [[(3, 0), (6, 6), (9, 0)]; 2]);
}

#[test]
fn project_deletion_erases_only_its_workspace() {
    let fixture = WorkspaceFixture::new();
    let other = fixture.team.create_key(&fixture.team.owner, &[("scopes[]", "context:assets")]);
    let changes = "/api/projects/default/workspace/changes";
    fixture
        .client
        .post_json(changes, json!({ "operations": build_page_upserts(0..1) }))
        .bearer_auth(&other)
        .send()
        .assert_status(200);
    fixture.build_merge_request(build_page_upserts(0..500)).send().assert_status(303);
    assert!(fixture.get_row_counts()[2] > 2000, "the workspace must exceed one deletion batch");
    fixture
        .team
        .open_page("/projects/docs/delete")
        .submit_form(&[("id", "docs")])
        .assert_status(200);
    assert_eq!(fixture.get_row_counts()[2], 0);
    assert_eq!(
        fixture.client.get(changes).bearer_auth(&other).send().get_string("/changes/0/state"),
        "open"
    );
}

#[test]
fn lost_response_does_not_stage_or_merge_twice() {
    let fixture = WorkspaceFixture::new();
    let lost_response = Some(StorageFailure { commits: true, is_transient: true });
    fixture.host.failures.borrow_mut().extend([None, lost_response]);
    let arguments =
        json!({ "name": "stage", "arguments": { "operations": build_page_upserts(0..1) } });
    fixture
        .client
        .post_rpc("/mcp", "tools/call", arguments)
        .bearer_auth(&fixture.key)
        .send()
        .assert_status(503);
    assert_eq!(fixture.get("changes").send().json()["changes"].as_array().unwrap().len(), 1);

    let form = fixture.build_merge_request(build_page_upserts(1..2));
    fixture.host.failures.borrow_mut().extend([lost_response, None].repeat(4));
    form.send().assert_status(303);
    fixture.host.failures.take();
    assert_eq!(fixture.get("assets").send().json()["release"], 1);
}

#[test]
fn rest_routes_and_openapi_follow_door_rules() {
    let fixture = WorkspaceFixture::new();
    let WorkspaceFixture { host, client, team, .. } = &fixture;
    let get_paths = || client.get("/openapi.json").send().json()["paths"].take();
    let get_path_item =
        |route: &str| get_paths()[format!("/api/projects/{{project}}/workspace/{route}")].take();
    assert_eq!(
        get_path_item("changes")["post"]["security"][0]["bearer"],
        json!(["context:assets"])
    );
    for (resource, status) in [("/mcp", 200), ("", 200), ("/api", 401), ("/api/mcp", 401)] {
        let attempt = Flow::Code
            .start(&team.owner, "context:read")
            .with_parameters(&[("resource", &client.url(resource))]);
        let token = attempt.approve(&team.owner, &[("project", "docs")]).redeem().get_token();
        fixture.get("assets").bearer_auth(&token).send().assert_status(status);
    }

    let list = r#"tools.list = { scope = "context:read", cost = "read" }"#;
    host.deploy_config(
        &SHIPPED_CONFIG.replace(list, r#"tools.list = { scope = "runs:read" }"#),
        &[],
    );
    for route in ["assets", "export"] {
        fixture.get(route).send().assert_error(403, "FORBIDDEN", "runs:read");
    }
    host.deploy_config(&SHIPPED_CONFIG.replace(list, "tools.list = { deny = true }"), &[]);
    assert_eq!(
        ["assets", "export", "changes"]
            .map(|route| (fixture.get(route).send().status, get_path_item(route).is_null())),
        [(404, true), (404, true), (200, false)]
    );
    host.deploy_config(
        &SHIPPED_CONFIG.replace(list, r#"organizations = ["org_000000000000000000000000"]"#),
        &[],
    );
    fixture.get("changes").send().assert_error(403, "FORBIDDEN", "organization");
    team.open_page("/projects/docs/workspace").assert_status(404);

    host.deploy_config(crate::mock_host::CONFIG, &[]);
    fixture.get("changes").send().assert_status(404);
    assert!(
        ["/auth.md", "/openapi.json"].iter().all(|path| !client
            .get(path)
            .send()
            .text
            .contains("/workspace"))
    );
}

#[test]
fn invalid_asset_type_fails_to_load_with_its_line() {
    let error = crate::mock_host::load_service(&format!("{SHIPPED_CONFIG}[asset_types.job]"), &[])
        .err()
        .unwrap();
    assert!(
        error.contains(&format!(
            "line {}, asset_types.job.description",
            SHIPPED_CONFIG.lines().count() + 1
        )),
        "{error}"
    );
}

#[test]
fn method_rule_at_workspace_door_fails_to_load() {
    let config = SHIPPED_CONFIG.replace("tools.list", "methods.\"resources/*\"");
    assert!(
        crate::mock_host::load_service(&config, &[])
            .err()
            .unwrap()
            .contains("an upstream or the docs service")
    );
}

/// Compares the JSON as text, so that the test's own parser cannot affect the result.
#[test]
fn export_and_import_preserve_numbers_and_unicode() {
    let fixture = WorkspaceFixture::new();
    let reading = "[asset_types.reading]\ndescription = \"\"\nfields.value = { type = \"number\" }\nfields.notes = { type = \"list\" }";
    fixture.host.deploy_config(&format!("{SHIPPED_CONFIG}{reading}"), &[]);
    let key = fixture.team.create_key(&fixture.team.owner, &[("scopes[]", "context:assets")]);
    let import_and_export = |api: &str, key: &str, part: String| {
        let post = fixture.client.post(&format!("{api}/import"), "application/json", part);
        let review = post.bearer_auth(key).send().assert_status(200).get_string("/review_url");
        fixture
            .team
            .owner
            .open_page(&review)
            .submit_form(&[("decision", "merge")])
            .assert_status(200);
        fixture
            .client
            .get(&format!("{api}/export?cursor="))
            .bearer_auth(key)
            .send()
            .assert_status(200)
            .text
    };
    let values = (1..100).map(|n| (f64::from(n) / 7.0).sqrt().to_string());
    let values = values.chain(["1.602176634e-19", "18446744073709551615"].map(String::from));
    let notes = json!(["a\r\nb\t\0 ", "", "e\u{301} é 👩‍👩‍👧 \u{2028}\u{FEFF}", "<b>\"\\"]);
    let assets = values.enumerate().map(|(n, value)| {
        format!(r#"{{"asset_id":"r{n:03}","asset_type":"reading","content":{{"notes":{notes},"title":" R ","value":{value}}}}}"#)
    });
    let assets = assets.collect::<Vec<_>>().join(",");
    let links = r#"{"from_id":"r000","predicate":"uses","to_id":"r002","note":" é\n"},{"from_id":"r000","predicate":"cites","to_id":"r001"}"#;
    let part = format!(r#"{{"release":1,"assets":[{assets}],"links":[{links}]}}"#);
    let exported = import_and_export("/api/projects/default/workspace", &key, part.clone());
    let differing =
        exported.split(',').zip(part.split(',')).filter(|(actual, sent)| actual != sent);
    assert_eq!(differing.collect::<Vec<_>>(), []);
    // Some Windows editors save a file with a byte order mark.
    assert_eq!(import_and_export(API, &fixture.key, format!("\u{FEFF}{exported}\r\n")), part);
}

#[test]
fn previous_page_of_revised_change_returns_409() {
    let fixture = WorkspaceFixture::new();
    let owner = &fixture.team.owner;
    let first = owner.open_page(
        &fixture.build_stage_request(build_page_upserts(0..30)).send().get_string("/review_url"),
    );
    let previous_link =
        owner.open_page(&first.find_link("a[rel=next]").unwrap()).find_link("a[rel=prev]").unwrap();
    owner.open_page(&previous_link).assert_status(200);
    let revision = json!({ "change": 1, "operations": build_page_upserts(30..31) });
    fixture
        .client
        .post_json(&format!("{API}/changes"), revision)
        .bearer_auth(&fixture.key)
        .send()
        .assert_status(200);
    owner
        .open_page(&previous_link)
        .assert_status(409)
        .assert_text_contains("revised while you were reading");
}

#[test]
fn removed_or_second_reviewer_cannot_decide() {
    let fixture = WorkspaceFixture::new();
    let WorkspaceFixture { team, .. } = &fixture;
    let review =
        fixture.build_stage_request(build_page_upserts(0..1)).send().get_string("/review_url");
    let (removed, second) = (team.add_member("member"), team.add_member("member"));
    let merge = removed.open_page(&review).fill_form(&[("decision", "merge")]);
    let close =
        second.open_page(&review).fill_form(&[("decision", "close"), ("note", "Ask Legal first")]);
    team.build_removal(&team.owner, &removed).send().assert_status(303);
    merge.send().assert_status(404);
    team.owner.open_page(&review).submit_form(&[("decision", "close")]).assert_status(200);
    second.navigate(close).assert_status(409).assert_text_contains("closed already");
    assert_eq!(fixture.get("assets").send().json()["release"], 0);
}

#[test]
fn close_all_closes_only_revoked_credentials_changes() {
    let fixture = WorkspaceFixture::new();
    let WorkspaceFixture { team, client, .. } = &fixture;
    fixture.host.deploy_config(
        &SHIPPED_CONFIG.replace("writes_per_minute = 600", "writes_per_minute = 6000"),
        &[],
    );
    let other =
        team.create_key(&team.owner, &[("project", "docs"), ("scopes[]", "context:assets")]);
    let stage_other =
        || fixture.build_stage_request(build_page_upserts(0..1)).bearer_auth(&other).send();
    stage_other().assert_status(200);
    let reviews: Vec<_> = (0..100)
        .map(|_| {
            fixture.build_stage_request(build_page_upserts(0..1)).send().get_string("/review_url")
        })
        .collect();
    fixture.build_stage_request(build_page_upserts(0..1)).send().assert_error(
        409,
        "CONFLICT",
        "100 open change requests",
    );
    assert_eq!(team.owner.open_page(&reviews[0]).list_decisions(), ["merge", "close"]);

    team.build_revocation(&team.owner, &fixture.key).send().assert_status(303);
    let page = team.owner.open_page(&reviews[0]);
    assert_eq!(page.list_decisions(), ["merge", "close", "close_all"]);
    page.submit_form(&[("decision", "close_all")])
        .assert_status(200)
        .assert_text_contains("Closed 100 change requests");
    team.owner.open_page(&reviews[99]).assert_text_contains("Closed");
    stage_other().assert_status(200);
    assert_eq!(team.open_page("/projects/docs/workspace/changes").list_table_rows().len(), 2);
    let changes = client.get(&format!("{API}/changes")).bearer_auth(&other).send();
    assert_eq!(changes.get_string("/changes/1/state"), "open");
}

#[test]
fn workspace_door_without_review_scopes_fails_to_load() {
    for scope in ["context:read", "context:assets"] {
        let error =
            crate::mock_host::load_service(&SHIPPED_CONFIG.replace(scope, "wiki:other"), &[])
                .err()
                .unwrap();
        assert!(
            error.contains(&format!("a workspace door needs the scope \"{scope}\"")),
            "{error}"
        );
    }
}
