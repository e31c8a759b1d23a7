//! Secondary indexes of an organization's active credentials, and the commands that list, create
//! and revoke credentials.

use crate::audit::{self, Actor, AuditEventType};
use crate::authorization::{AuthorizeInput, AuthorizedOutput, Caller};
use crate::credentials::StoredCredential;
use crate::engine::{
    Command, InternalError, Page, PartitionName, Record, Transaction, commands, encode_descending,
};
use crate::member_command::{self, CommandError, DomainError, MemberCommand, reject_conflict};
use crate::organization::{Member, Project};
use crate::records::organizations::idempotency::check_and_insert_key;
use crate::users::User;
use doorward_policy::Timestamp;
use doorward_policy::access::{AccessQuery, CredentialView};
use doorward_policy::approval::{AccessRequest, Consent};
use doorward_policy::id::{CredentialId, MembershipId, OrganizationId, ProjectId};
use doorward_policy::label::Label;
use doorward_policy::time::duration_from_days;
use serde::{Deserialize, Serialize};

commands!(ListCredentialsAsCaller, RevokeCredentialAsCaller; as_member: ListCredentials, CreateApiKey, RevokeCredentialAsMember);

/// The number of credentials that [`clear_index`] loads at a time.
const CLEAR_BATCH_SIZE: u32 = 500;

/// A list of credentials, newest first. A credential has entries only while it is active, so that a
/// page never reads past revoked or expired ones.
#[derive(Serialize, Deserialize)]
pub enum CredentialIndex {
    /// All credentials of the organization.
    Organization,
    /// The credentials that were approved under one membership.
    Membership(MembershipId),
    /// The credentials that are restricted to one project.
    Project(ProjectId),
}

#[derive(Serialize, Deserialize)]
struct CredentialIndexEntry(CredentialId);

impl Record for CredentialIndexEntry {
    const TABLE: &str = "shelf";
}

/// An active credential, with what a list shows about it.
#[derive(Serialize, Deserialize)]
pub struct ListedCredential {
    /// The credential's record.
    pub stored: StoredCredential,
    /// The user who approved it.
    pub approver: User,
    /// The approver's current role.
    pub approver_role: String,
    /// The granted scopes that this role permits.
    pub effective_scopes: Vec<String>,
}

impl CredentialIndex {
    fn format_prefix(&self) -> String {
        match self {
            Self::Organization => "all/".into(),
            Self::Membership(id) => format!("member/{id}/"),
            Self::Project(id) => format!("project/{id}/"),
        }
    }

    /// Returns the page of this index at `cursor`, without the credentials that the policy rejects.
    pub(crate) fn list_credentials(
        &self,
        cursor: &str,
        page_size: u32,
        tx: &mut Transaction,
    ) -> Result<Page<ListedCredential>, InternalError> {
        tx.scan_page(self.format_prefix(), cursor, page_size)?.load_items(
            |CredentialIndexEntry(id)| {
                let Some((stored, Some(approver))) = StoredCredential::load_with_approver(&id, tx)?
                else {
                    return Ok(None);
                };
                let (policy, membership) = (tx.policy, Some(&approver.membership));
                let view = CredentialView::new(policy, &stored.credential, membership);
                let query = AccessQuery::default();
                let allowed = policy.authorize(&view, &query.as_server_query(None), tx.now);
                let scopes = allowed.ok().map(|access| access.compute_effective_scopes());
                Ok(scopes.map(|scopes| ListedCredential {
                    stored,
                    approver: approver.user,
                    approver_role: approver.membership.role,
                    effective_scopes: policy.scopes.list_names(&scopes),
                }))
            },
        )
    }
}

impl StoredCredential {
    fn list_index_keys(&self) -> impl Iterator<Item = String> {
        let grant = &self.credential.grant;
        let indexes =
            [CredentialIndex::Organization, CredentialIndex::Membership(grant.membership.clone())];
        let suffix = format!("{}{}", encode_descending(self.created_at.as_millis()), self.id);
        let indexes =
            indexes.into_iter().chain(grant.project.clone().map(CredentialIndex::Project));
        indexes.map(move |index| index.format_prefix() + &suffix)
    }

    /// Adds the credential to each of its indexes, until it expires.
    pub(crate) fn insert_index_entries(&self, tx: &mut Transaction) -> Result<(), InternalError> {
        let expires_at = Some(self.credential.expires_at);
        self.list_index_keys().try_for_each(|key| {
            tx.put_record(key, &CredentialIndexEntry(self.id.clone()), expires_at)
        })
    }

    /// Removes the credential from each of its indexes.
    pub(crate) fn delete_index_entries(&self, tx: &mut Transaction) -> Result<(), InternalError> {
        self.list_index_keys().try_for_each(|key| tx.delete_record::<CredentialIndexEntry>(key))
    }
}

