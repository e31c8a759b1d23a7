//! Agents stage and revise changes while reviewers merge them. Each change writes one unique stamp
//! to the same three pages, so a reader must find a single stamp, which a reviewer saw and merged.

use crate::model::Organization;
use crate::network::Network;
use crate::{admins, agents};
use futures_util::future::{join_all, join3};
use host_tests::{TestRequest, TestResponse};
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

/// This id sorts before those of the temporary projects, so that no other agent spends its budget.
const PROJECT: &str = "docs";
const API: &str = "/api/projects/docs/workspace";
const PAGES: [&str; 3] = ["a", "b", "c"];

struct WorkspaceScenario<'a> {
    network: &'a Rc<Network>,
    organization: &'a Organization,
    stamp_count: Cell<u64>,
    review_queue: RefCell<VecDeque<String>>,
    /// The stamps for which a merge was requested and not rejected.
    approved: RefCell<BTreeSet<u64>>,
    seen: RefCell<BTreeSet<u64>>,
    merge_count: Cell<u64>,
}

pub async fn run_workspace_actors(network: &Rc<Network>, organization: &Organization) {
    admins::create_project(network, organization, PROJECT).await;
    let (stamp_count, review_queue, approved, seen, merge_count) = Default::default();
    let workspace = &WorkspaceScenario {
        network,
        organization,
        stamp_count,
        review_queue,
        approved,
        seen,
        merge_count,
    };
    let writers = join_all((0..2).map(|_| workspace.run_writer()));
    join3(writers, workspace.run_reviewer(), workspace.run_reviewer()).await;
}

/// Returns the greatest stamp number in `text`.
fn find_newest_stamp(text: &str) -> u64 {
    let parse_number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    text.split("stamp").skip(1).filter_map(parse_number).max().unwrap()
}

impl WorkspaceScenario<'_> {
    async fn run_writer(&self) {
        loop {
            let key =
                agents::create_key(self.network, self.organization, PROJECT, "context:assets")
                    .await
                    .unwrap();
            // The loop ends when the key expires or the budget is exhausted.
            while let Some(version) = self.read_version(&key).await {
                let staged =
                    self.send_with_key(self.create_stage_request(version, Value::Null), &key).await;
                if staged.status == 200 {
                    self.review_queue.borrow_mut().push_back(staged.get_string("/review_url"));
                    if self.network.is_one_in(2) {
                        self.network.sleep_random(400).await;
                        self.send_with_key(
                            self.create_stage_request(version, staged.json()["change"].take()),
                            &key,
                        )
                        .await;
                    }
                }
                self.network.sleep_random(4000).await;
            }
            self.network.sleep_random(4000).await;
        }
    }

    async fn send_with_key(&self, call: TestRequest, key: &str) -> TestResponse {
        let response = self.network.send_with_retries(call.bearer_auth(key)).await.response;
        assert!([200, 401, 409, 429].contains(&response.status), "{response:?}");
        response
    }

    fn create_stage_request(&self, base_version: u64, change: Value) -> TestRequest {
        self.stamp_count.update(|stamps| stamps + 1);
        let body = format!("stamp{}", self.stamp_count.get());
        let content = json!({ "title": "Page", "body": body, "owner": "a", "last_updated": "2027-01-01T00:00:00Z", "last_updated_by": "ai" });
        let operations = PAGES.map(|id| json!({ "op": "upsert_asset", "asset_id": id, "asset_type": "knowledge_page", "base_version": base_version, "content": content }));
        self.network.client.post_json(
            &format!("{API}/changes"),
            json!({ "operations": operations, "change": change }),
        )
    }

    /// Checks an export of the workspace, and returns the version of the pages.
    async fn read_version(&self, key: &str) -> Option<u64> {
        let merged_before = self.merge_count.get();
        let response =
            self.send_with_key(self.network.client.get(&format!("{API}/export")), key).await;
        let export = (response.status == 200).then(|| response.json())?;
        let (release, assets) =
            (export["release"].as_u64().unwrap(), export["assets"].as_array().unwrap());
        let stamps = BTreeSet::from_iter(
            assets.iter().map(|asset| find_newest_stamp(&asset["content"].to_string())),
        );
        let is_atomic = if release == 0 {
            assets.is_empty()
        } else {
            assets.len() == PAGES.len() && stamps.len() == 1
        };
        assert!(is_atomic, "merge was not atomic: {export}");
        let approved = self.approved.borrow();
        assert!(stamps.is_subset(&approved), "an unreviewed revision was merged: {export}");
        assert!(
            (merged_before..=approved.len() as u64).contains(&release),
            "a merge was lost or applied twice: {export}"
        );
        self.seen.borrow_mut().extend(stamps);
        Some(release)
    }

    async fn run_reviewer(&self) {
        let (network, reviewer) = (self.network, &self.organization.owner);
        loop {
            network.sleep_random(600).await;
            let Some(review_url) = self.review_queue.borrow_mut().pop_front() else { continue };
            let page = reviewer.open_page(network, &review_url).await.assert_status(200);
            let stamp = find_newest_stamp(page.text.split("<main>").last().unwrap());
            let form = |decision| {
                reviewer.fill_form(&page, "revision", &[("decision", decision)]).unwrap()
            };
            network.sleep_random(400).await;
            self.approved.borrow_mut().insert(stamp);
            let response = network.send_with_retries(form("merge")).await.response;
            if response.status == 303 {
                self.merge_count.update(|merge_count| merge_count + 1);
                network.count_event("merge");
            } else {
                response.assert_status(409);
                assert!(!self.seen.borrow().contains(&stamp), "a rejected merge changed the pages");
                self.approved.borrow_mut().remove(&stamp);
                network.count_event("merge-rejected");
                network.send_with_retries(form("close")).await;
            }
        }
    }
}
