//! An MCP message with a bearer token, as the pipeline sees it.

use super::roots::{create_roots_error, has_roots};
use super::upstream::{self, UpstreamCall};
use super::{McpRequest, builtin, project, session, tasks};
use crate::Response;
use crate::auth::pipeline::{CallerChecks, Charge, Permit, Protocol, Rejection, RuleMatch};
use crate::gateway::DoorRequest;
use crate::gateway::jsonrpc::{self, GatewayError, MessageBuffer};
use crate::gateway::upstream::UpstreamClient;
use crate::http::response;
use crate::token::AccessToken;
use crate::workspace::tools::NOTICE;
use doorward_policy::access::AccessError;
use doorward_policy::budget::{ControlMessage, LimitKind, RateLimitError};
use doorward_policy::door::{CALL_TOOL, McpRules, ROOTS_CHANGED, Requirement, Target};
use doorward_store::authorization::{AuthorizeError, Caller};
use http::{HeaderValue, StatusCode};

/// A parsed message, with the names that select its rule.
pub(super) struct McpCall<'a> {
    request: McpRequest<'a>,
    tool: Option<String>,
    project: Option<String>,
}

/// The parts of a message that must be checked against its caller.
#[derive(Default)]
pub(super) struct McpReferences {
    /// The upstream's id of the session.
    session_id: Option<HeaderValue>,
    task_ids: Vec<String>,
    requests_task: bool,
    has_roots: bool,
}

impl<'a> Protocol for McpCall<'a> {
    type Request = (DoorRequest<'a>, &'a McpRules, &'a mut MessageBuffer);
    type Arguments = McpReferences;
    type Error = GatewayError;

    const PARSES_BODY: bool = true;

    async fn parse(
        (request, rules, buffer): Self::Request,
        _: &AccessToken,
    ) -> Result<Self, GatewayError> {
        let max_bytes = jsonrpc::get_max_request_bytes(request.door);
        let message = buffer.read_message(request.ctx, max_bytes).await?;
        let request = McpRequest::new(request, rules, message)?;
        request.check_id()?;
        let (tool, project) = (request.read_tool_name()?, request.read_project_argument());
        Ok(Self { request, tool, project })
    }

    fn match_rule(&self) -> RuleMatch<'_> {
        let McpRequest { ctx, door, rules, message, .. } = &self.request;
        let method = message.get_method();
        let requirement = match message.method {
            Some(_) => rules.get_requirement(method, self.tool.as_deref()),
            None => McpRules::RESPONSE,
        };
        let mut rule = match requirement {
            Requirement::Rule(rule) => RuleMatch::from_rule(rule),
            Requirement::Credential(cost) => {
                RuleMatch::new(None, cost.map_or(Charge::Free, Charge::Budget))
            }
            Requirement::Denied => RuleMatch::default(),
        };
        // A name that no rule matches could be any text, including a secret.
        if rule.has_rule {
            ctx.log.set_field("rpc", method);
            self.tool.iter().for_each(|tool| ctx.log.set_field("tool", tool));
        }
        if let Some(message) = ControlMessage::from_mcp_method(method) {
            rule.charge = match door.target {
                Target::Upstream(_) => Charge::Control(message),
                Target::Builtin(_) => Charge::Free,
            };
        }
        RuleMatch { project: self.project.as_deref(), denial_mask: Some(rules), ..rule }
    }

    async fn read_arguments(&self, token: &AccessToken) -> Result<McpReferences, GatewayError> {
        let McpRequest { ctx, door, message, .. } = &self.request;
        if let Target::Builtin(builtin) = door.target {
            self.request.check_builtin_method(builtin, self.tool.as_deref())?;
            return Ok(McpReferences::default());
        }
        Ok(McpReferences {
            session_id: session::read_session_id(ctx, door, token)?,
            task_ids: tasks::read_task_ids(message)?,
            requests_task: tasks::requests_task(message)?,
            has_roots: has_roots(message)?,
        })
    }

    fn get_caller_checks(references: &McpReferences) -> CallerChecks {
        if !references.task_ids.is_empty() {
            CallerChecks::Storage
        } else if references.requests_task || references.has_roots {
            CallerChecks::Scopes
        } else {
            CallerChecks::None
        }
    }

    fn check_caller(
        &self,
        references: &McpReferences,
        caller: &Caller,
    ) -> Result<(), GatewayError> {
        let McpRequest { ctx, rules, mode, .. } = self.request;
        let scopes = ctx.policy().scopes.build_set(&caller.scopes);
        if references.has_roots && !ctx.policy().can_send_roots(rules, &scopes) {
            return Err(create_roots_error());
        }
        if references.requests_task && !ctx.policy().can_start_task(rules, &scopes) {
            let reason = "this credential may not use tasks/get, so it may not start a task";
            return Err(mode.create_unknown_method_error().with_message(reason).into());
        }
        Ok(())
    }

    /// Returns the scope of the task's tool, so that a stream of the task's result ends when the
    /// caller loses that tool.
    async fn check_references(
        &self,
        references: &mut McpReferences,
        caller: &Caller,
    ) -> Result<Option<&str>, GatewayError> {
        let tool_rule = self.request.check_task_owner(caller, &references.task_ids).await?;
        Ok(tool_rule.map(|rule| rule.scope.as_str()))
    }

    async fn forward(
        &self,
        references: McpReferences,
        permit: &Permit<'_>,
    ) -> Result<Response, GatewayError> {
        let Some(client) = UpstreamClient::new(permit) else {
            return builtin::handle_request(&self.request, Some(permit)).await;
        };
        let call = UpstreamCall { client, permit, session_id: references.session_id.as_ref() };
        upstream::forward_message(&self.request, call).await
    }

    fn reject(&self, rejection: Rejection) -> Result<Response, GatewayError> {
        let (request, method) = (&self.request, self.request.message.get_method());
        match rejection {
            // Clients announce new roots unprompted, so this notification gets no error.
            Rejection::NoRule if method == ROOTS_CHANGED => {
                let reason = "no rule allows roots, so the notification was dropped";
                request.ctx.log.record_rejection("rpc", &reason);
                Ok(response::create_empty(StatusCode::ACCEPTED))
            }
            Rejection::NoRule => Err(request.create_unknown_error()),
            Rejection::Denied(AuthorizeError::Denied(AccessError::NotFound), _)
                if self.project.is_some() =>
            {
                let text = project::format_error_text("The project was not found");
                Ok(request.create_response(builtin::create_text_result(&text, true)))
            }
            Rejection::Denied(AuthorizeError::BudgetExceeded(cost, error), _)
                if method == CALL_TOOL =>
            {
                Ok(create_rate_limit_result(request, cost, error))
            }
            Rejection::Denied(_, error) => Err(error.into()),
        }
    }
}

/// Returns the tool result for an exhausted budget. The SDKs reject a result that is not an error
/// and does not match the tool's `outputSchema`, and only a built-in tool is known to have none.
fn create_rate_limit_result(
    request: &McpRequest,
    cost: LimitKind,
    error: RateLimitError,
) -> Response {
    let (budget, seconds) = (cost.as_str(), error.retry_after);
    let mut text = format!(
        "Rate limited: the project's {budget} budget is used up, so the tool did not run. Retry in {seconds} seconds."
    );
    if request.door.is_workspace() {
        text = format!("{text}\n{NOTICE}");
    }
    let is_error = matches!(request.door.target, Target::Upstream(_));
    request.create_response(builtin::create_text_result(&text, is_error))
}
