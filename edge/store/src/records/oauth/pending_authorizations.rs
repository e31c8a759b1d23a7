//! Pending authorizations of the device grant, the JSON handoff and `service_auth`, from creation
//! to redemption.

use crate::credentials::{Approval, SealedCredential};
use crate::decisions::RecordDecision;
use crate::engine::{
    Command, InternalError, PartitionName, Record, Transaction, commands, compute_shard,
};
use doorward_policy::Timestamp;
use doorward_policy::email::Email;
use doorward_policy::id::{AttemptId, AuthorizationId};
use doorward_policy::pending_authorization::{
    AuthorizationStatus, DecisionError, Flow, PendingAuthorization, PendingRequest, PollError,
};
use serde::{Deserialize, Serialize};

commands!(
    CreateAuthorization,
    RenewAuthorization,
    PreviewAuthorization,
    DecideAuthorization,
    WithdrawApproval,
    PollAuthorization,
    ConsumeAuthorization,
    GetRegistration
);

#[derive(Serialize, Deserialize)]
struct StoredAuthorization {
    #[serde(rename = "claim")]
    authorization: PendingAuthorization<SealedCredential>,
    #[serde(rename = "lock")]
    code_hashes: CodeHashes,
    /// The audit event of a denial, for the organization in whose name the user denied.
    denial: Option<RecordDecision>,
    /// Identifies the accepted decision, so that a retry of the same command succeeds.
    #[serde(rename = "decision")]
    decision_id: Option<String>,
    /// Outlives the sealed credential, so that the credential can be found after redemption. Older
    /// records do not have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    approval: Option<Box<Approval>>,
}

impl Record for StoredAuthorization {
    const TABLE: &str = "claim";
}

/// Maps the HMAC of a user code to its authorization, which is in the same shard. In an
/// organization's partition, it maps the digest of an authorization request to an authorization
/// code.
#[derive(Serialize, Deserialize)]
pub(crate) struct CodeIndexEntry(pub AuthorizationId);

impl Record for CodeIndexEntry {
    const TABLE: &str = "user_code";
}

/// The sealed credential of `service_auth` after redemption. It expires with the assertion that can
/// be exchanged for it.
#[derive(Serialize, Deserialize)]
struct ServiceAuthRegistration(SealedCredential);

impl Record for ServiceAuthRegistration {
    const TABLE: &str = "registration";
}

/// The hashes that a user must match to load an authorization.
#[derive(Serialize, Deserialize)]
pub struct CodeHashes {
    /// The HMAC of the user code.
    pub user_code: String,
    /// The digest of `claim_attempt_token`, which only `service_auth` has.
    pub link: Option<String>,
}

/// The hashes of the codes that a user submitted.
#[derive(Clone, Serialize, Deserialize)]
pub struct SubmittedHashes {
    /// The HMAC of the user code under each entry of `DOORWARD_SECRET`.
    pub user_codes: Vec<String>,
    /// The digest of the `claim_attempt_token` in the URL, if there was one.
    pub link: Option<String>,
}

impl StoredAuthorization {
    fn matches_hashes(&self, submitted_hashes: &SubmittedHashes) -> bool {
        submitted_hashes.user_codes.contains(&self.code_hashes.user_code)
            && submitted_hashes.link == self.code_hashes.link
    }

    fn into_preview(
        self,
        id: AuthorizationId,
        email: &Email,
        now: Timestamp,
    ) -> AuthorizationPreview {
        match (self.authorization.preview_request(email, now), self.authorization.get_status()) {
            (Ok(request), _) => AuthorizationPreview::Pending(id, request.clone()),
            (Err(DecisionError::Decided), AuthorizationStatus::Denied) => {
                AuthorizationPreview::Decided(PriorDecision::Denied)
            }
            (Err(DecisionError::Decided), status) => {
                AuthorizationPreview::Decided(PriorDecision::Approved {
                    authorization_id: id,
                    approval: self.approval,
                    is_consumed: status == AuthorizationStatus::Consumed,
                })
            }
            (Err(DecisionError::Expired), _) => AuthorizationPreview::Expired,
            (Err(DecisionError::WrongUser), _) => AuthorizationPreview::WrongUser,
        }
    }

