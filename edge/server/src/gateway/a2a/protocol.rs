//! An A2A message, as the pipeline sees it.

use super::list::ListRequest;
use super::ownership::TaskOwnerRecorder;
use super::{A2aRequest, TASK_NOT_FOUND, card, read_version, upstream};
use crate::Response;
use crate::auth::pipeline::{CallerChecks, Charge, Permit, Protocol, Rejection, RuleMatch};
use crate::gateway::DoorRequest;
use crate::gateway::jsonrpc::{
    self, GatewayError, METHOD_NOT_FOUND, MessageBuffer, RawObject, RpcError, RpcMessage,
};
use crate::gateway::tasks::{self, TaskStore};
use crate::gateway::upstream::UpstreamClient;
use crate::token::AccessToken;
use doorward_policy::door::a2a::{Operation, Version};
use doorward_policy::door::{Rule, Target};
use doorward_store::authorization::Caller;
use serde_json::Value;

const VERSION_NOT_SUPPORTED: i32 = -32009;

/// A parsed message.
pub(super) struct A2aCall<'a> {
    request: DoorRequest<'a>,
    message: RpcMessage<'a>,
    /// The error is returned only to a valid credential.
    method: Result<A2aMethod, RpcError>,
}

struct A2aMethod {
    operation: Operation,
    version: Version,
    rule: Rule,
}

/// The parameters of a message that must be looked up before it is charged, and their lookups.
#[derive(Default)]
pub(super) struct A2aReferences {
    task_ids: Vec<String>,
    /// The context that a message to an upstream continues or starts.
    context_id: Option<String>,
    tenant: Option<String>,
    /// A `ListTasks` request that has a page token.
    list_request: Option<ListRequest>,
    /// The records of `task_ids`.
    tasks: Vec<Value>,
    /// The recorder that has checked `context_id`, and need not look it up again.
    recorder: Option<TaskOwnerRecorder>,
}

impl<'a> Protocol for A2aCall<'a> {
    type Request = (DoorRequest<'a>, &'a mut MessageBuffer);
    type Arguments = A2aReferences;
    type Error = GatewayError;

    const PARSES_BODY: bool = true;

    async fn parse(
        (request, buffer): Self::Request,
        _: &AccessToken,
    ) -> Result<Self, GatewayError> {
        let max_bytes = jsonrpc::get_max_request_bytes(request.door);
        let message = buffer.read_message(request.ctx, max_bytes).await?;
        let method = parse_method(&message, read_version(request.ctx));
        Ok(Self { request, message, method })
    }

    fn match_rule(&self) -> RuleMatch<'_> {
        let Ok(A2aMethod { operation, rule, .. }) = &self.method else {
            return RuleMatch::default();
        };
        self.request.ctx.log.set_field("rpc", self.message.get_method());
        let charge =
            operation.get_control_message().map_or(Charge::Budget(rule.cost), Charge::Control);
        RuleMatch::new(Some(&rule.scope), charge)
    }

    async fn read_arguments(&self, _: &AccessToken) -> Result<A2aReferences, GatewayError> {
        let mut references = read_references(&self.message.params, self.get_method()?)?;
        // A built-in agent keeps no state under a context.
        references.context_id.take_if(|_| matches!(self.request.door.target, Target::Builtin(_)));
        Ok(references)
    }

    fn get_caller_checks(references: &A2aReferences) -> CallerChecks {
        let needs_storage = !references.task_ids.is_empty()
            || references.context_id.is_some()
            || references.tenant.is_some()
            || references.list_request.is_some();
        if needs_storage { CallerChecks::Storage } else { CallerChecks::None }
    }

    async fn check_references(
        &self,
        references: &mut A2aReferences,
        caller: &Caller,
    ) -> Result<Option<&str>, GatewayError> {
        let store = self.create_task_store(caller);
        if let Some(request) = &references.list_request {
            request.check_page_token(&store).await?;
        }
        let records = store.find_tasks(&references.task_ids).await?;
        if records.len() < references.task_ids.len() {
            return Err(tasks::create_not_found_error(TASK_NOT_FOUND));
        }
        references.tasks = records.into_iter().map(|(_, task)| task).collect();
        if let Some(tenant) = &references.tenant {
            card::check_tenant(self.request, tenant).await?;
        }
        if let (Some(context_id), Target::Upstream(upstream)) =
            (&references.context_id, &self.request.door.target)
        {
            let recorder = references.recorder.insert(TaskOwnerRecorder::new(store, upstream));
            recorder.check_context(context_id).await?;
        }
        Ok(None)
    }

    async fn forward(
        &self,
        references: A2aReferences,
        permit: &Permit<'_>,
    ) -> Result<Response, GatewayError> {
        let &A2aMethod { operation, version, .. } = self.get_method()?;
        let A2aReferences { context_id, tasks, recorder, .. } = references;
        let (ctx, store) = (self.request.ctx, self.create_task_store(permit.caller()));
        let request = A2aRequest { ctx, message: &self.message, version, operation, store, tasks };
        match UpstreamClient::new(permit) {
            Some(client) => {
                upstream::forward_request(request, client, permit, context_id, recorder).await
            }
            None => self.request.builtins.get_agent().handle_request(request).await,
        }
    }

    fn reject(&self, rejection: Rejection) -> Result<Response, GatewayError> {
        Err(match (rejection, self.get_method()) {
            (Rejection::NoRule, Err(error)) => error.into(),
            (rejection, _) => rejection.into_http_error().into(),
        })
    }
}

