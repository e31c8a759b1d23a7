//! The HTTP client that forwards an authorized request to a door's upstream.

pub mod headers;
mod links;

use crate::auth::pipeline::{DoorPermit, Permit};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::encoding::decode_response;
use crate::http::extract::invalid_request;
use crate::{Body, Request, Response};
use doorward_policy::door::{Door, HeaderFilter, Target, Upstream};
use http::{HeaderMap, Method, StatusCode};
use links::UrlRewriter;
use std::fmt::Display;

/// Sends requests to the upstream of one door. It can be created only from a permit, so no request
/// reaches an upstream without passing the pipeline.
#[derive(Clone, Copy)]
pub struct UpstreamClient<'a> {
    permit: DoorPermit<'a>,
    upstream: &'a Upstream,
}

impl<'a> UpstreamClient<'a> {
    /// Returns the client for a credential's call, or `None` if its door has no upstream.
    pub fn new(permit: &Permit<'a>) -> Option<Self> {
        Self::from_door_permit(permit.get_door_permit()?)
    }

    /// Returns the client for the door of `permit`, or `None` if that has no upstream.
    pub fn from_door_permit(permit: DoorPermit<'a>) -> Option<Self> {
        match &permit.door().target {
            Target::Upstream(upstream) => Some(Self { permit, upstream }),
            Target::Builtin(_) => None,
        }
    }

