//! The pipeline that every guarded call takes, at a door or at one of Doorward's own routes:
//!
//! ```text
//! authenticate → parse → match rule → authorize → charge → forward → record
//! ```
//!
//! [`run_call`] is the only place that orders these stages. A [`Protocol`] supplies the parsing and
//! the response format. The code that authorizes and charges is private to this module, and only
//! this module creates the [`Permit`] that an upstream client and a guarded handler require.

mod authorizer;
mod leases;
mod permit;
mod protocol;
mod reauthorization;

pub use permit::{DoorPermit, Permit};
pub use protocol::{
    CallerChecks, Charge, Preauthorization, Protocol, PublicCall, PublicProtocol, Rejection,
    RuleMatch, create_no_route_error,
};

use super::{bearer, throttle};
use crate::Response;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::memory::UNRESERVED_BYTES;
use authorizer::Authorizer;
use doorward_policy::access::AccessError;
use doorward_policy::door::{self, Door, Target};
use doorward_store::authorization::{AuthorizeError, Caller};
use leases::StorageCheck;
use std::rc::Rc;

/// Runs a call that requires a credential. `door` is `None` for Doorward's own API.
///
/// A call that is rejected at any stage is not charged, and does not reach [`Protocol::forward`].
pub async fn run_call<P: Protocol>(
    ctx: &RequestContext,
    door: Option<&Door>,
    request: P::Request,
) -> Result<Response, P::Error> {
    // Authenticate.
    let token = P::authenticate(ctx, door, &request)?;
    let mut authorizer = Authorizer::new(ctx, door, &token);

    // Parse. An invalid credential must not make the instance buffer a large body.
    if P::PARSES_BODY && has_large_body(ctx) {
        authorizer.authorize(None).await?.map_err(|error| authorizer.to_http_error(error))?;
    }
    let call = P::parse(request, &token).await?;

    // Match the rule.
    let rule = call.match_rule();

    // Authorize and charge.
    let (caller, arguments) = match authorize_call(&mut authorizer, &call, rule).await {
        Ok(authorized) => authorized,
        Err(CallError::Protocol(error)) => return Err(error),
        Err(CallError::Rejected(rejection)) => return call.reject(rejection),
    };

    // Forward.
    let permit = Permit::new(authorizer, caller);
    let response = call.forward(arguments, &permit).await?;

    // Record. The authorizer has put the caller in the log entry, which is written with the status
    // of the response. An upstream's stream gets another entry if it fails or loses its credential.
    Ok(match door.map(|door| &door.target) {
        Some(Target::Upstream(_)) => reauthorization::monitor_stream(ctx, permit, response),
        _ => response,
    })
}

/// Runs a call that has no credential: the discovery of a public MCP door, any call of an anonymous
/// one, or the fetch of an agent card. It is charged to the client's address.
pub async fn run_public_call<P: PublicProtocol>(
    ctx: &RequestContext,
    door: &Door,
    request: P::Request,
) -> Result<P::Output, P::Error> {
    // The limit comes first, because it is all that bounds the parsing of anonymous requests.
    throttle::count_anonymous_read(ctx).await?;
    let call = P::parse(request).await?;
    let is_allowed = match (&door.protocol, call.match_rule()) {
        (door::Protocol::Mcp(rules), PublicCall::McpMethod(method)) => {
            rules.allows_anonymous_method(method)
        }
        (door::Protocol::A2a, PublicCall::AgentCard) => true,
        _ => false,
    };
    if !is_allowed {
        return Err(bearer::create_missing_token_error(ctx, Some(door)).into());
    }
    call.forward(DoorPermit::new(ctx, door)).await
}

/// The reason why a call is not forwarded.
enum CallError<E> {
    /// The protocol still has to format this.
    Rejected(Rejection),
    Protocol(E),
}

impl<E> From<E> for CallError<E> {
    fn from(error: E) -> Self {
        Self::Protocol(error)
    }
}

