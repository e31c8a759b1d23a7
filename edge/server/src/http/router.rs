//! Matches a request's path to Doorward's own routes.

use super::error_response::ErrorFormat;
use super::extract::{FromRequest, RequestSpec};
use super::response::{IntoResponse, ResponseSpec};
use crate::Response;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::paths::PathTable;
use futures_util::future::LocalBoxFuture;
use http::Method;
use std::rc::Rc;

type Handler = Box<dyn Fn(&RequestContext) -> LocalBoxFuture<'_, Result<Response, HttpError>>>;

/// A handler, with the method and path pattern that it serves and its OpenAPI description.
pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub error_format: ErrorFormat,
    pub request_spec: RequestSpec,
    pub response_specs: &'static [ResponseSpec],
    /// `None` for a route that only browsers use, which OpenAPI omits.
    pub operation: Option<Operation>,
    pub handler: Handler,
}

/// The OpenAPI metadata that a handler's types do not supply.
pub struct Operation {
    pub id: &'static str,
    pub summary: &'static str,
    /// The errors of the handler, besides those of its extractor.
    pub errors: &'static [ErrorCode],
}

impl Route {
    /// Creates a route for `GET`, which also serves `HEAD`.
    pub fn get<I: FromRequest, O: IntoResponse>(
        path: &'static str,
        error_format: ErrorFormat,
        handler: impl AsyncFn(&RequestContext, I) -> Result<O, HttpError> + Copy + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |ctx| {
            Box::pin(
                async move { Ok(handler(ctx, I::from_request(ctx).await?).await?.into_response()) },
            )
        });
        Self {
            method: Method::GET,
            path,
            error_format,
            request_spec: I::REQUEST_SPEC,
            response_specs: O::RESPONSE_SPECS,
            operation: None,
            handler,
        }
    }

    /// Creates a route for `POST`.
    pub fn post<I: FromRequest, O: IntoResponse>(
        path: &'static str,
        error_format: ErrorFormat,
        handler: impl AsyncFn(&RequestContext, I) -> Result<O, HttpError> + Copy + 'static,
    ) -> Self {
        Self { method: Method::POST, ..Self::get(path, error_format, handler) }
    }

    /// Creates a route for `DELETE`.
    pub fn delete<I: FromRequest, O: IntoResponse>(
        path: &'static str,
        error_format: ErrorFormat,
        handler: impl AsyncFn(&RequestContext, I) -> Result<O, HttpError> + Copy + 'static,
    ) -> Self {
        Self { method: Method::DELETE, ..Self::get(path, error_format, handler) }
    }

    /// Publishes the route in `/openapi.json` and `/auth.md`.
    pub fn with_operation(
        self,
        id: &'static str,
        summary: &'static str,
        errors: &'static [ErrorCode],
    ) -> Self {
        Self { operation: Some(Operation { id, summary, errors }), ..self }
    }
}

/// One of Doorward's own routes is malformed, or matches the same requests as an earlier one.
#[derive(Debug, thiserror::Error)]
#[error("the route {method} {path} is malformed, or conflicts with an earlier route")]
pub struct RouteConflictError {
    method: Method,
    path: &'static str,
}

/// A set of routes, no two of which match the same request.
pub struct Router {
    routes: Vec<Route>,
    /// The paths of `routes`.
    pub paths: Rc<PathTable>,
}

impl Router {
    /// Returns an error if two of `routes` could match one request.
    pub fn new(routes: Vec<Route>) -> Result<Self, RouteConflictError> {
        let mut patterns = PathTable::default();
        for (index, route) in routes.iter().enumerate() {
            let mut same_path =
                routes.iter().take(index).filter(|other| other.path == route.path).peekable();
            // A path with several methods has one entry in `patterns`.
            let has_conflict = match same_path.peek() {
                Some(_) => same_path.any(|other| other.method == route.method),
                None => !patterns.try_insert(route.path),
            };
            if has_conflict {
                return Err(RouteConflictError { method: route.method.clone(), path: route.path });
            }
        }
        Ok(Self { routes, paths: Rc::new(patterns) })
    }

    /// Returns the routes that match `path`, one for each method. A trailing slash is ignored.
    pub fn find_routes(&self, path: &str) -> Vec<&Route> {
        let Some(pattern) = self.paths.find_pattern(path) else { return Vec::new() };
        self.routes.iter().filter(|route| route.path == pattern).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_route((method, path): (Method, &'static str)) -> Route {
        Route { method, ..Route::get(path, ErrorFormat::Api, async |_, (): ()| Ok(())) }
    }

    #[test]
    fn conflicting_route_is_an_error() {
        for (second_route, is_valid) in [
            ((Method::POST, "/keys/{id}"), true),
            ((Method::GET, "/keys/new"), true),
            ((Method::GET, "/keys/{id}"), false),
            ((Method::POST, "/keys/{name}"), false),
        ] {
            let routes = [(Method::GET, "/keys/{id}"), second_route.clone()].map(create_route);
            assert_eq!(Router::new(routes.into()).is_ok(), is_valid, "{second_route:?}");
        }
    }
}
