//! Records which credential owns the tasks and contexts that an upstream agent creates.

use crate::gateway::jsonrpc::{GatewayError, RawObject, RpcError};
use crate::gateway::tasks::{TaskStore, check_id_length, create_foreign_id_error};
use doorward_policy::door::Upstream;
use doorward_store::tasks::{GetIdOwner, ReserveId};
use serde_json::json;
use std::cell::RefCell;

/// Assigns task and context ids to one caller. It owns its data, so a response stream can use it
/// after the handler has returned.
pub struct TaskOwnerRecorder {
    store: TaskStore,
    /// Task ids are unique within the upstream's URL, and context ids within its origin.
    task_namespace: String,
    context_namespace: String,
    /// The last context that was found to belong to the caller.
    owned_context_id: RefCell<Option<String>>,
    /// The task id and the context id of the last result. A stream repeats them in each event.
    last_recorded_ids: RefCell<(Option<String>, Option<String>)>,
}

impl TaskOwnerRecorder {
    /// Returns a recorder for the owner of `store`.
    pub fn new(store: TaskStore, upstream: &Upstream) -> Self {
        let origin = upstream.url.origin().ascii_serialization();
        Self {
            store,
            task_namespace: upstream.query.add_to_url(upstream.url.as_str().trim_end_matches('/')),
            context_namespace: format!("contexts of {origin}"),
            owned_context_id: RefCell::default(),
            last_recorded_ids: RefCell::default(),
        }
    }

    /// Assigns the task and the context in `result` to the caller. It must complete before the
    /// caller receives their ids.
    pub async fn record_result(&self, result: &RawObject<'_>) -> Result<(), GatewayError> {
        // A2A 1.0 wraps each kind of result in a field of that name, and 0.3 does not.
        let mut wrapped = ["task", "message", "statusUpdate", "artifactUpdate"]
            .into_iter()
            .filter_map(|name| result.get_object(name).transpose());
        let wrapped = wrapped.next().transpose()?;
        let inner = wrapped.as_ref().unwrap_or(result);
        let ids = (
            inner.get_string("taskId")?.or(inner.get_string("id")?),
            inner.get_string("contextId")?,
        );
        if *self.last_recorded_ids.borrow() == ids {
            return Ok(());
        }
        let (task_id, context_id) = ids.clone();
        if !self.reserve_context(context_id.as_deref()).await? {
            return Err(create_foreign_id_error());
        }
        if let Some(id) = task_id {
            let task = json!({ "id": id, "contextId": context_id, "noted": self.store.host.now() });
            self.store.save_task(&self.task_namespace, id, task).await?;
        }
        self.last_recorded_ids.replace(ids);
        Ok(())
    }

    /// Rejects a context that another credential owns. It writes nothing, so it can precede the
    /// charge.
    pub async fn check_context(&self, id: &str) -> Result<(), GatewayError> {
        match doorward_store::send_command(
            &*self.store.host,
            &GetIdOwner(self.create_reservation(id)?),
        )
        .await?
        {
            Some(owner) if owner != self.store.owner.credential => {
                return Err(create_context_error());
            }
            Some(_) => *self.owned_context_id.borrow_mut() = Some(id.into()),
            None => {}
        }
        Ok(())
    }

    /// Assigns the context `id` to the caller. Returns false if another credential owns it.
    pub async fn reserve_context(&self, id: Option<&str>) -> Result<bool, GatewayError> {
        let Some(id) = id.filter(|id| self.owned_context_id.borrow().as_deref() != Some(id)) else {
            return Ok(true);
        };
        let is_reserved =
            doorward_store::send_command(&*self.store.host, &self.create_reservation(id)?).await?;
        self.owned_context_id.replace(is_reserved.then(|| id.into()));
        Ok(is_reserved)
    }

    /// A client may choose a context id, and the upstream stores a conversation under it. The
    /// reservation therefore never expires, and applies at every door to that origin.
    fn create_reservation(&self, id: &str) -> Result<ReserveId, GatewayError> {
        check_id_length(id)?;
        Ok(ReserveId::new(
            &self.context_namespace,
            &id.trim().to_lowercase(),
            &self.store.owner,
            None,
        ))
    }
}

/// Returns the error for a message in a context that another credential owns.
pub fn create_context_error() -> GatewayError {
    RpcError::invalid_params("this contextId cannot be used; choose another, or leave it out")
        .into()
}
