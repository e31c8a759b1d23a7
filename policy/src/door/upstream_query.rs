//! The query of a door's `upstream` URL. Every request to the upstream carries it, a caller cannot
//! override it, and it may hold a secret.

use super::field::trim_name;
use super::query::parse_fields;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use percent_encoding::percent_decode_str;

/// A shorter value, as in `v=2`, is no secret, and occurs in unrelated text by chance.
const MIN_SECRET_LENGTH: usize = 8;
/// A value of this length is taken for a key, as is one whose name has one of [`KEY_NAME_PARTS`].
const MIN_KEY_LENGTH: usize = 20;
const KEY_NAME_PARTS: [&str; 7] = ["auth", "code", "key", "pass", "secret", "sig", "token"];
const REDACTED: &str = "[redacted]";

/// A percent-encoded query without its `?`. It is empty if the URL has none.
#[derive(Clone, Default)]
pub struct UpstreamQuery(String);

impl fmt::Debug for UpstreamQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_empty() { "" } else { REDACTED })
    }
}

impl UpstreamQuery {
    pub(crate) fn new(query: &str) -> Self {
        Self(query.into())
    }

    /// Returns whether the upstream's URL has no query.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns `url` with this query first, followed by those of its own parameters that do not
    /// conflict with it. `url` has no fragment. The result may hold a secret.
    pub fn add_to_url(&self, url: &str) -> String {
        if self.is_empty() {
            return url.into();
        }
        let (base, url_query) = url.split_once('?').unwrap_or((url, ""));
        match self.remove_reserved(url_query).as_str() {
            "" => format!("{base}?{}", self.0),
            remaining => format!("{base}?{}&{remaining}", self.0),
        }
    }

    /// Returns `query` without the parameters whose names conflict with this query's.
    pub fn remove_reserved(&self, query: &str) -> String {
        remove_pairs(query, |name, _| self.reserves_name(name.as_bytes()))
    }

    /// Returns `query` without the parameters that repeat a name of this query with its value.
    pub fn remove_copies(&self, query: &str) -> String {
        remove_pairs(query, |name, value| {
            parse_fields(&self.0)
                .any(|(own_name, own_value)| own_name == name && own_value == value)
        })
    }

    /// Returns whether `url` contains one of this query's secret parameters, even inside another
    /// parameter.
    pub fn is_disclosed_by(&self, url: &str) -> bool {
        let decode = |text: &str| {
            let once = percent_decode_str(text).decode_utf8_lossy();
            percent_decode_str(&once).decode_utf8_lossy().replace('+', " ")
        };
        self.list_secrets().any(|(pair, value)| {
            // A date or a tenant's name may occur in a URL for other reasons, and a key may not.
            let lowercase_name = pair.strip_suffix(value).unwrap_or_default().to_ascii_lowercase();
            let is_key = value.len() >= MIN_KEY_LENGTH
                || KEY_NAME_PARTS.iter().any(|part| lowercase_name.contains(part));
            decode(url).contains(&decode(if is_key { value } else { pair }))
        })
    }

    /// Returns `text` with this query's secret values replaced, for a log line or an error message.
    pub fn redact_text(&self, text: &str) -> String {
        if self.is_empty() {
            return text.into();
        }
        let text = text.replace(&format!("?{}", self.0), &format!("?{REDACTED}"));
        self.list_secrets().fold(text, |text, (_, value)| {
            let decoded = percent_decode_str(value).decode_utf8_lossy();
            let encoded: String =
                url::form_urlencoded::byte_serialize(decoded.as_bytes()).collect();
            text.replace(value, REDACTED).replace(&*decoded, REDACTED).replace(&encoded, REDACTED)
        })
    }

    /// Returns each pair whose value is long enough to be a secret, and that value. A pair without
    /// `=` is its own value.
    fn list_secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.0.split('&');
        let pairs = pairs.map(|pair| (pair, pair.split_once('=').map_or(pair, |(_, value)| value)));
        pairs.filter(|(_, value)| value.len() >= MIN_SECRET_LENGTH)
    }

    /// Returns whether an upstream could read a parameter with the decoded `name` as one of this
    /// query's.
    pub(super) fn reserves_name(&self, name: &[u8]) -> bool {
        parse_fields(&self.0).any(|(reserved_name, _)| {
            are_conflicting(trim_name(reserved_name.as_bytes()), trim_name(name))
        })
    }
}

fn remove_pairs(query: &str, is_removed: impl Fn(&str, &str) -> bool) -> String {
    let is_kept = |pair: &&str| !parse_fields(pair).any(|(name, value)| is_removed(&name, &value));
    query.split('&').filter(is_kept).collect::<Vec<_>>().join("&")
}

/// Names conflict if they differ only in case and punctuation, or if one is nested in the other, as
/// `filter[tenant]` is in `filter`.
fn are_conflicting(first: &[u8], second: &[u8]) -> bool {
    fn split_keys(name: &[u8]) -> impl Iterator<Item = &[u8]> {
        name.split(|byte| b"[]".contains(byte)).filter(|key| !key.is_empty())
    }
    let normalize_byte = |byte: &u8| match byte.is_ascii() && !byte.is_ascii_alphanumeric() {
        true => b'_',
        false => byte.to_ascii_lowercase(),
    };
    let are_equal =
        |a: &[u8], b: &[u8]| a.iter().map(normalize_byte).eq(b.iter().map(normalize_byte));
    !first.is_empty()
        && !second.is_empty()
        && (are_equal(first, second)
            || split_keys(first).zip(split_keys(second)).all(|(a, b)| are_equal(a, b)))
}
