//! Partition names, and the hashes that select a shard or a key.

use doorward_policy::id::{OrganizationId, ProjectId};
use sha2::{Digest, Sha256};

/// The number of shards in each family. It is part of the stored format: with another value,
/// lookups would go to the wrong partition.
const SHARD_COUNT: u8 = 16;

/// The name of a partition. Its format is part of the stored format.
pub struct PartitionName(pub(crate) String);

impl PartitionName {
    /// Returns the partition of the organization `id`.
    pub(crate) fn for_organization(id: &OrganizationId) -> Self {
        Self(format!("organization/{id}"))
    }

    /// Returns the partition of the workspace of `project` in `organization`.
    pub(crate) fn for_workspace(organization: &OrganizationId, project: &ProjectId) -> Self {
        Self(format!("workspace/{organization}/{project}"))
    }

    /// Returns the shard for `key`, which is a user id or an email address.
    pub(crate) fn for_user(key: &str) -> Self {
        Self::for_shard("people", compute_shard(key))
    }

    /// Returns shard `shard` of `family`. Each family has its own shards, so that a flood of one
    /// kind of request does not slow the others.
    pub(crate) fn for_shard(family: &str, shard: u8) -> Self {
        Self(format!("{family}/{}", shard % SHARD_COUNT))
    }
}

/// Returns the first 128 bits of the SHA-256 of `data`, in hexadecimal.
pub fn compute_digest(data: &(impl AsRef<[u8]> + ?Sized)) -> String {
    hex::encode(Sha256::digest(data).split_at(16).0)
}

/// Returns the index of the shard that stores `key`.
pub fn compute_shard(key: &str) -> u8 {
    let [first, ..]: [u8; 32] = Sha256::digest(key).into();
    first % SHARD_COUNT
}