    fn save_record(&self, id: &AuthorizationId, tx: &mut Transaction) -> Result<(), InternalError> {
        tx.put_record(id, self, Some(self.authorization.expires_at()))
    }

    /// Saves the authorization and indexes it by its user code, unless another authorization has
    /// that code.
    fn save_with_user_code(
        &self,
        id: &AuthorizationId,
        interval: u32,
        tx: &mut Transaction,
    ) -> Result<Result<CreatedAuthorization, CreateAuthorizationError>, InternalError> {
        if tx
            .get_record::<CodeIndexEntry>(&self.code_hashes.user_code)?
            .is_some_and(|index_entry| index_entry.0 != *id)
        {
            return Ok(Err(CreateAuthorizationError::UserCodeInUse));
        }
        let expires_at = self.authorization.expires_at();
        tx.put_record(&self.code_hashes.user_code, &CodeIndexEntry(id.clone()), Some(expires_at))?;
        self.save_record(id, tx)?;
        Ok(Ok(CreatedAuthorization { expires_at, interval }))
    }
}

fn get_authorization_partition(id: &AuthorizationId) -> PartitionName {
    PartitionName::for_shard("claims", compute_shard(id.as_str()))
}

/// The timing of an authorization that was created or renewed.
#[derive(Serialize, Deserialize)]
pub struct CreatedAuthorization {
    /// The time at which the authorization expires.
    pub expires_at: Timestamp,
    /// The minimum time between polls, in seconds.
    pub interval: u32,
}

/// The reason why an authorization was not created or renewed.
#[derive(Serialize, Deserialize)]
pub enum CreateAuthorizationError {
    /// Another authorization has the same user code. The sender should generate a new code.
    UserCodeInUse,
    /// The authorization to renew is no longer pending, or is for another user.
    Closed(DecisionError),
}

/// Stores a new pending authorization.
#[derive(Serialize, Deserialize)]
pub struct CreateAuthorization {
    /// The id of the pending authorization.
    pub id: AuthorizationId,
    /// The access that the agent requests.
    pub request: PendingRequest,
    /// The hashes that a user must match to open the authorization.
    pub code_hashes: CodeHashes,
}

impl Command for CreateAuthorization {
    type Output = Result<CreatedAuthorization, CreateAuthorizationError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_authorization_partition(&self.id)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let stored = StoredAuthorization {
            authorization: PendingAuthorization::new(self.request, tx.now),
            code_hashes: self.code_hashes,
            denial: None,
            decision_id: None,
            approval: None,
        };
        stored.save_with_user_code(
            &self.id,
            doorward_policy::pending_authorization::INTERVAL_SECONDS,
            tx,
        )
    }
}

/// Replaces the codes of a pending `service_auth` authorization, without extending its expiry.
#[derive(Serialize, Deserialize)]
pub struct RenewAuthorization {
    /// The id of the pending authorization.
    pub id: AuthorizationId,
    /// The address of the user, which must match the one in the original request.
    pub login_hint: Email,
    /// The hashes that a user must match to open the authorization.
    pub code_hashes: CodeHashes,
}

impl Command for RenewAuthorization {
    type Output = Result<CreatedAuthorization, CreateAuthorizationError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_authorization_partition(&self.id)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Some(stored) = tx.get_record::<StoredAuthorization>(&self.id)? else {
            return Ok(Err(CreateAuthorizationError::Closed(DecisionError::Expired)));
        };
        let interval = match stored.authorization.check_renewal(&self.login_hint, tx.now) {
            Ok(interval) => interval,
            Err(error) => return Ok(Err(CreateAuthorizationError::Closed(error))),
        };
        let previous_user_code = Some(stored.code_hashes.user_code.clone())
            .filter(|previous| *previous != self.code_hashes.user_code);
        let result = StoredAuthorization { code_hashes: self.code_hashes, ..stored }
            .save_with_user_code(&self.id, interval, tx)?;
        if let Some(previous) = previous_user_code.filter(|_| result.is_ok()) {
            tx.delete_record::<CodeIndexEntry>(previous)?;
        }
        Ok(result)
    }
}