/// Authorizes `call`, validates its arguments, and charges it, in that order of precedence.
///
/// If no check needs the caller, one step authorizes and charges, so that the call takes at most
/// one storage trip. Otherwise a second step authorizes again and charges, after every check.
async fn authorize_call<P: Protocol>(
    authorizer: &mut Authorizer<'_>,
    call: &P,
    rule: RuleMatch<'_>,
) -> Result<(Rc<Caller>, P::Arguments), CallError<P::Error>> {
    authorizer.set_query(&rule);
    if !rule.has_rule {
        authorize(authorizer, &rule, Charge::Free).await?;
        return Err(CallError::Rejected(Rejection::NoRule));
    }
    for scope in rule.other_scopes {
        authorize(&authorizer.with_scope(scope), &rule, Charge::Free).await?;
    }
    let preauthorizes = match rule.preauthorization {
        Preauthorization::Never => false,
        Preauthorization::IfBodyIsLarge => has_large_body(authorizer.ctx),
        Preauthorization::Always => true,
    };
    if preauthorizes {
        let caller = authorize(authorizer, &rule, Charge::Free).await?;
        call.check_credential(&caller)?;
    }

    let arguments = match call.read_arguments(authorizer.token).await {
        // The caller was authorized just now, so this error needs no further storage trip.
        Err(error) if preauthorizes && !has_large_body(authorizer.ctx) => return Err(error.into()),
        arguments => arguments,
    };
    let checks = arguments.as_ref().map_or(CallerChecks::None, P::get_caller_checks);
    let is_last_step = arguments.is_ok() && checks == CallerChecks::None;
    let charge = if is_last_step { rule.charge } else { Charge::Free };
    let mut caller = authorize(authorizer, &rule, charge).await?;
    let mut arguments = arguments?;
    // This limit precedes the lookups below, which it bounds in place of a `StorageCheck`.
    if let Charge::Control(message) = rule.charge {
        authorizer.count_control_message(&caller, message).await.map_err(P::Error::from)?;
    }
    if is_last_step {
        return Ok((caller, arguments));
    }

    call.check_caller(&arguments, &caller)?;
    let (mut storage_check, mut referenced_scope) = (None, None);
    if checks == CallerChecks::Storage {
        // A cancellation must pass however many of the credential's calls were rejected.
        if !matches!(rule.charge, Charge::Control(_)) {
            storage_check = Some(authorizer.start_storage_check().map_err(P::Error::from)?);
        }
        referenced_scope = call.check_references(&mut arguments, &caller).await?;
    }

    if rule.charge.get_cost().is_some() || referenced_scope.is_some() {
        authorizer.set_scope_if_absent(referenced_scope);
        caller = authorize(authorizer, &rule, rule.charge).await?;
    }
    storage_check.into_iter().for_each(StorageCheck::mark_succeeded);
    Ok((caller, arguments))
}

/// Authorizes the call, and charges its project's budget if `charge` has a cost.
async fn authorize<E: From<HttpError>>(
    authorizer: &Authorizer<'_>,
    rule: &RuleMatch<'_>,
    charge: Charge,
) -> Result<Rc<Caller>, CallError<E>> {
    let error = match authorizer.authorize(charge.get_cost()).await.map_err(E::from)? {
        Ok(caller) => return Ok(caller),
        Err(error) => error,
    };
    let is_masked = is_denial_masked(authorizer, rule, &error).await.map_err(E::from)?;
    Err(CallError::Rejected(match is_masked {
        true => Rejection::NoRule,
        false => Rejection::Denied(error.clone(), authorizer.to_http_error(error)),
    }))
}

/// Returns whether `error` must be reported like a call that no rule allows, so that an MCP door
/// with a private listing does not disclose which tools it has.
async fn is_denial_masked(
    authorizer: &Authorizer<'_>,
    rule: &RuleMatch<'_>,
    error: &AuthorizeError,
) -> Result<bool, HttpError> {
    let (Some(mcp), AuthorizeError::Denied(denial)) = (rule.denial_mask, error) else {
        return Ok(false);
    };
    if *denial != AccessError::NotFound || rule.project.is_none() {
        return Ok(mcp.masks_denial(*denial));
    }
    // The policy checks the project before the scope, so a missing project could disclose a tool.
    let result = authorizer.without_project().authorize(None).await?;
    Ok(!rule.has_rule
        || matches!(result, Err(AuthorizeError::Denied(denial)) if mcp.masks_denial(denial)))
}

/// Returns whether the request's body needs a memory reservation. A smaller one is read without
/// authorization, so that a typical call is authorized only once.
fn has_large_body(ctx: &RequestContext) -> bool {
    ctx.request.body_length.is_none_or(|length| length > UNRESERVED_BYTES)
}
