//! The rules that Doorward follows as a client of another OAuth authorization server.

use crate::origin::{Origin, UrlError};
use crate::time::duration_from_days;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::time::Duration;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

/// The suffix that turns an issuer into the URL of its metadata (OpenID Connect Discovery 1.0
/// section 4).
pub const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";
/// How long a server's metadata and its key set are cached.
pub const METADATA_LIFETIME: Duration = Duration::from_hours(1);
/// How long the [`ClientAuthMethod`] that a server accepted is cached.
pub const AUTH_METHOD_LIFETIME: Duration = duration_from_days(30);
/// The maximum time between an authorization request and its callback.
pub const ATTEMPT_LIFETIME: Duration = Duration::from_mins(15);

/// An authorization server's endpoints and capabilities (RFC 8414 section 2).
#[derive(Debug, Default, Deserialize)]
pub struct ServerMetadata {
    /// The issuer exactly as the server writes it in `iss`.
    pub issuer: String,
    /// The URL that the browser is redirected to. It may have a query.
    pub authorization_endpoint: String,
    /// The URL that receives the code and the client secret.
    pub token_endpoint: String,
    /// The URL of the keys that verify the server's signatures.
    pub jwks_uri: String,
    /// The URL that returns claims about the user of an access token.
    pub userinfo_endpoint: Option<String>,
    /// If absent, the server supports `client_secret_basic`.
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    /// If absent, the server does not publish its scopes.
    pub scopes_supported: Option<Vec<String>>,
    /// The values of `prompt` that the server is known to accept.
    pub prompt_values_supported: Option<Vec<String>>,
    /// Whether every authorization response has `iss` (RFC 9207 section 3).
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

/// The reason for rejecting a server's metadata document.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetadataError {
    /// A required member is missing, or a member has the wrong type.
    #[error("{0}")]
    Malformed(String),
    /// This issuer or endpoint URL must not receive a secret.
    #[error("{0} {1}")]
    InsecureUrl(String, UrlError),
    /// The document's `issuer` is the first value, and the configured one is the second.
    #[error("issuer is {0}; expected {1}")]
    WrongIssuer(String, String),
    /// A remote server names this endpoint on Doorward's own host.
    #[error("{0} is on loopback, but the issuer is not")]
    LoopbackEndpoint(String),
}

/// The reason why an authorization response may come from another server (RFC 9207 section 2.4).
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResponseIssuerError {
    /// The response's `iss` is the first value, and the server's issuer is the second.
    #[error("the callback has iss {0:.200}; expected {1}")]
    Mismatch(String, String),
    /// The metadata declares `iss`, and the response has none.
    #[error("the callback has no iss, but the server's metadata declares it")]
    Missing,
}

/// One encoding of the client id and secret in a token request (RFC 6749 section 2.3.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClientAuthMethod {
    /// `client_secret_basic` with both values form-encoded first, as the RFC requires.
    #[serde(rename = "encoded_basic")]
    EncodedBasic,
    /// `client_secret_basic` with both values verbatim.
    #[serde(rename = "raw_basic")]
    RawBasic,
    /// `client_secret_post`, with both values in the request body.
    #[serde(rename = "post")]
    Post,
}

impl ServerMetadata {
    /// Validates the document of `expected_issuer`, which [`normalize_issuer`] returned.
    pub fn parse(document: &Value, expected_issuer: &str) -> Result<Self, MetadataError> {
        let metadata = Self::deserialize(document)
            .map_err(|error| MetadataError::Malformed(error.to_string()))?;
        let parse_url = |text: &str| {
            parse_secure_url(text).map_err(|error| MetadataError::InsecureUrl(text.into(), error))
        };
        // Discovery section 4.3. A trailing slash is ignored, because the document's URL omits it.
        let (issuer, issuer_origin) = parse_url(&metadata.issuer)?;
        if issuer.as_str().trim_end_matches('/') != expected_issuer {
            return Err(MetadataError::WrongIssuer(metadata.issuer, expected_issuer.into()));
        }
        let endpoints =
            [&metadata.authorization_endpoint, &metadata.token_endpoint, &metadata.jwks_uri];
        for endpoint in endpoints.into_iter().chain(&metadata.userinfo_endpoint) {
            let (_, origin) = parse_url(endpoint)?;
            if origin.is_loopback() && !issuer_origin.is_loopback() {
                return Err(MetadataError::LoopbackEndpoint(endpoint.clone()));
            }
        }
        Ok(metadata)
    }

    /// Returns whether the server lists `scope`, or publishes no list of scopes.
    pub fn allows_scope(&self, scope: &str) -> bool {
        self.scopes_supported.is_none() || is_advertised(&self.scopes_supported, scope)
    }

    /// Returns whether the server lists this value of `prompt`.
    pub fn supports_prompt(&self, prompt: &str) -> bool {
        is_advertised(&self.prompt_values_supported, prompt)
    }

    /// Checks the `iss` of an authorization response. An error response may omit it, because it has
    /// no code to send to the wrong server.
    pub fn check_response_issuer(
        &self,
        iss: Option<&str>,
        is_error_response: bool,
    ) -> Result<(), ResponseIssuerError> {
        let is_declared = self.authorization_response_iss_parameter_supported == Some(true);
        match iss {
            Some(iss) if iss != self.issuer => {
                Err(ResponseIssuerError::Mismatch(iss.into(), self.issuer.clone()))
            }
            None if is_declared && !is_error_response => Err(ResponseIssuerError::Missing),
            _ => Ok(()),
        }
    }

    /// Returns the methods to try, in order. Metadata states neither the method that a client is
    /// registered for, nor whether the server form-decodes Basic credentials. That matters only if
    /// the client id or secret `has_reserved_characters`.
    pub fn list_auth_methods(&self, has_reserved_characters: bool) -> Vec<ClientAuthMethod> {
        let supports = |name| is_advertised(&self.token_endpoint_auth_methods_supported, name);
        let has_post = supports("client_secret_post");
        // Basic is the default of both discovery and client registration.
        let has_basic = supports("client_secret_basic") || !has_post;
        [
            (ClientAuthMethod::EncodedBasic, has_basic),
            (ClientAuthMethod::RawBasic, has_basic && has_reserved_characters),
            (ClientAuthMethod::Post, has_post),
        ]
        .into_iter()
        .filter_map(|(method, is_candidate)| is_candidate.then_some(method))
        .collect()
    }
}

/// Returns the canonical form of a configured issuer, which has no trailing slash. Providers
/// display an issuer with that slash, without it, or as its discovery URL.
pub fn normalize_issuer(text: &str) -> Result<String, UrlError> {
    let (url, _) = parse_secure_url(text)?;
    if url.query().is_some() {
        return Err(UrlError::Query);
    }
    Ok(url.as_str().trim_end_matches(DISCOVERY_PATH).trim_end_matches('/').into())
}

fn is_advertised(values: &Option<Vec<String>>, expected: &str) -> bool {
    values.iter().flatten().any(|value| value == expected)
}

/// Parses a URL that a secret may be sent to, and returns it with its origin.
fn parse_secure_url(text: &str) -> Result<(Url, Origin), UrlError> {
    let url = Url::parse(text).ok().filter(Url::is_special).ok_or(UrlError::Malformed)?;
    let origin = Origin::parse(&url.origin().ascii_serialization())?;
    if !url.username().is_empty() || url.password().is_some() {
        Err(UrlError::Credentials)
    } else if url.fragment().is_some() {
        Err(UrlError::Fragment)
    } else {
        Ok((url, origin))
    }
}
