//! MCP tasks, as in 2025-11-25 and in the tasks extension of 2026-07-28. A task is accessible only
//! to the credential that created it, and only while that credential may call the task's tool.

use super::McpRequest;
use super::upstream::UpstreamCall;
use super::version::CAPABILITIES_KEY;
use crate::gateway::jsonrpc::{GatewayError, INVALID_PARAMS, RawObject, RpcError, RpcMessage};
use crate::gateway::tasks::{self, TaskStore};
use doorward_policy::Policy;
use doorward_policy::door::{CALL_TOOL, McpRules, Rule, is_task_method};
use doorward_policy::scope::ScopeSet;
use doorward_store::authorization::Caller;
use http::HeaderValue;
use serde_json::{Value, json};

/// The key of the extension among a client's or a server's capabilities.
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The method whose result contains the tasks of every caller.
pub const LIST_TASKS: &str = "tasks/list";
const RELATED_TASK_KEY: &str = "io.modelcontextprotocol/related-task";

/// Returns the id of every task that the request `message` acts on or refers to.
pub fn read_task_ids(message: &RpcMessage) -> Result<Vec<String>, GatewayError> {
    // A notification or a response can only name a task that the client itself runs.
    if !message.is_request() {
        return Ok(Vec::new());
    }
    let (method, params) = (message.get_method(), &message.params);
    let mut ids = Vec::from_iter(
        params
            .get_object_or_empty("_meta")?
            .get_object_or_empty(RELATED_TASK_KEY)?
            .get_string("taskId")?,
    );
    if is_task_method(method) && method != LIST_TASKS {
        ids.push(
            params
                .get_string("taskId")?
                .ok_or_else(|| RpcError::invalid_params("taskId is missing"))?,
        );
    } else if method == "subscriptions/listen" {
        ids.extend(tasks::read_task_ids(&params.get_object_or_empty("notifications")?, "taskIds")?);
    }
    tasks::check_task_ids(ids)
}

/// Returns whether `message` requests execution as a task, as 2025-11-25 allows.
pub fn requests_task(message: &RpcMessage) -> Result<bool, GatewayError> {
    Ok(message.get_method() == CALL_TOOL
        && message.params.get_raw("task")?.is_some_and(|task| task.get() != "null"))
}

/// Returns whether an upstream may respond to `message` with a task.
pub fn can_start_task(message: &RpcMessage) -> bool {
    let read_extensions = || {
        message
            .params
            .get_object_or_empty("_meta")?
            .get_object_or_empty(CAPABILITIES_KEY)?
            .get_object_or_empty("extensions")
    };
    message.get_method() == CALL_TOOL
        && (requests_task(message).unwrap_or(true)
            || read_extensions().is_ok_and(|extensions| extensions.contains_key(TASKS_EXTENSION)))
}

impl<'a> McpRequest<'a> {
    /// Checks that `caller` owns each of `ids`. Returns the rule of the last one's tool.
    pub(super) async fn check_task_owner(
        &self,
        caller: &Caller,
        ids: &[String],
    ) -> Result<Option<&'a Rule>, GatewayError> {
        let records =
            TaskStore::new(self.ctx.host.clone(), self.door, caller).find_tasks(ids).await?;
        let (policy, scopes) =
            (self.ctx.policy(), self.ctx.policy().scopes.build_set(&caller.scopes));
        let find_rule =
            |(_, record): &(String, Value)| find_tool_rule(policy, self.rules, record, &scopes);
        let rules: Vec<&Rule> = records.iter().filter_map(find_rule).collect();
        if rules.len() < ids.len() {
            return Err(tasks::create_not_found_error(INVALID_PARAMS));
        }
        Ok(rules.last().copied())
    }
}

/// Returns the rule of the tool that started the task in `record`, if `scopes` still meet it.
pub fn find_tool_rule<'a>(
    policy: &Policy,
    mcp: &'a McpRules,
    record: &Value,
    scopes: &ScopeSet,
) -> Option<&'a Rule> {
    policy.find_task_rule(mcp, record.get("tool").and_then(Value::as_str), scopes)
}

/// Records the task that a call of one tool starts.
pub struct TaskRecorder {
    store: TaskStore,
    /// Task ids are unique within this namespace. An upstream may keep separate tasks for each
    /// session.
    namespace: String,
    tool: Option<String>,
}

impl TaskRecorder {
    /// Returns the recorder for `call`, which calls `tool`.
    pub(super) fn new(call: UpstreamCall, tool: Option<String>) -> Self {
        let session_id =
            String::from_utf8_lossy(call.session_id.map_or(b"", HeaderValue::as_bytes));
        let upstream = call.client.upstream();
        let url = upstream.query.add_to_url(upstream.url.as_str());
        let namespace = format!("MCP tasks of {url} {session_id}");
        Self { store: call.create_task_store(), namespace, tool }
    }

    /// Assigns the task in `result` to the caller, if there is one.
    pub async fn record_task(&self, result: &RawObject<'_>) -> Result<(), GatewayError> {
        // A tool's ordinary result may have any other fields, of any type.
        let is_task =
            result.get_string("resultType").is_ok_and(|kind| kind.as_deref() == Some("task"));
        let id = if is_task {
            result.get_string("taskId")
        } else {
            result.get_object_or_empty("task").and_then(|task| task.get_string("taskId"))
        };
        let Ok(Some(id)) = id else { return Ok(()) };
        self.store.save_task(&self.namespace, id, json!({ "tool": self.tool })).await
    }
}
