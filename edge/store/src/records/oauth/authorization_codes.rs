//! Authorization codes.
//!
//! The user has chosen an organization before a code exists, so the code is stored in that
//! organization's partition. Approval and redemption are therefore one transaction each. The access
//! token is generated only at redemption.

use crate::audit::{self, AuditDetails, AuditEventType};
use crate::credentials::{self, Approval, IssuedCredential, StaleApprovalError, StoredCredential};
use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::member_command::{CommandError, MemberCommand};
use crate::organization::Member;
use crate::pending_authorizations::CodeIndexEntry;
use doorward_policy::authorization_code::{
    AuthorizationCode, CodeBinding, CodeRedemptionRequest, RedeemCodeError,
};
use doorward_policy::credential::Grant;
use doorward_policy::id::{AttemptId, AuthorizationId, CredentialId, OrganizationId};
use doorward_policy::label::Label;
use doorward_policy::time::duration_from_days;
use serde::{Deserialize, Serialize};
use std::time::Duration;

commands!(RedeemCode; as_member: IssueCode, HasCodeApproval, RevokeCodeApprovals);

/// The time after an approval during which a denial of the same authorization request is linked to
/// it.
const REQUEST_INDEX_LIFETIME: Duration = duration_from_days(1);

#[derive(Serialize, Deserialize)]
struct StoredCode {
    code: AuthorizationCode<()>,
    grant: Grant,
    client_name: Option<Label>,
    /// The sequence number of the approval in the audit log.
    #[serde(rename = "event")]
    approval_event_number: u64,
    /// The credential that the code was redeemed for, which a replay revokes.
    credential: Option<CredentialId>,
}

impl Record for StoredCode {
    const TABLE: &str = "code";
}

/// Stores an authorization code, and records the approval in the audit log.
#[derive(Serialize, Deserialize)]
pub struct IssueCode {
    /// The id that derives from the code's token.
    pub id: AuthorizationId,
    /// The client, redirect URI, PKCE challenge and resource that a redemption must match.
    pub binding: CodeBinding,
    /// The access that the member approved.
    pub grant: Grant,
    /// The name that the client gave for itself, which becomes the name of the credential.
    pub client_name: Option<Label>,
    /// Identifies the authorization request, for [`HasCodeApproval`].
    pub request_digest: String,
}

impl MemberCommand for IssueCode {
    type Output = ();
    /// A second execution would record the approval again.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        let Self { id, binding, grant, client_name, request_digest } = self;
        let index_id = format!("{}{id}", format_index_prefix(actor, &request_digest));
        tx.put_record(
            index_id,
            &CodeIndexEntry(id.clone()),
            Some(tx.now + REQUEST_INDEX_LIFETIME),
        )?;
        let details = AuditDetails::from_grant(&grant, client_name.as_ref());
        let approval_event_number =
            audit::append_event(AuditEventType::Approved, actor.into(), details, &[], tx)?;
        let code = AuthorizationCode::new(binding, (), tx.now);
        let expires_at = Some(code.expires_at());
        Ok(tx.put_record(
            id,
            &StoredCode { code, grant, client_name, approval_event_number, credential: None },
            expires_at,
        )?)
    }
}

fn format_index_prefix(approver: &Member, request_digest: &str) -> String {
    format!("{}/{request_digest}/", approver.membership.id)
}

/// The access that one approval of an authorization request still gives.
enum ActiveApproval {
    Unredeemed(AuthorizationId, Box<AuditDetails>),
    Redeemed(Box<StoredCredential>),
}

