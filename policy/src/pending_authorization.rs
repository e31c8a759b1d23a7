//! The state machine that the device grant, the JSON handoff and `service_auth` share: pending →
//! approved → consumed, or denied, or expired.
//!
//! Each method is one transition. The caller loads the authorization, calls the method and stores
//! the result in one transaction.

use crate::approval::AccessRequest;
use crate::config::Policy;
use crate::credential::CredentialKind;
use crate::email::Email;
use crate::id::{AttemptId, ClientId};
use crate::label::Label;
use crate::time::Timestamp;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;
use serde::{Deserialize, Serialize};

/// How long an authorization waits for a decision.
pub const LIFETIME: Duration = Duration::from_mins(10);
/// The minimum time between a decision and the authorization's expiry. It is twice the maximum
/// polling interval, so that the agent learns of a decision made just before the deadline.
pub const MIN_REDEMPTION_TIME: Duration = Duration::from_mins(2);
/// The initial polling interval, and the increase after each `slow_down` (RFC 8628 section 3.5).
pub const INTERVAL_SECONDS: u32 = 5;
const MAX_INTERVAL_SECONDS: u32 = 60;
/// How early a poll may be. A client that polls on a timer arrives early whenever its previous poll
/// was delayed.
const POLL_TOLERANCE: Duration = Duration::from_millis(500);

/// The flow that started an authorization. Only the same flow can redeem it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flow {
    /// The device authorization grant (RFC 8628).
    #[serde(rename = "device")]
    Device {
        /// The `client_id` that must poll.
        #[serde(rename = "client")]
        client: ClientId,
    },
    /// The JSON handoff, which issues an API key.
    #[serde(rename = "handoff")]
    Handoff,
    /// A `service_auth` registration, which names its approver by email address.
    #[serde(rename = "service_auth")]
    ServiceAuth,
}

impl Flow {
    /// Returns the kind of credential that this flow issues.
    pub const fn get_credential_kind(&self) -> CredentialKind {
        match self {
            Self::Device { .. } => CredentialKind::CliSession,
            Self::Handoff => CredentialKind::ApiKey,
            Self::ServiceAuth => CredentialKind::ServiceAuth,
        }
    }

    /// Returns whether this flow's requests must have a [`PendingRequest::login_hint`].
    pub const fn requires_login_hint(&self) -> bool {
        matches!(self, Self::ServiceAuth)
    }
}

/// The `client_id` cannot start the device grant. The message lists the ids that can.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("client_id must be one of those in agents.client_ids: {0}")]
pub struct UnlistedClientError(String);

impl Policy {
    /// Returns the device flow of `client`, which must be in `agents.client_ids`.
    pub fn create_device_flow(&self, client: ClientId) -> Result<Flow, UnlistedClientError> {
        let allowed_ids = &self.agents.client_ids;
        if allowed_ids.contains(&client) {
            Ok(Flow::Device { client })
        } else {
            Err(UnlistedClientError(
                Vec::from_iter(allowed_ids.iter().map(ClientId::as_str)).join(", "),
            ))
        }
    }
}

/// The parameters of a pending authorization, which the consent page shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingRequest {
    /// The flow that started the authorization.
    #[serde(rename = "source")]
    pub flow: Flow,
    /// The requested scopes and audience.
    #[serde(rename = "ask")]
    pub access: AccessRequest,
    /// The name that the agent reports for itself. It is not verified.
    #[serde(rename = "client_name")]
    pub client_name: Option<Label>,
    /// The email address of the only user who can decide a `service_auth` authorization.
    #[serde(rename = "login_hint")]
    pub login_hint: Option<Email>,
}

