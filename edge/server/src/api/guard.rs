//! Runs Doorward's own guarded routes through the [pipeline](crate::auth::pipeline).

use crate::Response;
use crate::auth::pipeline::{self, Charge, Permit, Preauthorization, Protocol, RuleMatch};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{FromRequest, RequestSpec, SecurityRequirement};
use crate::http::response::{IntoResponse, TypedResponse};
use crate::token::AccessToken;
use doorward_policy::budget::LimitKind;
use doorward_policy::door::Door;
use doorward_store::authorization::Caller;
use std::marker::PhantomData;

/// What a route requires of its caller. It is a type, so that the OpenAPI description of the route
/// comes from the same constant that the pipeline enforces.
pub trait RouteAccess: 'static {
    const RULE: RouteRule;
}

/// Rejects the kinds of credential that may not use a route.
pub type KindCheck = fn(&Caller) -> Result<(), HttpError>;

/// The rule of a route. If the route's path has a `{project}`, the call acts on that project.
#[derive(Clone, Copy)]
pub enum RouteRule {
    /// A credential with `scope`, if there is one.
    Credential {
        scope: Option<&'static str>,
        /// `None` for a call that is not charged.
        cost: Option<LimitKind>,
        check_kind: Option<KindCheck>,
    },
    /// The workspace door's rules for all of these tools. The last one's cost is charged.
    WorkspaceTools(&'static [&'static str]),
}

impl RouteRule {
    /// Returns a rule that accepts every kind of credential.
    pub const fn new(scope: Option<&'static str>, cost: Option<LimitKind>) -> Self {
        Self::Credential { scope, cost, check_kind: None }
    }
}

/// Returns a route handler that calls `handler` only for an authorized call with a valid input. An
/// authorization error takes precedence over an invalid input, and neither is charged.
pub fn guard<A: RouteAccess, I: FromRequest, O: IntoResponse>(
    _access: A,
    handler: impl AsyncFn(&RequestContext, &Permit<'_>, I) -> Result<O, HttpError> + Copy + 'static,
) -> impl AsyncFn(&RequestContext, GuardedRequest<A, I>) -> Result<TypedResponse<O>, HttpError>
+ Copy
+ 'static {
    async move |ctx, _| run_route(ctx, A::RULE, handler).await
}

/// Describes the request of a guarded route in OpenAPI. The pipeline reads the input itself.
pub struct GuardedRequest<A, I>(PhantomData<(A, I)>);

impl<A: RouteAccess, I: FromRequest> FromRequest for GuardedRequest<A, I> {
    const REQUEST_SPEC: RequestSpec = RequestSpec {
        security: Some(match A::RULE {
            RouteRule::Credential { scope, .. } => SecurityRequirement::Credential(scope),
            RouteRule::WorkspaceTools(tools) => SecurityRequirement::Tools(tools),
        }),
        ..I::REQUEST_SPEC
    };

    async fn from_request(_: &RequestContext) -> Result<Self, HttpError> {
        Ok(Self(PhantomData))
    }
}

/// An input with constraints that its type does not express.
pub trait Validate {
    /// Returns a 400 if a constraint does not hold.
    fn validate(&self) -> Result<(), HttpError>;
}

/// Extracts and validates an input, so that an invalid one is rejected before the call is charged.
pub struct Valid<I>(pub I);

impl<I: FromRequest + Validate> FromRequest for Valid<I> {
    const REQUEST_SPEC: RequestSpec = I::REQUEST_SPEC;

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let input = I::from_request(ctx).await?;
        input.validate().map(|()| Self(input))
    }
}

async fn run_route<I: FromRequest, O: IntoResponse, H>(
    ctx: &RequestContext,
    rule: RouteRule,
    handler: H,
) -> Result<TypedResponse<O>, HttpError>
where
    H: AsyncFn(&RequestContext, &Permit<'_>, I) -> Result<O, HttpError>,
{
    let requirements = Requirements::resolve(ctx, rule)?;
    let door = requirements.door;
    let call = RouteCall { ctx, requirements, handler, types: PhantomData };
    let response = pipeline::run_call::<RouteCall<H, I, O>>(ctx, door, call).await?;
    Ok(TypedResponse::new(response))
}

/// A [`RouteRule`] as the configuration defines it.
#[derive(Default)]
struct Requirements<'a> {
    door: Option<&'a Door>,
    scope: Option<&'a str>,
    other_scopes: Vec<&'a str>,
    cost: Option<LimitKind>,
    check_kind: Option<KindCheck>,
}

impl<'a> Requirements<'a> {
    fn resolve(ctx: &'a RequestContext, rule: RouteRule) -> Result<Self, HttpError> {
        let tools = match rule {
            RouteRule::Credential { scope, cost, check_kind } => {
                return Ok(Self { scope, cost, check_kind, ..Self::default() });
            }
            RouteRule::WorkspaceTools(tools) => tools,
        };
        let create_error = || {
            HttpError::new(
                ErrorCode::NotFound,
                "no workspace door allows the tool that this route requires",
            )
        };
        let (door, mut rules) =
            ctx.policy().find_workspace_rules(tools).ok_or_else(create_error)?;
        let last_rule = rules.pop().ok_or_else(create_error)?;
        Ok(Self {
            door: Some(door),
            scope: Some(&last_rule.scope),
            other_scopes: rules.into_iter().map(|rule| rule.scope.as_str()).collect(),
            cost: Some(last_rule.cost),
            check_kind: None,
        })
    }

    fn match_rule(&self, ctx: &'a RequestContext, has_body: bool) -> RuleMatch<'_> {
        RuleMatch {
            other_scopes: &self.other_scopes,
            project: Some(ctx.get_path_parameter("project")).filter(|id| !id.is_empty()),
            preauthorization: match self.check_kind {
                Some(_) => Preauthorization::Always,
                None if has_body => Preauthorization::IfBodyIsLarge,
                None => Preauthorization::Never,
            },
            ..RuleMatch::new(self.scope, self.cost.map_or(Charge::Free, Charge::Budget))
        }
    }
}

/// A call of one route. The router has parsed its path, so `parse` has nothing to do.
struct RouteCall<'a, H, I, O> {
    ctx: &'a RequestContext,
    requirements: Requirements<'a>,
    handler: H,
    types: PhantomData<(I, O)>,
}

impl<H, I: FromRequest, O: IntoResponse> Protocol for RouteCall<'_, H, I, O>
where
    H: AsyncFn(&RequestContext, &Permit<'_>, I) -> Result<O, HttpError>,
{
    type Request = Self;
    type Arguments = I;
    type Error = HttpError;

    async fn parse(request: Self, _: &AccessToken) -> Result<Self, HttpError> {
        Ok(request)
    }

    fn match_rule(&self) -> RuleMatch<'_> {
        self.requirements.match_rule(self.ctx, I::REQUEST_SPEC.body.is_some())
    }

    fn check_credential(&self, caller: &Caller) -> Result<(), HttpError> {
        self.requirements.check_kind.map_or(Ok(()), |check_kind| check_kind(caller))
    }

    async fn read_arguments(&self, _: &AccessToken) -> Result<I, HttpError> {
        I::from_request(self.ctx).await
    }

    async fn forward(&self, input: I, permit: &Permit<'_>) -> Result<Response, HttpError> {
        Ok((self.handler)(self.ctx, permit, input).await?.into_response())
    }
}
