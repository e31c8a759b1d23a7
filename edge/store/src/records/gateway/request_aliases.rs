//! The upstream ids of MCP requests in progress, for requests whose id a door replaced.

use crate::authorization::Caller;
use crate::engine::{
    Command, InternalError, PartitionName, Record, Transaction, commands, compute_digest,
};
use doorward_policy::id::OrganizationId;
use serde::{Deserialize, Serialize};
use std::time::Duration;

commands!(SaveAlias, DeleteAlias, GetAlias);

#[derive(Serialize, Deserialize)]
struct RequestAlias(String);

impl Record for RequestAlias {
    const TABLE: &str = "request_alias";
}

/// Identifies one request of one credential.
#[derive(Clone, Serialize, Deserialize)]
pub struct AliasKey {
    organization: OrganizationId,
    digest: String,
}

impl AliasKey {
    /// Creates the key for `request`, which must be unique among the requests of `caller`.
    pub fn new(caller: &Caller, request: &str) -> Self {
        let digest = compute_digest(&format!("{} {request}", caller.credential_id));
        Self { organization: caller.organization.id.clone(), digest }
    }
}

/// Stores an alias until it is deleted or `ttl` has passed.
#[derive(Serialize, Deserialize)]
pub struct SaveAlias {
    /// The request.
    pub key: AliasKey,
    /// The id under which the upstream knows the request.
    pub alias: String,
    /// The maximum time for which the request can be in progress.
    pub ttl: Duration,
}

impl Command for SaveAlias {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.key.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        tx.put_record(self.key.digest, &RequestAlias(self.alias), Some(tx.now + self.ttl))
    }
}

/// Deletes the alias of a request that has completed.
#[derive(Serialize, Deserialize)]
pub struct DeleteAlias(pub AliasKey);

impl Command for DeleteAlias {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.0.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        tx.delete_record::<RequestAlias>(self.0.digest)
    }
}

/// Returns the stored alias, if there is one.
#[derive(Serialize, Deserialize)]
pub struct GetAlias(pub AliasKey);

impl Command for GetAlias {
    type Output = Option<String>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.0.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        Ok(tx.get_record(self.0.digest)?.map(|RequestAlias(alias)| alias))
    }
}
