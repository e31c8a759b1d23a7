//! The entry points that a host calls: load the service once, then respond to each request.

use crate::builtin::Builtins;
use crate::context::{IncomingRequest, InstanceState, RequestContext};
use crate::error::{ErrorCode, HttpError, method_not_allowed};
use crate::html::{origin, page};
use crate::http::error_response::{ErrorFormat, render_json_error};
use crate::http::extract::invalid_request;
use crate::http::router::{Route, Router};
use crate::http::{cors, https};
use crate::log::RequestLog;
use crate::settings::{Settings, StartupError};
use crate::{Host, Request, Response, gateway, routes};
use doorward_policy::Policy;
use doorward_policy::origin::Origin;
use http::Method;
use http::header::ACCEPT;
use std::rc::Rc;

/// Cloudflare's limit on a URL, in bytes, which is enforced on every host.
const MAX_URL_LENGTH: usize = 16 * 1024;
const MAX_HEADERS: usize = 256;
const MAX_HEADER_BYTES: usize = 128 * 1024;
/// The log truncates a method to this length, because a caller can send any token as the method.
const MAX_METHOD_LENGTH: usize = "OPTIONS".len();

/// One server instance: its validated settings, its routes and its caches.
pub struct Service {
    pub(crate) settings: Rc<Settings>,
    router: Router,
    state: Rc<InstanceState>,
}

impl Service {
    /// Validates `config`, the text of `doorward.toml`, and the variables and secrets that
    /// `read_setting` returns by name.
    pub async fn load(
        config: &str,
        read_setting: impl AsyncFn(&str) -> Option<String>,
    ) -> Result<Self, StartupError> {
        let router = Router::new(routes::list_routes())
            .map_err(|error| StartupError::Router(error.to_string()))?;
        let settings = Settings::load(config, router.paths.clone(), read_setting).await?;
        Ok(Self { settings: Rc::new(settings), router, state: Rc::default() })
    }

    /// Returns the compiled configuration.
    pub fn policy(&self) -> &Policy {
        &self.settings.policy
    }

    /// Returns the public origin of the deployment.
    pub fn issuer(&self) -> &Origin {
        &self.settings.issuer
    }
}

impl StartupError {
    /// Returns the response that every request gets while the settings are invalid.
    pub fn to_response(&self, host: Rc<dyn Host>) -> Response {
        reject_request(host, HttpError::new(ErrorCode::Misconfigured, self))
    }
}

/// Routes `request` to one of Doorward's own handlers or to a door, and logs the outcome.
pub async fn handle_request(
    service: Rc<Service>,
    host: Rc<dyn Host>,
    request: Request,
) -> Response {
    let ctx = &RequestContext::new(service.settings.clone(), service.state.clone(), host, request);
    let routes = service.router.find_routes(ctx.request.uri.path());
    let error_format =
        routes.first().map_or_else(|| select_default_error_format(ctx), |route| route.error_format);
    ctx.log
        .set_field("method", format_args!("{:.MAX_METHOD_LENGTH$}", ctx.request.method.as_str()));
    if let Some(route) = routes.first() {
        ctx.log.set_field("route", route.path);
    }
    let result = dispatch_request(ctx, &routes, error_format).await;
    let mut response = ctx.log.finish_request(result.unwrap_or_else(|error| match error_format {
        ErrorFormat::Page => page::render_error_page(ctx, error),
        _ => render_json_error(&ctx.log, error, error_format),
    }));
    if error_format != ErrorFormat::Page {
        cors::allow_any_origin(&mut response);
    }
    https::set_hsts(ctx, &mut response);
    response
}

/// Returns the error format of a path with no route of Doorward's own. A browser gets an HTML page,
/// unless the path is a door's.
fn select_default_error_format(ctx: &RequestContext) -> ErrorFormat {
    let is_browser =
        ctx.request.get_header(ACCEPT).is_some_and(|accept| accept.starts_with("text/html"));
    if is_browser && ctx.policy().match_door(ctx.request.uri.path()).is_none() {
        ErrorFormat::Page
    } else {
        ErrorFormat::Api
    }
}

/// Returns the response to a request that the host cannot convert to a [`Request`].
pub fn reject_unreadable_request(host: Rc<dyn Host>) -> Response {
    reject_request(
        host,
        invalid_request("the URL or a header holds characters that HTTP does not allow"),
    )
}

/// Logs `error` and renders it, for a request that has no [`RequestContext`].
fn reject_request(host: Rc<dyn Host>, error: HttpError) -> Response {
    let log = RequestLog::new(host, false);
    log.finish_request(render_json_error(&log, error, ErrorFormat::Api))
}

async fn dispatch_request(
    ctx: &RequestContext,
    routes: &[&Route],
    error_format: ErrorFormat,
) -> Result<Response, HttpError> {
    let method = &ctx.request.method;
    check_size(&ctx.request)?;
    https::check_scheme(ctx)?;
    if error_format == ErrorFormat::Page {
        if let Some(redirect) = origin::check_origin(ctx)? {
            return Ok(redirect);
        }
    } else if method == Method::OPTIONS {
        return Ok(cors::create_preflight_response(&ctx.request));
    }
    if routes.is_empty() {
        return gateway::handle_request(ctx, &Builtins).await;
    }
    let route_method = if method == Method::HEAD { &Method::GET } else { method };
    match routes.iter().find(|route| route.method == route_method) {
        Some(route) => (route.handler)(ctx).await,
        None => Err(method_not_allowed(
            &routes.iter().map(|route| route.method.as_str()).collect::<Vec<_>>().join(", "),
        )),
    }
}

fn check_size(request: &IncomingRequest) -> Result<(), HttpError> {
    let headers = &request.headers;
    let bytes: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if request.get_path_and_query().len() > MAX_URL_LENGTH {
        let message = format!("the URL is longer than {MAX_URL_LENGTH} bytes");
        Err(HttpError::new(ErrorCode::UriTooLong, message))
    } else if headers.len() > MAX_HEADERS || bytes > MAX_HEADER_BYTES {
        let message =
            format!("a request may have {MAX_HEADERS} headers, of {MAX_HEADER_BYTES} bytes in all");
        Err(HttpError::new(ErrorCode::HeadersTooLarge, message))
    } else {
        Ok(())
    }
}
