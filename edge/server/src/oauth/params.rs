//! Parses the request parameters that several endpoints share.

use super::basic_auth;
use crate::context::IncomingRequest;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{invalid_request, require_field};
use crate::keys::KeyRing;
use crate::settings::Settings;
use crate::token::{Token, TokenType};
use doorward_policy::Policy;
use doorward_policy::approval::{AccessRequest, ScopeError, UnapprovedResourceError};
use doorward_policy::client;
use doorward_policy::credential::CredentialKind;
use doorward_policy::id::ClientId;
use doorward_policy::label::Label;
use doorward_policy::pending_authorization::Flow;
use doorward_policy::resource::Resource;

/// Validates the requested scopes. Each of `scope_lists` is separated by whitespace or commas.
pub fn parse_scopes<'a>(
    policy: &Policy,
    kind: CredentialKind,
    scope_lists: impl IntoIterator<Item = &'a String>,
) -> Result<AccessRequest, HttpError> {
    let names = scope_lists
        .into_iter()
        .flat_map(|list| list.split(|c: char| c == ',' || c.is_whitespace()));
    Ok(policy.parse_access_request(kind, names.filter(|name| !name.is_empty()))?)
}

/// Parses the scopes and the optional `resource` of a request that creates a pending authorization.
pub fn parse_access_request<'a>(
    settings: &Settings,
    flow: &Flow,
    scope_lists: impl IntoIterator<Item = &'a String>,
    resource_url: Option<&str>,
) -> Result<AccessRequest, HttpError> {
    let audience = parse_resource(settings, resource_url)?;
    let access_request = parse_scopes(&settings.policy, flow.get_credential_kind(), scope_lists)?;
    Ok(match audience {
        Some(audience) => settings.policy.restrict_audience(access_request, audience)?,
        None => access_request,
    })
}

impl From<UnapprovedResourceError> for HttpError {
    fn from(error: UnapprovedResourceError) -> Self {
        Self::new(ErrorCode::InvalidTarget, error)
    }
}

impl From<ScopeError> for HttpError {
    fn from(error: ScopeError) -> Self {
        Self::new(ErrorCode::InvalidScope, error)
    }
}

/// Returns the `client_id` field, or else the HTTP Basic username, which some libraries always
/// send. Every client is public, so a password is ignored.
pub fn parse_client_id(
    request: &IncomingRequest,
    field: &Option<String>,
) -> Result<ClientId, HttpError> {
    require_field("client_id", &field.clone().or_else(|| basic_auth::get_username(request)))
        .map(ClientId::new)
}

/// Validates `client_name`. A blank name is treated as absent.
pub fn parse_client_name(name: Option<&str>) -> Result<Option<Label>, HttpError> {
    client::parse_client_name(name).map_err(|error| invalid_request(format!("client_name {error}")))
}

/// Resolves `resource` (RFC 8707). Returns `invalid_target` if this deployment does not protect it.
pub fn parse_resource(
    settings: &Settings,
    url: Option<&str>,
) -> Result<Option<Resource>, HttpError> {
    let issuer = &settings.issuer;
    let resolve = |url| {
        settings.policy.parse_resource(issuer, url).ok_or_else(|| {
            let message = format!("resource '{url}' is not one that {issuer} protects");
            HttpError::new(ErrorCode::InvalidTarget, message)
        })
    };
    url.map(resolve).transpose()
}

/// Verifies the MAC of the secret in the parameter `field_name`, or returns `invalid_grant`.
pub fn verify_grant_token(
    keys: &KeyRing,
    token_type: TokenType,
    field_name: &str,
    text: &str,
) -> Result<Token, HttpError> {
    Token::verify(keys, token_type, text).ok_or_else(|| {
        let message = format!("the value is not a {field_name} that this service issued");
        HttpError::new(ErrorCode::InvalidGrant, message)
    })
}