    /// Returns the context of the caller's request.
    pub fn ctx(self) -> &'a RequestContext {
        self.permit.ctx()
    }

    /// Returns the door whose upstream this client calls.
    pub fn door(self) -> &'a Door {
        self.permit.door()
    }

    /// Returns the door's upstream settings.
    pub fn upstream(self) -> &'a Upstream {
        self.upstream
    }

    /// Forwards the caller's request. `path` is appended to the path of the upstream's URL.
    pub async fn forward_request(
        self,
        path: &str,
        permit: &Permit<'_>,
        body: Body,
    ) -> Result<Response, HttpError> {
        let (ctx, upstream_url) = (self.ctx(), self.upstream.url.as_str().trim_end_matches('/'));
        let url = match ctx.request.uri.query() {
            Some(query) => [upstream_url, path, "?", query].concat(),
            None => [upstream_url, path].concat(),
        };
        let headers = self.build_headers(permit, HeaderFilter::HttpRequest);
        let request = self.build_request(&ctx.request.method, &url, headers, body)?;
        let mut response = self.with_timeout(self.send_request(request)).await?;
        if links::has_url_header(response.headers()) {
            let (door_url, query) =
                (&ctx.settings.build_url(&self.door().path), &self.upstream.query);
            let rewriter = UrlRewriter { upstream_url, request_url: &url, door_url, query };
            rewriter.rewrite_headers(response.headers_mut());
        }
        Ok(response)
    }

    /// Returns the caller's headers that `filter` allows, with the identity headers added.
    pub fn build_headers(self, permit: &Permit, filter: HeaderFilter) -> HeaderMap {
        let (ctx, door, token) = (self.ctx(), self.door(), permit.token());
        let selected = headers::select_request_headers(ctx, door, self.upstream, token, filter);
        headers::add_identity_headers(selected, permit.caller())
    }

    /// Builds a request with the door's secret headers and the query of its `upstream` setting.
    pub fn build_request(
        self,
        method: &Method,
        url: &str,
        mut headers: HeaderMap,
        body: Body,
    ) -> Result<Request, HttpError> {
        let mut request = http::Request::builder()
            .method(method)
            .uri(self.upstream.query.add_to_url(url))
            .body(body)
            .map_err(|_| invalid_request("the URL cannot be forwarded"))?;
        if let Some(secrets) = self.ctx().settings.upstream_secrets.get_headers(self.door()) {
            headers.extend(secrets.clone());
        }
        *request.headers_mut() = headers;
        Ok(request)
    }

    /// Sends `request`, and returns the response with its headers filtered. A transport failure, a
    /// 401 or an invalid status becomes a 502 or a 504.
    pub async fn send_request(self, request: Request) -> Result<Response, HttpError> {
        let result = self.ctx().host.fetch(request, self.upstream.binding.as_deref()).await;
        let mut response =
            decode_response(result.map_err(|error| self.create_invalid_response_error(error))?);
        if let Some((code, cause)) = get_origin_error(response.status()) {
            let detail = format!("Cloudflare status {}: {cause}", response.status().as_u16());
            return Err(self.create_error(code, "could not be reached", detail));
        }
        if response.status() == StatusCode::UNAUTHORIZED {
            return Err(self.create_secret_rejected_error(response.status()));
        }
        if !(200..600).contains(&response.status().as_u16()) {
            return Err(self.create_invalid_response_error(format!("status {}", response.status())));
        }
        *response.headers_mut() = headers::filter_response_headers(response.headers());
        Ok(response)
    }

    /// Returns a future that sends `request` and ignores the outcome. It may outlive this client.
    pub fn send_detached(self, request: Request) -> impl Future<Output = ()> + use<> {
        let (host, timeout) = (self.ctx().host.clone(), self.upstream.timeout);
        let binding = self.upstream.binding.clone();
        async move {
            host.with_timeout(timeout, host.fetch(request, binding.as_deref())).await;
        }
    }

    /// Runs `future`, and returns a 504 if it exceeds the door's timeout.
    pub async fn with_timeout<T>(
        self,
        future: impl Future<Output = Result<T, HttpError>>,
    ) -> Result<T, HttpError> {
        self.ctx().host.with_timeout(self.upstream.timeout, future).await.unwrap_or_else(|| {
            let message =
                format!("did not respond within {} seconds", self.upstream.timeout.as_secs());
            Err(self.create_error(ErrorCode::GatewayTimeout, &message, &message))
        })
    }

    /// Returns the 502 for an upstream's 401 or 403. The upstream never receives the caller's
    /// token, so a new token would not help the caller.
    pub fn create_secret_rejected_error(self, status: StatusCode) -> HttpError {
        let detail =
            format!("returned {status}; check the secret of the door {}", self.door().path);
        self.create_error(
            ErrorCode::BadGateway,
            "rejected Doorward's request; the operator must check the door's `secret` setting",
            detail,
        )
    }

    /// Returns the 502 for a missing or malformed response. Only the log has `detail`.
    pub fn create_invalid_response_error(self, detail: impl Display) -> HttpError {
        self.create_error(ErrorCode::BadGateway, "returned an invalid response", detail)
    }

    /// Returns an error whose message ends in `summary`. Only the log has `detail` and the
    /// upstream's URL.
    pub fn create_error(self, code: ErrorCode, summary: &str, detail: impl Display) -> HttpError {
        // A platform error or the upstream's own text may quote the request URL with its query.
        let redact = |text: String| self.upstream.query.redact_text(&text);
        HttpError::new(code, redact(format!("the upstream of {} {summary}", self.door().path)))
            .with_log_reason(redact(format!("{}: {detail}", self.upstream.url)))
    }
}

/// Returns the error code and the cause for a Cloudflare origin error. There, `fetch` does not fail
/// if the origin is down: it returns one of these statuses, with an error page that names the
/// origin.
fn get_origin_error(status: StatusCode) -> Option<(ErrorCode, &'static str)> {
    Some(match status.as_u16() {
        521 => (ErrorCode::BadGateway, "the origin refused the connection"),
        522 => (ErrorCode::GatewayTimeout, "the connection timed out"),
        523 => (ErrorCode::BadGateway, "the origin is unreachable"),
        524 => (ErrorCode::GatewayTimeout, "the response timed out"),
        525 | 526 => (ErrorCode::BadGateway, "the TLS handshake or the certificate is invalid"),
        530 => (ErrorCode::BadGateway, "the host name or the tunnel could not be resolved"),
        520..=530 => (ErrorCode::BadGateway, "the origin returned an invalid response"),
        _ => return None,
    })
}