/// What a user who submits an authorization's user code may see.
#[derive(Serialize, Deserialize)]
pub enum AuthorizationPreview {
    /// The authorization awaits a decision.
    Pending(AuthorizationId, PendingRequest),
    /// The authorization was already approved or denied.
    Decided(PriorDecision),
    /// The authorization has expired.
    Expired,
    /// The authorization's `login_hint` is none of the user's addresses.
    WrongUser,
}

/// The decision that an authorization already has.
#[derive(Serialize, Deserialize)]
pub enum PriorDecision {
    /// The user denied the request, or withdrew the approval.
    Denied,
    /// The user approved the request.
    Approved {
        /// The id with which the approval can be withdrawn.
        authorization_id: AuthorizationId,
        /// The approved credential. Older records do not have it.
        approval: Option<Box<Approval>>,
        /// Whether the agent has redeemed the approval.
        is_consumed: bool,
    },
}

/// Loads an authorization by its user code. Returns `None` if `submitted_hashes` matches none.
#[derive(Serialize, Deserialize)]
pub struct PreviewAuthorization {
    /// The shard that the user code encodes.
    pub shard: u8,
    /// The hashes of the codes that the user submitted.
    pub submitted_hashes: SubmittedHashes,
    /// The email addresses that the user's sign-in provider has verified.
    pub verified_emails: Vec<Email>,
}

impl Command for PreviewAuthorization {
    type Output = Option<AuthorizationPreview>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_shard("claims", self.shard)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        for hash in &self.submitted_hashes.user_codes {
            if let Some(CodeIndexEntry(id)) = tx.get_record(hash)?
                && let Some(stored) = tx.get_record::<StoredAuthorization>(&id)?
                && stored.matches_hashes(&self.submitted_hashes)
                && let Some(email) =
                    stored.authorization.select_email(&self.verified_emails, tx.now)
            {
                return Ok(Some(stored.into_preview(id, email, tx.now)));
            }
        }
        Ok(None)
    }
}

/// Approves an authorization if `sealed_credential` is set, and otherwise denies it. If the
/// decision is not accepted, the error is what [`PreviewAuthorization`] would now return.
#[derive(Serialize, Deserialize)]
pub struct DecideAuthorization {
    /// The id of the pending authorization.
    pub id: AuthorizationId,
    /// The hashes of the codes that the user submitted.
    pub submitted_hashes: SubmittedHashes,
    /// The email addresses that the user's sign-in provider has verified.
    pub verified_emails: Vec<Email>,
    /// The approved credential, which the agent receives at redemption.
    pub sealed_credential: Option<SealedCredential>,
    /// The audit event to record for a denial.
    pub denial: Option<RecordDecision>,
}

impl Command for DecideAuthorization {
    type Output = Result<(), Option<AuthorizationPreview>>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_authorization_partition(&self.id)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let stored = tx.get_record::<StoredAuthorization>(&self.id)?;
        let Some(mut stored) =
            stored.filter(|stored| stored.matches_hashes(&self.submitted_hashes))
        else {
            return Ok(Err(None));
        };
        let Some(email) = stored.authorization.select_email(&self.verified_emails, tx.now) else {
            return Ok(Err(None));
        };
        let approval = self
            .sealed_credential
            .as_ref()
            .map(|sealed_credential| Box::new(sealed_credential.approval.clone()));
        let credential = approval.as_ref().map(|approval| approval.credential.to_string());
        let decision_id = credential.or_else(|| Some(self.denial.as_ref()?.id.clone()));
        if decision_id.is_some() && decision_id == stored.decision_id {
            return Ok(Ok(()));
        }
        let previous_expiry = stored.authorization.expires_at();
        if stored.authorization.record_decision(email, self.sealed_credential, tx.now).is_err() {
            return Ok(Err(Some(stored.into_preview(self.id, email, tx.now))));
        }
        (stored.denial, stored.decision_id, stored.approval) = (self.denial, decision_id, approval);
        let expiry = stored.authorization.expires_at();
        if expiry != previous_expiry {
            tx.put_record(
                &stored.code_hashes.user_code,
                &CodeIndexEntry(self.id.clone()),
                Some(expiry),
            )?;
        }
        stored.save_record(&self.id, tx).map(Ok)
    }
}

