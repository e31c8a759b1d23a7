//! The token request (RFC 6749 section 4.1.3), and its client authentication (section 2.3.1).
//!
//! Metadata does not determine which encoding of the client secret a server accepts. So the
//! candidates are tried in order, and the accepted one is cached.

use super::OAuthClientError::{self, InvalidClient, InvalidGrant, InvalidResponse, Unavailable};
use super::back_channel::{self, JsonResponse};
use super::{AuthorizationAttempt, OAuthClient};
use crate::context::RequestContext;
use crate::host::cache::Cache;
use crate::http::extract::FORM;
use crate::{Body, Host};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use doorward_policy::authorization_code::GRANT_TYPE;
use doorward_policy::oauth_client::{AUTH_METHOD_LIFETIME, ClientAuthMethod, ServerMetadata};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use http::{Request, StatusCode};
use url::form_urlencoded::{Serializer, byte_serialize};

/// The tokens of a successful token response (RFC 6749 section 5.1).
pub struct IssuedTokens {
    pub access_token: String,
    /// An OpenID Connect ID token, which has not been validated.
    pub id_token: Option<String>,
}

/// The result of exchanging an authorization code.
pub enum CodeExchangeOutcome {
    Issued(IssuedTokens),
    /// The server invalidated the code when it rejected the client's credentials. A new attempt
    /// with these [`AuthorizationAttempt::rejected_methods`] may succeed. The list grows with each
    /// attempt, so the number of attempts is finite.
    NeedsNewCode(Vec<ClientAuthMethod>),
}

impl OAuthClient<'_> {
    /// Exchanges `code` for tokens. It tries the next client authentication method only after an
    /// explicit rejection: after a timeout or a server error, the server may have issued tokens.
    pub async fn exchange_code(
        &self,
        ctx: &RequestContext,
        metadata: &ServerMetadata,
        attempt: &AuthorizationAttempt,
        code: &str,
    ) -> Result<CodeExchangeOutcome, OAuthClientError> {
        let url = &metadata.token_endpoint;
        let parameters = [
            ("grant_type", GRANT_TYPE),
            ("code", code),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", &attempt.code_verifier),
        ];
        let mut rejected_methods = attempt.rejected_methods.clone();
        let mut methods = self.list_auth_methods(&ctx.cache, metadata).await;
        methods.retain(|method| !rejected_methods.contains(method));
        let mut first_error = None;
        for method in methods {
            let response = self.send_token_request(&*ctx.host, url, &parameters, method).await?;
            match get_token_error(&response) {
                None => {
                    let tokens = parse_tokens(response)?;
                    if !rejected_methods.is_empty() {
                        let cache_key = self.format_auth_method_cache_key();
                        ctx.cache.put(&cache_key, &method, AUTH_METHOD_LIFETIME).await;
                    }
                    return Ok(CodeExchangeOutcome::Issued(tokens));
                }
                Some(InvalidGrant(_)) if first_error.is_some() => {
                    return Ok(CodeExchangeOutcome::NeedsNewCode(rejected_methods));
                }
                Some(error @ (InvalidGrant(_) | Unavailable(_))) => return Err(error),
                Some(error) => {
                    rejected_methods.push(method);
                    first_error.get_or_insert(error);
                }
            }
        }
        Err(first_error.unwrap_or_else(|| {
            InvalidClient(format!("{url} rejected every client authentication method"))
        }))
    }

    /// Returns the methods to try, with the one that the server last accepted first.
    async fn list_auth_methods(
        &self,
        cache: &Cache,
        metadata: &ServerMetadata,
    ) -> Vec<ClientAuthMethod> {
        if let Some(method) = self.auth_method {
            return vec![method];
        }
        let has_reserved_characters =
            [self.client_id, self.client_secret].into_iter().any(|text| form_encode(text) != text);
        let mut methods = metadata.list_auth_methods(has_reserved_characters);
        if methods.len() > 1 {
            let accepted = cache.get(&self.format_auth_method_cache_key()).await;
            methods.sort_by_key(|method| Some(*method) != accepted);
        }
        methods
    }

    fn format_auth_method_cache_key(&self) -> String {
        format!("{} client authentication {} {}", self.namespace, self.server_url, self.client_id)
    }

    async fn send_token_request(
        &self,
        host: &dyn Host,
        url: &str,
        parameters: &[(&str, &str)],
        method: ClientAuthMethod,
    ) -> Result<JsonResponse, OAuthClientError> {
        let (id, secret) = (self.client_id, self.client_secret);
        let mut form = Serializer::new(String::new());
        form.extend_pairs(parameters);
        let basic_credentials = match method {
            ClientAuthMethod::EncodedBasic => {
                Some(format!("{}:{}", form_encode(id), form_encode(secret)))
            }
            ClientAuthMethod::RawBasic => Some(format!("{id}:{secret}")),
            ClientAuthMethod::Post => {
                form.append_pair("client_id", id).append_pair("client_secret", secret);
                None
            }
        };
        let form = form.finish();
        // Without `Content-Length`, Spin uses chunked encoding, which many servers reject.
        let mut request =
            Request::post(url).header(CONTENT_TYPE, FORM).header(CONTENT_LENGTH, form.len());
        if let Some(credentials) = basic_credentials {
            request =
                request.header(AUTHORIZATION, format!("Basic {}", STANDARD.encode(credentials)));
        }
        back_channel::send_request(host, url, request, Body::Buffered(form.into())).await
    }
}

fn form_encode(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

/// Returns the error in a token response (RFC 6749 section 5.2). GitHub sends its errors with status
/// 200. `error_description` may quote the request, so it is never logged.
fn get_token_error(response: &JsonResponse) -> Option<OAuthClientError> {
    let (url, status) = (&response.url, response.status);
    let format_detail = |error_code: &str| format!("{url} returned {error_code:.40}");
    match response.get_string("error") {
        error_code if status == StatusCode::UNAUTHORIZED && error_code != Some("invalid_grant") => {
            Some(InvalidClient(format_detail(error_code.unwrap_or("invalid_client"))))
        }
        Some(error_code) => {
            Some(OAuthClientError::from_error_code(error_code, format_detail(error_code)))
        }
        None => {
            status.is_client_error().then(|| InvalidResponse(format!("{url} returned {status}")))
        }
    }
}

fn parse_tokens(response: JsonResponse) -> Result<IssuedTokens, OAuthClientError> {
    let response = response.require_success()?;
    let get_token = |name| response.get_string(name).map(String::from);
    let access_token = get_token("access_token")
        .ok_or_else(|| InvalidResponse(format!("{} returned no access_token", response.url)))?;
    Ok(IssuedTokens { access_token, id_token: get_token("id_token") })
}
