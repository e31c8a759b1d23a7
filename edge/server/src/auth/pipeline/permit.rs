//! The proofs that a call has passed the pipeline. Only the pipeline can create them.

use super::authorizer::Authorizer;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::token::AccessToken;
use doorward_policy::door::Door;
use doorward_store::Command;
use doorward_store::authorization::{AuthorizeInput, AuthorizedOutput, Caller};
use std::rc::Rc;

/// Proof that a credential's call was authorized and charged.
pub struct Permit<'a> {
    authorizer: Authorizer<'a>,
    caller: Rc<Caller>,
}

/// Proof that a call, with or without a credential, may reach the service behind one door.
#[derive(Clone, Copy)]
pub struct DoorPermit<'a> {
    ctx: &'a RequestContext,
    door: &'a Door,
}

impl<'a> Permit<'a> {
    /// Creates the permit of a call that `authorizer` has authorized for `caller`.
    pub(super) fn new(authorizer: Authorizer<'a>, caller: Rc<Caller>) -> Self {
        Self { authorizer, caller }
    }

    /// Returns the identity that the call acts with.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Returns the token that the call presented, which must not be forwarded.
    pub fn token(&self) -> &'a AccessToken {
        self.authorizer.token
    }

    /// Returns the permit for the call's door, or `None` for a call to Doorward's own API.
    pub fn get_door_permit(&self) -> Option<DoorPermit<'a>> {
        Some(DoorPermit::new(self.authorizer.ctx, self.authorizer.door?))
    }

    /// Executes a command that authorizes the call again in its own transaction, so that its work
    /// never relies on a lease. The call is not charged again.
    pub async fn execute_reauthorized<T, C: Command<Output = AuthorizedOutput<T>>>(
        &self,
        create_command: impl FnOnce(AuthorizeInput) -> C,
    ) -> Result<T, HttpError> {
        let Authorizer { ctx, input, .. } = &self.authorizer;
        let (caller, output) =
            ctx.store.execute(create_command(input.clone())).await?.map_err(|error| {
                ctx.log.record_authorization_error(input, &error);
                self.authorizer.to_http_error(error)
            })?;
        ctx.log.record_caller(&caller);
        Ok(output)
    }

    /// Returns the input with which the call can be authorized again.
    pub(super) fn into_input(self) -> AuthorizeInput {
        self.authorizer.input
    }
}

impl<'a> DoorPermit<'a> {
    /// Creates the permit of a request that the pipeline has allowed at `door`.
    pub(super) fn new(ctx: &'a RequestContext, door: &'a Door) -> Self {
        Self { ctx, door }
    }

    /// Returns the context of the permitted request.
    pub fn ctx(self) -> &'a RequestContext {
        self.ctx
    }

    /// Returns the door that the request may pass.
    pub fn door(self) -> &'a Door {
        self.door
    }
}
