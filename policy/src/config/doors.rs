//! Compiles `[doors]`.

use super::error::{KeyPath, ValidationError};
use super::file::{self, DoorKind, RawOrganizations};
use super::settings::{check_range, compile_service_url, parse_setting_name};
use super::{mcp_methods, scopes, sign_in};
use crate::budget::LimitKind;
use crate::door::{
    Builtin, Door, Listing, McpRules, NameRules, Protocol, Route, Routes, Rule, SETUP_TOOL, Target,
    UNCHECKED_TENANT, Upstream, UpstreamQuery, a2a, check_query_names,
};
use crate::id::OrganizationId;
use crate::origin::parse_url;
use crate::scope::ScopeRegistry;
use crate::sign_in::SignInRules;
use crate::table::Table;
use crate::workspace::WorkspaceAction;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;
use url::Url;

const DEFAULT_TIMEOUT_SECONDS: u32 = 60;
/// Spin's own timeout for an outbound request.
const MAX_TIMEOUT_SECONDS: u32 = 600;

pub(super) fn compile_doors(
    table: Table<file::RawDoor>,
    scopes: &ScopeRegistry,
    sign_in: &SignInRules,
    is_valid_id: sign_in::IdValidator,
) -> Result<Vec<Door>, ValidationError> {
    let doors = table.into_iter().map(|(path, door)| {
        let key = KeyPath::ROOT.join("doors").join(&path);
        check_path(&key, &path)?;
        let target = compile_target(&key, &door)?;
        check_keys_apply(&key, &door)?;
        Ok(Door {
            target,
            protocol: compile_protocol(&key, &door, scopes)?,
            organizations: compile_organizations(
                &key.join("organizations"),
                &door,
                sign_in,
                is_valid_id,
            )?,
            pages: door.pages.into_iter().flatten().collect(),
            path,
        })
    });
    doors.collect()
}

fn check_path(key: &KeyPath, path: &str) -> Result<(), ValidationError> {
    let is_valid_segment = |segment: &str| {
        !matches!(segment, "" | "." | "..")
            && segment.chars().all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c))
    };
    if path.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_valid_segment)) {
        return Ok(());
    }
    let hint = r#"write one like "/api" or "/v1/tools": letters, digits and - . _ ~, with no slash at the end"#;
    Err(key.create_error("this is not a door's path", hint))
}

