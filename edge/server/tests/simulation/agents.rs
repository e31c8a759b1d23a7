//! Agents obtain credentials while the approver's role changes and concurrent requests race for
//! each step.

use crate::calls;
use crate::clock::EventTime;
use crate::model::{Credential, MemberSlot, MembershipPeriod, Model, Organization, Timeline};
use crate::network::{FinalResponse, Network};
use crate::users::extract_between;
use futures_util::future::{join, join_all};
use host_tests::{Flow, FlowAttempt};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

const CREDENTIAL_LIFETIME: Duration = Duration::from_hours(24);
/// Less than the lifetime of a code, a pending authorization or an assertion.
const SAFE_FLOW_DURATION: Duration = Duration::from_mins(4);

struct CredentialRequest<'a> {
    network: &'a Rc<Network>,
    member_slot: &'a Rc<MemberSlot>,
    scopes: &'static str,
    project: String,
    start: EventTime,
}

/// A user's submission of the consent form.
#[derive(Debug)]
struct ConsentDecision {
    is_approval: bool,
    /// `None` if one attempt failed and the retry was rejected, so that either outcome is possible.
    is_accepted: Option<bool>,
    /// Every membership that the user may have had during the request.
    memberships: Vec<Option<MembershipPeriod>>,
    code: Option<String>,
}

pub async fn run_agent(network: &Rc<Network>, model: &Model) {
    loop {
        network.sleep_random(1000).await;
        let member_slot = network.choose_random(&model.member_slots);
        let newest_project =
            member_slot.organization.projects.borrow().keys().next_back().unwrap().clone();
        let project = network.choose_random(&["default", "*", &newest_project]).to_string();
        let flow = *network.choose_random(&[
            Some(Flow::Code),
            Some(Flow::Device),
            Some(Flow::Handoff),
            Some(Flow::ServiceAuth),
            None,
        ]);
        let max_scopes =
            if flow == Some(Flow::Device) { "read write admin:keys" } else { "read write" };
        let request = CredentialRequest {
            network,
            member_slot,
            scopes: network.choose_random(&["read", "read write", max_scopes]),
            project,
            start: network.clock.next_event_time(),
        };
        let credential = match flow {
            Some(flow) => request.run_flow(flow).await,
            None => request.create_in_console().await,
        };
        if let Some(credential) = credential.map(Rc::new) {
            model.credentials.borrow_mut().push(credential.clone());
            calls::use_credential(network, &credential).await;
        }
    }
}

/// Returns `None` if the request is rejected. If the response with the secret is lost, it creates
/// another key.
pub async fn create_key(
    network: &Rc<Network>,
    organization: &Organization,
    project: &str,
    scopes: &str,
) -> Option<String> {
    let mut fields = vec![("name", "Key"), ("project", project)];
    fields.extend(scopes.split(' ').map(|scope| ("scopes[]", scope)));
    loop {
        let FinalResponse { response, is_retry } = organization
            .owner
            .submit_form(network, &organization.format_path("/keys/new"), "form_id", &fields)
            .await;
        match response.status {
            200 => {
                return Some(format!(
                    "dw_key_{}",
                    extract_between(&response.text, "<code>dw_key_", "<")
                ));
            }
            409 if is_retry => {}
            _ => return None,
        }
    }
}

