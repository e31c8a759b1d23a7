//! The clients of the authorization code grant: those that register (RFC 7591), those pinned in
//! `[clients]`, and those whose id is the URL of a Client ID Metadata Document
//! (draft-ietf-oauth-client-id-metadata-document). All of them are public clients.

mod fallback;

use crate::authorization_code::{GRANT_TYPE, RESPONSE_TYPE};
use crate::config::Policy;
use crate::label::{Label, LabelError};
use crate::origin::parse_url;
use crate::redirect::{MAX_URI_LENGTH, RedirectUriError};
use crate::time::duration_from_days;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::{Host, Url};

/// The only supported `token_endpoint_auth_method`.
pub const AUTH_METHOD: &str = "none";
/// The maximum size of a metadata document, in bytes.
pub const MAX_DOCUMENT_SIZE: usize = 16 * 1024;
/// The timeout for fetching a metadata document.
pub const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the last valid copy of a document is used while fetches fail.
pub const MAX_STALE_AGE: Duration = duration_from_days(7);
/// After a failed fetch, a shipped fallback document is used for this long before the next fetch.
pub const FALLBACK_LIFETIME: Duration = Duration::from_mins(5);

/// Top-level domains that resolve only in a private network (RFC 6761, RFC 6762, RFC 8375, and
/// common practice).
const PRIVATE_DOMAINS: [&str; 14] = [
    "arpa",
    "consul",
    "corp",
    "example",
    "home",
    "internal",
    "intranet",
    "invalid",
    "lan",
    "local",
    "localdomain",
    "localhost",
    "svc",
    "test",
];

/// The validated metadata of a client, from any source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientProfile {
    /// The name that the consent page shows.
    pub name: Option<Label>,
    /// The URIs that an authorization request can redirect to.
    pub redirect_uris: Vec<String>,
}

/// The unvalidated fields of a registration request (RFC 7591 section 2).
#[derive(Debug, Default)]
pub struct ClientRegistrationRequest {
    /// The `client_name` field.
    pub name: Option<String>,
    /// The redirect URIs to register for the client.
    pub redirect_uris: Vec<String>,
    /// The client's grant types. An empty list means `authorization_code`.
    pub grant_types: Vec<String>,
    /// The client's response types. An empty list means `code`.
    pub response_types: Vec<String>,
}

