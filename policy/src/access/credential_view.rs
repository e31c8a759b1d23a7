//! The borrowed form in which [`Policy::authorize`] reads a credential and its approver's role.

use super::{AccessError, AccessQueryRef};
use crate::config::Policy;
use crate::credential::{Credential, CredentialKind, Grant, Membership};
use crate::id::ProjectId;
use crate::name_index::is_same_text;
use crate::resource::Resource;
use crate::scope::ScopeSet;
use crate::time::Timestamp;
use alloc::string::String;
use core::borrow::Borrow;

/// A borrowed credential, with the current role of its approver. The fields are public so that the
/// embeddable module can build one from its input buffer without allocating.
#[derive(Clone, Copy, Debug)]
pub struct CredentialView<'a, G = &'a [String]> {
    /// See [`Grant::kind`].
    pub kind: CredentialKind,
    /// See [`Grant::organization`].
    pub organization: &'a str,
    /// See [`Grant::project`].
    pub project: Option<&'a str>,
    /// See [`Grant::audience`].
    pub audience: Option<&'a Resource>,
    /// See [`Grant::scopes`].
    pub granted_scopes: G,
    /// See [`Credential::expires_at`].
    pub expires_at: Timestamp,
    /// See [`Credential::revoked`].
    pub revoked: bool,
    /// The result of [`Policy::resolve_approver_role`].
    pub approver_role: Option<ApproverRole>,
}

/// The scopes of a grant, in any borrowed representation.
pub trait GrantedScopes: Copy {
    /// Returns every granted name, including those that the policy no longer defines.
    fn list_names(&self) -> impl Iterator<Item = &str>;

    /// Returns whether `name` was granted. The second parameter is the scope's index in the policy,
    /// if it is defined, for an implementation that can use it instead of searching.
    #[inline]
    fn includes_scope(&self, name: &str, _index: Option<usize>) -> bool {
        self.list_names().any(|granted| granted == name)
    }
}

impl GrantedScopes for &[String] {
    fn list_names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(String::as_str)
    }
}

/// The role of an approver who is still a member. It is valid only with the policy that resolved
/// it.
#[derive(Clone, Copy, Debug)]
pub struct ApproverRole {
    /// The role's index in the policy. It is `None` for an undefined role, which has no scopes.
    pub(super) index: Option<usize>,
}

impl Policy {
    /// Returns the approver's role, given the id and the role name of their `current_membership`.
    /// Returns `None` if they have none or its id is not `grant_membership_id`, so that rejoining
    /// does not restore a grant.
    #[inline]
    pub fn resolve_approver_role(
        &self,
        grant_membership_id: &str,
        current_membership: Option<(&str, &str)>,
    ) -> Option<ApproverRole> {
        let (_, role) =
            current_membership.filter(|(id, _)| is_same_text(id, grant_membership_id))?;
        Some(ApproverRole { index: self.role_index.get(role) })
    }

    pub(crate) fn resolve_grant_approver(
        &self,
        grant: &Grant,
        approver: Option<&Membership>,
    ) -> Option<ApproverRole> {
        let current = approver.map(|current| (current.id.as_str(), current.role.as_str()));
        self.resolve_approver_role(grant.membership.as_str(), current)
    }
}

impl<'a> CredentialView<'a> {
    /// Borrows `credential` for authorization under `policy`. `approver` is the current membership
    /// of the user who approved it, or `None` if they have left the organization.
    pub fn new(policy: &Policy, credential: &'a Credential, approver: Option<&Membership>) -> Self {
        let approver_role = policy.resolve_grant_approver(&credential.grant, approver);
        Self::from_parts(credential, &credential.grant.scopes, approver_role)
    }
}

impl<'a, G> CredentialView<'a, G> {
    #[inline]
    fn from_parts(
        credential: &'a Credential,
        granted_scopes: G,
        approver_role: Option<ApproverRole>,
    ) -> Self {
        let Credential { grant, expires_at, revoked } = credential;
        Self {
            kind: grant.kind,
            organization: grant.organization.as_str(),
            project: grant.project.as_ref().map(ProjectId::as_str),
            audience: grant.audience.as_ref(),
            granted_scopes,
            expires_at: *expires_at,
            revoked: *revoked,
            approver_role,
        }
    }

    #[inline]
    pub(super) fn check_active(&self, now: Timestamp) -> Result<(), AccessError> {
        if self.revoked {
            Err(AccessError::Revoked)
        } else if now >= self.expires_at {
            Err(AccessError::Expired)
        } else if self.approver_role.is_none() {
            Err(AccessError::ApproverLeft)
        } else {
            Ok(())
        }
    }

    /// Returns the credential's own project, or else the requested one, or else the default.
    #[inline]
    pub(super) fn resolve_project(
        &self,
        query: &AccessQueryRef<'a>,
    ) -> Result<&'a str, AccessError> {
        if query.organization.is_some_and(|requested| !is_same_text(requested, self.organization)) {
            return Err(AccessError::NotFound);
        }
        match (query.project, self.project) {
            (Some(requested), Some(own)) if requested != own => Err(AccessError::NotFound),
            (requested, own) => Ok(own.or(requested).unwrap_or(ProjectId::DEFAULT)),
        }
    }
}

/// A credential whose scope and role names are resolved in one policy, so that the cost of a check
/// does not depend on its number of scopes. It does not see a later revocation or demotion.
#[derive(Clone, Debug)]
pub struct PreparedCredential<P> {
    policy: P,
    credential: Credential,
    defined_scopes: ScopeSet,
    approver_role: Option<ApproverRole>,
}

impl<P: Borrow<Policy>> PreparedCredential<P> {
    /// Resolves the names of `credential`. `approver` is as for [`CredentialView::new`].
    pub fn new(policy: P, credential: Credential, approver: Option<&Membership>) -> Self {
        let defined_scopes = policy.borrow().scopes.build_set(&credential.grant.scopes);
        let approver_role = policy.borrow().resolve_grant_approver(&credential.grant, approver);
        Self { policy, credential, defined_scopes, approver_role }
    }

    /// Returns the only policy with which [`Self::as_view`] is valid.
    pub fn policy(&self) -> &P {
        &self.policy
    }

    /// Returns the view to pass to [`Policy::authorize`].
    #[inline]
    pub fn as_view(&self) -> CredentialView<'_, impl GrantedScopes> {
        let scopes =
            IndexedScopes { defined: &self.defined_scopes, names: &self.credential.grant.scopes };
        CredentialView::from_parts(&self.credential, scopes, self.approver_role)
    }
}

#[derive(Clone, Copy)]
struct IndexedScopes<'a> {
    defined: &'a ScopeSet,
    /// Every granted name, including those that the policy no longer defines.
    names: &'a [String],
}

impl GrantedScopes for IndexedScopes<'_> {
    fn list_names(&self) -> impl Iterator<Item = &str> {
        self.names.list_names()
    }

    #[inline]
    fn includes_scope(&self, name: &str, index: Option<usize>) -> bool {
        match index {
            Some(index) => self.defined.contains(index),
            None => self.names.includes_scope(name, None),
        }
    }
}
