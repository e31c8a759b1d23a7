//! Issuing and revoking an organization's credentials.

use crate::audit::{self, Actor, AuditDetails, AuditEventType};
use crate::decisions::RecordDecision;
use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::organization::{Member, Organization, Project};
use doorward_policy::Timestamp;
use doorward_policy::access::{AccessError, AccessQueryRef, CredentialView};
use doorward_policy::approval::ApprovalError;
use doorward_policy::budget::MINUTE;
use doorward_policy::config::UndefinedNames;
use doorward_policy::credential::{Credential, Grant, Membership};
use doorward_policy::email::Email;
use doorward_policy::id::{CredentialId, OrganizationId};
use doorward_policy::label::Label;
use doorward_policy::resource::Resource;
use doorward_policy::time::duration_from_days;
use serde::{Deserialize, Serialize};
use std::mem;
use std::time::Duration;

commands!(IssueCredential, RevalidateCredential, RevokeCredential);

/// The time for which a credential's record is kept after it expires. Until then, a revoked
/// credential is its own tombstone.
const RETENTION_PERIOD: Duration = duration_from_days(30);

/// A user's approval of a credential that has not been inserted yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Approval {
    /// The id that the credential will have.
    pub credential: CredentialId,
    /// The access that the user approved.
    pub grant: Grant,
    /// The name that the client gave for itself, which becomes the name of the credential.
    pub client_name: Option<Label>,
}

impl Approval {
    /// Returns the command that records this approval in the audit log.
    pub fn to_decision(&self) -> RecordDecision {
        RecordDecision {
            organization: self.grant.organization.clone(),
            id: self.credential.to_string(),
            user: self.grant.approver.clone(),
            event_type: AuditEventType::Approved,
            details: AuditDetails::from_credential(
                &self.credential,
                &self.grant,
                self.client_name.as_ref(),
            ),
        }
    }
}

/// An approved credential that awaits redemption. Its token does not work until then.
#[derive(Clone, Serialize, Deserialize)]
pub struct SealedCredential {
    /// The credential to insert at redemption.
    pub approval: Approval,
    /// The verified address under which the approver decided.
    pub approver_email: Email,
    /// The access token, encrypted with the credential's id as associated data.
    pub sealed_token: String,
}

/// The record of a credential. It contains no token, and nothing from which one can be computed.
#[derive(Serialize, Deserialize)]
pub struct StoredCredential {
    /// The id under which sessions, tasks, change requests, leases and logs refer to the
    /// credential.
    pub id: CredentialId,
    /// The grant, the expiry and the revocation flag.
    pub credential: Credential,
    /// The name of the API key or of the client.
    pub name: Option<Label>,
    /// The time at which the credential became usable.
    pub created_at: Timestamp,
    /// The time of the latest authorized call. It lags by up to a minute, so that a busy credential
    /// causes few writes.
    pub last_used_at: Option<Timestamp>,
}

impl Record for StoredCredential {
    const TABLE: &str = "credential";
}

impl StoredCredential {
    /// Stores `credential` under `id` with its index entries, and returns the record.
    pub(crate) fn insert_new(
        id: CredentialId,
        credential: Credential,
        name: Option<Label>,
        tx: &mut Transaction,
    ) -> Result<Self, InternalError> {
        let stored = Self { id, credential, name, created_at: tx.now, last_used_at: None };
        stored.save_record(tx)?;
        stored.insert_index_entries(tx)?;
        Ok(stored)
    }

    /// Loads the credential `id`, and its approver if that user is a member.
    pub(crate) fn load_with_approver(
        id: &CredentialId,
        tx: &mut Transaction,
    ) -> Result<Option<(Self, Option<Member>)>, InternalError> {
        let Some(stored) = tx.get_record::<Self>(id)? else { return Ok(None) };
        let approver = tx.get_record(&stored.credential.grant.approver)?;
        Ok(Some((stored, approver)))
    }

    /// Describes the credential for an audit event whose subject is `approver`.
    pub(crate) fn to_audit_details(&self, approver: Option<&Member>) -> AuditDetails {
        AuditDetails {
            subject_email: approver.map(|approver| approver.user.email.clone()),
            ..AuditDetails::from_credential(&self.id, &self.credential.grant, self.name.as_ref())
        }
    }

    /// Revokes the credential, deletes its index entries, and records an audit event for `actor`.
    /// It does nothing if the credential is already revoked.
    pub(crate) fn mark_revoked(
        mut self,
        actor: Actor,
        tx: &mut Transaction,
    ) -> Result<(), InternalError> {
        if mem::replace(&mut self.credential.revoked, true) {
            return Ok(());
        }
        self.save_record(tx)?;
        self.delete_index_entries(tx)?;
        let approver = tx.get_record(&self.credential.grant.approver)?;
        audit::record_event(
            AuditEventType::Revoked,
            actor,
            self.to_audit_details(approver.as_ref()),
            tx,
        )
    }

    /// Sets `last_used_at` to the current time, unless it was set within the last minute.
    pub(crate) fn update_last_used(&mut self, tx: &mut Transaction) -> Result<(), InternalError> {
        if self.last_used_at.is_some_and(|used_at| tx.now < used_at + MINUTE) {
            return Ok(());
        }
        self.last_used_at = Some(tx.now);
        self.save_record(tx)
    }

    fn save_record(&self, tx: &mut Transaction) -> Result<(), InternalError> {
        tx.put_record(&self.id, self, Some(self.credential.expires_at + RETENTION_PERIOD))
    }
}

