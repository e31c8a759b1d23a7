//! The checks that apply only to Doorward's own server, and not to the embeddable module.

use super::error::{ConfigError, KeyPath, ValidationError};
use super::{Policy, parse_toml, reachability};
use crate::door::Target;
use crate::id::OrganizationId;
use crate::reserved_paths::is_reserved_path;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;

/// The longest header name that the server's HTTP library can represent.
const MAX_HEADER_NAME_BYTES: usize = u16::MAX as usize;

impl Policy {
    /// Compiles `text` for Doorward's own server. Besides the errors of [`Policy::from_toml`], it
    /// rejects what that server could never apply:
    ///
    /// - an organization id in another format, such as the organization's name, which would
    ///   silently match no organization;
    /// - an MCP or A2A door at a reserved path;
    /// - a rule for a tool that a built-in service lacks;
    /// - a secret that cannot be sent in its header, or that two resources share.
    pub fn from_server_toml(text: &str) -> Result<Self, ConfigError> {
        let policy = Self::load_config(text, OrganizationId::has_server_format)?;
        let result = reachability::check_paths(&policy, &is_reserved_path)
            .and_then(|()| reachability::check_builtin_tools(&policy))
            .and_then(|()| check_secret_header_names(&policy))
            .and_then(|()| check_distinct_resource_secrets(&policy));
        match result {
            Ok(()) => Ok(policy),
            Err(error) => Err(error.into_config_error(text, &parse_toml(text)?)),
        }
    }

    /// Returns the name of each secret that a door or a listed resource refers to. A name that
    /// several doors use is repeated.
    pub fn list_secret_names(&self) -> impl Iterator<Item = &str> {
        let upstreams = self.doors().iter().filter_map(|door| match &door.target {
            Target::Upstream(upstream) => Some(upstream),
            Target::Builtin(_) => None,
        });
        let door_secrets = upstreams.flat_map(|upstream| {
            upstream.secret.iter().chain(upstream.secret_headers.iter().map(|(_, name)| name))
        });
        let resource_secrets = self.resources.iter().map(|resource| &resource.secret);
        door_secrets.chain(resource_secrets).map(String::as_str)
    }
}

fn check_secret_header_names(policy: &Policy) -> Result<(), ValidationError> {
    for door in policy.doors() {
        if let Target::Upstream(upstream) = &door.target
            && upstream.secret_headers.iter().any(|(name, _)| name.len() > MAX_HEADER_NAME_BYTES)
        {
            let key = KeyPath::ROOT.join("doors").join(&door.path).join("secret_headers");
            let message = format!("a header name is longer than {MAX_HEADER_NAME_BYTES} bytes");
            return Err(key.create_error(message, "shorten it"));
        }
    }
    Ok(())
}

/// The introspection endpoint identifies a resource by its secret alone.
fn check_distinct_resource_secrets(policy: &Policy) -> Result<(), ValidationError> {
    let mut urls_by_secret = BTreeMap::new();
    for resource in &policy.resources {
        if let Some(other_url) = urls_by_secret.insert(&resource.secret, &resource.url) {
            let key = KeyPath::ROOT.join("resources").join(&resource.url).join("secret");
            return Err(key.create_error(
                format!("{} must differ from the secret of {other_url}", resource.secret),
                "create a separate secret for each resource",
            ));
        }
    }
    Ok(())
}