/// Rejects a key that would have no effect, because its author expects a protection that is not
/// applied.
fn check_keys_apply(key: &KeyPath, door: &file::RawDoor) -> Result<(), ValidationError> {
    let http = (door.kind == DoorKind::Http, r#"kind = "http""#);
    let mcp = (door.kind == DoorKind::Mcp, r#"kind = "mcp""#);
    let upstream = (door.upstream.is_some(), "an upstream");
    let docs = (door.builtin == Some(Builtin::Docs), r#"builtin = "docs""#);
    let guarded = (door.anonymous != Some(true), "anonymous = false");
    for (name, is_present, (applies, requirement)) in [
        ("routes", door.routes.is_some(), http),
        ("tools", door.tools.is_some(), mcp),
        ("methods", door.methods.is_some(), mcp),
        (
            "methods",
            door.methods.is_some(),
            (!door.builtin.is_some_and(Builtin::has_only_tools), "an upstream or the docs service"),
        ),
        ("listing", door.listing.is_some(), mcp),
        ("listing", door.listing == Some(Listing::Private), guarded),
        ("anonymous", door.anonymous == Some(true), docs),
        ("pages", door.pages.is_some(), docs),
        ("tools", door.tools.is_some(), guarded),
        ("methods", door.methods.is_some(), guarded),
        ("organizations", door.organizations.is_some(), guarded),
        ("secret", door.secret.is_some(), upstream),
        ("secret_headers", door.secret_headers.is_some(), upstream),
        ("binding", door.binding.is_some(), upstream),
        ("timeout_seconds", door.timeout_seconds.is_some(), upstream),
    ] {
        if is_present && !applies {
            return Err(key
                .join(name)
                .create_error(format!("this key is for a door with {requirement}"), "remove it"));
        }
    }
    Ok(())
}

fn compile_target(key: &KeyPath, door: &file::RawDoor) -> Result<Target, ValidationError> {
    match (door.builtin, &door.upstream) {
        (None, Some(url)) => compile_upstream(key, door, url).map(Target::Upstream),
        (Some(builtin), None) => {
            let (kind, name) = match builtin {
                Builtin::Setup | Builtin::Docs | Builtin::Workspace => (DoorKind::Mcp, "mcp"),
                Builtin::PolicyEval => (DoorKind::A2a, "a2a"),
            };
            if door.kind != kind {
                return Err(key.join("kind").create_error(
                    "kind does not match the built-in service",
                    format!("write \"{name}\""),
                ));
            }
            Ok(Target::Builtin(builtin))
        }
        (Some(_), Some(_)) => Err(key
            .join("builtin")
            .create_error("the door also has an upstream", "keep only one of the two")),
        (None, None) => Err(key
            .join("upstream")
            .create_error("the door sets neither upstream nor builtin", "set upstream or builtin")),
    }
}

fn compile_upstream(
    key: &KeyPath,
    door: &file::RawDoor,
    url: &str,
) -> Result<Upstream, ValidationError> {
    let parse_optional_name = |name: &str, value: &Option<String>| {
        value.clone().map(|name_text| parse_setting_name(&key.join(name), name_text)).transpose()
    };
    let secret_headers =
        door.secret_headers.iter().flat_map(Table::entries).map(|(header, secret)| {
            let key = key.join("secret_headers").join(header);
            let header = header.to_ascii_lowercase();
            if header.is_empty()
                || !header.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            {
                return Err(
                    key.create_error("this is not a header name", "use letters, digits and dashes")
                );
            }
            if header.starts_with("doorward-")
                || (header == "authorization" && door.secret.is_some())
            {
                return Err(key.create_error("Doorward sets this header itself", "remove it"));
            }
            Ok((header, parse_setting_name(&key, secret.clone())?))
        });
    let seconds = door.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    let (url, query) = parse_upstream_url(&key.join("upstream"), url)?;
    Ok(Upstream {
        url,
        query,
        secret: parse_optional_name("secret", &door.secret)?,
        secret_headers: secret_headers.collect::<Result<_, _>>()?,
        binding: parse_optional_name("binding", &door.binding)?,
        timeout: Duration::from_secs(
            check_range(&key.join("timeout_seconds"), seconds, 1, MAX_TIMEOUT_SECONDS)?.into(),
        ),
    })
}

/// Returns the URL without its query, and the query. No error quotes `text`, which may hold a
/// secret.
fn parse_upstream_url(key: &KeyPath, text: &str) -> Result<(Url, UpstreamQuery), ValidationError> {
    let text = text.trim();
    let url = compile_service_url(key, text.split('?').next().unwrap_or_default())?;
    let full_url = parse_url(text).map_err(|error| {
        key.create_error(format!("the URL {error}"), "percent-encode its query")
    })?;
    let query = full_url.query().unwrap_or_default();
    check_query_names(query, &UpstreamQuery::default())
        .map_err(|error| key.create_error(error, "remove that parameter"))?;
    Ok((url, UpstreamQuery::new(query)))
}

fn compile_organizations(
    key: &KeyPath,
    door: &file::RawDoor,
    sign_in: &SignInRules,
    is_valid_id: sign_in::IdValidator,
) -> Result<Option<Vec<OrganizationId>>, ValidationError> {
    let hint = r#"write a list of organization ids, or "any" if the upstream isolates organizations itself"#;
    match &door.organizations {
        Some(RawOrganizations::Ids(ids)) if ids.iter().any(|id| id == "any") => Err(key
            .create_error(
                r#"in a list, "any" would be the id of one organization"#,
                r#"write "any" without brackets, or list only ids"#,
            )),
        Some(RawOrganizations::Ids(ids)) => key
            .parse_entries(ids, |key, id| sign_in::parse_organization_id(key, id, is_valid_id))
            .map(Some),
        Some(RawOrganizations::Keyword(word)) if word == "any" => Ok(None),
        Some(RawOrganizations::Keyword(word)) => {
            Err(key.create_error(format!("\"{word}\" is not a list"), hint))
        }
        None if door.upstream.is_some() && sign_in.has_wildcard_creator() => Err(key.create_error(
            "sign_in.founders contains a domain or \"*\", so any matching user could create an \
             organization and reach this upstream",
            hint,
        )),
        None => Ok(None),
    }
}

fn compile_protocol(
    key: &KeyPath,
    door: &file::RawDoor,
    scopes: &ScopeRegistry,
) -> Result<Protocol, ValidationError> {
    Ok(match door.kind {
        DoorKind::Http => {
            Protocol::Http(compile_routes(&key.join("routes"), &door.routes, scopes)?)
        }
        DoorKind::Mcp => {
            let tools = compile_tool_rules(&key.join("tools"), &door.tools, scopes)?;
            if door.builtin == Some(Builtin::Setup)
                && door.tools.is_some()
                && tools.find_best_match(SETUP_TOOL).is_none()
            {
                return Err(key.join("tools").create_error(
                    "no rule matches the only tool of this service",
                    format!("write tools.{SETUP_TOOL}"),
                ));
            }
            if door.builtin == Some(Builtin::Workspace) && tools.find_rule("stage").is_some() {
                check_scopes_defined(
                    &key.join("builtin"),
                    "a workspace door",
                    WorkspaceAction::ALL.map(WorkspaceAction::required_scope),
                    scopes,
                )?;
            }
            Protocol::Mcp(McpRules {
                listing: door.listing.unwrap_or_default(),
                is_anonymous: door.anonymous.unwrap_or_default(),
                methods: mcp_methods::compile_method_rules(
                    &key.join("methods"),
                    &door.methods,
                    scopes,
                )?,
                tools,
            })
        }
        DoorKind::A2a => {
            check_scopes_defined(&key.join("kind"), "an A2A door", a2a::SCOPES, scopes)?;
            Protocol::A2a
        }
    })
}

/// Checks that the policy defines the two scopes that a built-in rule of `door` uses.
fn check_scopes_defined(
    key: &KeyPath,
    door: &str,
    required_scopes: [&str; 2],
    scopes: &ScopeRegistry,
) -> Result<(), ValidationError> {
    let Some(scope) = required_scopes.iter().find(|scope| scopes.find_index(scope).is_none())
    else {
        return Ok(());
    };
    let [first, second] = required_scopes;
    Err(key.create_error(
        format!("{door} needs the scope \"{scope}\""),
        format!("define \"{first}\" and \"{second}\" in [scopes]"),
    ))
}

fn compile_routes(
    key: &KeyPath,
    table: &Option<Table<file::RawRule>>,
    scopes: &ScopeRegistry,
) -> Result<Routes, ValidationError> {
    let mut routes = Routes::default();
    for (text, raw_rule) in table.iter().flat_map(Table::entries) {
        let key = key.join(text);
        let route = Route::parse(text).map_err(|problem| match problem {
            UNCHECKED_TENANT => key.create_error(
                problem,
                "use that name, or one like {other_project} to skip the check",
            ),
            _ => key.create_error(problem, r#"write it like "GET /files/{id}""#),
        })?;
        let cost =
            if matches!(route.method, "GET" | "HEAD") { LimitKind::Read } else { LimitKind::Write };
        if !routes.insert(route, compile_rule(&key, raw_rule, cost, scopes)?) {
            return Err(key.create_error(
                "another route matches the same requests",
                "keep only one of the two",
            ));
        }
    }
    Ok(routes)
}

fn compile_tool_rules(
    key: &KeyPath,
    table: &Option<Table<file::RawRule>>,
    scopes: &ScopeRegistry,
) -> Result<NameRules, ValidationError> {
    let mut rules = NameRules::default();
    for (pattern, raw_rule) in table.iter().flat_map(Table::entries) {
        let key = key.join(pattern);
        if pattern.trim() != pattern
            || pattern.contains(|c: char| c.is_control() || "?[]{}|^\\".contains(c))
        {
            return Err(key.create_error(
                "the name has leading or trailing whitespace, a control character or pattern syntax other than *",
                r#"write one rule for each name, or a prefix with one * at its end, like "get_*""#,
            ));
        }
        if !rules.insert(pattern, compile_rule(&key, raw_rule, LimitKind::Write, scopes)?) {
            return Err(key.create_error(
                "this is not a name or a prefix",
                r#"write a name, or a prefix with one * at its end, like "get_*""#,
            ));
        }
    }
    Ok(rules)
}

/// Compiles one route, tool or method rule. Returns `None` if it denies.
pub(super) fn compile_rule(
    key: &KeyPath,
    raw_rule: &file::RawRule,
    default_cost: LimitKind,
    scopes: &ScopeRegistry,
) -> Result<Option<Rule>, ValidationError> {
    match raw_rule {
        file::RawRule { deny: true, scope: None, cost: None } => Ok(None),
        file::RawRule { deny: true, .. } => Err(key.create_error(
            "a rule that denies has no scope or cost",
            "remove those, or remove deny",
        )),
        file::RawRule { scope: None, .. } => Err(
            key.create_error("the rule names no scope", r#"add scope = "<scope>", or deny = true"#)
        ),
        file::RawRule { scope: Some(scope), cost, .. } => {
            scopes::check_scope_defined(&key.join("scope"), scope, scopes)?;
            Ok(Some(Rule { scope: scope.clone(), cost: cost.unwrap_or(default_cost) }))
        }
    }
}
