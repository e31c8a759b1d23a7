//! The documents that a client reads before it has a credential. They are all generated from the
//! routes and the configuration.

pub mod auth_md;
mod builder;
pub mod document;
mod errors;
mod parameters;

use crate::http::extract::SecurityRequirement;
use crate::http::router::{Operation, Route};
use crate::settings::Settings;

/// Lists the server's own operations, except workspace routes whose tools no door allows.
fn list_operations<'a>(
    settings: &Settings,
    routes: &'a [Route],
) -> impl Iterator<Item = (&'a Route, &'a Operation)> {
    let operations = routes.iter().filter_map(|route| Some((route, route.operation.as_ref()?)));
    operations.filter(|(route, _)| match route.request_spec.security {
        Some(SecurityRequirement::Tools(tools)) => {
            settings.policy.find_workspace_rules(tools).is_some()
        }
        _ => true,
    })
}