fn list_active_approvals(
    approver: &Member,
    request_digest: &str,
    tx: &mut Transaction,
) -> Result<Vec<ActiveApproval>, InternalError> {
    let mut approvals = Vec::new();
    for CodeIndexEntry(id) in
        tx.scan_records(format_index_prefix(approver, request_digest), u32::MAX)?
    {
        let Some(code) = tx.get_record::<StoredCode>(&id)? else { continue };
        if let Some(credential) = code.credential {
            let stored = tx.get_record::<StoredCredential>(credential)?;
            let unrevoked = stored.filter(|stored| !stored.credential.revoked);
            approvals.extend(unrevoked.map(Box::new).map(ActiveApproval::Redeemed));
        } else {
            let details = AuditDetails::from_grant(&code.grant, code.client_name.as_ref());
            approvals.push(ActiveApproval::Unredeemed(id, Box::new(details)));
        }
    }
    Ok(approvals)
}

/// Returns whether the member's approval of an authorization request has left a redeemable code or
/// an unrevoked credential.
#[derive(Serialize, Deserialize)]
pub struct HasCodeApproval {
    /// The digest of the authorization request's parameters.
    pub request_digest: String,
}

impl MemberCommand for HasCodeApproval {
    type Output = bool;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<bool, CommandError> {
        Ok(!list_active_approvals(actor, &self.request_digest, tx)?.is_empty())
    }
}

/// Deletes the codes and revokes the credentials that [`HasCodeApproval`] looks for.
#[derive(Serialize, Deserialize)]
pub struct RevokeCodeApprovals {
    /// The digest of the authorization request's parameters.
    pub request_digest: String,
}

impl MemberCommand for RevokeCodeApprovals {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = true;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        for approval in list_active_approvals(actor, &self.request_digest, tx)? {
            match approval {
                ActiveApproval::Unredeemed(id, details) => {
                    tx.delete_record::<StoredCode>(id)?;
                    audit::record_event(AuditEventType::Revoked, actor, *details, tx)?;
                }
                ActiveApproval::Redeemed(stored) => stored.mark_revoked(actor.into(), tx)?,
            }
        }
        Ok(())
    }
}

/// The reason why a code was not redeemed.
#[derive(Serialize, Deserialize)]
pub enum RedemptionError {
    /// The code or the request is invalid. For a replay, it has the credential that the sender must
    /// revoke before it responds.
    Rejected(RedeemCodeError, Option<CredentialId>),
    /// The approval is no longer valid.
    StaleApproval(StaleApprovalError),
}

/// Consumes an authorization code, and inserts its credential.
#[derive(Serialize, Deserialize)]
pub struct RedeemCode {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The id that derives from the code's token.
    pub id: AuthorizationId,
    /// The parameters of the token request.
    pub request: CodeRedemptionRequest,
    /// The id of the new credential. It is unique to this request, so a retry of the command
    /// recognizes its own write.
    pub credential: CredentialId,
}

impl Command for RedeemCode {
    type Output = Result<IssuedCredential, RedemptionError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        // `id` comes from a token with a valid MAC, so a code that is absent has expired.
        let Some(mut stored) = tx.get_record::<StoredCode>(&self.id)? else {
            return Ok(Err(RedemptionError::Rejected(RedeemCodeError::Expired, None)));
        };
        let attempt = AttemptId::new(self.credential.as_str());
        if let Err(error) = stored.code.mark_redeemed(&self.request, &attempt, tx.now) {
            let replayed_credential =
                stored.credential.filter(|_| error == RedeemCodeError::Replayed);
            return Ok(Err(RedemptionError::Rejected(error, replayed_credential)));
        }
        let credential = stored.credential.insert(self.credential).clone();
        let approval = Approval {
            credential,
            grant: stored.grant.clone(),
            client_name: stored.client_name.clone(),
        };
        let issued = credentials::issue_credential(
            approval,
            |approval, tx| {
                audit::index_event_for_credential(
                    &approval.credential,
                    stored.approval_event_number,
                    tx,
                )
            },
            tx,
        )?;
        if let Ok(issued) = &issued {
            // The code is kept as long as its credential, so that a replay revokes it at any time.
            tx.put_record(self.id, &stored, Some(issued.expires_at))?;
        }
        Ok(issued.map_err(RedemptionError::StaleApproval))
    }
}
