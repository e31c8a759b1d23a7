//! Validates URLs that may receive a secret, and the deployment's own origin.

use alloc::string::String;
use core::fmt;
use url::{Host, Url};

/// Why a URL is rejected. Each message is a predicate that follows the name of the URL.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    /// It is not an absolute URL that all parsers read alike.
    #[error("is not an absolute URL in ASCII, without spaces, backslashes or a wildcard host")]
    Malformed,
    /// It uses neither HTTPS nor HTTP on a loopback host.
    #[error("must use HTTPS, or HTTP on a loopback host")]
    Insecure,
    /// It has a userinfo component.
    #[error("must not contain a user name or password")]
    Credentials,
    /// It has a fragment.
    #[error("must not have a fragment")]
    Fragment,
    /// It has a query where none is allowed.
    #[error("must not have a query")]
    Query,
    /// It has a path where an origin is required.
    #[error("must be an origin, with no path")]
    Path,
}

/// Parses an absolute URL. It rejects malformed input that URL parsers repair in different ways.
pub(crate) fn parse_url(text: &str) -> Result<Url, UrlError> {
    if !text.chars().all(|c| c.is_ascii_graphic() && c != '\\') {
        return Err(UrlError::Malformed);
    }
    let url = Url::parse(text).map_err(|_| UrlError::Malformed)?;
    let authority = split_authority(text).map(|(authority, _)| authority);
    if authority.is_some_and(|authority| authority.contains('@')) {
        Err(UrlError::Credentials)
    } else if url.has_host() && authority.is_none_or(|name| name.is_empty() || name.contains('*')) {
        Err(UrlError::Malformed)
    } else if url.fragment().is_some() {
        Err(UrlError::Fragment)
    } else {
        Ok(url)
    }
}

/// Returns the authority of `text` and everything after it, without normalization.
pub(crate) fn split_authority(text: &str) -> Option<(&str, &str)> {
    let rest = text.split_once(':')?.1.strip_prefix("//")?;
    rest.split_at_checked(rest.find(['/', '?', '#']).unwrap_or(rest.len()))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub(crate) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

/// Parses the base URL of a service, which must be secure and have no query.
pub(crate) fn parse_service_url(text: &str) -> Result<Url, UrlError> {
    let url = parse_url(text)?;
    if !is_secure(&url) {
        Err(UrlError::Insecure)
    } else if url.query().is_some() {
        Err(UrlError::Query)
    } else {
        Ok(url)
    }
}

/// An HTTPS or loopback origin in canonical form, without a trailing slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    text: String,
    is_loopback: bool,
}

impl Origin {
    /// Validates and normalizes `text`, which can have a trailing slash but no other path.
    pub fn parse(text: &str) -> Result<Self, UrlError> {
        let url = parse_service_url(text.trim())?;
        if url.path() != "/" {
            return Err(UrlError::Path);
        }
        Ok(Self { text: url.as_str().trim_end_matches('/').into(), is_loopback: is_loopback(&url) })
    }

    /// Returns the scheme, the host and any non-default port.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns whether the host is `localhost` or a loopback address.
    pub fn is_loopback(&self) -> bool {
        self.is_loopback
    }

    /// Returns whether the scheme is `https`.
    pub fn is_https(&self) -> bool {
        self.text.starts_with("https:")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
