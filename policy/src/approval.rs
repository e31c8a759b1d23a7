//! Validates the scopes that an agent requests, and limits an approval to the approver's role.

use crate::config::Policy;
use crate::credential::{Credential, CredentialKind, Grant, Membership};
use crate::id::{OrganizationId, ProjectId, UserId};
use crate::resource::Resource;
use crate::scope::ScopeSet;
use crate::time::{Timestamp, duration_from_days};
use alloc::string::String;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// OpenID Connect scopes that many clients request by default. They grant nothing here.
const IGNORED_SCOPES: [&str; 4] = ["openid", "email", "profile", "offline_access"];

/// Why the scopes of an access request are invalid.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScopeError {
    /// The policy does not define this scope.
    #[error("there is no scope '{0}'")]
    Unknown(String),
    /// This is an admin scope, and the requested kind of credential cannot hold one.
    #[error("'{0}' is an admin scope, which only the device grant can issue")]
    Admin(String),
    /// The request names no scope, and `agents.default_scopes` is empty.
    #[error("the request names no scope, and this service has no default scopes")]
    Empty,
    /// The requested resource offers none of the requested scopes.
    #[error("the resource has none of the scopes that the request names")]
    NotOffered,
}

/// A token request names a `resource` that its approval does not cover.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("resource is outside the approved resource, or has none of the approved scopes")]
pub struct UnapprovedResourceError;

impl Grant {
    /// Checks that the grant's audience includes `resource`.
    pub fn check_resource(&self, resource: &Resource) -> Result<(), UnapprovedResourceError> {
        let is_included =
            self.audience.as_ref().is_none_or(|audience| audience.includes_resource(resource));
        is_included.then_some(()).ok_or(UnapprovedResourceError)
    }
}

/// A poll names a `resource`, but its credential was already issued for another audience.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "an earlier poll created the credential for another resource; repeat that poll's resource, or start again"
)]
pub struct IssuedAudienceError;

/// Checks that a poll which names a resource receives a credential for exactly that resource. An
/// interrupted earlier poll may have issued the credential with a broader audience.
pub fn check_issued_audience(
    issued: Option<&Resource>,
    requested: Option<&Resource>,
) -> Result<(), IssuedAudienceError> {
    (requested.is_none() || issued == requested).then_some(()).ok_or(IssuedAudienceError)
}

/// The validated scopes and audience that an agent asks a user to approve.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessRequest {
    /// The kind of credential that an approval issues.
    #[serde(rename = "kind")]
    pub kind: CredentialKind,
    /// The requested scopes and every scope that they imply, sorted by name.
    #[serde(rename = "scopes")]
    pub scopes: Vec<String>,
    /// The resource to which the credential is restricted, or `None` for every resource.
    #[serde(rename = "audience")]
    pub audience: Option<Resource>,
}

/// How many of the scopes of an [`AccessRequest`] a role can approve.
#[derive(Clone, Debug)]
pub enum ScopeCoverage {
    /// The role covers every requested scope.
    Full,
    /// The role covers some of them. This occurs only in the authorization code grant, whose
    /// clients request every scope that a door offers.
    Partial {
        /// The requested scopes that the role covers.
        covered: ScopeSet,
    },
    /// The role cannot approve the request.
    Rejected(ApprovalError),
}

/// Why a user cannot approve a request, or why an approval can no longer be redeemed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ApprovalError {
    /// The membership under which the grant was approved has ended.
    #[error("the approver is not a member of the organization")]
    #[serde(rename = "not_member")]
    NotMember,
    /// The kind of credential requires an admin role.
    #[error("only an admin may approve this kind of credential")]
    #[serde(rename = "needs_admin")]
    NeedsAdmin,
    /// A requested scope is outside the role's maximum scopes, or the role is undefined.
    #[error("the approver's role does not cover every scope")]
    #[serde(rename = "above_role")]
    AboveRole,
}

/// The choices that a user submitted on the consent page.
#[derive(Clone, Debug)]
pub struct Consent {
    /// The user who approves.
    pub approver: UserId,
    /// The approver's current membership in `organization`.
    pub membership: Membership,
    /// The organization in which the credential acts.
    pub organization: OrganizationId,
    /// The project to which the credential is restricted, or `None` for every project.
    pub project: Option<ProjectId>,
    /// Whether the user accepts a grant of only the scopes that their role covers.
    pub accept_partial: bool,
}

impl Policy {
    /// Validates the scope `names` requested for a credential of `kind`, and adds the scopes that
    /// they imply. An empty list selects `agents.default_scopes`.
    pub fn parse_access_request<'a>(
        &self,
        kind: CredentialKind,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<AccessRequest, ScopeError> {
        let mut requested_scopes = ScopeSet::default();
        for name in names {
            match self.scopes.find_index(name) {
                Some(index)
                    if self.scopes.admin().contains(index) && !kind.can_hold_admin_scopes() =>
                {
                    return Err(ScopeError::Admin(name.into()));
                }
                Some(index) => requested_scopes.insert(index),
                None if IGNORED_SCOPES.contains(&name) => {}
                None => return Err(ScopeError::Unknown(name.into())),
            }
        }
        if requested_scopes.is_empty() {
            requested_scopes = self.agents.default_scopes.clone();
        }
        if requested_scopes.is_empty() {
            return Err(ScopeError::Empty);
        }
        Ok(AccessRequest {
            kind,
            scopes: self.scopes.list_names(&self.scopes.expand_implied(requested_scopes)),
            audience: None,
        })
    }

