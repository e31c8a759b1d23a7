//! Rewrites the URLs in an upstream's response headers. They would otherwise disclose its private
//! address, and a client that followed one would send its token there.

use doorward_policy::door::{UpstreamQuery, strip_path_prefix};
use http::header::{CONTENT_LOCATION, LINK, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue};
use url::{Position, Url};

const URL_HEADERS: [HeaderName; 3] = [LOCATION, CONTENT_LOCATION, LINK];

/// Returns whether `headers` has anything for a [`UrlRewriter`] to rewrite.
pub fn has_url_header(headers: &HeaderMap) -> bool {
    URL_HEADERS.iter().any(|name| headers.contains_key(name))
}

/// Maps the URLs in one response from the upstream to the door. `upstream_url` and `door_url` have
/// no trailing slash.
pub struct UrlRewriter<'a> {
    pub upstream_url: &'a str,
    pub request_url: &'a str,
    pub door_url: &'a str,
    /// The query of the door's `upstream` setting, which no rewritten URL may disclose.
    pub query: &'a UpstreamQuery,
}

impl UrlRewriter<'_> {
    /// Rewrites `Location`, `Content-Location` and `Link`. A value is removed if it refers to a
    /// path of the upstream that the door does not expose.
    pub fn rewrite_headers(&self, headers: &mut HeaderMap) {
        for name in URL_HEADERS {
            let rewrite_value = |value: &HeaderValue| {
                let text = str::from_utf8(value.as_bytes()).ok()?;
                let rewritten =
                    if name == LINK { self.rewrite_links(text) } else { self.rewrite_url(text) };
                HeaderValue::from_bytes(rewritten?.as_bytes()).ok()
            };
            let values: Vec<HeaderValue> =
                headers.get_all(&name).iter().filter_map(rewrite_value).collect();
            headers.remove(&name);
            headers.extend(values.into_iter().map(|value| (name.clone(), value)));
        }
    }

    /// Rewrites each link of a `Link` value (RFC 8288 section 3), and keeps its parameters as written.
    ///
    /// The `Link` parsers on crates.io normalize the parameters, and reject a whole value for one
    /// malformed link or misparse its quoted strings. So the value is only split here, not parsed.
    fn rewrite_links(&self, mut text: &str) -> Option<String> {
        let mut links = Vec::new();
        while let Some((target, rest)) = split_unquoted(text, &['<'])
            .and_then(|(_, link)| link.strip_prefix('<')?.split_once('>'))
            && let Some((parameters, rest)) = split_unquoted(rest, &[',', '<'])
        {
            let link = self.rewrite_url(target).zip(self.rewrite_parameters(parameters));
            links.extend(link.map(|(url, parameters)| format!("<{url}>{}", parameters.trim_end())));
            text = rest;
        }
        (!links.is_empty()).then(|| links.join(", "))
    }

    /// Rewrites the URL in an `anchor` parameter, and removes a parameter that discloses the door's
    /// query.
    fn rewrite_parameters(&self, mut text: &str) -> Option<String> {
        let mut parameters = Vec::new();
        loop {
            let (parameter, rest) = split_unquoted(text, &[';'])?;
            let anchor = parameter
                .split_once('=')
                .filter(|(name, _)| name.trim().eq_ignore_ascii_case("anchor"));
            parameters.extend(
                match anchor.map(|(name, value)| (name, value.trim().trim_matches('"'))) {
                    Some((name, url)) if !url.starts_with('#') => {
                        let url = self.rewrite_url(url)?.replace('"', "%22").replace('\\', "%5C");
                        Some(format!("{name}=\"{url}\""))
                    }
                    _ => (!self.query.is_disclosed_by(parameter)).then(|| parameter.to_owned()),
                },
            );
            let Some(rest) = rest.strip_prefix(';') else { return Some(parameters.join(";")) };
            text = rest;
        }
    }

    fn rewrite_url(&self, text: &str) -> Option<String> {
        let request_url = Url::parse(self.request_url).ok()?;
        let mut target = request_url.join(text).ok()?;
        let is_upstream = target.origin() == request_url.origin();
        if let Some(query) = target.query().filter(|_| !self.query.is_empty()) {
            // The door adds its own parameters again when the caller follows the URL.
            let filtered_query = match is_upstream {
                true => self.query.remove_reserved(query),
                false => self.query.remove_copies(query),
            };
            target.set_query(
                Some(filtered_query.as_str()).filter(|filtered_query| !filtered_query.is_empty()),
            );
        }
        if self.query.is_disclosed_by(target.as_str()) {
            return None;
        }
        if !is_upstream {
            return Some(target.into());
        }
        let relative_path = strip_path_prefix(self.upstream_url, &target[..Position::AfterPath])?;
        Some(format!("{}{relative_path}{}", self.door_url, &target[Position::AfterPath..]))
    }
}

/// Splits `text` before the first of `delimiters` outside a quoted string, or else at its end.
/// Returns `None` if a quoted string is not closed.
fn split_unquoted<'a>(text: &'a str, delimiters: &[char]) -> Option<(&'a str, &'a str)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (index, character) in text.char_indices() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = is_quoted,
            '"' => is_quoted = !is_quoted,
            _ if !is_quoted && delimiters.contains(&character) => {
                return text.split_at_checked(index);
            }
            _ => {}
        }
    }
    (!is_quoted).then_some((text, ""))
}