/// Removes the credentials in `index` from every index, when their membership or project ends.
/// Returns their ids.
pub(crate) fn clear_index(
    index: &CredentialIndex,
    tx: &mut Transaction,
) -> Result<Vec<CredentialId>, InternalError> {
    let (mut removed_ids, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(start_cursor) = cursor {
        let page = tx.scan_page(index.format_prefix(), &start_cursor, CLEAR_BATCH_SIZE)?;
        let page =
            page.load_items(|CredentialIndexEntry(id)| tx.get_record::<StoredCredential>(id))?;
        page.items.iter().try_for_each(|stored| stored.delete_index_entries(tx))?;
        removed_ids.extend(page.items.into_iter().map(|stored| stored.id));
        cursor = page.next_cursor;
    }
    Ok(removed_ids)
}

/// Returns a page of active credentials.
#[derive(Serialize, Deserialize)]
pub struct ListCredentials {
    /// The list to read. A member who is not an admin gets their own credentials instead.
    pub index: CredentialIndex,
    /// The `next_cursor` of the previous page, or an empty string for the first page.
    pub cursor: String,
    /// The maximum number of items on the page.
    pub page_size: u32,
}

impl MemberCommand for ListCredentials {
    type Output = Page<ListedCredential>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(
        self,
        actor: &Member,
        tx: &mut Transaction,
    ) -> Result<Page<ListedCredential>, CommandError> {
        let get_own_index = |_| CredentialIndex::Membership(actor.membership.id.clone());
        let index = tx
            .policy
            .check_admin(&actor.membership.role)
            .map_or_else(get_own_index, |()| self.index);
        Ok(index.list_credentials(&self.cursor, self.page_size, tx)?)
    }
}

/// Creates an API key that the actor approves, and returns its expiry.
#[derive(Serialize, Deserialize)]
pub struct CreateApiKey {
    /// The idempotency key of the form, so that submitting it again creates no second key.
    pub form_id: String,
    /// The id of the new credential.
    pub id: CredentialId,
    /// The organization that the key belongs to.
    pub organization: OrganizationId,
    /// The name that lists and the audit log show.
    pub name: Label,
    /// The requested scopes, all of which the actor's role must cover.
    pub request: AccessRequest,
    /// The project that the key is restricted to, if any.
    pub project: Option<ProjectId>,
    /// The requested lifetime. The configured maximum still applies.
    pub lifetime_days: u32,
}

impl MemberCommand for CreateApiKey {
    type Output = Timestamp;
    /// A second execution would be rejected as a repeated form.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<Timestamp, CommandError> {
        if let Some(project) = &self.project {
            tx.get_record::<Project>(project)?.ok_or(DomainError::NotFound)?;
        }
        let consent = Consent {
            approver: actor.user.id.clone(),
            membership: actor.membership.clone(),
            organization: self.organization,
            project: self.project,
            accept_partial: false,
        };
        let grant = tx.policy.approve_request(&self.request, consent)?;
        let credential = tx.policy.issue_credential(grant, Some(&actor.membership), tx.now)?;
        let credential =
            credential.with_max_expiry(tx.now + duration_from_days(self.lifetime_days));
        if check_and_insert_key(&format!("form {}", self.form_id), tx)? {
            return reject_conflict(
                "this form has already made a key, and a secret is shown only once; if you did not \
                 copy it, revoke that key and create another",
            );
        }
        let stored = StoredCredential::insert_new(self.id, credential, Some(self.name), tx)?;
        audit::record_event(
            AuditEventType::KeyCreated,
            actor,
            stored.to_audit_details(Some(actor)),
            tx,
        )?;
        Ok(stored.credential.expires_at)
    }
}

/// Revokes a credential that the actor approved or, as an admin, manages.
#[derive(Serialize, Deserialize)]
pub struct RevokeCredentialAsMember(pub CredentialId);

impl MemberCommand for RevokeCredentialAsMember {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = true;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        let stored = tx.get_record::<StoredCredential>(self.0)?;
        let stored = stored.filter(|stored| {
            tx.policy.can_manage_credential(&actor.membership, &stored.credential.grant)
        });
        Ok(stored.ok_or(DomainError::NotFound)?.mark_revoked(actor.into(), tx)?)
    }
}

impl Caller {
    /// Returns the list that the caller may read. A credential that is restricted to one project
    /// cannot see the credentials of another.
    fn get_credential_index(&self) -> CredentialIndex {
        self.credential
            .grant
            .project
            .clone()
            .map_or(CredentialIndex::Organization, CredentialIndex::Project)
    }

    fn revoke_credential(
        &self,
        id: CredentialId,
        tx: &mut Transaction,
    ) -> Result<(), CommandError> {
        let stored = tx.get_record::<StoredCredential>(id)?;
        let stored = stored
            .filter(|stored| self.credential.grant.can_manage_grant(&stored.credential.grant));
        let actor = Actor::Credential {
            id: self.credential_id.clone(),
            email: self.approver.user.email.clone(),
        };
        Ok(stored.ok_or(DomainError::NotFound)?.mark_revoked(actor, tx)?)
    }
}

/// Authorizes a call and lists the credentials that its caller manages, in one transaction.
#[derive(Serialize, Deserialize)]
pub struct ListCredentialsAsCaller {
    /// The call that must be authorized first.
    pub authorization: AuthorizeInput,
    /// The `next_cursor` of the previous page, or an empty string for the first page.
    pub cursor: String,
    /// The maximum number of items on the page.
    pub page_size: u32,
}

impl Command for ListCredentialsAsCaller {
    type Output = AuthorizedOutput<Page<ListedCredential>>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        self.authorization.get_partition()
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        self.authorization.execute_if_authorized(tx, |caller, tx| {
            caller.get_credential_index().list_credentials(&self.cursor, self.page_size, tx)
        })
    }
}

/// Authorizes a call and revokes a credential that its caller manages, in one transaction.
#[derive(Serialize, Deserialize)]
pub struct RevokeCredentialAsCaller {
    /// The call that must be authorized first.
    pub authorization: AuthorizeInput,
    /// The credential to revoke.
    pub id: CredentialId,
}

impl Command for RevokeCredentialAsCaller {
    type Output = AuthorizedOutput<Result<(), DomainError>>;
    /// A second execution would reject a caller that has revoked itself.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = true;

    fn get_partition(&self) -> PartitionName {
        self.authorization.get_partition()
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        self.authorization.execute_if_authorized(tx, |caller, tx| {
            member_command::split_error(caller.revoke_credential(self.id, tx))
        })
    }
}
