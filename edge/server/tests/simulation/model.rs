//! The expected state, as far as a client can know it. The model shares no code with the server.

use crate::clock::{EventTime, VirtualClock};
use crate::users::User;
use doorward_policy::Timestamp;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub const BUDGET: u32 = 120;

/// The history of a value that one actor changes. Between the first request for a change and its
/// response, another request may observe the old value or the new one.
pub struct Timeline<T>(RefCell<Vec<(T, Option<EventTime>)>>);

impl<T: Copy> Timeline<T> {
    pub fn new(value: T, clock: &VirtualClock) -> Self {
        Self(RefCell::new(vec![(value, Some(clock.next_event_time()))]))
    }

    pub async fn apply_change(
        &self,
        value: T,
        clock: &VirtualClock,
        requests: impl Future<Output = ()>,
    ) {
        self.0.borrow_mut().push((value, None));
        requests.await;
        self.0.borrow_mut().last_mut().unwrap().1 = Some(clock.next_event_time());
    }

    pub fn get_latest(&self) -> T {
        self.0.borrow().last().unwrap().0
    }

    /// Returns every value that a request could have observed, if it began at `start` and has just
    /// ended.
    pub fn list_values_since(&self, start: EventTime) -> Vec<T> {
        let all = self.0.borrow();
        let first =
            all.iter().rposition(|(_, completed_at)| completed_at.is_some_and(|at| at < start));
        all[first.unwrap_or(0)..].iter().map(|(value, _)| *value).collect()
    }
}

pub struct Model {
    pub organizations: Vec<Rc<Organization>>,
    pub member_slots: Vec<Rc<MemberSlot>>,
    pub credentials: RefCell<Vec<Rc<Credential>>>,
}

pub struct Organization {
    pub id: String,
    pub owner: Rc<User>,
    /// Whether each project exists.
    pub projects: RefCell<BTreeMap<String, Rc<Timeline<bool>>>>,
    /// The number of authorized calls, by project, scope and minute.
    pub call_counts: RefCell<BTreeMap<(String, &'static str, u64), u32>>,
}

/// The relation of one user to one organization, whether or not the user is a member now.
pub struct MemberSlot {
    pub organization: Rc<Organization>,
    pub user: Rc<User>,
    pub membership: Timeline<Option<MembershipPeriod>>,
}

#[derive(Clone, Copy, Debug)]
pub struct MembershipPeriod {
    /// Increases each time that the user joins.
    pub number: u32,
    pub role: &'static str,
}

pub struct Credential {
    pub token: String,
    pub member_slot: Rc<MemberSlot>,
    /// The numbers of the memberships under which the credential may have been approved.
    pub memberships: Vec<u32>,
    pub scopes: &'static str,
    /// The project's id, or `*` for the whole organization.
    pub project: String,
    /// The earliest and the latest time at which the credential may expire.
    pub expiry_range: [Timestamp; 2],
    pub revoked: Timeline<bool>,
    /// The identity assertion, and a time until which it is certainly valid.
    pub assertion: Option<(String, Timestamp)>,
}

impl MembershipPeriod {
    pub fn is_admin(self) -> bool {
        matches!(self.role, "admin" | "owner")
    }

    pub fn covers_scopes(self, scopes: &str) -> bool {
        scopes.split(' ').all(|scope| match scope {
            "read" => true,
            "write" => self.role != "viewer",
            _ => self.is_admin(),
        })
    }
}

impl Organization {
    pub fn format_path(&self, suffix: &str) -> String {
        format!("/console/{}{suffix}", self.id)
    }

    pub fn list_project_states(&self, id: &str, start: EventTime) -> Vec<bool> {
        match self.projects.borrow().get(id) {
            Some(exists) => exists.list_values_since(start),
            None => vec![id == "*"],
        }
    }
}

impl Credential {
    /// Returns the permitted statuses of a call that needs `scopes` on `project`. 200 also permits
    /// 429.
    pub fn list_allowed_statuses(
        &self,
        scopes: &str,
        project: &str,
        start: EventTime,
        end: Timestamp,
    ) -> BTreeSet<u16> {
        let (organization, memberships) =
            (&self.member_slot.organization, self.member_slot.membership.list_values_since(start));
        let own = memberships
            .iter()
            .flatten()
            .filter(|membership| self.memberships.contains(&membership.number));
        let covered: Vec<bool> = own.map(|membership| membership.covers_scopes(scopes)).collect();
        let is_granted =
            scopes.split(' ').all(|scope| self.scopes.split(' ').any(|own| own == scope));
        let is_own_membership = |membership: &Option<MembershipPeriod>| {
            membership.is_some_and(|membership| {
                self.memberships.iter().all(|own| *own == membership.number)
            })
        };
        // Each condition is the list of truth values that it may have had during the call.
        let validity_conditions = [
            self.revoked.list_values_since(start).iter().map(|revoked| !revoked).collect(),
            vec![start.time < self.expiry_range[1], end < self.expiry_range[0]],
            vec![!covered.is_empty(), memberships.iter().all(is_own_membership)],
            organization.list_project_states(&self.project, start),
        ];
        let project_conditions = [
            vec![self.project == "*" || self.project == project],
            organization.list_project_states(project, start),
        ];
        let scope_conditions = [vec![is_granted], covered];
        let can_all_be_true = |all: &[Vec<bool>]| all.iter().all(|values| values.contains(&true));
        let can_any_be_false = |all: &[Vec<bool>]| all.iter().any(|values| values.contains(&false));
        let is_live = can_all_be_true(&validity_conditions);
        let statuses = [
            (401, can_any_be_false(&validity_conditions)),
            (404, is_live && can_any_be_false(&project_conditions)),
            (403, is_live && can_any_be_false(&scope_conditions)),
            (
                200,
                is_live
                    && can_all_be_true(&project_conditions)
                    && can_all_be_true(&scope_conditions),
            ),
        ];
        statuses
            .into_iter()
            .filter_map(|(status, is_possible)| is_possible.then_some(status))
            .collect()
    }
}
