//! Forwards an authorized message to an upstream MCP server, and processes the response.

use super::filter::ResultFilter;
use super::session::{self, EphemeralSession};
use super::tasks::{self, TaskRecorder};
use super::version::ProtocolMode;
use super::{McpRequest, rewrite};
use crate::Response;
use crate::auth::pipeline::Permit;
use crate::gateway::jsonrpc::relay::{ResponseBody, ResponseMode, UpstreamResponse};
use crate::gateway::jsonrpc::{GatewayError, RawObject, events};
use crate::gateway::tasks::TaskStore;
use crate::gateway::upstream::UpstreamClient;
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::value::RawValue;

/// The methods whose results must be filtered for each caller.
const FILTERED_METHODS: [&str; 4] =
    ["tools/list", "initialize", "server/discover", tasks::LIST_TASKS];

/// An authorized call to an upstream MCP server.
#[derive(Clone, Copy)]
pub(super) struct UpstreamCall<'a> {
    pub client: UpstreamClient<'a>,
    pub permit: &'a Permit<'a>,
    /// The upstream's id of the session that the call belongs to.
    pub session_id: Option<&'a HeaderValue>,
}

/// Forwards the message of `request`.
pub(super) async fn forward_message(
    request: &McpRequest<'_>,
    call: UpstreamCall<'_>,
) -> Result<Response, GatewayError> {
    let message = &request.message;
    let mode = match message.get_method() {
        _ if !message.is_request() => ResponseMode::Discard,
        method if FILTERED_METHODS.contains(&method) => ResponseMode::Read,
        _ if tasks::can_start_task(message) => ResponseMode::Inspect,
        _ => ResponseMode::Forward,
    };
    let needs_alias = mode == ResponseMode::Read && call.session_id.is_some();
    let outgoing = request.create_outgoing_message(call, needs_alias).await?;
    let mut response = send_message(request, call, &outgoing.bytes, mode).await;
    if let Some(key) = outgoing.alias_key {
        response = run_after_response(response, rewrite::delete_alias(call.client, key)).await;
    }
    Ok(call.sign_session_id(response?))
}

/// Forwards the GET or the DELETE of a session.
pub(super) async fn forward_session_request(
    call: UpstreamCall<'_>,
) -> Result<Response, GatewayError> {
    let (method, headers) = (&call.client.ctx().request.method, call.build_headers());
    let response = call.client.send_rpc(method, &headers, &[], ResponseMode::Discard).await?;
    // A resumed stream can deliver the result of an earlier `tools/list`.
    Ok(call.sign_session_id(call.filter_response(response, None).await?))
}

/// Sends `bytes` in the caller's session or, if the upstream requires one, in an ephemeral session.
async fn send_message(
    request: &McpRequest<'_>,
    call: UpstreamCall<'_>,
    bytes: &[u8],
    mode: ResponseMode,
) -> Result<Response, GatewayError> {
    let headers = call.build_headers();
    let result = call.client.send_rpc(&Method::POST, &headers, bytes, mode).await;
    let status = match &result {
        Ok(response) => Some(response.head.status),
        Err(GatewayError::Rpc(error)) => Some(error.status),
        Err(GatewayError::Http(_)) => None,
    };
    // An upstream that requires a session returns 400 without one, before it does any work. Any
    // other upstream's 400 may follow the work, so the message is repeated only if a handshake
    // yields a session id.
    if status == Some(StatusCode::BAD_REQUEST)
        && call.session_id.is_none()
        && request.mode == ProtocolMode::Stateful
        && request.message.is_request()
        && request.message.get_method() != "initialize"
        && let Ok((session, _)) = Box::pin(EphemeralSession::open(call.client, headers)).await
        && let Some(session_id) = session.headers.get(session::SESSION_HEADER)
    {
        drop(result);
        let call = UpstreamCall { session_id: Some(session_id), ..call };
        let response = async {
            let mut response =
                call.client.send_rpc(&Method::POST, &session.headers, bytes, mode).await?;
            response.head.headers.remove(session::SESSION_HEADER);
            process_response(request, call, response, mode).await
        };
        return run_after_response(response.await, session.close()?).await;
    }
    process_response(request, call, result?, mode).await
}

async fn process_response(
    request: &McpRequest<'_>,
    call: UpstreamCall<'_>,
    mut response: UpstreamResponse,
    mode: ResponseMode,
) -> Result<Response, GatewayError> {
    // A plain HTTP client, such as curl, expects one JSON message.
    let accept = || request.ctx.request.get_header(ACCEPT).unwrap_or_default();
    if matches!(response.body, ResponseBody::Events(_)) && !accept().contains(events::MEDIA_TYPE) {
        response = call.client.buffer_response(response).await?.into();
    }
    let id = request.message.id;
    match mode {
        ResponseMode::Read => call.filter_response(response, id).await,
        ResponseMode::Inspect => {
            let recorder = TaskRecorder::new(call, request.read_tool_name()?);
            let record_task =
                async move |result: &RawObject<'_>| recorder.record_task(result).await;
            Ok(call.client.inspect_results(response, id, record_task).await?)
        }
        ResponseMode::Discard | ResponseMode::Forward => Ok(response.into_response()),
    }
}

/// Runs `cleanup` when the body of `response` ends, or immediately if there is no stream.
async fn run_after_response(
    response: Result<Response, GatewayError>,
    cleanup: impl Future<Output = ()> + 'static,
) -> Result<Response, GatewayError> {
    match response {
        Ok(response) => {
            let (head, body) = response.into_parts();
            Ok(Response::from_parts(head, body.run_at_end(cleanup).await))
        }
        Err(error) => {
            cleanup.await;
            Err(error)
        }
    }
}

impl UpstreamCall<'_> {
    /// Returns the store of the caller's tasks at this door.
    pub fn create_task_store(self) -> TaskStore {
        TaskStore::new(self.client.ctx().host.clone(), self.client.door(), self.permit.caller())
    }

    fn build_headers(self) -> HeaderMap {
        let mut headers = self.client.build_rpc_headers(self.permit);
        self.session_id.map(|id| headers.insert(session::SESSION_HEADER, id.clone()));
        headers
    }

    fn sign_session_id(self, mut response: Response) -> Response {
        session::sign_session_id(self.client, &self.permit.caller().credential_id, &mut response);
        response
    }

    async fn filter_response(
        self,
        response: UpstreamResponse,
        id: Option<&RawValue>,
    ) -> Result<Response, GatewayError> {
        let scopes = self.client.ctx().policy().scopes.build_set(&self.permit.caller().scopes);
        let (filter, tasks) = (ResultFilter::new(self.client, scopes), self.create_task_store());
        let filter_result = async move |result: &mut RawObject<'_>| {
            // The upstream received the caller's identity, so the result may be specific to the
            // caller even at a public door.
            if result.contains_key("cacheScope") {
                result.set("cacheScope", &"private");
            }
            filter.filter_result(result)?;
            filter.filter_tasks(result, &tasks).await
        };
        Ok(self.client.edit_results(response, id, filter_result).await?)
    }
}
