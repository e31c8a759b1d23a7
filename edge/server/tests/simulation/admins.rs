//! The actors that change memberships, projects and deployments while agents run.

use crate::model::{MemberSlot, MembershipPeriod, Organization, Timeline};
use crate::network::{FIRST_SECRET, FinalResponse, INSTANCE_COUNT, Network};
use std::rc::Rc;
use std::time::Duration;

const ROLES: [&str; 3] = ["viewer", "member", "admin"];

impl FinalResponse {
    /// Asserts a redirect. A retry may get `retry_status` instead, because the first attempt took
    /// effect.
    #[track_caller]
    fn assert_succeeded(self, retry_status: u16) {
        if !(self.is_retry && self.response.status == retry_status) {
            self.response.assert_status(303);
        }
    }
}

/// Repeatedly adds the user, changes their role a few times, and removes them.
pub async fn cycle_membership(network: &Rc<Network>, member_slot: &MemberSlot) {
    let MemberSlot { organization, user, membership } = member_slot;
    let (owner, member_path) =
        (&organization.owner, organization.format_path(&format!("/members/{}", user.id)));
    for number in 1..u32::MAX {
        let role = *network.choose_random(&ROLES);
        let invitation = [("email", user.browser.email.as_str()), ("role", role)];
        owner
            .submit_form(
                network,
                &organization.format_path("/invitations"),
                "id=\"email\"",
                &invitation,
            )
            .await
            .response
            .assert_status(303);
        let join = async {
            user.submit_form(
                network,
                &organization.format_path("/join"),
                "decision",
                &[("decision", "accept")],
            )
            .await
            .response
            .assert_status(303);
        };
        membership
            .apply_change(Some(MembershipPeriod { number, role }), &network.clock, join)
            .await;
        network.sleep_random(15_000).await;
        while !network.is_one_in(3) {
            let role = *network.choose_random(&ROLES);
            let form = owner.fill_form(
                &owner.open_page(network, &organization.format_path("/members")).await,
                &format!("{member_path}/role"),
                &[("role", role)],
            );
            let change = async {
                drop(network.send_with_retries(form.unwrap()).await.response.assert_status(303))
            };
            membership
                .apply_change(Some(MembershipPeriod { number, role }), &network.clock, change)
                .await;
            network.count_event("role-change");
            network.sleep_random(15_000).await;
        }
        let (actor, path) =
            (*network.choose_random(&[owner, user]), format!("{member_path}/remove"));
        let form = actor.fill_form(&actor.open_page(network, &path).await, "danger", &[]).unwrap();
        membership
            .apply_change(None, &network.clock, async {
                network.send_with_retries(form).await.assert_succeeded(404)
            })
            .await;
        network.count_event("removal");
        network.sleep_random(2000).await;
    }
}

pub async fn create_project(
    network: &Rc<Network>,
    organization: &Organization,
    id: &str,
) -> Rc<Timeline<bool>> {
    let exists = Rc::new(Timeline::new(false, &network.clock));
    organization.projects.borrow_mut().insert(id.into(), exists.clone());
    let create = async {
        organization
            .owner
            .submit_form(network, &organization.format_path(""), "id=\"name\"", &[("name", id)])
            .await
            .assert_succeeded(409)
    };
    exists.apply_change(true, &network.clock, create).await;
    exists
}

pub async fn cycle_projects(network: &Rc<Network>, organization: &Organization) {
    for number in 1000..u32::MAX {
        let id = format!("p{number}");
        let exists = create_project(network, organization, &id).await;
        network.sleep_random(30_000).await;
        let page = organization
            .owner
            .open_page(network, &organization.format_path(&format!("/projects/{id}/delete")))
            .await;
        let form = organization.owner.fill_form(&page, "danger", &[("id", &id)]).unwrap();
        exists
            .apply_change(false, &network.clock, async {
                drop(network.send_with_retries(form).await.response.assert_status(303))
            })
            .await;
        network.count_event("project-deletion");
    }
}

/// Deploys new lease durations and a secret rotation, one instance at a time, and jumps the clock.
pub async fn run_deployments(network: &Rc<Network>) {
    let new_secret = "fedcba9876543210fedcba9876543210";
    let rotation = [format!("{FIRST_SECRET},{new_secret}"), format!("{new_secret},{FIRST_SECRET}")];
    for round in 0..usize::MAX {
        let lease_ms = *network.choose_random(&[0, 300, 1000, 3000]);
        for instance in 0..INSTANCE_COUNT {
            network.sleep_random(10_000).await;
            network.restart_instance(instance, &rotation[round.min(1)], lease_ms);
        }
        network.count_event("deployment");
        // A jump exceeds the lifetime of an authorization or a credential. All jumps together stay
        // below that of an invitation.
        if network.is_one_in(2) {
            network.jump_clock(
                *network.choose_random(&[Duration::from_mins(11), Duration::from_hours(25)]),
            );
            network.count_event("clock-jump");
        }
    }
}
