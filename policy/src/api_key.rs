//! The rules for an API key that an admin creates in the console.

use crate::approval::{AccessRequest, ScopeError};
use crate::config::Policy;
use crate::credential::CredentialKind;
use crate::scope::Scope;
use alloc::string::String;

/// The reason that the scopes or the lifetime of a new API key are invalid.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiKeyError {
    /// None of the names is a defined scope.
    #[error("Choose at least one scope")]
    NoScope,
    /// One of the names is undefined, or is an admin scope.
    #[error(transparent)]
    Scope(#[from] ScopeError),
    /// The lifetime is 0 or too long.
    #[error("A key lasts from 1 to {max_days} days")]
    Lifetime {
        /// The value of `limits.credential_days`.
        max_days: u32,
    },
}

impl Policy {
    /// Validates the `scopes` and `lifetime_days` of a new key, and returns its access request.
    ///
    /// Unlike an agent's request, a key never falls back to the default scopes. The creator's role
    /// is checked later, by [`Self::approve_request`].
    pub fn validate_api_key(
        &self,
        scopes: &[String],
        lifetime_days: u32,
    ) -> Result<AccessRequest, ApiKeyError> {
        if self.scopes.build_set(scopes).is_empty() {
            return Err(ApiKeyError::NoScope);
        }
        let names = scopes.iter().map(String::as_str);
        let request = self.parse_access_request(CredentialKind::ApiKey, names)?;
        let max_days = self.limits.credential_days;
        if !(1..=max_days).contains(&lifetime_days) {
            return Err(ApiKeyError::Lifetime { max_days });
        }
        Ok(request)
    }

    /// Lists the scopes that a member with `role` can give a key: the role's, except admin scopes.
    pub fn list_api_key_scopes(&self, role: &str) -> impl Iterator<Item = &Scope> {
        let roles = self.get_role(role).into_iter();
        let scopes = roles.flat_map(|role| self.scopes.list_scopes(&role.max_scopes));
        scopes.filter(|scope| !scope.is_admin)
    }
}
