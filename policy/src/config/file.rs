//! The deserialized form of `doorward.toml`. Field names are its keys, and each `expecting` is the
//! hint for a value of the wrong type.

use crate::budget::LimitKind;
use crate::door::{Builtin, Listing};
use crate::table::Table;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(super) struct RawConfig {
    pub name: Option<String>,
    pub issuer: Option<String>,
    pub sign_in: RawSignIn,
    pub scopes: Table<RawScope>,
    pub roles: Table<RawRole>,
    pub agents: RawAgents,
    pub limits: Limits,
    pub log: LogSettings,
    pub doors: Table<RawDoor>,
    pub resources: Table<RawResource>,
    pub clients: Table<RawClient>,
    /// The workspace crate reads this table through [`super::compile_section`].
    #[serde(rename = "asset_types")]
    _asset_types: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(super) struct RawSignIn {
    pub founders: Vec<String>,
    pub allow: Vec<String>,
    pub join: Table<RawJoinRule>,
    pub lifted: Vec<String>,
}

#[derive(Deserialize)]
#[serde(expecting = r#"{ organization = "<id>", role = "<role>" }"#)]
pub(super) struct RawJoinRule {
    pub organization: String,
    pub role: String,
}

#[derive(Deserialize)]
#[serde(expecting = r#"{ description = "<what it lets an agent do>" }"#)]
pub(super) struct RawScope {
    pub description: String,
    #[serde(default)]
    pub implies: Vec<String>,
    #[serde(default)]
    pub admin: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = r#"{ scopes = ["<scope>"] }"#)]
pub(super) struct RawRole {
    pub extends: Option<String>,
    pub scopes: Vec<String>,
    pub admin: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(super) struct RawAgents {
    pub client_ids: Option<Vec<String>>,
    pub default_scopes: Vec<String>,
    pub redirect_schemes: Vec<String>,
    pub origins: Vec<String>,
}

/// The `[limits]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct Limits {
    /// The read budget of each project, which all its credentials share.
    pub reads_per_minute: u32,
    /// The write budget of each project. Zero makes the deployment read-only.
    pub writes_per_minute: u32,
    /// The limit on registrations and flow starts from one client address.
    pub starts_per_minute: u32,
    /// The limit on requests without a credential to a public MCP door, from one client address.
    pub anonymous_reads_per_minute: u32,
    /// How long an instance can cache a credential's state, in milliseconds. Zero disables leases.
    pub lease_ms: u32,
    /// The lifetime of a new credential, in days.
    pub credential_days: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            reads_per_minute: 6000,
            writes_per_minute: 600,
            starts_per_minute: 1200,
            anonymous_reads_per_minute: 3000,
            lease_ms: 1000,
            credential_days: crate::credential::MAX_DAYS,
        }
    }
}

/// The `[log]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub struct LogSettings {
    /// Whether every guarded call is logged. Rejections and internal errors always are.
    pub calls: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "a table")]
pub(super) struct RawDoor {
    pub kind: DoorKind,
    pub builtin: Option<Builtin>,
    pub upstream: Option<String>,
    pub secret: Option<String>,
    pub secret_headers: Option<Table<String>>,
    pub binding: Option<String>,
    pub timeout_seconds: Option<u32>,
    pub organizations: Option<RawOrganizations>,
    pub listing: Option<Listing>,
    pub anonymous: Option<bool>,
    pub routes: Option<Table<RawRule>>,
    pub tools: Option<Table<RawRule>>,
    pub methods: Option<Table<RawRule>>,
    pub pages: Option<Table<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DoorKind {
    Http,
    Mcp,
    A2a,
}

pub(super) enum RawOrganizations {
    Keyword(String),
    Ids(Vec<String>),
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = r#"{ scope = "<scope>" } or { deny = true }"#)]
pub(super) struct RawRule {
    pub scope: Option<String>,
    pub cost: Option<LimitKind>,
    pub deny: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "a table")]
pub(super) struct RawResource {
    pub scopes: Vec<String>,
    pub secret: String,
}

#[derive(Deserialize)]
#[serde(expecting = "a table")]
pub(super) struct RawClient {
    pub name: String,
    pub redirect_uris: Vec<String>,
}

/// This is not derived, because `#[serde(untagged)]` adds a second deserializer to the WASM module.
impl<'de> Deserialize<'de> for RawOrganizations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OrganizationsVisitor)
    }
}

struct OrganizationsVisitor;

impl<'de> Visitor<'de> for OrganizationsVisitor {
    type Value = RawOrganizations;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#""any" or a list of organization ids"#)
    }

    fn visit_str<E: Error>(self, keyword: &str) -> Result<RawOrganizations, E> {
        Ok(RawOrganizations::Keyword(keyword.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, ids: A) -> Result<RawOrganizations, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(ids)).map(RawOrganizations::Ids)
    }
}
