//! The HTTP door, which matches a request to a configured route and forwards it to the upstream.

mod body;
mod decoder;

use super::DoorRequest;
use super::upstream::{UpstreamClient, headers};
use crate::Response;
use crate::auth::pipeline::{self, Permit, Preauthorization, Protocol, RuleMatch};
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::invalid_request;
use crate::token::AccessToken;
use body::CheckedBody;
use doorward_policy::door::{self, HeaderFilter, RouteMatch, Routes, Upstream};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};
use std::fmt::Display;

/// Handles a request whose path below the door is `path`.
pub(super) async fn handle_request(
    request: DoorRequest<'_>,
    routes: &Routes,
    upstream: &Upstream,
    path: &str,
) -> Result<Response, HttpError> {
    let DoorRequest { ctx, door, .. } = request;
    pipeline::run_call::<HttpCall>(ctx, Some(door), (request, routes, upstream, path)).await
}

struct HttpCall<'a> {
    request: DoorRequest<'a>,
    upstream: &'a Upstream,
    /// `None` if no route matches.
    route_match: Option<RouteMatch<'a>>,
    /// The error for a query that sets a parameter of the door's `upstream`. Only an authorized
    /// caller may learn the names of those.
    query_error: Option<door::QueryError>,
}

impl HttpCall<'_> {
    fn has_body(&self) -> bool {
        let request = &self.request.ctx.request;
        request.body_length != Some(0) && !request.method.is_safe()
    }
}

impl<'a> Protocol for HttpCall<'a> {
    type Request = (DoorRequest<'a>, &'a Routes, &'a Upstream, &'a str);
    type Arguments = CheckedBody;
    type Error = HttpError;

    async fn parse(
        (request, routes, upstream, path): Self::Request,
        token: &AccessToken,
    ) -> Result<Self, HttpError> {
        let (ctx, query) = (request.ctx, request.ctx.request.get_query());
        door::check_query(query, token.expose_secret()).map_err(reject_input)?;
        check_declared_body(ctx)?;
        let route_match =
            routes.find_route(ctx.request.method.as_str(), path).map_err(invalid_request)?;
        let mut query_error = None;
        if let Some(RouteMatch { route, .. }) = &route_match {
            ctx.log.set_field("route", format_args!("{}{route}", request.door.path));
            if !upstream.query.is_empty() {
                query_error = door::check_query_names(query, &upstream.query).err();
            }
            if query_error.is_none() {
                check_undeclared_body(ctx).await?;
            }
        }
        Ok(Self { request, upstream, route_match, query_error })
    }

    fn match_rule(&self) -> RuleMatch<'_> {
        let Some(route_match) = &self.route_match else { return RuleMatch::default() };
        let preauthorization = if !self.has_body() || self.query_error.is_some() {
            Preauthorization::Never
        } else if self.request.ctx.request.get_header(CONTENT_ENCODING).is_some() {
            // A short compressed body can still expand to megabytes.
            Preauthorization::Always
        } else {
            Preauthorization::IfBodyIsLarge
        };
        RuleMatch {
            organization: route_match.organization.as_deref(),
            project: route_match.project.as_deref(),
            preauthorization,
            ..RuleMatch::from_rule(route_match.rule)
        }
    }

    async fn read_arguments(&self, token: &AccessToken) -> Result<CheckedBody, HttpError> {
        if let Some(error) = &self.query_error {
            return Err(reject_input(error));
        }
        if !self.has_body() {
            return Ok(CheckedBody::default());
        }
        let (DoorRequest { ctx, door, .. }, filter) = (self.request, HeaderFilter::HttpRequest);
        let headers = headers::select_request_headers(ctx, door, self.upstream, token, filter);
        CheckedBody::read_start(ctx, self.upstream, headers).await
    }

    async fn forward(&self, body: CheckedBody, permit: &Permit<'_>) -> Result<Response, HttpError> {
        let (route_match, client) = (self.route_match.as_ref().zip(UpstreamClient::new(permit)))
            .ok_or_else(pipeline::create_no_route_error)?;
        body.send_with(|body| client.forward_request(&route_match.path, permit, body)).await
    }
}

/// Rejects a safe method with a declared body. Platforms drop the body of a GET, so the upstream
/// would process a different request.
fn check_declared_body(ctx: &RequestContext) -> Result<(), HttpError> {
    let is_declared = || {
        ctx.request.get_header(TRANSFER_ENCODING).is_some()
            || ctx.request.get_header(CONTENT_LENGTH).is_some_and(|length| length != "0")
    };
    if ctx.request.method.is_safe() && is_declared() {
        return Err(reject_safe_method_body(ctx));
    }
    Ok(())
}

/// Rejects a safe method at the first chunk of a body that no header declares, as HTTP/2 allows.
async fn check_undeclared_body(ctx: &RequestContext) -> Result<(), HttpError> {
    let request = &ctx.request;
    if request.method.is_safe()
        && request.body_length != Some(0)
        && !matches!(request.take_body().read_to_end(0).await, Ok(Ok(_)))
    {
        return Err(reject_safe_method_body(ctx));
    }
    Ok(())
}

fn reject_safe_method_body(ctx: &RequestContext) -> HttpError {
    let method = &ctx.request.method;
    invalid_request(format!("a {method} request cannot have a body here; use a POST route"))
}

/// Returns a 400 whose message is also logged, so `error` must not quote the request.
fn reject_input(error: impl Display) -> HttpError {
    invalid_request(&error).with_log_reason(error)
}
