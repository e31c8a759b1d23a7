//! Checks that the current version can read the state that an earlier version wrote.
//!
//! Each fixture is a directory in `host-tests/stored`. It was written with the clock set to the
//! year 2100, so none of its records has expired on a real host. A released fixture is never
//! edited.

use crate::{Browser, Client, Flow, Team, TestRequest};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

/// The REST path of the workspace in a fixture's default project.
pub const WORKSPACE_API: &str = "/api/projects/default/workspace";

/// The stored rows and configuration of one earlier version.
pub struct Fixture {
    /// The directory of the fixture's files.
    pub directory: PathBuf,
    /// The contents of `kept.json`: the sessions and tokens that were issued, and the responses
    /// that were returned.
    pub manifest: Value,
}

impl Fixture {
    /// Returns the directory that contains the fixtures.
    pub fn root_directory() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("stored")
    }

    /// Loads every fixture, in order of name.
    pub fn load_all() -> Vec<Self> {
        let directories =
            fs::read_dir(Self::root_directory()).unwrap().map(|entry| entry.unwrap().path());
        let load_fixture = |directory: PathBuf| {
            let manifest = fs::read_to_string(directory.join("kept.json")).unwrap();
            Self { manifest: serde_json::from_str(&manifest).unwrap(), directory }
        };
        let mut fixtures: Vec<Self> =
            directories.filter(|path| path.is_dir()).map(load_fixture).collect();
        fixtures.sort_by(|a, b| a.directory.cmp(&b.directory));
        assert!(!fixtures.is_empty());
        fixtures
    }

    /// Returns the `doorward.toml` under which the rows were written.
    pub fn read_config(&self) -> String {
        fs::read_to_string(self.directory.join("doorward.toml")).unwrap()
    }

    /// Returns the path of the rows, which are in JSON Lines.
    pub fn rows_path(&self) -> PathBuf {
        self.directory.join("rows.jsonl")
    }

    /// Returns the string at `pointer` in the manifest.
    #[track_caller]
    pub fn get_string(&self, pointer: &str) -> &str {
        self.manifest.pointer(pointer).and_then(Value::as_str).expect(pointer)
    }

    /// Returns the token that the manifest lists as `name`.
    pub fn get_token(&self, name: &str) -> &str {
        self.get_string(&format!("/tokens/{name}"))
    }

    /// Returns a browser with the stored session of the user `name`.
    pub fn restore_browser(&self, client: &Client, name: &str) -> Browser {
        // On loopback, the cookie's name depends on the port, so a sign-in is needed to learn it.
        let sign_in = client.post_form("/auth/sign-in", &[("email", "visitor@example.net")]).send();
        let (cookie, _) = sign_in.header("set-cookie").split_once('=').unwrap();
        let browser = Browser::new(client, &format!("{name}@example.com"));
        browser
            .cookie
            .replace(format!("{cookie}={}", self.get_string(&format!("/sessions/{name}"))));
        browser
    }

    /// Returns the fixture's organization, with its owner's stored session.
    pub fn restore_team(&self, client: &Client) -> Team {
        Team {
            id: self.get_string("/organization").into(),
            owner: self.restore_browser(client, "ada"),
        }
    }

    /// Sends the request that `view` describes, and returns the response's status and its JSON
    /// lines as an array.
    pub fn fetch_view(&self, team: &Team, view: &Value) -> Value {
        let (client, target) = (&team.owner.client, view["target"].as_str().unwrap());
        let request: TestRequest = match &view["body"] {
            Value::Null => client.get(target),
            body => client.post_json(target, body.clone()),
        };
        let response = match view["as"].as_str() {
            Some(name) => request.bearer_auth(self.get_token(name)).send(),
            None => team.owner.with_cookie(request).send(),
        };
        let text = response.text.replace(&client.origin, "");
        let mut lines: Vec<Value> =
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        for fields in lines.iter_mut().filter_map(Value::as_object_mut) {
            // The digest describes the running configuration, which differs between hosts.
            fields.remove("configuration_digest");
        }
        let body = if response.status == 200 { json!(lines) } else { Value::Null };
        json!({ "status": response.status, "body": body })
    }

    /// Asserts that every stored record is still usable. The server behind `client` must have just
    /// loaded the fixture's rows.
    pub fn check_all(&self, client: &Client) {
        let team = self.restore_team(client);
        for view in self.manifest["views"].as_array().unwrap() {
            assert_json_contains(
                &self.fetch_view(&team, view),
                &view["shown"],
                &view["target"].to_string(),
            );
        }
        self.check_users(&team);
        self.check_flows(&team);
        self.check_workspace(&team);
    }

    fn check_users(&self, team: &Team) {
        let client = &team.owner.client;
        team.open_page("").assert_text_contains("Web shop").assert_text_contains("default");
        team.add_project("old").assert_status(409);
        assert_eq!(team.open_page("/members").list_table_rows().len(), 3);
        assert_eq!(
            team.open_page("/invitations")
                .assert_text_contains("edsger@example.com")
                .list_table_rows()
                .len(),
            1
        );
        team.open_page("/settings")
            .assert_text_contains("Organization name")
            .assert_text_contains(&team.id);
        team.owner.open_page("/console").assert_text_contains("Acme & Söhne");
        assert_eq!(team.owner.open_page("/console/account").select(".rows li", |_| ()).len(), 2);
        self.restore_browser(client, "linus")
            .open_page(&team.build_path("/members"))
            .assert_text_contains("viewer");
        self.restore_browser(client, "signed-out")
            .open_page("/console")
            .assert_text_contains("Sign in");
        client
            .post_form("/auth/sign-in", &[("email", "suspended@example.com")])
            .send()
            .assert_status(403);
        assert_eq!(
            Browser::new_signed_in(client, "removed@example.com").list_organization_ids().len(),
            0
        );
        team.invite_user(&team.owner, "grace@example.com", "viewer").assert_status(409);
        team.open_page(&format!("/members/{}/remove", self.get_string("/owner")))
            .assert_status(403);

        let invited = Browser::new_signed_in(client, "edsger@example.com");
        invited.open_page("/console").assert_text_contains("From grace@example.com");
        team.accept_invitation(&invited);
        let grace = self.restore_browser(client, "grace");
        team.build_removal(&team.owner, &grace).send().assert_status(303);
        client.get_me(self.get_token("grace")).assert_status(401);
    }

    /// Continues each flow from the pending, approved and redeemed states.
    fn check_flows(&self, team: &Team) {
        let (client, ada) = (&team.owner.client, &team.owner);
        for flow in Flow::ALL {
            let get_field = |stage: &str, field: &str| {
                self.get_string(&format!("/flows/{flow:?}/{stage}/{field}"))
            };
            let redeem = |stage, secret: &str| {
                flow.build_redeem_request(client, get_field(stage, "client_id"), secret).send()
            };
            let mut consent = ada.open_page(get_field("pending", "link"));
            if flow != Flow::Code {
                consent = consent.submit_form(&[("user_code", get_field("pending", "user_code"))]);
            }
            let decided = consent.submit_form(&[("decision", "approve")]);
            let secret = match flow {
                Flow::Code => decided.get_redirect_parameter("code").unwrap(),
                _ => get_field("pending", "secret").into(),
            };
            for (stage, secret) in
                [("pending", secret.as_str()), ("approved", get_field("approved", "secret"))]
            {
                let me = client
                    .get_me(&redeem(stage, secret).assert_status(200).get_token())
                    .assert_status(200);
                assert_eq!(me.json()["credential"]["scopes"], json!(["eval:read"]));
            }
            assert!([400, 409].contains(&redeem("spent", get_field("spent", "secret")).status));
            // Replaying an authorization code revokes the credential that it issued.
            let expected = if flow == Flow::Code { 401 } else { 200 };
            client.get_me(self.get_token(&format!("{flow:?}"))).assert_status(expected);
        }
        Flow::Code.start(ada, "").open_consent_page(ada).assert_status(200);
        let denied =
            Flow::Device.build_redeem_request(client, "doorward-agent", self.get_string("/denied"));
        denied.send().assert_error(400, "access_denied", "denied");
        assert_eq!(team.list_event_types("event=credential.denied").len(), 1);
    }

    fn check_workspace(&self, team: &Team) {
        let (client, token) = (&team.owner.client, self.get_token("writer"));
        let pages = team.build_path("/projects/default/workspace");
        assert_eq!(team.owner.open_page(&format!("{pages}/releases")).list_table_rows().len(), 3);
        team.owner
            .open_page(&format!("{pages}/assets/returns"))
            .assert_text_contains("fourteen days");
        let review =
            team.owner.open_page(&format!("{pages}/changes/5")).assert_text_contains("Writer");
        review.submit_form(&[("decision", "merge")]).assert_text_contains("Merged as release 4");
        let response = client
            .get(&format!("{WORKSPACE_API}/search?query=fortnight"))
            .bearer_auth(token)
            .send();
        assert_eq!(response.get_string("/results/0/asset_id"), "returns");
    }
}

/// Asserts that `actual` contains `expected`. A later version may add object keys, but not remove
/// or change any.
fn assert_json_contains(actual: &Value, expected: &Value, pointer: &str) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, value) in fields {
                assert_json_contains(&actual[name], value, &format!("{pointer}/{name}"));
            }
        }
        (Value::Array(actual), Value::Array(items)) if actual.len() == items.len() => {
            for (index, (actual, item)) in actual.iter().zip(items).enumerate() {
                assert_json_contains(actual, item, &format!("{pointer}/{index}"));
            }
        }
        _ => assert_eq!(actual, expected, "at {pointer}"),
    }
}
