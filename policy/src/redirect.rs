//! Validates the redirect URIs that a client registers, and matches requests against them.

use crate::config::Policy;
use crate::origin::{UrlError, is_loopback, is_secure, parse_url, split_authority};
use alloc::string::String;
use alloc::vec::Vec;
use url::Url;

/// The maximum number of redirect URIs of one client.
pub const MAX_URIS: usize = 20;
/// The maximum length of a redirect URI or a client id URL, in bytes.
pub const MAX_URI_LENGTH: usize = 2000;

/// Schemes that a browser handles itself, so that no application can register them.
pub(crate) const BROWSER_SCHEMES: [&str; 13] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "http",
    "https",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// Why a client's `redirect_uris` is rejected.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RedirectUriError {
    /// The list is empty or too long, or a URI is too long.
    #[error("redirect_uris must list 1 to {MAX_URIS} URIs of at most {MAX_URI_LENGTH} characters")]
    Size,
    /// This URI is unsafe for this reason.
    #[error("the redirect URI '{0}' {1}")]
    Uri(String, UrlError),
    /// Every URI has a private scheme that is not in `agents.redirect_schemes`.
    #[error(
        "no redirect URI is usable: register an HTTPS or loopback URI, or ask the operator to list \
         the private scheme in agents.redirect_schemes"
    )]
    NoneUsable,
}

/// A URI that matched one of a client's registered URIs. The server redirects to no other.
#[derive(Clone, Debug)]
pub struct MatchedRedirect(Url);

/// The recipient of a redirect, as the consent page describes it.
#[derive(Debug, PartialEq, Eq)]
pub enum RedirectDestination<'a> {
    /// A remote HTTPS site.
    Site {
        /// The site's host name or address.
        host: &'a str,
    },
    /// A program that listens on the user's own computer.
    Loopback {
        /// `localhost` or a loopback address.
        host: &'a str,
    },
    /// The application that handles a private URI scheme.
    App {
        /// An entry of `agents.redirect_schemes`.
        scheme: &'a str,
    },
}

impl Policy {
    /// Returns the distinct `uris` that can be registered. A URI with an unlisted private scheme is
    /// omitted, because clients send one together with others that work. An unsafe URI fails the
    /// whole list.
    pub fn filter_redirect_uris(&self, uris: &[String]) -> Result<Vec<String>, RedirectUriError> {
        if !(1..=MAX_URIS).contains(&uris.len())
            || uris.iter().any(|uri| uri.len() > MAX_URI_LENGTH)
        {
            return Err(RedirectUriError::Size);
        }
        let mut usable = Vec::new();
        for uri in uris {
            let url = self
                .parse_redirect_uri(uri)
                .map_err(|error| RedirectUriError::Uri(uri.clone(), error))?;
            if url.is_some() && !usable.contains(uri) {
                usable.push(uri.clone());
            }
        }
        if usable.is_empty() { Err(RedirectUriError::NoneUsable) } else { Ok(usable) }
    }

    /// Matches `requested` against `registered`. The match is exact, except for the port of a
    /// loopback host (RFC 8252 section 7.3).
    pub fn match_redirect(
        &self,
        registered: &[String],
        requested: &str,
    ) -> Option<MatchedRedirect> {
        // A port may have any number of leading zeros, so matching alone does not bound the length.
        if requested.len() > MAX_URI_LENGTH {
            return None;
        }
        let url = self.parse_redirect_uri(requested).ok()??;
        let allows_any_port = is_secure(&url) && is_loopback(&url);
        let is_match = |uri: &String| {
            uri == requested
                || (allows_any_port && split_without_port(uri) == split_without_port(requested))
        };
        registered.iter().any(is_match).then_some(MatchedRedirect(url))
    }

    /// Returns `None` for a private scheme that `agents.redirect_schemes` does not list.
    fn parse_redirect_uri(&self, uri: &str) -> Result<Option<Url>, UrlError> {
        let url = parse_url(uri)?;
        if is_secure(&url)
            || self.agents.redirect_schemes.iter().any(|scheme| scheme == url.scheme())
        {
            Ok(Some(url))
        } else if BROWSER_SCHEMES.contains(&url.scheme()) {
            Err(UrlError::Insecure)
        } else {
            Ok(None)
        }
    }
}

/// Returns the scheme, the host and the remainder of `uri`, without normalization. An empty path
/// equals `/` (RFC 3986 section 6.2.3).
fn split_without_port(uri: &str) -> Option<(&str, &str, &str)> {
    let (authority, rest) = split_authority(uri)?;
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => host,
        _ => authority,
    };
    Some((uri.split_once(':')?.0, host, rest.strip_prefix('/').unwrap_or(rest)))
}

impl MatchedRedirect {
    /// Classifies the recipient of the redirect.
    pub fn get_destination(&self) -> RedirectDestination<'_> {
        match self.0.host_str() {
            Some(host) if is_secure(&self.0) && is_loopback(&self.0) => {
                RedirectDestination::Loopback { host }
            }
            Some(host) if is_secure(&self.0) => RedirectDestination::Site { host },
            _ => RedirectDestination::App { scheme: self.0.scheme() },
        }
    }

    /// Returns whether an error can be redirected here without user interaction. Anyone can
    /// register any site, so a remote redirect requires a pinned client and a signed-in user (RFC
    /// 9700 section 4.11.2). A loopback redirect cannot lead to a phishing site.
    pub fn allows_error_redirect(&self, is_pinned: bool, is_signed_in: bool) -> bool {
        matches!(self.get_destination(), RedirectDestination::Loopback { .. })
            || (is_pinned && is_signed_in)
    }

    /// Returns the URI with `parameters` appended to its query.
    pub fn build_url<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> String {
        let mut url = self.0.clone();
        url.query_pairs_mut().extend_pairs(parameters);
        url.into()
    }
}
