//! Filters an upstream's lists and handshake results by the caller's scopes.

use super::tasks;
use crate::gateway::jsonrpc::{GatewayError, RawObject};
use crate::gateway::tasks::{MAX_ID_LENGTH, TaskStore};
use crate::gateway::upstream::UpstreamClient;
use crate::settings::Settings;
use doorward_policy::Policy;
use doorward_policy::door::{McpRules, Protocol};
use doorward_policy::scope::ScopeSet;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The maximum number of ids that one storage command looks up.
const TASK_BATCH_SIZE: usize = 1000;

/// The result filter of one caller. It owns its data, so a response stream can use it after the
/// handler has returned.
pub struct ResultFilter {
    settings: Rc<Settings>,
    door_path: String,
    scopes: ScopeSet,
}

impl ResultFilter {
    /// Returns the filter for a caller with the effective `scopes` at the door of `client`.
    pub fn new(client: UpstreamClient, scopes: ScopeSet) -> Self {
        Self {
            settings: client.ctx().settings.clone(),
            door_path: client.door().path.clone(),
            scopes,
        }
    }

    /// Removes from `result` the tools and capabilities that are not visible to the caller.
    pub fn filter_result(&self, result: &mut RawObject) -> Result<(), GatewayError> {
        let Some((policy, mcp)) = self.get_door() else { return Ok(()) };
        result.retain_objects("tools", |tool| {
            matches!(tool.get_string("name"), Ok(Some(name)) if policy.is_tool_visible(mcp, &name, &self.scopes))
        })?;
        if let Some(mut capabilities) = result.get_object("capabilities")? {
            let is_initialize_result = result.contains_key("protocolVersion");
            for name in policy.list_hidden_capabilities(mcp, &self.scopes, is_initialize_result) {
                capabilities.remove(name);
            }
            if !policy.are_tasks_visible(mcp, &self.scopes)
                && let Some(mut extensions) = capabilities.get_object("extensions")?
            {
                extensions.remove(tasks::TASKS_EXTENSION);
                capabilities.set("extensions", &extensions);
            }
            result.set("capabilities", &capabilities);
        }
        Ok(())
    }

    /// Removes from a result of `tasks/list` each task that the caller may not access.
    pub async fn filter_tasks(
        &self,
        result: &mut RawObject<'_>,
        store: &TaskStore,
    ) -> Result<(), GatewayError> {
        let Some(((policy, mcp), listed_tasks)) = self.get_door().zip(result.get_objects("tasks")?)
        else {
            return Ok(());
        };
        let read_id = |task: &RawObject| task.get_string("taskId").ok().flatten();
        let ids = Vec::from_iter(
            listed_tasks.iter().filter_map(read_id).filter(|id| id.len() <= MAX_ID_LENGTH),
        );
        let mut visible_ids = BTreeSet::new();
        for batch in ids.chunks(TASK_BATCH_SIZE) {
            let records = store.find_tasks(batch).await?.into_iter();
            let is_visible = |(_, record): &(String, _)| {
                tasks::find_tool_rule(policy, mcp, record, &self.scopes).is_some()
            };
            visible_ids.extend(records.filter(is_visible).map(|(id, _)| id));
        }
        Ok(result.retain_objects("tasks", |task| {
            read_id(task).is_some_and(|id| visible_ids.contains(&id))
        })?)
    }

    fn get_door(&self) -> Option<(&Policy, &McpRules)> {
        match &self.settings.policy.get_door(&self.door_path)?.protocol {
            Protocol::Mcp(mcp) => Some((&self.settings.policy, mcp)),
            _ => None,
        }
    }
}
