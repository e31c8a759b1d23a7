//! Compiles the top-level keys, `[agents]`, `[limits]`, `[clients]` and `[resources]`.

use super::error::{KeyPath, ValidationError};
use super::file::{self, Limits};
use super::{AgentSettings, Policy, scopes};
use crate::client::ClientProfile;
use crate::id::ClientId;
use crate::label::Label;
use crate::origin::{Origin, parse_service_url};
use crate::redirect::BROWSER_SCHEMES;
use crate::resource::ListedResource;
use crate::scope::ScopeRegistry;
use crate::table::Table;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use url::Url;

pub(super) fn compile_name(name: Option<String>) -> Result<Label, ValidationError> {
    Label::parse(name.as_deref().unwrap_or("Doorward")).map_err(|error| {
        KeyPath::ROOT
            .join("name")
            .create_error(format!("the name {error}"), "write the service's display name")
    })
}

pub(super) fn compile_issuer(issuer: Option<String>) -> Result<Option<Origin>, ValidationError> {
    issuer.map(|text| parse_origin(&KeyPath::ROOT.join("issuer"), &text)).transpose()
}

fn parse_origin(key: &KeyPath, text: &str) -> Result<Origin, ValidationError> {
    Origin::parse(text).map_err(|error| {
        key.create_error(format!("the URL {error}"), r#"write it like "https://example.com""#)
    })
}

pub(super) fn compile_agents(
    raw: file::RawAgents,
    scopes: &ScopeRegistry,
) -> Result<AgentSettings, ValidationError> {
    let section = KeyPath::ROOT.join("agents");
    let key = section.join("default_scopes");
    let default_scopes = scopes::compile_scope_list(&key, &raw.default_scopes, scopes)?;
    // Only an admin scope can imply an admin scope, so the listed names are enough to check.
    key.parse_entries(&raw.default_scopes, |key, name| {
        if scopes.contains_scope(scopes.admin(), name) {
            return Err(key.create_error(format!("\"{name}\" is an admin scope"), "remove it"));
        }
        Ok(())
    })?;
    let client_ids = raw.client_ids.unwrap_or_else(|| ["doorward-agent".into()].into());
    Ok(AgentSettings {
        client_ids: section.join("client_ids").parse_entries(&client_ids, parse_client_id)?,
        default_scopes,
        redirect_schemes: section
            .join("redirect_schemes")
            .parse_entries(&raw.redirect_schemes, parse_scheme)?,
        origins: section.join("origins").parse_entries(&raw.origins, parse_origin)?,
    })
}

fn parse_client_id(key: &KeyPath, id: &str) -> Result<ClientId, ValidationError> {
    if !(1..=Label::MAX_CHARS).contains(&id.len()) || !id.chars().all(|c| c.is_ascii_graphic()) {
        let hint = format!("use 1 to {} ASCII characters, without spaces", Label::MAX_CHARS);
        return Err(key.create_error(format!("\"{id}\" is not a client id"), hint));
    }
    Ok(ClientId::new(id))
}

fn parse_scheme(key: &KeyPath, text: &str) -> Result<String, ValidationError> {
    let scheme = text.to_ascii_lowercase();
    let is_well_formed = Url::parse(&format!("{scheme}:x")).is_ok_and(|url| url.scheme() == scheme);
    if !is_well_formed || BROWSER_SCHEMES.contains(&scheme.as_str()) {
        let hint =
            r#"write the name of an application's own scheme, such as "cursor", without ://"#;
        return Err(key.create_error(format!("\"{text}\" is not a private URI scheme"), hint));
    }
    Ok(scheme)
}

pub(super) fn compile_clients(
    table: Table<file::RawClient>,
    policy: &Policy,
) -> Result<Table<ClientProfile>, ValidationError> {
    let mut clients = Table::default();
    for (id, client) in table {
        let key = KeyPath::ROOT.join("clients").join(&id);
        let name = Label::parse(&client.name)
            .map_err(|error| key.join("name").create_error(error, "write the client's name"))?;
        let redirect_uris = policy.filter_redirect_uris(&client.redirect_uris);
        let redirect_uris = redirect_uris.map_err(|error| {
            key.join("redirect_uris").create_error(error, "list the URIs that the client uses")
        })?;
        key.join("redirect_uris").parse_entries(&client.redirect_uris, |key, uri| {
            redirect_uris.iter().any(|usable| usable == uri).then_some(()).ok_or_else(|| {
                key.create_error(
                    format!("the scheme of \"{uri}\" is not allowed, so it never matches"),
                    "add the scheme to agents.redirect_schemes, or remove the URI",
                )
            })
        })?;
        clients.insert(id, ClientProfile { name: Some(name), redirect_uris });
    }
    Ok(clients)
}

pub(super) fn limits(limits: Limits) -> Result<Limits, ValidationError> {
    let section = KeyPath::ROOT.join("limits");
    for (name, value, min, max) in [
        ("reads_per_minute", limits.reads_per_minute, 1, u32::MAX),
        // Zero makes a deployment read-only.
        ("writes_per_minute", limits.writes_per_minute, 0, u32::MAX),
        ("starts_per_minute", limits.starts_per_minute, 1, u32::MAX),
        ("anonymous_reads_per_minute", limits.anonymous_reads_per_minute, 1, u32::MAX),
        ("lease_ms", limits.lease_ms, 0, 10_000),
        ("credential_days", limits.credential_days, 1, crate::credential::MAX_DAYS),
    ] {
        check_range(&section.join(name), value, min, max)?;
    }
    Ok(limits)
}

pub(super) fn check_range(
    key: &KeyPath,
    value: u32,
    min: u32,
    max: u32,
) -> Result<u32, ValidationError> {
    if (min..=max).contains(&value) {
        return Ok(value);
    }
    Err(key.create_error(
        format!("{value} is out of range"),
        format!("write a number from {min} to {max}"),
    ))
}

pub(super) fn compile_resources(
    table: Table<file::RawResource>,
    scopes: &ScopeRegistry,
) -> Result<Vec<ListedResource>, ValidationError> {
    let mut resources: Vec<ListedResource> = Vec::new();
    for (raw_url, resource) in table {
        let key = KeyPath::ROOT.join("resources").join(&raw_url);
        let url: String =
            compile_service_url(&key, &raw_url)?.as_str().trim_end_matches('/').into();
        if resources.iter().any(|other| other.url == url) {
            return Err(
                key.create_error("another entry has the same URL", "keep only one of the two")
            );
        }
        resources.push(ListedResource {
            url,
            scopes: scopes::compile_scope_list(&key.join("scopes"), &resource.scopes, scopes)?,
            secret: parse_setting_name(&key.join("secret"), resource.secret)?,
        });
    }
    Ok(resources)
}

pub(super) fn compile_service_url(key: &KeyPath, text: &str) -> Result<Url, ValidationError> {
    parse_service_url(text.trim()).map_err(|error| {
        key.create_error(
            format!("the URL {error}"),
            r#"write it like "https://api.example.com/v1""#,
        )
    })
}

/// Validates the name of a secret or a binding. An invalid name is never quoted, because it may be
/// the secret itself.
pub(super) fn parse_setting_name(key: &KeyPath, name: String) -> Result<String, ValidationError> {
    let is_valid_character = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    if !name.starts_with(|c: char| c.is_ascii_uppercase()) || !name.chars().all(is_valid_character)
    {
        let hint = "write a name in capitals, such as API_UPSTREAM_TOKEN, and keep the value out of this file";
        return Err(key.create_error("this is not the name of a setting", hint));
    }
    if is_own_setting(&name) {
        return Err(key.create_error(
            format!("{name} is one of Doorward's own settings, which must not be sent to another service"),
            "make a secret or a binding for this purpose, under another name",
        ));
    }
    Ok(name)
}

/// Returns whether Doorward itself reads the setting or binding `name`, on any host or in its CLI.
fn is_own_setting(name: &str) -> bool {
    const BINDINGS: [&str; 2] = ["CELLS", "CACHE"];
    const PROVIDER_PREFIXES: [&str; 3] = ["GITHUB_", "GOOGLE_", "OIDC_"];
    const NAMES: [&str; 8] = [
        "SECRET",
        "OPERATOR_SECRET",
        "ISSUER",
        "LOCAL_SIGN_IN",
        "CLIENT_ADDRESS_HEADER",
        "DNS_RESOLVER",
        "API_KEY",
        "URL",
    ];
    BINDINGS.contains(&name)
        || name.strip_prefix("DOORWARD_").is_some_and(|name| {
            NAMES.contains(&name) || PROVIDER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        })
}