    /// Restricts `request` to `resource`. For a listed resource, it also removes the scopes that
    /// the resource does not offer.
    pub fn restrict_audience(
        &self,
        mut request: AccessRequest,
        resource: Resource,
    ) -> Result<AccessRequest, ScopeError> {
        if let Resource::Listed(_) = resource {
            let is_offered = |scope: &String| {
                self.get_listed_resource(&resource)
                    .is_some_and(|listed| self.scopes.contains_scope(&listed.scopes, scope))
            };
            request.scopes.retain(is_offered);
        }
        if request.scopes.is_empty() {
            Err(ScopeError::NotOffered)
        } else {
            Ok(AccessRequest { audience: Some(resource), ..request })
        }
    }

    /// Restricts an approved grant to the `resource` of a token request (RFC 8707 section 2.2).
    pub fn restrict_grant(
        &self,
        grant: Grant,
        resource: &Resource,
    ) -> Result<Grant, UnapprovedResourceError> {
        grant.check_resource(resource)?;
        let request = AccessRequest { kind: grant.kind, scopes: grant.scopes, audience: None };
        let AccessRequest { scopes, audience, .. } = self
            .restrict_audience(request, resource.clone())
            .map_err(|_| UnapprovedResourceError)?;
        Ok(Grant { scopes, audience, ..grant })
    }

    /// Returns how many of `scopes` a member with `role` can grant to a credential of `kind`.
    pub fn compute_coverage(
        &self,
        kind: CredentialKind,
        scopes: &[String],
        role: &str,
    ) -> ScopeCoverage {
        let Some(role) = self.get_role(role) else {
            return ScopeCoverage::Rejected(ApprovalError::AboveRole);
        };
        let covered = self.filter_scopes_for_kind(
            kind,
            self.scopes.build_set(scopes).intersection(&role.max_scopes),
        );
        if kind.needs_admin_approver() && !role.is_admin {
            ScopeCoverage::Rejected(ApprovalError::NeedsAdmin)
        } else if scopes.iter().all(|scope| self.scopes.contains_scope(&covered, scope)) {
            ScopeCoverage::Full
        } else if kind == CredentialKind::OauthClient && !covered.is_empty() {
            ScopeCoverage::Partial { covered }
        } else {
            ScopeCoverage::Rejected(ApprovalError::AboveRole)
        }
    }

    /// Returns the grant that `consent` creates, which never exceeds the approver's role.
    pub fn approve_request(
        &self,
        request: &AccessRequest,
        consent: Consent,
    ) -> Result<Grant, ApprovalError> {
        let scopes =
            match self.compute_coverage(request.kind, &request.scopes, &consent.membership.role) {
                ScopeCoverage::Full => request.scopes.clone(),
                ScopeCoverage::Partial { covered } if consent.accept_partial => {
                    self.scopes.list_names(&covered)
                }
                ScopeCoverage::Partial { .. } => return Err(ApprovalError::AboveRole),
                ScopeCoverage::Rejected(error) => return Err(error),
            };
        Ok(Grant {
            kind: request.kind,
            organization: consent.organization,
            approver: consent.approver,
            membership: consent.membership.id,
            project: consent.project,
            scopes,
            audience: request.audience.clone(),
        })
    }

    /// Creates the credential when a grant is redeemed. `approver` is the approver's current
    /// membership, which must still be able to approve the whole grant.
    pub fn issue_credential(
        &self,
        grant: Grant,
        approver: Option<&Membership>,
        now: Timestamp,
    ) -> Result<Credential, ApprovalError> {
        let approver = approver
            .filter(|_| self.resolve_grant_approver(&grant, approver).is_some())
            .ok_or(ApprovalError::NotMember)?;
        match self.compute_coverage(grant.kind, &grant.scopes, &approver.role) {
            ScopeCoverage::Full => {
                let expires_at = now + duration_from_days(self.limits.credential_days);
                Ok(Credential { grant, expires_at, revoked: false })
            }
            ScopeCoverage::Partial { .. } => Err(ApprovalError::AboveRole),
            ScopeCoverage::Rejected(error) => Err(error),
        }
    }

    /// Returns the subset of `scopes` that a credential of `kind` can hold.
    pub(crate) fn filter_scopes_for_kind(
        &self,
        kind: CredentialKind,
        scopes: ScopeSet,
    ) -> ScopeSet {
        if kind.can_hold_admin_scopes() { scopes } else { scopes.difference(self.scopes.admin()) }
    }
}