/// An access request that waits for a user's decision. An approval stores a payload of type `P`,
/// which the agent redeems once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingAuthorization<P> {
    #[serde(rename = "petition")]
    request: PendingRequest,
    #[serde(rename = "expires_at")]
    expires_at: Timestamp,
    #[serde(rename = "state")]
    state: AuthorizationState<P>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum AuthorizationState<P> {
    #[serde(rename = "pending")]
    Pending {
        #[serde(rename = "interval")]
        interval: u32,
        #[serde(rename = "polled_at")]
        polled_at: Option<Timestamp>,
    },
    #[serde(rename = "approved")]
    Approved(P),
    #[serde(rename = "denied")]
    Denied,
    #[serde(rename = "consumed")]
    Consumed(AttemptId),
}

/// The state of a [`PendingAuthorization`], without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthorizationStatus {
    /// No user has decided yet.
    Pending,
    /// A user approved it, and the agent has not redeemed it.
    Approved,
    /// A user denied it, or the approval was withdrawn.
    Denied,
    /// The agent has redeemed it.
    Consumed,
}

/// Why a poll returns no payload (RFC 8628 section 3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum PollError {
    /// No user has decided yet.
    #[error("the request is waiting for approval")]
    #[serde(rename = "pending")]
    Pending {
        /// The polling interval, in seconds.
        #[serde(rename = "interval")]
        interval: u32,
    },
    /// No user has decided yet, and the poll came before the interval had elapsed.
    #[error("polled too soon; wait {interval} seconds between polls")]
    #[serde(rename = "slow_down")]
    SlowDown {
        /// The increased polling interval, in seconds.
        #[serde(rename = "interval")]
        interval: u32,
    },
    /// A user denied the request, or the approval was withdrawn.
    #[error("the user denied the request")]
    #[serde(rename = "denied")]
    Denied,
    /// The authorization has expired.
    #[error("the request has expired; start again")]
    #[serde(rename = "expired")]
    Expired,
    /// Another attempt has redeemed the authorization.
    #[error("the credential was already redeemed")]
    #[serde(rename = "consumed")]
    Consumed,
    /// A different flow or client started the authorization.
    #[error("the code was not issued to this client through this flow")]
    #[serde(rename = "wrong_source")]
    WrongFlow,
}

/// Why an authorization cannot be previewed, decided or given a new user code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum DecisionError {
    /// The authorization has expired.
    #[error("the request has expired; start again")]
    #[serde(rename = "expired")]
    Expired,
    /// The authorization is no longer pending.
    #[error("the request was already approved or denied")]
    #[serde(rename = "decided")]
    Decided,
    /// The email address differs from the request's `login_hint`.
    #[error("the email address is not the one that the request named")]
    #[serde(rename = "wrong_person")]
    WrongUser,
}

impl<P> PendingAuthorization<P> {
    /// Creates a pending authorization that expires [`LIFETIME`] after `now`.
    pub fn new(request: PendingRequest, now: Timestamp) -> Self {
        let state = AuthorizationState::Pending { interval: INTERVAL_SECONDS, polled_at: None };
        Self { request, expires_at: now + LIFETIME, state }
    }

    /// Returns the expiry: [`LIFETIME`] after creation, or [`MIN_REDEMPTION_TIME`] after the
    /// decision if that is later.
    pub fn expires_at(&self) -> Timestamp {
        self.expires_at
    }

