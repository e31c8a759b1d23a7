//! Users with their browsers, and the initial state of the simulation.

use crate::model::{MemberSlot, MembershipPeriod, Model, Organization, Timeline};
use crate::network::{FinalResponse, Network};
use futures_util::future::join_all;
use host_tests::{Browser, TestRequest, TestResponse};
use std::cell::RefCell;
use std::rc::Rc;

const USER_COUNT: usize = 4;
const SHARED_ORGANIZATION_COUNT: usize = 2;

pub struct User {
    pub browser: Browser,
    pub id: String,
}

/// Returns the part of `text` between `start` and the following `end`.
pub fn extract_between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let rest = text.split_once(start).unwrap_or_else(|| panic!("no {start} in {text}")).1;
    rest.split_once(end).unwrap().0
}

impl User {
    pub async fn open_page(&self, network: &Rc<Network>, target: &str) -> TestResponse {
        network
            .send_with_retries(self.browser.with_cookie(network.client.get(target)))
            .await
            .response
    }

    /// Fills the first form on `page` that contains `marker`. Parsing only that form saves most of
    /// the run time.
    pub fn fill_form(
        &self,
        page: &TestResponse,
        marker: &str,
        changes: &[(&str, &str)],
    ) -> Option<TestRequest> {
        let mut forms =
            page.text.split("<form").skip(1).map(|rest| rest.split("</form>").next().unwrap());
        let text = format!("<form{}</form>", forms.find(|form| form.contains(marker))?);
        let form = self.browser.wrap_response(TestResponse {
            status: page.status,
            headers: Default::default(),
            text,
        });
        Some(form.fill_selected_form("form", changes))
    }

    pub async fn submit_form(
        &self,
        network: &Rc<Network>,
        target: &str,
        marker: &str,
        changes: &[(&str, &str)],
    ) -> FinalResponse {
        let page = self.open_page(network, target).await.assert_status(200);
        network.send_with_retries(self.fill_form(&page, marker, changes).unwrap()).await
    }
}

/// Signs in a new user, who creates an organization so that they always belong to one.
async fn create_user(network: &Rc<Network>, number: usize) -> Rc<Organization> {
    let browser = Browser::new(&network.client, &format!("user{number}@example.com"));
    let signed_in = network
        .send_with_retries(network.client.post_form("/auth/sign-in", &[("email", &browser.email)]))
        .await;
    browser
        .cookie
        .replace(signed_in.response.header("set-cookie").split(';').next().unwrap().into());
    let mut owner = User { browser, id: String::new() };
    owner.id = format!(
        "user_{}",
        extract_between(&owner.open_page(network, "/console/account").await.text, "user_", "<")
    );
    owner
        .submit_form(network, "/console/organizations/new", "form_id", &[("name", "Acme")])
        .await
        .response
        .assert_status(303);
    let console_page = owner.open_page(network, "/console").await.text;
    assert_eq!(
        console_page.matches("<code>org_").count(),
        1,
        "a retry created a second organization"
    );
    let id = format!("org_{}", extract_between(&console_page, "<code>org_", "<"));
    let projects = [("default".into(), Rc::new(Timeline::new(true, &network.clock)))].into();
    Rc::new(Organization {
        id,
        owner: Rc::new(owner),
        projects: RefCell::new(projects),
        call_counts: RefCell::default(),
    })
}

pub async fn create_initial_state(network: &Rc<Network>) -> Model {
    let own_organizations =
        join_all((0..USER_COUNT).map(|number| create_user(network, number))).await;
    let organizations = own_organizations[..SHARED_ORGANIZATION_COUNT].to_vec();
    let create_member_slot = |organization: &Rc<Organization>,
                              own_organization: &Rc<Organization>| {
        let membership = Rc::ptr_eq(organization, own_organization)
            .then_some(MembershipPeriod { number: 0, role: "owner" });
        Rc::new(MemberSlot {
            organization: organization.clone(),
            user: own_organization.owner.clone(),
            membership: Timeline::new(membership, &network.clock),
        })
    };
    let member_slots = organizations
        .iter()
        .flat_map(|organization| {
            own_organizations
                .iter()
                .map(|own_organization| create_member_slot(organization, own_organization))
        })
        .collect();
    Model { organizations, member_slots, credentials: RefCell::default() }
}
