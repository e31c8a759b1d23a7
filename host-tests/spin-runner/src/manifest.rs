//! Parses the subset of `spin.toml` that Doorward uses. Any other key is an error.

use http::Uri;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::path::PathBuf;
use wasmtime::{Result, bail, format_err};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    spin_manifest_version: u8,
    #[serde(rename = "application")]
    _application: IgnoredAny,
    #[serde(default)]
    variables: BTreeMap<String, Variable>,
    trigger: BTreeMap<String, [Trigger; 1]>,
    component: BTreeMap<String, App>,
}

#[derive(Deserialize)]
struct Variable {
    default: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Trigger {
    route: String,
    component: String,
}

/// The component's manifest entry, with its variables resolved.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct App {
    pub source: PathBuf,
    #[serde(rename = "build")]
    _build: Option<IgnoredAny>,
    #[serde(default)]
    pub files: Vec<PathBuf>,
    #[serde(default)]
    pub sqlite_databases: Vec<String>,
    #[serde(default)]
    pub key_value_stores: Vec<String>,
    #[serde(default)]
    allowed_outbound_hosts: Vec<String>,
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
}

impl App {
    /// Parses the manifest `text`, and resolves each variable from `SPIN_VARIABLE_*` in
    /// `environment` or from its default.
    pub fn parse(text: &str, environment: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut manifest: Manifest = toml::from_str(text)?;
        let (2, Some([trigger])) = (manifest.spin_manifest_version, manifest.trigger.get("http"))
        else {
            bail!("the manifest must be version 2, with one HTTP trigger");
        };
        let Some(mut app) =
            manifest.component.remove(&trigger.component).filter(|_| trigger.route == "/...")
        else {
            bail!("the trigger must route /... to a component");
        };
        for template in app.variables.values_mut() {
            let name = template.trim_matches(['{', '}', ' ']);
            let variable = manifest
                .variables
                .get(name)
                .ok_or_else(|| format_err!("the variable {name} is not declared"))?;
            let value = environment(&format!("SPIN_VARIABLE_{}", name.to_ascii_uppercase()))
                .or(variable.default.clone());
            *template = value.ok_or_else(|| format_err!("the variable {name} is required"))?;
        }
        Ok(app)
    }

    /// Returns whether an entry of `allowed_outbound_hosts` matches `uri`. An entry is
    /// `scheme://host:port`, where each part may be `*` and the port defaults to the scheme's.
    pub fn allows_outbound_uri(&self, uri: &Uri) -> bool {
        let default_port = |scheme| if scheme == "https" { "443" } else { "80" };
        let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
        let port = uri.port().map_or(default_port(scheme).into(), |port| port.to_string());
        self.allowed_outbound_hosts.iter().filter_map(|entry| entry.split_once("://")).any(
            |(allowed_scheme, rest)| {
                let (allowed_host, allowed_port) =
                    rest.rsplit_once(':').unwrap_or((rest, default_port(allowed_scheme)));
                [(allowed_scheme, scheme), (allowed_host, host), (allowed_port, &port)]
                    .iter()
                    .all(|(allowed, part)| *allowed == "*" || allowed == part)
            },
        )
    }
}