/// Cancels an approval that has not been redeemed. Returns the audit event to record if the
/// authorization is now denied, and `None` if it was redeemed or has expired.
#[derive(Serialize, Deserialize)]
pub struct WithdrawApproval {
    /// The id of the pending authorization.
    pub id: AuthorizationId,
    /// The audit event. Its details are replaced with those of the approval.
    pub denial: RecordDecision,
}

impl Command for WithdrawApproval {
    type Output = Option<RecordDecision>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_authorization_partition(&self.id)
    }

    fn execute_in(mut self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Some(mut stored) = tx.get_record::<StoredAuthorization>(&self.id)? else {
            return Ok(None);
        };
        if stored.authorization.withdraw_approval() {
            if let Some(approval) = stored.approval.take() {
                self.denial.details = approval.to_decision().details;
            }
            stored.denial = Some(self.denial);
            stored.save_record(&self.id, tx)?;
        }
        Ok(stored.denial)
    }
}

/// Returns the sealed credential of an approved authorization, and enforces the polling interval.
///
/// `id` comes from a token with a valid MAC, so an authorization that is absent has expired.
#[derive(Serialize, Deserialize)]
pub struct PollAuthorization {
    /// The id of the pending authorization.
    pub id: AuthorizationId,
    /// The flow of the request, which must be the flow that created the authorization.
    pub flow: Flow,
}

impl Command for PollAuthorization {
    type Output = Result<SealedCredential, (PollError, Option<RecordDecision>)>;
    /// A second execution would count as polling too fast.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_authorization_partition(&self.id)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Some(mut stored) = tx.get_record::<StoredAuthorization>(&self.id)? else {
            return Ok(Err((PollError::Expired, None)));
        };
        let result = stored.authorization.poll_payload(&self.flow, tx.now).cloned();
        if let Err(PollError::Pending { .. } | PollError::SlowDown { .. }) = result {
            stored.save_record(&self.id, tx)?;
        }
        Ok(result.map_err(|error| (error, stored.denial)))
    }
}

/// Marks an approved authorization as redeemed. Exactly one `attempt` succeeds.
#[derive(Serialize, Deserialize)]
pub struct ConsumeAuthorization {
    /// The id of the pending authorization.
    pub id: AuthorizationId,
    /// The flow of the request, which must be the flow that created the authorization.
    pub flow: Flow,
    /// Identifies the request, so that its own retry succeeds.
    pub attempt: AttemptId,
    /// The expiry of the assertion, if the redemption issues one.
    pub assertion_expires_at: Option<Timestamp>,
}

impl Command for ConsumeAuthorization {
    type Output = Result<(), PollError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_authorization_partition(&self.id)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Some(mut stored) = tx.get_record::<StoredAuthorization>(&self.id)? else {
            return Ok(Err(PollError::Expired));
        };
        let sealed_credential =
            match stored.authorization.consume_payload(&self.flow, &self.attempt, tx.now) {
                Ok(sealed_credential) => sealed_credential,
                Err(error) => return Ok(Err(error)),
            };
        if let (Some(sealed_credential), Some(expires_at)) =
            (sealed_credential, self.assertion_expires_at)
        {
            tx.put_record(&self.id, &ServiceAuthRegistration(sealed_credential), Some(expires_at))?;
        }
        stored.save_record(&self.id, tx).map(Ok)
    }
}

/// Returns the sealed credential of a redeemed `service_auth` authorization, until its assertion
/// expires.
#[derive(Serialize, Deserialize)]
pub struct GetRegistration(pub AuthorizationId);

impl Command for GetRegistration {
    type Output = Option<SealedCredential>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_authorization_partition(&self.0)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        Ok(tx.get_record::<ServiceAuthRegistration>(&self.0)?.map(|registration| registration.0))
    }
}
