//! The owners of MCP and A2A tasks, and of A2A contexts.

use crate::engine::{
    Command, InternalError, PartitionName, Record, Transaction, commands, compute_digest,
    compute_shard,
};
use crate::task_index::update_index;
use doorward_policy::Timestamp;
use doorward_policy::id::{CredentialId, OrganizationId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

commands!(SaveTask, GetTasks, ReserveId, GetIdOwner);

/// The owner of a task: one credential at one door.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskOwner {
    /// The organization whose partition stores the tasks.
    pub organization: OrganizationId,
    /// The credential that created the tasks.
    pub credential: CredentialId,
    /// The path of the door.
    pub door: String,
}

impl TaskOwner {
    /// A door's path contains no space, so the keys of one door are never a prefix of another's.
    pub(crate) fn format_task_key(&self, task_id: &str) -> String {
        format!("{}{} {task_id}", self.credential, self.door)
    }
}

/// A built-in service's task, or only the ids of a task that an upstream stores.
#[derive(Serialize, Deserialize)]
struct StoredTask(Value);

impl Record for StoredTask {
    const TABLE: &str = "task";
}

/// The fields of a [`StoredTask`] that a list reads, without the artifacts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TaskSummary {
    pub id: String,
    pub context_id: Option<String>,
    pub status: TaskStatusSummary,
    /// The time at which a result last named this task. Only an upstream's A2A task has it.
    #[serde(rename = "noted")]
    pub last_seen_at: Option<Timestamp>,
}

/// The fields of a task's `status` by which a list is filtered.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TaskStatusSummary {
    pub state: Option<String>,
    pub timestamp: Option<String>,
}

impl Record for TaskSummary {
    const TABLE: &str = StoredTask::TABLE;
}

/// Stores a task, and updates its index entries.
#[derive(Serialize, Deserialize)]
pub struct SaveTask {
    /// The credential and the door that the tasks belong to.
    pub owner: TaskOwner,
    /// The task's id.
    pub id: String,
    /// The task's JSON, which [`GetTasks`] returns.
    pub task: Value,
    /// The time at which the record expires.
    pub expires_at: Timestamp,
}

impl Command for SaveTask {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.owner.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        let key = self.owner.format_task_key(&self.id);
        let current = TaskSummary::deserialize(&self.task).map_err(InternalError::new)?;
        update_index(&self.owner, tx.get_record(&key)?.as_ref(), &current, self.expires_at, tx)?;
        tx.put_record(key, &StoredTask(self.task), Some(self.expires_at))
    }
}

/// Returns those of `ids` that belong to `owner`, each with its task.
#[derive(Serialize, Deserialize)]
pub struct GetTasks {
    /// The credential and the door that the tasks belong to.
    pub owner: TaskOwner,
    /// The ids to look up.
    pub ids: Vec<String>,
}

impl Command for GetTasks {
    type Output = Vec<(String, Value)>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.owner.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let load_task = |id: String| {
            tx.get_record(self.owner.format_task_key(&id))
                .map(|stored| stored.map(|StoredTask(task)| (id, task)))
                .transpose()
        };
        self.ids.into_iter().filter_map(load_task).collect()
    }
}

/// The first credential that used an upstream's id. It excludes every other credential, in any
/// organization.
#[derive(Serialize, Deserialize)]
struct IdOwner(CredentialId);

impl Record for IdOwner {
    const TABLE: &str = "holder";
}

/// Reserves an upstream's id for a credential, unless another has it. Returns whether that
/// credential now owns the id.
#[derive(Serialize, Deserialize)]
pub struct ReserveId {
    key: String,
    credential: CredentialId,
    expires_at: Option<Timestamp>,
}

impl ReserveId {
    /// Creates the reservation of `id` within `namespace`. With `expires_at` of `None`, it is
    /// permanent.
    pub fn new(
        namespace: &str,
        id: &str,
        owner: &TaskOwner,
        expires_at: Option<Timestamp>,
    ) -> Self {
        Self {
            key: compute_digest(&format!("{namespace} {id}")),
            credential: owner.credential.clone(),
            expires_at,
        }
    }
}

impl Command for ReserveId {
    type Output = bool;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_shard("holders", compute_shard(&self.key))
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<bool, InternalError> {
        match tx.get_record(&self.key)? {
            Some(IdOwner(owner)) => Ok(owner == self.credential),
            None => {
                tx.put_record(&self.key, &IdOwner(self.credential), self.expires_at).map(|()| true)
            }
        }
    }
}

/// Returns the credential that owns an id, without reserving it.
#[derive(Serialize, Deserialize)]
pub struct GetIdOwner(pub ReserveId);

impl Command for GetIdOwner {
    type Output = Option<CredentialId>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        self.0.get_partition()
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        Ok(tx.get_record(&self.0.key)?.map(|IdOwner(owner)| owner))
    }
}
