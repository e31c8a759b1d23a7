//! Generates `/openapi.json`, the OpenAPI 3.1 document of the server's own routes and of each door.

use super::builder::DocumentBuilder;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::JSON;
use crate::http::response::{self, IntoResponse, ResponseSpec};
use crate::http::router::Route;
use crate::settings::Settings;
use crate::{Response, gateway, paths};
use doorward_policy::door::Protocol;
use http::StatusCode;
use serde_json::{Map, Value, json};
use std::cell::OnceCell;
use std::collections::BTreeMap;

/// The serialized document, as a JSON response.
pub struct OpenApiDocument(String);

impl IntoResponse for OpenApiDocument {
    const RESPONSE_SPECS: &'static [ResponseSpec] =
        &[ResponseSpec::with_json::<Map<String, Value>>(StatusCode::OK)];

    fn into_response(self) -> Response {
        response::create_with_body(StatusCode::OK, JSON, self.0.into_bytes())
    }
}

#[derive(Default)]
struct CachedDocument(OnceCell<String>);

/// Returns the document, which each instance generates only once.
pub fn get_openapi_document(
    ctx: &RequestContext,
    list_routes: fn() -> Vec<Route>,
) -> Result<OpenApiDocument, HttpError> {
    let CachedDocument(cached) = ctx.state.get();
    let document = cached.get_or_init(|| build_document(&ctx.settings, &list_routes()).to_string());
    Ok(OpenApiDocument(document.clone()))
}

fn build_document(settings: &Settings, routes: &[Route]) -> Value {
    let mut builder = DocumentBuilder::new();
    for door in settings.policy.doors() {
        match &door.protocol {
            Protocol::Http(routes) => routes
                .list_allowed_routes()
                .for_each(|(route, rule)| builder.add_http_door_route(settings, door, route, rule)),
            _ if gateway::is_routed_to_door(settings, door, &door.path) => {
                builder.add_rpc_door(door)
            }
            _ => {}
        }
    }
    super::list_operations(settings, routes)
        .for_each(|(route, operation)| builder.add_server_route(settings, route, operation));
    let scopes: BTreeMap<_, _> = settings
        .policy
        .scopes
        .all()
        .iter()
        .map(|scope| (&scope.name, &scope.description))
        .collect();
    let schemas = builder.take_schemas(&settings.asset_types);
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": settings.policy.name,
            "version": env!("CARGO_PKG_VERSION"),
            "description": format!("{} says how to get a credential.", settings.build_url(paths::AUTH_MD)),
        },
        "servers": [{ "url": settings.issuer.as_str() }],
        "security": [{ "bearer": [] }],
        "paths": builder.paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "bearer": { "type": "http", "scheme": "bearer", "description": "A credential of any kind" },
                "resource": { "type": "http", "scheme": "basic", "description": "A listed resource's secret, as the password" },
                "operator": { "type": "http", "scheme": "bearer", "description": "DOORWARD_OPERATOR_SECRET" },
                "oauth": { "type": "oauth2", "flows": { "authorizationCode": {
                    "authorizationUrl": settings.build_url(paths::AUTHORIZE),
                    "tokenUrl": settings.build_url(paths::TOKEN),
                    "scopes": scopes,
                } } },
            },
        },
    })
}
