//! Validates `doorward.toml` and compiles it into a [`Policy`]. `file` defines its keys, and each
//! other submodule compiles or checks one part.

mod digest;
mod doors;
mod error;
mod file;
mod mcp_methods;
mod nesting;
mod reachability;
mod roles;
mod scopes;
mod secrets;
mod server;
mod settings;
mod sign_in;
mod undefined;

pub use digest::compute_digest;
pub use error::{ConfigError, KeyPath, ValidationError};
pub use file::{Limits, LogSettings};
pub use undefined::UndefinedNames;

use crate::client::ClientProfile;
use crate::door::Door;
use crate::id::ClientId;
use crate::label::Label;
use crate::name_index::NameIndex;
use crate::origin::Origin;
use crate::resource::ListedResource;
use crate::role::Role;
use crate::scope::{ScopeRegistry, ScopeSet};
use crate::sign_in::SignInRules;
use crate::strict_de::StrictValue;
use crate::table::Table;
use alloc::string::String;
use alloc::vec::Vec;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

/// The maximum size of a configuration, in bytes.
pub const MAX_SIZE: usize = 1 << 20;

/// A validated configuration. Most rules of this crate are its methods.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policy {
    /// The service name that pages show.
    pub name: Label,
    /// The deployment's public origin, if the configuration sets it.
    pub issuer: Option<Origin>,
    /// The `[scopes]` table.
    pub scopes: ScopeRegistry,
    /// The `[sign_in]` table.
    pub sign_in: SignInRules,
    /// The `[agents]` table.
    pub agents: AgentSettings,
    /// The `[limits]` table.
    pub limits: Limits,
    /// The `[log]` table.
    pub log: LogSettings,
    /// The entries of `[resources]`.
    pub resources: Vec<ListedResource>,
    pub(crate) clients: Table<ClientProfile>,
    pub(crate) roles: Vec<Role>,
    pub(crate) role_index: NameIndex,
    role_names: Vec<String>,
    /// The doors, sorted by path.
    pub(crate) doors: Vec<Door>,
    digest: String,
}

/// The compiled `[agents]` table.
#[derive(Clone, Debug)]
pub struct AgentSettings {
    /// The client ids that can start the device grant. They are public and authenticate nothing.
    pub client_ids: Vec<ClientId>,
    /// The scopes of a request that names none.
    pub default_scopes: ScopeSet,
    pub(crate) redirect_schemes: Vec<String>,
    pub(crate) origins: Vec<Origin>,
}

impl Policy {
    /// Compiles the configuration `text` for a program that embeds the rules. Organization ids can
    /// have any format.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        Self::load_config(text, |_| true)
    }

    fn load_config(text: &str, is_valid_id: sign_in::IdValidator) -> Result<Self, ConfigError> {
        let root = parse_toml(text)?;
        // The serde attributes in `file` decide which keys are optional.
        StrictValue::from_toml(&root)
            .deserialize_into(|_, _| true)
            .map_err(ValidationError::from)
            .and_then(|file| Self::compile_config(file, compute_digest(text), is_valid_id))
            .map_err(|error| error.into_config_error(text, &root))
    }

    fn compile_config(
        file: file::RawConfig,
        digest: String,
        is_valid_id: sign_in::IdValidator,
    ) -> Result<Self, ValidationError> {
        let scopes = scopes::compile_scopes(file.scopes)?;
        let roles = roles::compile_roles(&file.roles, &scopes)?;
        let sign_in = sign_in::compile_sign_in(file.sign_in, &roles, is_valid_id)?;
        let mut policy = Self {
            clients: Table::default(),
            name: settings::compile_name(file.name)?,
            issuer: settings::compile_issuer(file.issuer)?,
            agents: settings::compile_agents(file.agents, &scopes)?,
            limits: settings::limits(file.limits)?,
            log: file.log,
            resources: settings::compile_resources(file.resources, &scopes)?,
            doors: doors::compile_doors(file.doors, &scopes, &sign_in, is_valid_id)?,
            scopes,
            role_index: NameIndex::from_names(roles.keys()),
            role_names: roles.keys().cloned().collect(),
            roles: roles.into_iter().map(|(_, role)| role).collect(),
            sign_in,
            digest,
        };
        policy.clients = settings::compile_clients(file.clients, &policy)?;
        secrets::check_resource_secrets(&policy)?;
        reachability::check_paths(&policy, &|_| false)?;
        Ok(policy)
    }

    /// Returns the [`compute_digest`] of the text that this policy was compiled from.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Returns the role `name`, or `None` if it is undefined.
    pub fn get_role(&self, name: &str) -> Option<&Role> {
        self.roles.get(self.role_index.get(name)?)
    }

    /// Returns the name and the definition of each role, in order of name.
    pub fn list_roles(&self) -> impl Iterator<Item = (&str, &Role)> {
        self.role_names.iter().map(String::as_str).zip(&self.roles)
    }

    /// Returns every door, sorted by path.
    pub fn doors(&self) -> &[Door] {
        &self.doors
    }
}

/// Deserializes and compiles the top-level table `name`, which [`Policy::from_toml`] ignores
/// because another crate owns it. The function is generic, so it adds nothing to the WASM module.
pub fn compile_section<T: DeserializeOwned + Default, U>(
    text: &str,
    name: &str,
    compile: impl FnOnce(&KeyPath, T) -> Result<U, ValidationError>,
) -> Result<U, ConfigError> {
    let root = parse_toml(text)?;
    let deserialized = root
        .get(name)
        .map(|table| StrictValue::from_toml(table.get_ref()).deserialize_into(|_, _| true));
    deserialized
        .unwrap_or_else(|| Ok(T::default()))
        .map_err(|error| error.with_parent_key(name).into())
        .and_then(|table| compile(&KeyPath::ROOT.join(name), table))
        .map_err(|error| error.into_config_error(text, &root))
}

fn parse_toml(text: &str) -> Result<DeValue<'_>, ConfigError> {
    if text.len() > MAX_SIZE {
        let error = KeyPath::ROOT.create_error("the file is larger than 1 MiB", "shorten it");
        return Err(error.into_config_error("", &DeValue::Table(DeTable::new())));
    }
    if let Some(offset) = nesting::find_excess_nesting(text) {
        return Err(ConfigError::from_nesting_offset(text, offset));
    }
    let root =
        DeTable::parse(text).map_err(|error| ConfigError::from_syntax_error(&error, text))?;
    Ok(DeValue::Table(root.into_inner()))
}
