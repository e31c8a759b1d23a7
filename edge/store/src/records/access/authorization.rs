//! Authorization of a guarded call: the state that decides it, and the lease under which an
//! instance may cache that state.

use crate::budgets;
use crate::credentials::{StaleApprovalError, StoredCredential};
use crate::engine::{
    Command, InternalError, PartitionName, Transaction, commands, sync_lease_settings,
};
use crate::organization::{Member, Organization, Project};
use doorward_policy::access::{AccessError, AccessQuery, AuthorizedAccess, CredentialView};
use doorward_policy::budget::{LimitKind, RateLimitError};
use doorward_policy::config::UndefinedNames;
use doorward_policy::credential::Credential;
use doorward_policy::id::{CredentialId, OrganizationId, ProjectId};
use doorward_policy::lease::QuotaReservation;
use doorward_policy::{Policy, Timestamp};
use serde::{Deserialize, Serialize};

commands!(Authorize);

/// The identity of an authorized call. Only [`AuthorizationSnapshot::authorize_caller`] creates
/// one.
#[derive(Serialize, Deserialize)]
pub struct Caller {
    /// The credential that the call presented.
    pub credential_id: CredentialId,
    /// Its grant and expiry.
    pub credential: Credential,
    /// The effective scopes: those that were granted and that the approver's current role permits.
    pub scopes: Vec<String>,
    /// The member who approved the credential.
    pub approver: Member,
    /// The organization that the credential belongs to.
    pub organization: Organization,
    /// The project that the call acts on.
    pub project: Project,
}

/// The reason why a guarded call was rejected.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum AuthorizeError {
    /// The partition has no record of the credential.
    #[error("the credential is unknown or has expired")]
    UnknownCredential,
    /// The credential is restricted to a project that no longer exists.
    #[error("{}", StaleApprovalError::ProjectDeleted)]
    ProjectDeleted,
    /// The policy rejected the call.
    #[error(transparent)]
    Denied(AccessError),
    /// The policy rejected a scope, and the configuration no longer defines the approver's role or
    /// a granted scope.
    #[error("{0}: {1}")]
    UndefinedNames(AccessError, UndefinedNames),
    /// The project has no budget of this kind left in the current window.
    #[error("the project's {} budget is used up", .0.as_str())]
    BudgetExceeded(LimitKind, RateLimitError),
    /// The credential has exceeded the limit on rejected calls that reach storage.
    #[error("too many calls of the credential were rejected")]
    TooManyRejections(RateLimitError),
}

impl Caller {
    /// Applies every check except the budget to another call of the same credential on the same
    /// project. If it passes, `self` is also that call's identity: at a door, at Doorward's own API
    /// and in introspection, the effective scopes do not depend on the call.
    pub fn check_access(
        &self,
        policy: &Policy,
        input: &AuthorizeInput,
        now: Timestamp,
    ) -> Result<(), AuthorizeError> {
        input.check_policy(policy, &self.credential, Some(&self.approver), now).map(drop)
    }

    /// Returns the approver's role and the granted scopes that `policy` does not define, if any.
    pub fn find_undefined_names(&self, policy: &Policy) -> Option<UndefinedNames> {
        let granted_scopes = &self.credential.grant.scopes;
        // An undefined name always removes an effective scope, so most calls need no lookup.
        (self.scopes.len() < granted_scopes.len())
            .then(|| policy.find_undefined_names(&self.approver.membership.role, granted_scopes))?
    }
}

/// The output of a command that authorizes its own caller.
pub type AuthorizedOutput<T> = Result<(Caller, T), AuthorizeError>;

/// A call to authorize. An authorized call is charged `cost`, and a rejected call is not charged.
#[derive(Clone, Serialize, Deserialize)]
pub struct AuthorizeInput {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The credential that the call presents.
    pub credential: CredentialId,
    /// The door, scope and project of the call.
    pub query: AccessQuery,
    /// The URL of the listed resource that is introspecting, for a call that came through no door.
    pub listed_resource: Option<String>,
    /// The budget to charge, or `None` for a free call.
    pub cost: Option<LimitKind>,
}

/// The stored state that decides the calls of one credential on one project.
#[derive(Serialize, Deserialize)]
pub struct AuthorizationSnapshot {
    /// The credential's grant, expiry and revocation flag.
    pub credential: Credential,
    approver: Option<Member>,
    organization: Organization,
    /// The credential's own project, or else the requested one, or else the default. It is `None`
    /// if that project does not exist.
    pub project: Option<Project>,
}

impl AuthorizeError {
    /// Returns whether every later call of the credential will be rejected too.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::Denied(error) => error.is_permanent(),
            _ => matches!(self, Self::UnknownCredential),
        }
    }
}

