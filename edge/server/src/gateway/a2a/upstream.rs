//! Forwards an authorized A2A request to an upstream agent, and processes the response.

use super::ownership::{TaskOwnerRecorder, create_context_error};
use super::{A2aRequest, VERSION_HEADER, card_rewrite, list};
use crate::Response;
use crate::auth::pipeline::Permit;
use crate::gateway::jsonrpc::relay::ResponseMode;
use crate::gateway::jsonrpc::{GatewayError, RawObject};
use crate::gateway::upstream::UpstreamClient;
use doorward_policy::door::a2a::Operation;
use http::{HeaderValue, Method};

/// Forwards `request`. If its message has a `context_id`, `recorder` is the one that checked it.
pub(super) async fn forward_request(
    request: A2aRequest<'_>,
    client: UpstreamClient<'_>,
    permit: &Permit<'_>,
    context_id: Option<String>,
    recorder: Option<TaskOwnerRecorder>,
) -> Result<Response, GatewayError> {
    let A2aRequest { ctx, message, version, operation, .. } = request;
    let mut headers = client.build_rpc_headers(permit);
    headers.insert(VERSION_HEADER, HeaderValue::from_static(version.as_str()));
    let send = |mode| client.send_rpc(&Method::POST, &headers, message.bytes, mode);
    match operation {
        Operation::Send | Operation::Stream => {
            let recorder = recorder
                .unwrap_or_else(|| TaskOwnerRecorder::new(request.store, client.upstream()));
            if !recorder.reserve_context(context_id.as_deref()).await? {
                return Err(create_context_error());
            }
            let record_ids =
                async move |result: &mut RawObject<'_>| recorder.record_result(result).await;
            Ok(client.edit_results(send(ResponseMode::Read).await?, message.id, record_ids).await?)
        }
        Operation::List => list::list_upstream_tasks(&request, client, &headers).await,
        Operation::ExtendedCard => {
            let (settings, path) = (ctx.settings.clone(), client.door().path.clone());
            let rewrite_card = async move |result: &mut RawObject<'_>| {
                card_rewrite::rewrite_card(&settings, &path, result, version)
                    .map(|card| *result = card)
            };
            let response = send(ResponseMode::Read).await?;
            Ok(client.edit_results(response, message.id, rewrite_card).await?)
        }
        Operation::Get | Operation::Cancel | Operation::Subscribe | Operation::Push => {
            Ok(send(ResponseMode::Forward).await?.into_response())
        }
    }
}
