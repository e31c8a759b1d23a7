//! Matches MCP tool and method names against rules.

use super::Rule;
use crate::table::Table;
use alloc::string::String;

/// Rules keyed by exact name or by prefix. A rule that denies is stored as `None`.
#[derive(Clone, Debug, Default)]
pub struct NameRules {
    exact: Table<Option<Rule>>,
    prefixes: Table<Option<Rule>>,
}

impl NameRules {
    /// Adds a name, or a prefix that ends in `*`. Returns false for any other pattern.
    pub(crate) fn insert(&mut self, pattern: &str, rule: Option<Rule>) -> bool {
        let (rules, name) = match pattern.strip_suffix('*') {
            Some(prefix) => (&mut self.prefixes, prefix),
            None => (&mut self.exact, pattern),
        };
        rules.insert(name.into(), rule);
        !pattern.is_empty() && !name.contains('*')
    }

    /// Returns the rule for `name`: an exact match, or else the longest prefix. Returns `None` if
    /// that rule denies or if nothing matches.
    pub fn find_rule(&self, name: &str) -> Option<&Rule> {
        self.find_best_match(name)?.as_ref()
    }

    /// Returns the rule for `name`, or `None` if no pattern applies. A name that matches a
    /// narrower, different rule only after normalization is denied. If it fell through to a wider
    /// rule or a default, an upstream that normalizes names would run the narrower rule's tool.
    pub(crate) fn find_best_match(&self, name: &str) -> Option<&Option<Rule>> {
        if let Some(rule) = self.exact.get(name) {
            return Some(rule);
        }
        // The prefixes of one name sort by length, so the last match is the longest.
        let best_prefix =
            self.prefixes.entries().iter().rfind(|(prefix, _)| name.starts_with(prefix));
        let (prefix, rule) = best_prefix.map_or(("", None), |(prefix, rule)| (prefix, Some(rule)));
        // An upstream could normalize any other character to anything, or drop it.
        let is_printable =
            name.trim() == name && name.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        let is_reachable = |pattern: &str| !is_printable && strip_stem(pattern, prefix).is_some();
        let misses_name = self.exact.entries().iter().any(|(other, other_rule)| {
            Some(other_rule) != rule
                && (is_reachable(other) || normalize_name(name).eq(normalize_name(other)))
        });
        let misses_prefix = self.prefixes.entries().iter().any(|(other, other_rule)| {
            Some(other_rule) != rule
                && measure_prefix(other) > measure_prefix(prefix)
                && (is_reachable(other) || matches_narrower_prefix(name, other, prefix))
        });
        if misses_name || misses_prefix { Some(&None) } else { rule }
    }

    /// Returns each pattern, with its `*` if it has one, and its rule, which is `None` if it
    /// denies.
    pub fn list_patterns(&self) -> impl Iterator<Item = (String, Option<&Rule>)> {
        [(&self.exact, ""), (&self.prefixes, "*")].into_iter().flat_map(|(rules, wildcard)| {
            rules.entries().iter().map(move |(name, rule)| (name.clone() + wildcard, rule.as_ref()))
        })
    }

    pub(crate) fn list_rules(&self) -> impl Iterator<Item = &Rule> {
        self.exact.entries().iter().chain(self.prefixes.entries()).flat_map(|(_, rule)| rule)
    }
}

fn is_separator(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric()
}

/// Returns `name` in lower case and without separators: `getSecrets` and `get-secrets` are equal.
fn normalize_name(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| !is_separator(*byte)).map(|byte| byte.to_ascii_lowercase())
}

/// Returns the normalized length of `prefix` and its count of trailing separators. Of two prefixes
/// that match one name, the one with the greater pair is narrower.
fn measure_prefix(prefix: &str) -> (usize, usize) {
    let separator_count = prefix.bytes().rev().take_while(|byte| is_separator(*byte)).count();
    (normalize_name(prefix).count(), separator_count)
}

/// Returns the bytes of `name` after the letters and digits of `prefix`, if `name` starts with
/// those in any case and with any separators between them.
fn strip_stem<'a>(name: &'a str, prefix: &str) -> Option<&'a [u8]> {
    normalize_name(prefix).try_fold(name.as_bytes(), |rest, expected| {
        let start = rest.iter().position(|byte| !is_separator(*byte))?;
        let (byte, rest) = rest.get(start..)?.split_first()?;
        (byte.to_ascii_lowercase() == expected).then_some(rest)
    })
}

/// Returns whether `name`, which starts with `wider`, normalizes to a name that starts with
/// `narrower`. A prefix that ends in a separator ends at a word boundary: `get_user_` matches
/// `get_user-id` and `get_userId`, but not `get_users`.
fn matches_narrower_prefix(name: &str, narrower: &str, wider: &str) -> bool {
    let Some(rest) = strip_stem(name, narrower) else { return false };
    let (stem_length, separator_count) = measure_prefix(narrower);
    // Between prefixes such as `get_` and `get__`, only the separator count distinguishes.
    let required = if stem_length == measure_prefix(wider).0 {
        separator_count
    } else {
        separator_count.min(1)
    };
    let is_camel_case = stem_length > 0 && rest.first().is_some_and(u8::is_ascii_uppercase);
    rest.iter().take_while(|byte| is_separator(**byte)).count() + usize::from(is_camel_case)
        >= required
}
