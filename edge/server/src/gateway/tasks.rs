//! Binds an upstream's tasks to the credential that created them, for MCP and A2A doors.

use super::jsonrpc::{GatewayError, RawObject, RpcError};
use crate::{Host, InternalError};
use doorward_policy::Timestamp;
use doorward_policy::door::Door;
use doorward_store::authorization::Caller;
use doorward_store::tasks::{GetTasks, ReserveId, SaveTask, TaskOwner};
use serde_json::Value;
use std::rc::Rc;

/// The maximum length of a task id or a context id, in bytes.
pub const MAX_ID_LENGTH: usize = 512;
/// The maximum number of task ids in one message.
pub const MAX_TASK_IDS: usize = 100;
const TOO_MANY_IDS_MESSAGE: &str =
    "a message may name up to 100 tasks, with ids of up to 512 bytes";

/// The task records of one credential at one door. It owns its data, so a response stream can use
/// it after the handler has returned.
#[derive(Clone)]
pub struct TaskStore {
    pub host: Rc<dyn Host>,
    pub owner: TaskOwner,
    /// The expiry of the credential, which is also that of its task records.
    pub expires_at: Timestamp,
}

impl TaskStore {
    /// Returns the store of `caller`'s tasks at `door`.
    pub fn new(host: Rc<dyn Host>, door: &Door, caller: &Caller) -> Self {
        let (organization, credential) =
            (caller.organization.id.clone(), caller.credential_id.clone());
        let owner = TaskOwner { organization, credential, door: door.path.clone() };
        Self { host, owner, expires_at: caller.credential.expires_at }
    }

    /// Returns the id and the record of each of `ids` that belongs to the owner.
    pub async fn find_tasks(&self, ids: &[String]) -> Result<Vec<(String, Value)>, InternalError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        doorward_store::send_command(
            &*self.host,
            &GetTasks { owner: self.owner.clone(), ids: ids.into() },
        )
        .await
    }

    /// Assigns the task `id` to the owner. Fails if another credential owns that id in `namespace`.
    pub async fn save_task(
        &self,
        namespace: &str,
        id: String,
        task: Value,
    ) -> Result<(), GatewayError> {
        check_id_length(&id)?;
        let (owner, until) = (self.owner.clone(), self.expires_at);
        if !doorward_store::send_command(
            &*self.host,
            &ReserveId::new(namespace, &id, &owner, Some(until)),
        )
        .await?
        {
            return Err(create_foreign_id_error());
        }
        Ok(doorward_store::send_command(
            &*self.host,
            &SaveTask { owner, id, task, expires_at: until },
        )
        .await?)
    }
}

/// Returns the error for an upstream result that contains another credential's task or context id.
pub fn create_foreign_id_error() -> GatewayError {
    let reason = "the result has a task id or context id of another credential";
    RpcError::invalid_request(reason).with_log_reason(reason).into()
}

/// Returns the error for a task that is missing or belongs to another credential.
pub fn create_not_found_error(code: i32) -> GatewayError {
    RpcError::new(code, "task not found")
        .with_log_reason("task not found, or owned by another credential")
        .into()
}

/// Rejects a task id or a context id that exceeds [`MAX_ID_LENGTH`].
pub fn check_id_length(id: &str) -> Result<(), GatewayError> {
    if id.len() > MAX_ID_LENGTH {
        let error = RpcError::invalid_params(format!("an id is longer than {MAX_ID_LENGTH} bytes"));
        return Err(error.with_log_reason("an id is too long").into());
    }
    Ok(())
}

/// Returns the array of task ids in the field `name`. Its length is checked first, because a parsed
/// array takes many times the size of its JSON.
pub fn read_task_ids(object: &RawObject, name: &'static str) -> Result<Vec<String>, GatewayError> {
    // A JSON escape takes up to six bytes for each byte of an id.
    if object.get_raw(name)?.is_some_and(|ids| ids.get().len() > MAX_TASK_IDS * MAX_ID_LENGTH * 7) {
        return Err(RpcError::invalid_params(TOO_MANY_IDS_MESSAGE).into());
    }
    Ok(object.get(name)?.unwrap_or_default())
}

/// Returns `ids`, or an error if they exceed [`MAX_TASK_IDS`] or [`MAX_ID_LENGTH`].
pub fn check_task_ids(ids: Vec<String>) -> Result<Vec<String>, GatewayError> {
    if ids.len() > MAX_TASK_IDS || ids.iter().any(|id| id.len() > MAX_ID_LENGTH) {
        return Err(RpcError::invalid_params(TOO_MANY_IDS_MESSAGE).into());
    }
    Ok(ids)
}
