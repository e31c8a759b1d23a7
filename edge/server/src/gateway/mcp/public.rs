//! An MCP message without a credential, as the pipeline sees it.

use super::{McpRequest, builtin, public_listing};
use crate::Response;
use crate::auth::bearer;
use crate::auth::pipeline::{DoorPermit, PublicCall, PublicProtocol};
use crate::error::ErrorCode;
use crate::gateway::DoorRequest;
use crate::gateway::jsonrpc::{GatewayError, MessageBuffer};
use crate::gateway::upstream::UpstreamClient;
use crate::http::extract::MAX_OWN_BODY_BYTES;
use doorward_policy::door::McpRules;

/// A parsed message at an anonymous door, or at one with a public listing.
pub(super) struct PublicMcpCall<'a>(McpRequest<'a>);

impl<'a> PublicProtocol for PublicMcpCall<'a> {
    type Request = (DoorRequest<'a>, &'a McpRules, &'a mut MessageBuffer);
    type Output = Response;
    type Error = GatewayError;

    async fn parse((request, rules, buffer): Self::Request) -> Result<Self, GatewayError> {
        match buffer.read_message(request.ctx, MAX_OWN_BODY_BYTES).await {
            // Only a tool call is ever large, and that requires a credential.
            Err(GatewayError::Http(error))
                if error.code() == ErrorCode::TooLarge && !rules.is_anonymous =>
            {
                Err(bearer::create_missing_token_error(request.ctx, Some(request.door)).into())
            }
            message => McpRequest::new(request, rules, message?).map(Self),
        }
    }

    fn match_rule(&self) -> PublicCall<'_> {
        PublicCall::McpMethod(self.0.message.get_method())
    }

    async fn forward(&self, permit: DoorPermit<'_>) -> Result<Response, GatewayError> {
        self.0.check_id()?;
        match UpstreamClient::from_door_permit(permit) {
            Some(client) => public_listing::handle_request(&self.0, client).await,
            None => builtin::handle_request(&self.0, None).await,
        }
    }
}
