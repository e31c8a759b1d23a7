//! The GET that opens or resumes a session's event stream, and the DELETE that ends a session.

use super::session;
use super::upstream::{self, UpstreamCall};
use crate::Response;
use crate::auth::pipeline::{Charge, Permit, Protocol, RuleMatch};
use crate::error::method_not_allowed;
use crate::gateway::DoorRequest;
use crate::gateway::jsonrpc::GatewayError;
use crate::gateway::upstream::UpstreamClient;
use crate::token::AccessToken;
use doorward_policy::budget::{ControlMessage, LimitKind};
use http::{HeaderValue, Method};

/// A GET or a DELETE at an MCP door that has an upstream.
pub(super) struct SessionRequest<'a>(DoorRequest<'a>);

impl<'a> Protocol for SessionRequest<'a> {
    type Request = DoorRequest<'a>;
    /// The upstream's id of the session.
    type Arguments = HeaderValue;
    type Error = GatewayError;

    async fn parse(request: DoorRequest<'a>, _: &AccessToken) -> Result<Self, GatewayError> {
        Ok(Self(request))
    }

    fn match_rule(&self) -> RuleMatch<'_> {
        let charge = match self.0.ctx.request.method {
            Method::GET => Charge::Budget(LimitKind::Read),
            _ => Charge::Control(ControlMessage::SessionEnd),
        };
        RuleMatch::new(None, charge)
    }

    async fn read_arguments(&self, token: &AccessToken) -> Result<HeaderValue, GatewayError> {
        // Without a session, a stream could only be one that every caller shares.
        let session_id = session::read_session_id(self.0.ctx, self.0.door, token)?;
        Ok(session_id.ok_or_else(|| method_not_allowed("POST"))?)
    }

    async fn forward(
        &self,
        session_id: HeaderValue,
        permit: &Permit<'_>,
    ) -> Result<Response, GatewayError> {
        let client = UpstreamClient::new(permit).ok_or_else(|| method_not_allowed("POST"))?;
        let call = UpstreamCall { client, permit, session_id: Some(&session_id) };
        upstream::forward_session_request(call).await
    }
}
