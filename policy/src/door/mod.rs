//! Doors. A door is a protected path prefix, with a protocol, a backend and access rules.

pub mod a2a;
mod body;
mod capabilities;
mod field;
mod headers;
mod mcp;
mod methods;
mod names;
mod path;
mod query;
mod route;
mod upstream_query;

pub use body::{BodyError, BodyScanner, Compression};
pub use field::FieldNameError;
pub use headers::HeaderFilter;
pub use mcp::{Listing, McpRules, Requirement};
pub(crate) use methods::PatternError;
pub use methods::{
    CALL_TOOL, CANCELLED, MethodRules, ROOTS_CHANGED, is_notification, is_task_method,
};
pub use names::NameRules;
pub use path::PathError;
pub use query::{QueryError, check_query, check_query_names};
pub(crate) use route::UNCHECKED_TENANT;
pub use route::{Route, RouteMatch, Routes, Segment};
pub use upstream_query::UpstreamQuery;

use crate::budget::LimitKind;
use crate::config::Policy;
use crate::id::OrganizationId;
use crate::origin::Origin;
use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

/// The only tool of [`Builtin::Setup`].
pub const SETUP_TOOL: &str = "project_plan";

/// A compiled entry of `[doors]`.
#[derive(Clone, Debug)]
pub struct Door {
    /// The path at which the door is mounted. It starts with a slash and does not end with one.
    pub path: String,
    /// The door's protocol, with its rules.
    pub protocol: Protocol,
    /// The backend that serves authorized requests.
    pub target: Target,
    /// For [`Builtin::Docs`], the names and texts of the operator's pages, which replace Doorward's
    /// manual.
    pub pages: Vec<(String, String)>,
    /// The organizations that can use the door, or `None` for all.
    pub organizations: Option<Vec<OrganizationId>>,
}

/// The protocol of a door.
#[derive(Clone, Debug)]
pub enum Protocol {
    /// Plain HTTP, authorized by method and path.
    Http(Routes),
    /// The Model Context Protocol, authorized by tool and method.
    Mcp(McpRules),
    /// The Agent2Agent protocol, whose rules are fixed in [`a2a`].
    A2a,
}

/// The backend of a door.
#[derive(Clone, Debug)]
pub enum Target {
    /// A service that Doorward implements itself.
    Builtin(Builtin),
    /// A server to which Doorward forwards requests.
    Upstream(Upstream),
}

/// The value of a door's `builtin` key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Builtin {
    /// An MCP server that returns a project's setup plan.
    Setup,
    /// An MCP server that searches and reads documentation.
    Docs,
    /// An MCP server for a project's assets and change requests.
    Workspace,
    /// An A2A agent that evaluates policy test cases.
    PolicyEval,
}

impl Builtin {
    /// Returns the value of `builtin` that selects this service.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Docs => "docs",
            Self::Workspace => "workspace",
            Self::PolicyEval => "policy-eval",
        }
    }

    /// Returns whether this is an MCP service that implements no methods other than those of tools.
    pub const fn has_only_tools(self) -> bool {
        matches!(self, Self::Setup | Self::Workspace)
    }

    /// Returns the names of the service's MCP tools.
    pub const fn list_tools(self) -> &'static [&'static str] {
        match self {
            Self::Setup => &[SETUP_TOOL],
            Self::Docs => &["search", "read"],
            Self::Workspace => &["search", "read", "list", "changes", "stage"],
            Self::PolicyEval => &[],
        }
    }
}

/// The connection settings of a door's upstream server.
#[derive(Clone, Debug)]
pub struct Upstream {
    /// The configured URL without its query, so it is safe to log.
    pub url: Url,
    /// The query of the configured URL, which every request to the upstream carries.
    pub query: UpstreamQuery,
    /// The name of the secret that is sent as a bearer token.
    pub secret: Option<String>,
    /// Headers to add, each with the name of the secret that is its value.
    pub secret_headers: Vec<(String, String)>,
    /// The name of the platform's service binding to send requests through.
    pub binding: Option<String>,
    /// The time within which the upstream must start its response.
    pub timeout: Duration,
}

/// The requirement of a route, tool or method.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// The scope that the caller must hold.
    pub scope: String,
    /// The budget that the call is charged to.
    pub cost: LimitKind,
}

impl Door {
    /// Returns whether credentials of `organization` can use the door.
    pub fn serves_organization(&self, organization: &(impl AsRef<str> + ?Sized)) -> bool {
        let organization = organization.as_ref();
        self.organizations
            .as_ref()
            .is_none_or(|listed| listed.iter().any(|id| id.as_str() == organization))
    }