impl CredentialRequest<'_> {
    async fn create_in_console(self) -> Option<Credential> {
        if !Rc::ptr_eq(&self.member_slot.user, &self.member_slot.organization.owner) {
            return None;
        }
        let token =
            create_key(self.network, &self.member_slot.organization, &self.project, self.scopes)
                .await;
        assert!(
            token.is_some() || !self.is_state_unchanged(),
            "API key creation failed with unchanged state"
        );
        let credential = self.create_model_credential(token?, vec![0]);
        self.network.count_event("key");
        Some(credential)
    }

    async fn run_flow(self, flow: Flow) -> Option<Credential> {
        let network = self.network;
        let started = network
            .send_with_retries(flow.build_start_request(
                &network.client,
                &self.member_slot.user.browser.email,
                self.scopes,
            ))
            .await;
        let mut attempt =
            flow.parse_start_response(network.client.clone(), started.response, self.scopes);
        let (poller_count, is_decided) =
            (1 + network.random_below(2), &Cell::new(flow == Flow::Code));
        let (decisions, redemptions) = if flow == Flow::Code {
            let decision = self.submit_decision(&attempt).await?;
            attempt.secret = decision.code.clone().unwrap_or_default();
            let polls = (0..poller_count)
                .filter(|_| decision.code.is_some())
                .map(|_| self.poll_until_decided(&attempt, is_decided));
            let redemptions = join_all(polls).await;
            (vec![decision], redemptions)
        } else {
            let deciding = async {
                let decisions =
                    join_all((0..=network.random_below(2)).map(|_| self.submit_decision(&attempt)))
                        .await;
                is_decided.set(true);
                decisions.into_iter().flatten().collect()
            };
            join(
                deciding,
                join_all((0..poller_count).map(|_| self.poll_until_decided(&attempt, is_decided))),
            )
            .await
        };
        self.assert_flow_invariants(flow, &decisions, &redemptions);

        let redemption =
            &redemptions.iter().find(|redemption| redemption.response.status == 200)?.response;
        network.count_event(format!("{flow:?}"));
        let memberships =
            decisions.iter().flat_map(|decision| decision.memberships.iter().flatten());
        let mut credential = self.create_model_credential(
            redemption.get_token(),
            memberships.map(|membership| membership.number).collect(),
        );
        let assertion = redemption.json()["identity_assertion"].as_str().map(String::from);
        credential.assertion =
            assertion.map(|assertion| (assertion, self.start.time + SAFE_FLOW_DURATION));
        if redemptions.iter().any(|redemption| redemption.response.text.contains("now revoked")) {
            credential.revoked = Timeline::new(true, &network.clock);
            network.count_event("replay");
        }
        Some(credential)
    }

    /// Returns `None` if the user gets no consent page.
    async fn submit_decision(&self, attempt: &FlowAttempt) -> Option<ConsentDecision> {
        let (network, MemberSlot { organization, user, membership }) =
            (self.network, &**self.member_slot);
        network.sleep_random(500).await;
        let mut page = user.open_page(network, &attempt.link).await.assert_status(200);
        if attempt.flow != Flow::Code {
            page = network
                .send_with_retries(user.fill_form(
                    &page,
                    "user_code",
                    &[("user_code", &attempt.user_code)],
                )?)
                .await
                .response;
        }
        let is_approval = !network.is_one_in(5);
        let decision = if is_approval { "approve" } else { "deny" };
        let form = user.fill_form(
            &page,
            "decision",
            &[
                ("decision", decision),
                ("organization", &organization.id),
                ("project", &self.project),
            ],
        )?;
        let start = network.clock.next_event_time();
        let FinalResponse { response, is_retry } = network.send_with_retries(form).await;
        let is_accepted =
            if response.status < 400 { Some(true) } else { (!is_retry).then_some(false) };
        let code =
            (response.status == 303).then(|| response.get_redirect_parameter("code")).flatten();
        Some(ConsentDecision {
            is_approval,
            is_accepted,
            memberships: membership.list_values_since(start),
            code,
        })
    }

    /// Polls until there is an outcome, or until all decisions have been submitted.
    async fn poll_until_decided(
        &self,
        attempt: &FlowAttempt,
        is_decided: &Cell<bool>,
    ) -> FinalResponse {
        let mut was_retried = false;
        loop {
            self.network.sleep_random(600).await;
            let is_last = is_decided.get();
            let FinalResponse { response, is_retry } =
                self.network.send_with_retries(attempt.build_redeem_request()).await;
            was_retried |= is_retry;
            let is_pending = [202, 429].contains(&response.status)
                || ["authorization_pending", "slow_down"]
                    .iter()
                    .any(|error| response.text.contains(error));
            if is_last || !is_pending {
                return FinalResponse { response, is_retry: was_retried };
            }
        }
    }

    fn assert_flow_invariants(
        &self,
        flow: Flow,
        decisions: &[ConsentDecision],
        redemptions: &[FinalResponse],
    ) {
        let response_texts =
            Vec::from_iter(redemptions.iter().map(|redemption| &redemption.response.text));
        let description =
            format!("{flow:?} for {}: {decisions:?}, then {response_texts:?}", self.scopes);
        let may_approve = |membership: &Option<MembershipPeriod>| {
            let needs_admin = matches!(flow, Flow::Handoff | Flow::ServiceAuth);
            membership.is_some_and(|membership| {
                membership.covers_scopes(self.scopes) && (membership.is_admin() || !needs_admin)
            })
        };
        let accepted =
            Vec::from_iter(decisions.iter().filter(|decision| decision.is_accepted == Some(true)));
        assert!(accepted.len() <= 1, "more than one decision was accepted: {description}");
        let (is_approved, is_denied) = accepted
            .first()
            .map_or((false, false), |decision| (decision.is_approval, !decision.is_approval));
        let mut approvals = decisions
            .iter()
            .filter(|decision| decision.is_approval && decision.is_accepted != Some(false));
        let token_count =
            redemptions.iter().filter(|redemption| redemption.response.status == 200).count();
        assert!(token_count <= 1, "more than one redemption succeeded: {description}");
        if token_count == 1 || is_approved {
            assert!(
                !is_denied && approvals.clone().count() > 0,
                "token issued without approval: {description}"
            );
            assert!(
                approvals.any(|decision| decision.memberships.iter().any(may_approve)),
                "access exceeded the role: {description}"
            );
        }
        if is_denied {
            self.network.count_event("denial");
        } else if self.is_state_unchanged()
            && may_approve(&self.member_slot.membership.get_latest())
        {
            let is_rejected = !decisions.is_empty()
                && decisions.iter().all(|decision| decision.is_accepted == Some(false));
            let is_lost = redemptions.iter().any(|redemption| redemption.is_retry)
                && response_texts.iter().all(|text| text.contains("already"));
            assert!(
                !is_rejected && (!is_approved || token_count == 1 || is_lost),
                "a valid flow did not complete: {description}"
            );
        }
    }

    fn is_state_unchanged(&self) -> bool {
        self.member_slot.membership.list_values_since(self.start).len() == 1
            && self.member_slot.organization.list_project_states(&self.project, self.start)
                == [true]
            && self.network.clock.now() < self.start.time + SAFE_FLOW_DURATION
    }

    fn create_model_credential(&self, token: String, memberships: Vec<u32>) -> Credential {
        let clock = &self.network.clock;
        Credential {
            token,
            member_slot: self.member_slot.clone(),
            memberships,
            scopes: self.scopes,
            project: self.project.clone(),
            expiry_range: [
                self.start.time + CREDENTIAL_LIFETIME,
                clock.now() + CREDENTIAL_LIFETIME,
            ],
            revoked: Timeline::new(false, clock),
            assertion: None,
        }
    }
}