impl A2aCall<'_> {
    fn get_method(&self) -> Result<&A2aMethod, RpcError> {
        self.method.as_ref().map_err(RpcError::clone)
    }

    fn create_task_store(&self, caller: &Caller) -> TaskStore {
        TaskStore::new(self.request.ctx.host.clone(), self.request.door, caller)
    }
}

/// Returns the method of `message`, which must exist in the request's `version`.
fn parse_method(message: &RpcMessage, version: Option<Version>) -> Result<A2aMethod, RpcError> {
    let version = version
        .ok_or_else(|| RpcError::new(VERSION_NOT_SUPPORTED, "A2A-Version must be 1.0 or 0.3"))?;
    match Operation::from_method(message.get_method()) {
        _ if message.id.is_none() => Err(RpcError::invalid_request("id is missing")),
        Some((operation, method_version)) if method_version == version => {
            Ok(A2aMethod { operation, version, rule: operation.get_rule() })
        }
        Some((_, method_version)) => {
            let text =
                format!("this method requires the header A2A-Version: {}", method_version.as_str());
            let error = RpcError::new(METHOD_NOT_FOUND, text);
            Err(error.with_log_reason("the method belongs to another A2A-Version"))
        }
        None => Err(RpcError::new(METHOD_NOT_FOUND, "method not found")),
    }
}

/// Makes every check of `params` that needs no storage.
fn read_references(params: &RawObject, method: &A2aMethod) -> Result<A2aReferences, GatewayError> {
    let (mut references, mut task_ids) = (A2aReferences::default(), Vec::new());
    match method.operation {
        Operation::List => {
            references.list_request =
                Some(ListRequest::parse(params)?).filter(ListRequest::has_page_token)
        }
        Operation::ExtendedCard => {}
        Operation::Send | Operation::Stream => {
            let message = params.get_object_or_empty("message")?;
            let push_config = params
                .get_object_or_empty("configuration")?
                .get_object_or_empty("taskPushNotificationConfig")?;
            task_ids.extend(message.get_string("taskId")?);
            task_ids.extend(tasks::read_task_ids(&message, "referenceTaskIds")?);
            task_ids.extend(push_config.get_string("taskId")?);
            references.context_id = message.get_string("contextId")?;
        }
        Operation::Get | Operation::Cancel | Operation::Subscribe | Operation::Push => {
            // In 1.0, the `id` of a push method is that of the configuration.
            let is_task_id = (method.operation, method.version) != (Operation::Push, Version::V1_0);
            task_ids.extend(params.get_string("taskId")?);
            task_ids.extend(params.get_string("id")?.filter(|_| is_task_id));
            if task_ids.is_empty() {
                return Err(RpcError::invalid_params("the task's id is missing").into());
            }
        }
    }
    references.task_ids = tasks::check_task_ids(task_ids)?;
    references.tenant = params.get_string("tenant")?;
    Ok(references)
}
