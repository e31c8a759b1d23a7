//! Sign-in through GitHub, Google or an OpenID Connect provider.
//!
//! [`crate::oauth_client`] obtains the tokens. This module turns them into an identity.

mod error_page;
mod github;
mod handlers;
mod oidc;

use crate::http::error_response::ErrorFormat::Page;
use crate::http::router::Route;
use crate::paths;

/// Returns the routes that start a sign-in and receive its callback.
pub fn list_routes() -> Vec<Route> {
    vec![
        Route::post(paths::PROVIDER_SIGN_IN, Page, handlers::start_sign_in),
        Route::get(paths::PROVIDER_CALLBACK, Page, handlers::handle_callback),
    ]
}
