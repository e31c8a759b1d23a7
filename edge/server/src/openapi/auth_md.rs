//! Serves `/auth.md`, the guide for agents. Its template is filled from the routes and the
//! configuration.

use crate::context::RequestContext;
use crate::error::HttpError;
use crate::http::extract::SecurityRequirement;
use crate::http::response::{self, IntoResponse, ResponseSpec};
use crate::http::router::Route;
use crate::oauth::grants::{claim, device, jwt_bearer};
use crate::settings::Settings;
use crate::{Response, gateway, paths};
use doorward_policy::door::{Door, Protocol};
use doorward_policy::{assertion, authorization_code, pending_authorization};
use http::StatusCode;
use serde_json::json;

/// A `text/markdown` response.
pub struct Markdown(String);

impl IntoResponse for Markdown {
    const RESPONSE_SPECS: &'static [ResponseSpec] =
        &[ResponseSpec::with_text(StatusCode::OK, "text/markdown")];

    fn into_response(self) -> Response {
        response::create_with_body(
            StatusCode::OK,
            "text/markdown; charset=utf-8",
            self.0.into_bytes(),
        )
    }
}

/// Renders the guide for the running configuration.
pub fn get_auth_guide(ctx: &RequestContext, routes: &[Route]) -> Result<Markdown, HttpError> {
    let (settings, policy) = (&*ctx.settings, ctx.policy());
    let default_scopes = policy.scopes.list_names(&policy.agents.default_scopes);
    let first_scope =
        policy.scopes.all().iter().find(|scope| !scope.is_admin).map(|scope| scope.name.clone());
    let example_scopes: Vec<String> = if default_scopes.is_empty() {
        first_scope.into_iter().collect()
    } else {
        default_scopes.clone()
    };
    let clients: Vec<&str> = policy.agents.client_ids.iter().map(|id| id.as_str()).collect();
    Ok(Markdown(format!(
        include_str!("auth.md"),
        name = policy.name,
        issuer = settings.issuer,
        resource_metadata = settings.build_url(paths::ORIGIN_METADATA),
        server_metadata = settings.build_url(paths::SERVER_METADATA),
        openapi = settings.build_url(paths::OPENAPI),
        register = settings.build_url(paths::REGISTER),
        authorize = settings.build_url(paths::AUTHORIZE),
        device = settings.build_url(paths::DEVICE_AUTHORIZATION),
        token = settings.build_url(paths::TOKEN),
        identity = settings.build_url(paths::SERVICE_AUTH_IDENTITY),
        claim = settings.build_url(paths::SERVICE_AUTH_CLAIM),
        start = settings.build_url(paths::HANDOFF_START),
        poll = settings.build_url(paths::HANDOFF_POLL),
        revoke = settings.build_url(paths::REVOKE),
        me = settings.build_url(paths::ME),
        device_grant = device::GRANT_TYPE,
        claim_grant = claim::GRANT_TYPE,
        jwt_grant = jwt_bearer::GRANT_TYPE,
        clients = format_code_list(&clients),
        client = escape_single_quotes(clients.first().unwrap_or(&"CLIENT_ID")),
        defaults = match default_scopes.as_slice() {
            [] => "You must name at least one.".into(),
            names => format!("If you name none, you ask for {}.", format_code_list(names)),
        },
        scope_list = escape_single_quotes(&example_scopes.join(" ")),
        scope_array = escape_single_quotes(&json!(example_scopes).to_string()),
        days = policy.limits.credential_days,
        reads = policy.limits.reads_per_minute,
        writes = policy.limits.writes_per_minute,
        approval_minutes = pending_authorization::LIFETIME.as_secs() / 60,
        redemption_minutes = pending_authorization::MIN_REDEMPTION_TIME.as_secs() / 60,
        code_minutes = authorization_code::LIFETIME.as_secs() / 60,
        assertion_minutes = assertion::LIFETIME.as_secs() / 60,
        scopes = format_scopes(settings),
        doors = policy.doors().iter().map(|door| format_door(settings, door)).collect::<String>(),
        endpoints = format_endpoints(settings, routes),
    )))
}

fn format_code_list(names: &[impl AsRef<str>]) -> String {
    let names: Vec<String> = names.iter().map(|name| format!("`{}`", name.as_ref())).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// Escapes `text` for use between single quotes in a POSIX shell.
fn escape_single_quotes(text: &str) -> String {
    text.replace('\'', r"'\''")
}

fn format_scopes(settings: &Settings) -> String {
    let lines = settings.policy.scopes.all().iter().map(|scope| {
        let note = if scope.is_admin { " (device grant only)" } else { "" };
        format!("- `{}`: {}{note}\n", scope.name, scope.description)
    });
    lines.collect()
}

fn format_door(settings: &Settings, door: &Door) -> String {
    let url = settings.build_url(&door.path);
    match &door.protocol {
        Protocol::Http(routes) => routes
            .list_allowed_routes()
            .filter(|(route, _)| {
                gateway::is_routed_to_door(settings, door, &format!("{}{route}", door.path))
            })
            .map(|(route, rule)| {
                format!("- `{} {url}{route}` needs `{}`.\n", route.method, rule.scope)
            })
            .collect(),
        _ if !gateway::is_routed_to_door(settings, door, &door.path) => String::new(),
        _ if door.is_anonymous() => format!("- `{url}`: {}.\n", gateway::describe_door(door)),
        _ => format!(
            "- `{url}`: {}. Scopes: {}.\n",
            gateway::describe_door(door),
            format_code_list(&Vec::from_iter(door.list_required_scopes()))
        ),
    }
}

fn format_endpoints(settings: &Settings, routes: &[Route]) -> String {
    let rows = super::list_operations(settings, routes).map(|(route, operation)| {
        let needs_credential = match route.request_spec.security {
            Some(SecurityRequirement::Credential(_) | SecurityRequirement::Tools(_)) => "yes",
            Some(SecurityRequirement::ResourceSecret | SecurityRequirement::OperatorSecret) => {
                "not for agents"
            }
            _ => "no",
        };
        format!(
            "| `{} {}` | {needs_credential} | {} |\n",
            route.method,
            route.path.replace('*', ""),
            operation.summary
        )
    });
    rows.collect()
}