/// Why a registration request is rejected.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClientRegistrationError {
    /// `grant_types` or `response_types` omits the value that the authorization code grant needs.
    #[error("{field} must include {needed}; the device grant needs no registration")]
    MissingType {
        /// The name of the list.
        field: &'static str,
        /// The value that it must include.
        needed: &'static str,
    },
    /// `client_name` is invalid.
    #[error("client_name {0}")]
    Name(#[from] LabelError),
    /// `redirect_uris` is invalid.
    #[error(transparent)]
    Redirect(#[from] RedirectUriError),
}

/// A client id that is a canonical HTTPS URL with a public host name, so that it can be fetched.
#[derive(Clone, Debug)]
pub struct DocumentUrl(Url);

/// Why a client's metadata document, or its URL, is rejected.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClientDocumentError {
    /// The client id is not a valid [`DocumentUrl`].
    #[error(
        "a client_id that is a URL must use HTTPS on a public host name, with a path and no port, fragment or dot segment"
    )]
    Url,
    /// The document is missing, is too large or lacks a required member.
    #[error(
        "the client's metadata document is missing, over 16 KiB, or not a JSON object with client_id and redirect_uris"
    )]
    Malformed,
    /// The document's `client_id` differs from its URL.
    #[error("the client's metadata document has another client_id than its own URL")]
    WrongId,
    /// The document describes a confidential client.
    #[error(
        "the client's metadata document must allow the token_endpoint_auth_method none, and contain no secret"
    )]
    NotPublic,
    /// The document's `client_name` is invalid.
    #[error("in the client's metadata document, client_name {0}")]
    Name(#[from] LabelError),
    /// The document's `redirect_uris` is invalid.
    #[error("in the client's metadata document, {0}")]
    Redirect(#[from] RedirectUriError),
}

#[derive(Deserialize)]
struct ClientDocument {
    client_id: String,
    client_name: Option<String>,
    redirect_uris: Vec<String>,
    client_secret: Option<IgnoredAny>,
    token_endpoint_auth_method: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl DocumentUrl {
    /// Validates the client id `id`. It does not resolve the host name.
    pub fn parse(id: &str) -> Result<Self, ClientDocumentError> {
        let url = parse_url(id).map_err(|_| ClientDocumentError::Url)?;
        let domain_parts =
            if let Some(Host::Domain(name)) = url.host() { name.rsplit_once('.') } else { None };
        let is_public = domain_parts.is_some_and(|(_, top_level_domain)| {
            !top_level_domain.is_empty() && !PRIVATE_DOMAINS.contains(&top_level_domain)
        });
        // If parsing changed nothing, the URL has no dot segment and its host is in canonical form.
        let is_canonical = url.as_str() == id
            && id.len() <= MAX_URI_LENGTH
            && url.port().is_none()
            && url.path() != "/";
        if url.scheme() == "https" && is_public && is_canonical {
            Ok(Self(url))
        } else {
            Err(ClientDocumentError::Url)
        }
    }

    /// Returns the URL, which equals the client id.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Returns the host name, which identifies the client's publisher.
    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }
}

/// Returns whether a registration is part of a burst: its address has started `start_count` flows
/// in this window, which is more than a twentieth of `limit`. Such registrations are stored
/// separately, so that they cannot evict those of an address that starts few flows.
pub fn is_registration_burst(start_count: u32, limit: u32) -> bool {
    start_count > limit.div_ceil(20)
}

/// Parses the name that a client reports for itself. A blank name is treated as absent.
pub fn parse_client_name(raw_name: Option<&str>) -> Result<Option<Label>, LabelError> {
    raw_name.filter(|name| !name.trim().is_empty()).map(Label::parse).transpose()
}

/// Returns how long a fetched document is fresh: the `max-age` of `cache_control`, clamped to
/// between five minutes and one day.
pub fn parse_freshness_lifetime(cache_control: &str) -> Duration {
    let max_age = cache_control
        .split(',')
        .filter_map(|directive| directive.trim().split_once('='))
        .find(|(name, _)| name.eq_ignore_ascii_case("max-age"))
        .and_then(|(_, seconds)| seconds.trim_matches('"').parse().ok());
    Duration::from_secs(max_age.unwrap_or_default())
        .clamp(Duration::from_mins(5), duration_from_days(1))
}

impl Policy {
    /// Returns the entry of `[clients]` whose key is exactly `id`.
    pub fn get_pinned_client(&self, id: &str) -> Option<&ClientProfile> {
        self.clients.get(id)
    }

    /// Validates `request` and returns the metadata to store. Other grant types that the client
    /// lists are ignored (RFC 7591 section 3.2.1).
    pub fn register_client(
        &self,
        request: &ClientRegistrationRequest,
    ) -> Result<ClientProfile, ClientRegistrationError> {
        for (field, requested_types, needed) in [
            ("grant_types", &request.grant_types, GRANT_TYPE),
            ("response_types", &request.response_types, RESPONSE_TYPE),
        ] {
            if !requested_types.is_empty() && !requested_types.iter().any(|entry| entry == needed) {
                return Err(ClientRegistrationError::MissingType { field, needed });
            }
        }
        Ok(ClientProfile {
            redirect_uris: self.filter_redirect_uris(&request.redirect_uris)?,
            name: parse_client_name(request.name.as_deref())?,
        })
    }

    /// Returns the URL of the metadata document for the client `id`, or `None` if `id` is pinned or
    /// is not a URL.
    pub fn parse_document_url(&self, id: &str) -> Result<Option<DocumentUrl>, ClientDocumentError> {
        let is_fetched = id.contains("://") && self.get_pinned_client(id).is_none();
        is_fetched.then(|| DocumentUrl::parse(id)).transpose()
    }

    /// Validates the metadata document `text`, which was fetched from `url`.
    pub fn parse_client_document(
        &self,
        url: &DocumentUrl,
        text: &str,
    ) -> Result<ClientProfile, ClientDocumentError> {
        let text =
            Some(text.trim_start_matches('\u{FEFF}').trim()).filter(|text| text.starts_with('{'));
        let document: ClientDocument = text
            .and_then(|text| serde_json::from_str(text).ok())
            .ok_or(ClientDocumentError::Malformed)?;
        if document.client_id != url.as_str() {
            return Err(ClientDocumentError::WrongId);
        }
        let preferred = document.token_endpoint_auth_method.unwrap_or_else(|| AUTH_METHOD.into());
        let mut methods =
            document.token_endpoint_auth_methods_supported.into_iter().flatten().chain([preferred]);
        if document.client_secret.is_some() || !methods.any(|method| method == AUTH_METHOD) {
            return Err(ClientDocumentError::NotPublic);
        }
        Ok(ClientProfile {
            name: parse_client_name(document.client_name.as_deref())?,
            redirect_uris: self.filter_redirect_uris(&document.redirect_uris)?,
        })
    }
}
