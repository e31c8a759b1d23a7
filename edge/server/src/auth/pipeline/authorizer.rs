//! Authorizes and charges one call through the lease cache, and records the outcome in the log.

use super::RuleMatch;
use super::leases::{LeaseCache, StorageCheck};
use crate::auth::bearer;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::token::AccessToken;
use doorward_policy::access::{AccessError, AccessQuery};
use doorward_policy::budget::{ControlMessage, LimitKind};
use doorward_policy::config::UndefinedNames;
use doorward_policy::door::Door;
use doorward_store::authorization::{AuthorizeError, AuthorizeInput, Caller};
use std::rc::Rc;

/// The authorization state of one call. The pipeline may authorize a call several times, as it
/// learns more about it, and charges it at most once.
#[derive(Clone)]
pub struct Authorizer<'a> {
    pub ctx: &'a RequestContext,
    /// `None` for Doorward's own API.
    pub door: Option<&'a Door>,
    pub token: &'a AccessToken,
    /// What is known about the call so far. Its `cost` is always `None`.
    pub input: AuthorizeInput,
}

impl<'a> Authorizer<'a> {
    /// Returns an authorizer that so far requires only a credential that is valid at `door`.
    pub fn new(ctx: &'a RequestContext, door: Option<&'a Door>, token: &'a AccessToken) -> Self {
        let input = AuthorizeInput {
            organization: token.organization_id().clone(),
            credential: token.credential_id().clone(),
            query: AccessQuery { door: door.map(|door| door.path.clone()), ..Default::default() },
            listed_resource: None,
            cost: None,
        };
        Self { ctx, door, token, input }
    }

    /// Adds the requirements of `rule`.
    pub fn set_query(&mut self, rule: &RuleMatch) {
        self.input.query.scope = rule.scope.map(String::from);
        self.input.query.organization = rule.organization.map(String::from);
        self.input.query.project = rule.project.map(String::from);
        self.input.listed_resource = rule.listed_resource.map(String::from);
    }

    /// Requires `scope`, unless the call already requires one.
    pub fn set_scope_if_absent(&mut self, scope: Option<&str>) {
        if self.input.query.scope.is_none() {
            self.input.query.scope = scope.map(String::from);
        }
    }

    /// Returns a copy that requires `scope` in place of the call's own.
    pub fn with_scope(&self, scope: &str) -> Self {
        let mut copy = self.clone();
        copy.input.query.scope = Some(scope.into());
        copy
    }

    /// Returns a copy that ignores the project that the call names.
    pub fn without_project(&self) -> Self {
        let mut copy = self.clone();
        copy.input.query.project = None;
        copy
    }

    /// Authorizes the call and, if it passes, charges `cost`. The outer error is a storage failure.
    pub async fn authorize(
        &self,
        cost: Option<LimitKind>,
    ) -> Result<Result<Rc<Caller>, AuthorizeError>, HttpError> {
        let ctx = self.ctx;
        let leases = ctx.state.get::<LeaseCache>();
        let result = leases.authorize(ctx.policy(), &*ctx.host, &self.input, cost).await?;
        Ok(result.inspect(|caller| self.record_caller(caller)).map_err(|error| {
            ctx.log.record_authorization_error(&self.input, &error);
            let AuthorizeError::UndefinedNames(denial, names) = error else { return error };
            // The denial must look like any other, so that a private door can still mask it.
            self.record_undefined_names(names);
            AuthorizeError::Denied(denial)
        }))
    }

    fn record_caller(&self, caller: &Rc<Caller>) {
        let ctx = self.ctx;
        ctx.caller.get_or_init(|| caller.clone());
        ctx.log.record_caller(caller);
        // An empty tool list or introspection response is no rejection, so it needs its own entry.
        if let Some(names) = caller.find_undefined_names(ctx.policy())
            && let Some(names) = self.record_undefined_names(names)
            && caller.scopes.is_empty()
        {
            let reason = format_args!("no scope is effective: {names}");
            ctx.log.log_immediately(ErrorCode::Forbidden, &reason);
        }
    }

    /// Stores `names` for the log and for [`RequestContext::explain_denial`]. Returns `None` if an
    /// earlier authorization of the call has stored them.
    fn record_undefined_names(&self, names: UndefinedNames) -> Option<&'a UndefinedNames> {
        self.ctx.undefined_names.set(names).ok()?;
        let names = self.ctx.undefined_names.get()?;
        self.ctx.log.set_field("undefined", names);
        Some(names)
    }

    /// Counts `message` against the credential's limit on that kind of control message.
    pub async fn count_control_message(
        &self,
        caller: &Caller,
        message: ControlMessage,
    ) -> Result<(), HttpError> {
        let leases = self.ctx.state.get::<LeaseCache>();
        leases.count_control_message(&*self.ctx.host, caller, message).await?.map_err(|error| {
            let reason = format!("the credential has sent too many {} messages", message.as_str());
            HttpError::rate_limited(&reason, error)
        })
    }

    /// Starts a storage lookup for the call, unless too many of the credential's recent storage
    /// trips have ended in a rejection.
    pub fn start_storage_check(&self) -> Result<StorageCheck<'a>, HttpError> {
        let now = self.ctx.host.monotonic_now();
        StorageCheck::start(self.ctx.state.get(), &self.input.credential, now)
            .map_err(|error| self.to_http_error(AuthorizeError::TooManyRejections(error)))
    }

    /// Converts `error`, and adds the challenge or the rate limit headers that it requires.
    pub fn to_http_error(&self, error: AuthorizeError) -> HttpError {
        use AccessError::{AboveKind, AboveRole, ScopeNotGranted};
        match error {
            AuthorizeError::BudgetExceeded(_, limit_error)
            | AuthorizeError::TooManyRejections(limit_error) => {
                HttpError::rate_limited(&error.to_string(), limit_error)
            }
            AuthorizeError::Denied(ScopeNotGranted | AboveRole | AboveKind)
            | AuthorizeError::UndefinedNames(..) => {
                let scope = self.input.query.scope.as_deref().unwrap_or_default();
                bearer::create_insufficient_scope_error(self.ctx, self.door, scope, error)
            }
            _ => match ErrorCode::from(&error) {
                ErrorCode::Unauthorized => {
                    bearer::create_invalid_token_error(self.ctx, self.door, error)
                }
                code => HttpError::new(code, error),
            },
        }
    }
}