    /// Returns the address under which a user acts on the request: the first of `verified_emails`
    /// that `login_hint` permits, or else the first, for which [`Self::preview_request`] fails.
    pub fn select_email<'a>(
        &self,
        verified_emails: &'a [Email],
        now: Timestamp,
    ) -> Option<&'a Email> {
        let is_wrong_user = |email| self.check_pending(email, now) == Err(DecisionError::WrongUser);
        verified_emails.iter().min_by_key(|&email| is_wrong_user(email))
    }

    /// Returns the request if the user with the verified address `user_email` can decide it.
    pub fn preview_request(
        &self,
        user_email: &Email,
        now: Timestamp,
    ) -> Result<&PendingRequest, DecisionError> {
        self.check_pending(user_email, now).map(|_| &self.request)
    }

    /// Approves the request if `payload` is `Some`, and denies it otherwise. A second decision
    /// fails.
    pub fn record_decision(
        &mut self,
        user_email: &Email,
        payload: Option<P>,
        now: Timestamp,
    ) -> Result<(), DecisionError> {
        self.check_pending(user_email, now)?;
        self.state = payload.map_or(AuthorizationState::Denied, AuthorizationState::Approved);
        self.expires_at = self.expires_at.max(now + MIN_REDEMPTION_TIME);
        Ok(())
    }

    /// Returns the authorization's state, regardless of its expiry.
    pub fn get_status(&self) -> AuthorizationStatus {
        match self.state {
            AuthorizationState::Pending { .. } => AuthorizationStatus::Pending,
            AuthorizationState::Approved(_) => AuthorizationStatus::Approved,
            AuthorizationState::Denied => AuthorizationStatus::Denied,
            AuthorizationState::Consumed(_) => AuthorizationStatus::Consumed,
        }
    }

    /// Turns an approval that has not been redeemed into a denial. Returns whether the state
    /// changed.
    pub fn withdraw_approval(&mut self) -> bool {
        let is_approved = self.get_status() == AuthorizationStatus::Approved;
        if is_approved {
            self.state = AuthorizationState::Denied;
        }
        is_approved
    }

    /// Checks that the agent of a `service_auth` authorization can replace its user code, and
    /// returns the polling interval in seconds.
    pub fn check_renewal(&self, login_hint: &Email, now: Timestamp) -> Result<u32, DecisionError> {
        self.request.login_hint.as_ref().ok_or(DecisionError::WrongUser)?;
        self.check_pending(login_hint, now)
    }

    /// Returns the payload of an approved authorization without consuming it. While the
    /// authorization is pending, it records the poll and enforces the interval.
    pub fn poll_payload(&mut self, flow: &Flow, now: Timestamp) -> Result<&P, PollError> {
        if *flow != self.request.flow {
            return Err(PollError::WrongFlow);
        }
        if now >= self.expires_at {
            return Err(PollError::Expired);
        }
        match &mut self.state {
            AuthorizationState::Approved(payload) => Ok(payload),
            AuthorizationState::Denied => Err(PollError::Denied),
            AuthorizationState::Consumed(_) => Err(PollError::Consumed),
            AuthorizationState::Pending { interval, polled_at } => {
                let min_delay = Duration::from_secs((*interval).into());
                if polled_at
                    .replace(now)
                    .is_some_and(|previous_poll| now + POLL_TOLERANCE < previous_poll + min_delay)
                {
                    *interval = interval.saturating_add(INTERVAL_SECONDS).min(MAX_INTERVAL_SECONDS);
                    Err(PollError::SlowDown { interval: *interval })
                } else {
                    Err(PollError::Pending { interval: *interval })
                }
            }
        }
    }

    /// Removes and returns the payload. Only one `attempt` succeeds, and a retry of that attempt
    /// returns `None`.
    pub fn consume_payload(
        &mut self,
        flow: &Flow,
        attempt: &AttemptId,
        now: Timestamp,
    ) -> Result<Option<P>, PollError> {
        if !matches!(&self.state, AuthorizationState::Consumed(consumed_by) if consumed_by == attempt)
        {
            self.poll_payload(flow, now)?;
        }
        match mem::replace(&mut self.state, AuthorizationState::Consumed(attempt.clone())) {
            AuthorizationState::Approved(payload) => Ok(Some(payload)),
            _ => Ok(None),
        }
    }

    /// Checks that `user_email` can still decide, and returns the polling interval in seconds.
    fn check_pending(&self, user_email: &Email, now: Timestamp) -> Result<u32, DecisionError> {
        if now >= self.expires_at {
            Err(DecisionError::Expired)
        } else if self.request.login_hint.as_ref().is_some_and(|hint| hint != user_email) {
            Err(DecisionError::WrongUser)
        } else if let AuthorizationState::Pending { interval, .. } = self.state {
            Ok(interval)
        } else {
            Err(DecisionError::Decided)
        }
    }
}
