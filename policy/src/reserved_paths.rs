//! The paths that Doorward's own server handles itself. A request for one never reaches a door.
//!
//! The list is here so that the CLI can validate a configuration without linking the server. A test
//! in the server fails unless its route table has exactly these paths, and matches them alike.

use crate::door::a2a;
use crate::policy_test::POLICY_TEST_PATH;

/// The patterns of the server's routes. `{name}` matches one segment, and `{*name}` the non-empty
/// rest of the path.
pub const RESERVED_PATHS: &[&str] = &[
    "/",
    a2a::CARD_PATH,
    "/.well-known/jwks.json",
    "/.well-known/oauth-authorization-server",
    "/.well-known/oauth-protected-resource",
    "/.well-known/oauth-protected-resource/{*path}",
    "/agent/setup",
    "/agent/setup/revoke",
    "/api/admin/keys",
    "/api/admin/keys/{id}",
    "/api/admin/suspensions",
    "/api/agent-setup/poll",
    "/api/agent-setup/start",
    POLICY_TEST_PATH,
    "/api/doorward/projects/{project}/link",
    "/api/me",
    "/api/projects/{project}/workspace/assets",
    "/api/projects/{project}/workspace/assets/{asset_id}",
    "/api/projects/{project}/workspace/changes",
    "/api/projects/{project}/workspace/export",
    "/api/projects/{project}/workspace/import",
    "/api/projects/{project}/workspace/search",
    "/auth.md",
    "/auth/callback/{provider}",
    "/auth/sign-in",
    "/auth/sign-in/{provider}",
    "/auth/sign-out",
    "/auth/sign-up",
    "/console",
    "/console/account",
    "/console/organizations/new",
    "/console/{organization}",
    "/console/{organization}/audit",
    "/console/{organization}/audit.csv",
    "/console/{organization}/audit.jsonl",
    "/console/{organization}/invitations",
    "/console/{organization}/invitations/withdraw",
    "/console/{organization}/join",
    "/console/{organization}/keys",
    "/console/{organization}/keys/new",
    "/console/{organization}/keys/{credential}/revoke",
    "/console/{organization}/members",
    "/console/{organization}/members/{person}/remove",
    "/console/{organization}/members/{person}/role",
    "/console/{organization}/projects/{project}",
    "/console/{organization}/projects/{project}/delete",
    "/console/{organization}/projects/{project}/workspace",
    "/console/{organization}/projects/{project}/workspace/assets/{asset}",
    "/console/{organization}/projects/{project}/workspace/changes",
    "/console/{organization}/projects/{project}/workspace/changes/{change}",
    "/console/{organization}/projects/{project}/workspace/history",
    "/console/{organization}/projects/{project}/workspace/releases",
    "/console/{organization}/settings",
    "/health",
    "/oauth/authorize",
    "/oauth/claim",
    "/oauth/device/authorization",
    "/oauth/identity",
    "/oauth/introspect",
    "/oauth/register",
    "/oauth/revoke",
    "/oauth/token",
    "/openapi.json",
];

/// Returns whether one of [`RESERVED_PATHS`] matches `path`. One trailing slash is ignored.
pub fn is_reserved_path(path: &str) -> bool {
    let path = path.strip_suffix('/').filter(|path| !path.is_empty()).unwrap_or(path);
    RESERVED_PATHS.iter().any(|pattern| matches_pattern(pattern, path))
}

fn matches_pattern(pattern: &str, path: &str) -> bool {
    if let Some((prefix, _)) = pattern.split_once("{*") {
        return path.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty());
    }
    let mut segments = path.split('/');
    let is_prefix = pattern.split('/').all(|expected| {
        segments.next().is_some_and(|segment| {
            if expected.starts_with('{') { !segment.is_empty() } else { segment == expected }
        })
    });
    is_prefix && segments.next().is_none()
}
