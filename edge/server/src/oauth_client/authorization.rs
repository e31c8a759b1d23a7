//! The front channel: the authorization request and its response (RFC 6749 sections 4.1.1 and
//! 4.1.2).

use super::{AuthorizationAttempt, OAuthClient, OAuthClientError};
use crate::auth::cookies;
use crate::context::RequestContext;
use crate::http::response;
use crate::{InternalError, Response};
use doorward_policy::Timestamp;
use doorward_policy::authorization_code::RESPONSE_TYPE;
use doorward_policy::oauth_client::ServerMetadata;
use doorward_policy::pkce::{self, Challenge};
use schemars::JsonSchema;
use serde::Deserialize;
use url::form_urlencoded::Serializer;

/// The query parameters of an authorization response, which has either `code` or `error`.
#[derive(Deserialize, JsonSchema)]
pub struct CallbackParams {
    state: Option<String>,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl OAuthClient<'_> {
    /// Returns a redirect to the authorization endpoint, with the cookies that store `attempt`.
    /// `parameters`, such as `scope`, are appended to the query.
    pub fn redirect_to_server(
        &self,
        ctx: &RequestContext,
        metadata: &ServerMetadata,
        attempt: &AuthorizationAttempt,
        parameters: &[(&str, &str)],
    ) -> Result<Response, InternalError> {
        let challenge =
            Challenge::from_verifier(&attempt.code_verifier).map_err(InternalError::new)?;
        let query = Serializer::new(String::new())
            .append_pair("response_type", RESPONSE_TYPE)
            .append_pair("client_id", self.client_id)
            .append_pair("redirect_uri", &self.redirect_uri)
            .append_pair("state", &attempt.state)
            .append_pair("code_challenge", challenge.as_str())
            .append_pair("code_challenge_method", pkce::METHOD)
            .extend_pairs(parameters)
            .finish();
        // The endpoint's own query must be retained (RFC 6749 section 3.1).
        let endpoint = &metadata.authorization_endpoint;
        let separator = if endpoint.contains('?') { '&' } else { '?' };
        let redirect = response::create_redirect(&format!("{endpoint}{separator}{query}"));
        Ok(cookies::add_set_cookies(redirect, attempt.to_set_cookies(ctx, self)?))
    }

    /// Returns the attempt that `callback` responds to, if this browser started it at this client.
    pub fn find_attempt(
        &self,
        ctx: &RequestContext,
        callback: &CallbackParams,
    ) -> Result<AuthorizationAttempt, OAuthClientError> {
        let state = callback.state.as_ref().ok_or(OAuthClientError::UnknownState)?;
        AuthorizationAttempt::from_cookies(ctx, self, state).ok_or(OAuthClientError::UnknownState)
    }
}

impl AuthorizationAttempt {
    /// Checks that a callback at `now` is in time. The cookies' `Max-Age` is only advisory.
    pub fn check_expiry(&self, now: Timestamp) -> Result<(), OAuthClientError> {
        if now < self.expires_at { Ok(()) } else { Err(OAuthClientError::Expired) }
    }
}

impl CallbackParams {
    /// Returns the authorization code, if this is a successful response from the expected server.
    pub fn into_code(self, metadata: &ServerMetadata) -> Result<String, OAuthClientError> {
        metadata
            .check_response_issuer(self.iss.as_deref(), self.error.is_some())
            .map_err(|error| OAuthClientError::InvalidResponse(error.to_string()))?;
        if let Some(error_code) = self.error {
            let description = self.error_description.unwrap_or_default();
            let detail = format!("the callback has error {error_code:.40}: {description}");
            return Err(OAuthClientError::from_error_code(&error_code, detail));
        }
        self.code
            .ok_or_else(|| OAuthClientError::InvalidResponse("the callback has no code".into()))
    }
}