/// The properties of a new credential that a token response reports.
#[derive(Serialize, Deserialize)]
pub struct IssuedCredential {
    /// The granted scopes.
    pub scopes: Vec<String>,
    /// The resource that the credential is restricted to, if any.
    pub audience: Option<Resource>,
    /// The time at which the credential expires.
    pub expires_at: Timestamp,
    /// The organization that the credential belongs to.
    pub organization: Organization,
    /// The project that the credential is restricted to, if any.
    pub project: Option<Project>,
}

/// The reason why an approval is no longer valid.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum StaleApprovalError {
    /// The approver could not approve the same grant now.
    #[error(transparent)]
    Approval(#[from] ApprovalError),
    /// The credential is inactive, or has lost a scope.
    #[error(transparent)]
    Access(#[from] AccessError),
    /// The grant is restricted to a project that no longer exists.
    #[error("the credential's project was deleted")]
    ProjectDeleted,
    /// The configuration no longer defines the approver's role or a granted scope.
    #[error("{0}")]
    UndefinedNames(UndefinedNames),
}

/// Returns the undefined role or scopes that explain an `AboveRole` error, if there are any.
fn find_undefined_cause(
    grant: &Grant,
    approver: Option<&Membership>,
    tx: &Transaction,
) -> Option<StaleApprovalError> {
    tx.policy
        .find_undefined_names(&approver?.role, &grant.scopes)
        .map(StaleApprovalError::UndefinedNames)
}

/// Inserts the credential if it is absent, provided that the approver is still a member whose role
/// covers the grant.
#[derive(Serialize, Deserialize)]
pub struct IssueCredential(pub Approval);

impl Command for IssueCredential {
    type Output = Result<IssuedCredential, StaleApprovalError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.0.grant.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        issue_credential(self.0, |approval, tx| approval.to_decision().execute_in(tx), tx)
    }
}

/// Implements [`IssueCredential`]. It calls `record_approval` before the insert, so that no
/// credential exists without its approval in the audit log.
pub(crate) fn issue_credential(
    approval: Approval,
    record_approval: impl FnOnce(&Approval, &mut Transaction) -> Result<(), InternalError>,
    tx: &mut Transaction,
) -> Result<Result<IssuedCredential, StaleApprovalError>, InternalError> {
    let grant = &approval.grant;
    let Some(organization) = tx.get_record(&grant.organization)? else {
        return Ok(Err(ApprovalError::NotMember.into()));
    };
    let project = grant.project.as_ref().map(|project| tx.get_record(project)).transpose()?;
    if let Some(None) = project {
        return Ok(Err(StaleApprovalError::ProjectDeleted));
    }
    let approver = tx.get_record::<Member>(&grant.approver)?;
    let membership = approver.as_ref().map(|member| &member.membership);
    let credential = match tx.policy.issue_credential(grant.clone(), membership, tx.now) {
        Ok(credential) => credential,
        Err(error) => {
            let cause = find_undefined_cause(grant, membership, tx)
                .filter(|_| error == ApprovalError::AboveRole);
            return Ok(Err(cause.unwrap_or(error.into())));
        }
    };
    let stored = match tx.get_record(&approval.credential)? {
        Some(stored) => stored,
        None => {
            record_approval(&approval, tx)?;
            let stored = StoredCredential::insert_new(
                approval.credential,
                credential,
                approval.client_name,
                tx,
            )?;
            audit::record_event(
                AuditEventType::Redeemed,
                Actor::Agent,
                stored.to_audit_details(approver.as_ref()),
                tx,
            )?;
            stored
        }
    };
    let Credential { grant, expires_at, .. } = stored.credential;
    Ok(Ok(IssuedCredential {
        expires_at,
        scopes: grant.scopes,
        audience: grant.audience,
        organization,
        project: project.flatten(),
    }))
}

/// Returns a credential if it is active and has lost no scope, as the jwt-bearer grant requires.
#[derive(Serialize, Deserialize)]
pub struct RevalidateCredential {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The credential that the assertion names.
    pub credential: CredentialId,
}

impl Command for RevalidateCredential {
    type Output = Result<Credential, StaleApprovalError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Some((StoredCredential { credential, .. }, approver)) =
            StoredCredential::load_with_approver(&self.credential, tx)?
        else {
            return Ok(Err(AccessError::Expired.into()));
        };
        if let Some(project) = &credential.grant.project
            && tx.get_record::<Project>(project)?.is_none()
        {
            return Ok(Err(StaleApprovalError::ProjectDeleted));
        }
        let membership = approver.map(|member| member.membership);
        let view = CredentialView::new(tx.policy, &credential, membership.as_ref());
        let check_result =
            tx.policy.authorize(&view, &AccessQueryRef::JWT_BEARER_GRANT, tx.now).map(drop);
        let check_result = check_result.map_err(|error| {
            let cause = find_undefined_cause(&credential.grant, membership.as_ref(), tx);
            cause.filter(|_| error == AccessError::AboveRole).unwrap_or(error.into())
        });
        Ok(check_result.map(|()| credential))
    }
}

/// Revokes a credential. A token is released only after its credential is inserted, so there is
/// always a record to mark.
#[derive(Serialize, Deserialize)]
pub struct RevokeCredential {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The credential to revoke, with all of its tokens.
    pub credential: CredentialId,
    /// The actor for the audit event.
    pub actor: Actor,
}

impl Command for RevokeCredential {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = true;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        let stored = tx.get_record::<StoredCredential>(&self.credential)?;
        stored.map_or(Ok(()), |stored| stored.mark_revoked(self.actor, tx))
    }
}
