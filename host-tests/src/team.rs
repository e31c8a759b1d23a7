//! Manages a test organization through its console pages.

use crate::browser::{Browser, Page};
use crate::client::{Client, TestRequest};
use serde_json::Value;
use std::sync::atomic::{AtomicU32, Ordering};

/// An organization, with the browser of the owner who acts by default.
pub struct Team {
    /// The organization's id.
    pub id: String,
    /// A signed-in owner.
    pub owner: Browser,
}

impl Team {
    /// Creates an organization with a new user as its owner.
    pub fn new(client: &Client) -> Self {
        let owner = Browser::new_owner(client);
        Self { id: owner.list_organization_ids().remove(0), owner }
    }

    /// Returns the path of one of the organization's pages. `subpath` is empty or starts with `/`.
    pub fn build_path(&self, subpath: &str) -> String {
        format!("/console/{}{subpath}", self.id)
    }

    /// Opens one of the organization's pages as the owner.
    pub fn open_page(&self, subpath: &str) -> Page<'_> {
        self.owner.open_page(&self.build_path(subpath))
    }

    /// Submits the invitation form as `actor`.
    pub fn invite_user<'a>(&self, actor: &'a Browser, email: &str, role: &str) -> Page<'a> {
        actor
            .open_page(&self.build_path("/invitations"))
            .submit_form(&[("email", email), ("role", role)])
    }

    /// Accepts the invitation of `member`, and asserts that this succeeds.
    #[track_caller]
    pub fn accept_invitation(&self, member: &Browser) {
        member
            .open_page(&self.build_path("/join"))
            .submit_form(&[("decision", "accept")])
            .assert_status(200);
    }

    /// Invites a new user with `role`, and returns their browser after they have joined.
    #[track_caller]
    pub fn add_member(&self, role: &str) -> Browser {
        static NEXT_INDEX: AtomicU32 = AtomicU32::new(0);
        let email = format!("{role}{}@example.net", NEXT_INDEX.fetch_add(1, Ordering::Relaxed));
        self.invite_user(&self.owner, &email, role).assert_status(200);
        let member = Browser::new_signed_in(&self.owner.client, &email);
        self.accept_invitation(&member);
        member
    }

    /// Returns the path of a page or form about `member`.
    pub fn build_member_path(&self, member: &Browser, subpath: &str) -> String {
        let id = member
            .open_page("/console/account")
            .select("dd code", |id| id.text().collect::<String>());
        self.build_path(&format!("/members/{}{subpath}", id.concat()))
    }

    /// Builds the request with which `actor` changes the role of `member`.
    #[track_caller]
    pub fn build_role_change(&self, actor: &Browser, member: &Browser, role: &str) -> TestRequest {
        let form = format!("form[action='{}']", self.build_member_path(member, "/role"));
        actor.open_page(&self.build_path("/members")).fill_selected_form(&form, &[("role", role)])
    }

    /// Builds the request with which `actor` removes `member`.
    #[track_caller]
    pub fn build_removal(&self, actor: &Browser, member: &Browser) -> TestRequest {
        actor.open_page(&self.build_member_path(member, "/remove")).fill_form(&[])
    }

    /// Submits the form that creates a project, as the owner.
    pub fn add_project(&self, name: &str) -> Page<'_> {
        self.open_page("").submit_form(&[("name", name)])
    }

    /// Creates an API key as `actor`, with `overrides` applied to the form, and returns its token.
    #[track_caller]
    pub fn create_key(&self, actor: &Browser, overrides: &[(&str, &str)]) -> String {
        let form = actor
            .open_page(&self.build_path("/keys/new"))
            .fill_form(&[("name", "Test key")])
            .with_fields(overrides);
        actor
            .navigate(form)
            .assert_status(200)
            .select("#secret", |secret| secret.text().collect::<String>())
            .concat()
    }

    /// Builds the request with which `actor` revokes the credential of `token`.
    #[track_caller]
    pub fn build_revocation(&self, actor: &Browser, token: &str) -> TestRequest {
        let id = actor.client.get_me(token).get_string("/credential/id");
        actor
            .open_page(&self.build_path("/keys"))
            .fill_selected_form(&format!("form[action*='{id}']"), &[])
    }

    /// Returns the exported audit events that match `query`, oldest first.
    #[track_caller]
    pub fn export_events(&self, query: &str) -> Vec<Value> {
        let export = self.open_page(&format!("/audit.jsonl?{query}")).assert_status(200);
        export.text.lines().rev().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the types of the audit events that match `query`, oldest first.
    #[track_caller]
    pub fn list_event_types(&self, query: &str) -> Vec<String> {
        self.export_events(query)
            .iter()
            .map(|event| event["event"].as_str().unwrap().into())
            .collect()
    }
}