    /// Returns whether the door allows every request without a credential.
    pub fn is_anonymous(&self) -> bool {
        matches!(&self.protocol, Protocol::Mcp(mcp) if mcp.is_anonymous)
    }

    /// Returns every scope that one of the door's rules requires.
    pub fn list_required_scopes(&self) -> BTreeSet<&str> {
        let rules: Vec<&Rule> = match &self.protocol {
            Protocol::Http(routes) => routes.list_allowed_routes().map(|(_, rule)| rule).collect(),
            Protocol::Mcp(mcp) => mcp.tools.list_rules().chain(mcp.methods.list_rules()).collect(),
            Protocol::A2a => return a2a::SCOPES.into(),
        };
        rules.into_iter().map(|rule| rule.scope.as_str()).collect()
    }
}

impl Policy {
    /// Returns the door whose path is exactly `path`.
    pub fn get_door(&self, path: &str) -> Option<&Door> {
        let index = self.doors.binary_search_by(|door| door.path.as_str().cmp(path)).ok()?;
        self.doors.get(index)
    }

    /// Returns the door with the longest path that matches the request `path`, and the remainder of
    /// `path`. Only an HTTP door has subpaths, except for an A2A door's agent card.
    ///
    /// A path that matches a door only after normalization matches no door. If it fell through to a
    /// shorter door, an upstream behind both would serve it under the wrong rules.
    pub fn match_door<'a>(&self, path: &'a str) -> Option<(&Door, &'a str)> {
        let accepts_subpath = |door: &Door, rest: &str| match door.protocol {
            Protocol::Http(_) => true,
            Protocol::A2a if rest == a2a::CARD_PATH => true,
            _ => matches!(rest, "" | "/"),
        };
        let normalized_path: String =
            fold_case(&percent_decode_str(path).decode_utf8_lossy()).collect();
        let matches_normalized = |door: &&Door| {
            let (head, rest) =
                normalized_path.split_at_checked(door.path.len()).unwrap_or_default();
            head.eq_ignore_ascii_case(&door.path)
                && strip_path_prefix("", rest).is_some_and(|rest| accepts_subpath(door, rest))
        };
        let door = self
            .doors
            .iter()
            .filter(matches_normalized)
            .max_by_key(|door| (door.path.len(), path.starts_with(&door.path)))?;
        let rest =
            strip_path_prefix(&door.path, path).filter(|rest| accepts_subpath(door, rest))?;
        // `/api/admin.json` must not bypass the door `/api/admin` through a wildcard route of
        // `/api`.
        let is_missed_by_suffix = |longer: &Door| {
            let (head, tail) =
                normalized_path.split_at_checked(longer.path.len()).unwrap_or_default();
            let (suffix, remainder) = tail.split_once('/').unwrap_or((tail, ""));
            let segment = path.split('/').nth(head.matches('/').count()).unwrap_or_default();
            longer.path.len() > door.path.len()
                && head.eq_ignore_ascii_case(&longer.path)
                && matches!(longer.target, Target::Upstream(_))
                && !suffix.is_empty()
                && is_ignorable_suffix(suffix.chars(), remainder.is_empty())
                && !matches!(&door.protocol, Protocol::Http(routes) if routes.has_literal(segment))
        };
        (!normalized_path.contains('.') || !self.doors.iter().any(is_missed_by_suffix))
            .then_some((door, rest))
    }

    /// Returns whether a web page at `origin` can call an MCP door. Loopback origins are trusted,
    /// because a page that uses DNS rebinding still has the origin of its own site.
    pub fn is_trusted_origin(&self, issuer: &Origin, origin: &str) -> bool {
        Origin::parse(origin).is_ok_and(|origin| {
            origin == *issuer || origin.is_loopback() || self.agents.origins.contains(&origin)
        })
    }
}

/// Folds `text` as a case-insensitive server does. Java and .NET also treat `ſ` as `s` and `İ` as
/// `i`.
fn fold_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| match c {
        'ſ' => 's',
        'ı' | 'İ' => 'i',
        '\u{212A}' => 'k',
        c => c.to_ascii_lowercase(),
    })
}

/// Returns whether a server could drop `suffix` from the end of a path segment. Rails, Django REST
/// framework and Spring read `.json` on the last segment as a format, and Windows drops trailing
/// dots.
fn is_ignorable_suffix(mut suffix: impl Iterator<Item = char>, is_last_segment: bool) -> bool {
    match is_last_segment {
        true => matches!(suffix.next(), None | Some('.')),
        false => suffix.all(|character| matches!(character, '.' | ' ')),
    }
}

/// Returns the remainder of `path` after `base`, if `base` ends at a segment boundary of `path`.
pub fn strip_path_prefix<'a>(base: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}