impl AuthorizationSnapshot {
    fn check_access<'a>(
        &'a self,
        policy: &'a Policy,
        input: &'a AuthorizeInput,
        now: Timestamp,
    ) -> Result<AuthorizedAccess<'a>, AuthorizeError> {
        if self.credential.grant.project.is_some() && self.project.is_none() {
            return Err(AuthorizeError::ProjectDeleted);
        }
        let access = input.check_policy(policy, &self.credential, self.approver.as_ref(), now)?;
        self.project.as_ref().map(|_| access).ok_or(AuthorizeError::Denied(AccessError::NotFound))
    }

    /// Applies every check to `input` except the budget.
    pub fn authorize_caller(
        &self,
        policy: &Policy,
        input: &AuthorizeInput,
        now: Timestamp,
    ) -> Result<Caller, AuthorizeError> {
        let allowed = self.check_access(policy, input, now)?;
        let (approver, project) = self
            .approver
            .clone()
            .zip(self.project.clone())
            .ok_or(AuthorizeError::UnknownCredential)?;
        Ok(Caller {
            credential_id: input.credential.clone(),
            credential: self.credential.clone(),
            scopes: policy.scopes.list_names(&allowed.compute_effective_scopes()),
            approver,
            organization: self.organization.clone(),
            project,
        })
    }
}

/// The output of [`Authorize`] for a credential that exists.
#[derive(Serialize, Deserialize)]
pub struct AuthorizeOutput {
    /// The state that decided the call, which also decides later calls during the lease.
    pub snapshot: AuthorizationSnapshot,
    /// The time for which `snapshot` may be cached.
    pub lease_ms: u32,
    /// The decision. An authorized call with a cost gets a reservation, which includes that call.
    pub result: Result<Option<QuotaReservation>, AuthorizeError>,
}

/// Authorizes a call, and reserves budget for it. Returns `None` for an unknown credential.
#[derive(Serialize, Deserialize)]
pub struct Authorize {
    /// The call to authorize.
    pub input: AuthorizeInput,
    /// The size of the sender's previous reservation, from which the next size is computed.
    pub previous_reservation_size: u32,
}

impl Command for Authorize {
    type Output = Option<AuthorizeOutput>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        self.input.get_partition()
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let output = self.input.authorize_and_reserve(self.previous_reservation_size, tx)?;
        if output.as_ref().is_some_and(|output| output.lease_ms > 0) {
            sync_lease_settings(tx)?;
        }
        Ok(output)
    }
}

impl AuthorizeInput {
    /// Evaluates the call against `policy`, and adds the undefined names that explain a missing scope.
    fn check_policy<'a>(
        &'a self,
        policy: &'a Policy,
        credential: &'a Credential,
        approver: Option<&'a Member>,
        now: Timestamp,
    ) -> Result<AuthorizedAccess<'a>, AuthorizeError> {
        let membership = approver.map(|member| &member.membership);
        let view = CredentialView::new(policy, credential, membership);
        let query = self.query.as_server_query(self.listed_resource.as_deref());
        policy.authorize(&view, &query, now).map_err(|error| {
            let names = membership
                .filter(|_| matches!(error, AccessError::ScopeNotGranted | AccessError::AboveRole))
                .and_then(|membership| {
                    policy.find_undefined_names(&membership.role, &credential.grant.scopes)
                });
            match names {
                Some(names) => AuthorizeError::UndefinedNames(error, names),
                None => AuthorizeError::Denied(error),
            }
        })
    }

    /// Returns the partition of the call's organization.
    pub(crate) fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    /// Authorizes the call and, if it is allowed, runs `operation` in the same transaction.
    pub(crate) fn execute_if_authorized<T>(
        self,
        tx: &mut Transaction,
        operation: impl FnOnce(&Caller, &mut Transaction) -> Result<T, InternalError>,
    ) -> Result<AuthorizedOutput<T>, InternalError> {
        let Some(AuthorizeOutput { snapshot, result, .. }) = self.authorize_and_reserve(0, tx)?
        else {
            return Ok(Err(AuthorizeError::UnknownCredential));
        };
        match result.and_then(|_| snapshot.authorize_caller(tx.policy, &self, tx.now)) {
            Ok(caller) => operation(&caller, tx).map(|output| Ok((caller, output))),
            Err(error) => Ok(Err(error)),
        }
    }

    fn authorize_and_reserve(
        &self,
        previous_reservation_size: u32,
        tx: &mut Transaction,
    ) -> Result<Option<AuthorizeOutput>, InternalError> {
        let (Some((mut stored, approver)), Some(organization)) = (
            StoredCredential::load_with_approver(&self.credential, tx)?,
            tx.get_record(&self.organization)?,
        ) else {
            return Ok(None);
        };
        let bound_project = stored.credential.grant.project.as_ref().map(ProjectId::as_str);
        let project = tx.get_record(
            bound_project.or(self.query.project.as_deref()).unwrap_or(ProjectId::DEFAULT),
        )?;
        let snapshot = AuthorizationSnapshot {
            credential: stored.credential.clone(),
            approver,
            organization,
            project,
        };
        let result = match (snapshot.check_access(tx.policy, self, tx.now), self.cost) {
            (Ok(allowed), Some(cost)) => budgets::reserve_quota(
                &ProjectId::new(allowed.project),
                cost,
                previous_reservation_size,
                tx,
            )?
            .map(Some)
            .map_err(|error| AuthorizeError::BudgetExceeded(cost, error)),
            (check_result, _) => check_result.map(|_| None),
        };
        if result.is_ok() {
            stored.update_last_used(tx)?;
        }
        Ok(Some(AuthorizeOutput { snapshot, lease_ms: tx.policy.limits.lease_ms, result }))
    }
}
