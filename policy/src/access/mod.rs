//! Authorizes a call. [`Policy::authorize`] is the only entry point, for the server, the CLI and
//! the embeddable module.

mod credential_view;
mod error;
mod query;

pub use credential_view::{ApproverRole, CredentialView, GrantedScopes, PreparedCredential};
pub use error::AccessError;
pub use query::{AccessQuery, AccessQueryRef, Endpoint};

use crate::config::Policy;
use crate::resource::{ListedResource, Resource};
use crate::scope::ScopeSet;
use crate::time::Timestamp;
use alloc::string::String;

/// An allowed call. Only [`Policy::authorize`] creates one.
#[derive(Clone, Copy)]
pub struct AuthorizedAccess<'a, G = &'a [String]> {
    /// The id of the project that the call acts on. The caller must still check that it exists.
    pub project: &'a str,
    policy: &'a Policy,
    credential: CredentialView<'a, G>,
    listed_resource: Option<&'a ListedResource>,
}

impl<G: GrantedScopes> AuthorizedAccess<'_, G> {
    /// Returns the granted scopes that the approver's current role and the credential's kind allow.
    /// For an [`Endpoint::Resource`] that is a listed resource, only its scopes are included.
    pub fn compute_effective_scopes(&self) -> ScopeSet {
        let Self { policy, credential, listed_resource, .. } = self;
        let granted = credential.granted_scopes.list_names();
        policy.scopes.build_set(
            granted.filter(|scope| policy.check_scope(credential, *listed_resource, scope).is_ok()),
        )
    }
}

impl Policy {
    /// Decides whether `credential` can make the call that `query` describes. It does not allocate,
    /// and it charges no budget.
    ///
    /// The checks run in this order, and the first that fails is the error:
    ///
    /// 1. The credential is not revoked or expired, and its approver is still a member.
    /// 2. Its audience includes the [`Endpoint`], and a door serves its organization.
    /// 3. The organization and the project of the query are its own.
    /// 4. The scope is granted, and the credential's kind and the approver's current role allow it.
    ///
    /// For [`Endpoint::OwnApi`] and [`Endpoint::Introspection`], the audience is checked last.
    #[inline]
    pub fn authorize<'a, G: GrantedScopes>(
        &'a self,
        credential: &CredentialView<'a, G>,
        query: &AccessQueryRef<'a>,
        now: Timestamp,
    ) -> Result<AuthorizedAccess<'a, G>, AccessError> {
        credential.check_active(now)?;
        let audience = credential.audience;
        let covers_own_api = || audience.is_none_or(Resource::covers_own_api);
        let listed_resource = match query.endpoint {
            Endpoint::Resource(name) => {
                self.check_resource_access(audience, credential.organization, name)?
            }
            Endpoint::Unspecified if !covers_own_api() => return Err(AccessError::WrongAudience),
            _ => None,
        };
        let project = credential.resolve_project(query)?;
        if let Some(scope) = query.scope {
            self.check_scope(credential, listed_resource, scope)?;
        }
        match query.endpoint {
            Endpoint::OwnApi
                if (query.scope.is_some() || query.project.is_some()) && !covers_own_api() =>
            {
                return Err(AccessError::WrongAudience);
            }
            Endpoint::Introspection(url) => {
                self.check_listed_audience(audience, url)?;
            }
            Endpoint::JwtBearerGrant => {
                for scope in credential.granted_scopes.list_names() {
                    self.check_scope(credential, None, scope)?;
                }
            }
            _ => {}
        }
        Ok(AuthorizedAccess { project, policy: self, credential: *credential, listed_resource })
    }

    #[inline]
    fn check_scope(
        &self,
        credential: &CredentialView<impl GrantedScopes>,
        listed_resource: Option<&ListedResource>,
        name: &str,
    ) -> Result<(), AccessError> {
        let index = self.scopes.find_index(name);
        let is_in = |set: &ScopeSet| index.is_some_and(|index| set.contains(index));
        let role = credential.approver_role.and_then(|role| self.roles.get(role.index?));
        if listed_resource.is_some_and(|resource| !is_in(&resource.scopes))
            || !credential.granted_scopes.includes_scope(name, index)
        {
            Err(AccessError::ScopeNotGranted)
        } else if !credential.kind.can_hold_admin_scopes() && is_in(self.scopes.admin()) {
            Err(AccessError::AboveKind)
        } else if !role.is_some_and(|role| is_in(&role.max_scopes)) {
            Err(AccessError::AboveRole)
        } else {
            Ok(())
        }
    }

    /// Checks the door or the listed resource `name`, and returns the latter.
    fn check_resource_access(
        &self,
        audience: Option<&Resource>,
        organization: &str,
        name: &str,
    ) -> Result<Option<&ListedResource>, AccessError> {
        let Some(door) = self.get_door(name) else {
            return self.check_listed_audience(audience, name.trim_end_matches('/')).map(Some);
        };
        if audience.is_some_and(|audience| !audience.covers_door(door)) {
            Err(AccessError::WrongAudience)
        } else if !door.serves_organization(organization) {
            Err(AccessError::OrganizationNotServed)
        } else {
            Ok(None)
        }
    }

    /// Returns the listed resource at the canonical `url`, if `audience` includes it.
    fn check_listed_audience(
        &self,
        audience: Option<&Resource>,
        url: &str,
    ) -> Result<&ListedResource, AccessError> {
        let resource = self.resources.iter().find(|resource| resource.url == url);
        resource
            .filter(|resource| resource.accepts_audience(audience))
            .ok_or(AccessError::WrongAudience)
    }
}
