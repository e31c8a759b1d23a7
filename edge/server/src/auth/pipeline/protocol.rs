//! What a protocol supplies to the pipeline: how to parse a call, and how to format its response.

use super::{DoorPermit, Permit};
use crate::Response;
use crate::auth::bearer;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::token::AccessToken;
use doorward_policy::budget::{ControlMessage, LimitKind};
use doorward_policy::door::{Door, McpRules, Rule};
use doorward_store::authorization::{AuthorizeError, Caller};

/// A parsed call of one protocol. The pipeline invokes the methods in the order of their definition.
pub trait Protocol: Sized {
    /// What the router knows about the request before it is parsed.
    type Request;
    /// The validated input of [`Self::forward`].
    type Arguments;
    /// An error in the protocol's own format.
    type Error: From<HttpError>;

    /// Whether [`Self::parse`] reads the request's body, because the rule depends on it.
    const PARSES_BODY: bool = false;

    /// Returns the verified token of the request.
    fn authenticate(
        ctx: &RequestContext,
        door: Option<&Door>,
        _request: &Self::Request,
    ) -> Result<AccessToken, Self::Error> {
        Ok(bearer::authenticate(ctx, door)?)
    }

    /// Parses as much of the request as [`Self::match_rule`] needs. An error is returned without
    /// authorization, so it must not disclose anything about the door's rules.
    async fn parse(request: Self::Request, token: &AccessToken) -> Result<Self, Self::Error>;

    /// Returns the requirements of the rule that applies to the call.
    fn match_rule(&self) -> RuleMatch<'_>;

    /// Rejects a kind of credential before the arguments are read. It runs only after a
    /// preauthorization, so a protocol that overrides it must use [`Preauthorization::Always`].
    fn check_credential(&self, _caller: &Caller) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Reads the arguments, and makes every check that needs neither the caller nor storage. Only
    /// an authorized caller receives an error of this method.
    async fn read_arguments(&self, token: &AccessToken) -> Result<Self::Arguments, Self::Error>;

    /// Returns which of the next two methods must run before the call is charged.
    fn get_caller_checks(_arguments: &Self::Arguments) -> CallerChecks {
        CallerChecks::None
    }

    /// Checks the arguments against the caller's effective scopes.
    fn check_caller(&self, _: &Self::Arguments, _: &Caller) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Checks in storage that the caller owns what the arguments refer to, such as a task. It may
    /// return a scope, which the call and its response stream require if the rule has none.
    async fn check_references(
        &self,
        _: &mut Self::Arguments,
        _: &Caller,
    ) -> Result<Option<&str>, Self::Error> {
        Ok(None)
    }

    /// Passes the authorized and charged call to its upstream or handler.
    async fn forward(
        &self,
        arguments: Self::Arguments,
        permit: &Permit<'_>,
    ) -> Result<Response, Self::Error>;

    /// Formats the response to a call that the pipeline has rejected.
    fn reject(&self, rejection: Rejection) -> Result<Response, Self::Error> {
        Err(rejection.into_http_error().into())
    }
}

/// A parsed call that has no credential.
pub trait PublicProtocol: Sized {
    /// What the router knows about the request before it is parsed.
    type Request;
    /// The result of [`Self::forward`].
    type Output;
    /// An error in the protocol's own format.
    type Error: From<HttpError>;

    /// Parses as much of the request as [`Self::match_rule`] needs.
    async fn parse(request: Self::Request) -> Result<Self, Self::Error>;

    /// Describes the call, so that the pipeline can check that the door makes it public.
    fn match_rule(&self) -> PublicCall<'_>;

    /// Passes the call to the door's upstream or built-in service.
    async fn forward(&self, permit: DoorPermit<'_>) -> Result<Self::Output, Self::Error>;
}

/// The calls that a door can allow without a credential.
pub enum PublicCall<'a> {
    /// An MCP message with this method.
    McpMethod(&'a str),
    /// The fetch of an A2A agent card.
    AgentCard,
}

/// What a call requires. The default is a call that no rule allows.
#[derive(Clone, Copy, Default)]
pub struct RuleMatch<'a> {
    /// If this is false, the call is rejected, but an invalid credential is reported first.
    pub has_rule: bool,
    /// `None` allows any credential that is valid at the door.
    pub scope: Option<&'a str>,
    /// Further scopes that the call requires. They are checked before `scope`.
    pub other_scopes: &'a [&'a str],
    /// The organization that the request names.
    pub organization: Option<&'a str>,
    /// The project that the request names.
    pub project: Option<&'a str>,
    /// The URL of the listed resource that introspects the token.
    pub listed_resource: Option<&'a str>,
    pub charge: Charge,
    pub preauthorization: Preauthorization,
    /// The MCP rules that decide which denials are reported as [`Rejection::NoRule`].
    pub denial_mask: Option<&'a McpRules>,
}

impl<'a> RuleMatch<'a> {
    /// Returns a match that requires `scope`, if there is one, and is charged `charge`.
    pub fn new(scope: Option<&'a str>, charge: Charge) -> Self {
        Self { has_rule: true, scope, charge, ..Self::default() }
    }

    /// Returns a match with the scope and the cost of `rule`.
    pub fn from_rule(rule: &'a Rule) -> Self {
        Self::new(Some(&rule.scope), Charge::Budget(rule.cost))
    }
}

/// The limit that a call counts against.
#[derive(Clone, Copy, Default)]
pub enum Charge {
    #[default]
    Free,
    /// The project's read budget or write budget.
    Budget(LimitKind),
    /// The credential's own limit on this kind of message.
    Control(ControlMessage),
}

impl Charge {
    /// Returns the budget to charge, or `None` if the call counts against no budget.
    pub(super) fn get_cost(self) -> Option<LimitKind> {
        if let Self::Budget(cost) = self { Some(cost) } else { None }
    }
}

/// When a call is authorized before [`Protocol::read_arguments`], as well as after it.
#[derive(Clone, Copy, Default)]
pub enum Preauthorization {
    /// The arguments are not in the body, or the body has been read.
    #[default]
    Never,
    /// The body is read, which takes significant memory only if it is large.
    IfBodyIsLarge,
    Always,
}

/// The checks of a call that need its authorized caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallerChecks {
    None,
    /// [`Protocol::check_caller`].
    Scopes,
    /// [`Protocol::check_caller`], and then [`Protocol::check_references`].
    Storage,
}

/// The reason why the pipeline rejected a call.
pub enum Rejection {
    /// No rule allows the call, or the caller must not learn that one does.
    NoRule,
    /// The authorization error, and its form in HTTP.
    Denied(AuthorizeError, HttpError),
}

impl Rejection {
    /// Returns the error for a protocol that has no error format of its own.
    pub fn into_http_error(self) -> HttpError {
        match self {
            Self::NoRule => create_no_route_error(),
            Self::Denied(_, error) => error,
        }
    }
}

/// Returns the 404 for a request that matches no route and no rule.
pub fn create_no_route_error() -> HttpError {
    let message = "no route has this method and path; /openapi.json lists them";
    HttpError::new(ErrorCode::NotFound, message)
        .with_log_reason("no route allows this method and path")
}
