//! The table of Doorward's own routes.
//!
//! `/openapi.json` and `/auth.md` are generated from it. An operation's parameters, responses and
//! security requirement come from the types of its handler.

use crate::api::admin::{keys, suspensions};
use crate::api::guard::guard;
use crate::api::{health, me, repository};
use crate::error::ErrorCode::*;
use crate::http::error_response::ErrorFormat::{AgentAuth, Api, OAuth, Page};
use crate::http::router::Route;
use crate::oauth::grants::device;
use crate::oauth::{
    authorize, handoff, introspect, metadata, prior_decision, register, revoke, service_auth,
    token, verification,
};
use crate::openapi::{auth_md, document};
use crate::{builtin, console, paths, sign_in};
use doorward_policy::door::a2a;

/// Returns every route, those that the console and other modules define included.
pub fn list_routes() -> Vec<Route> {
    let features = [
        console::list_routes(),
        sign_in::providers::list_routes(),
        crate::api::workspace::list_routes(),
        console::workspace::list_routes(),
        repository::list_routes(),
    ];
    list_core_routes().into_iter().chain(features.into_iter().flatten()).collect()
}

fn list_core_routes() -> Vec<Route> {
    vec![
        Route::get(paths::HEALTH, Api, health::check_health).with_operation(
            "checkHealth",
            "Whether the settings are valid and storage responds",
            &[],
        ),
        // Discovery
        Route::get(paths::ORIGIN_METADATA, OAuth, metadata::get_resource_metadata).with_operation(
            "describeOrigin",
            "Metadata of the whole origin as a protected resource (RFC 9728)",
            &[],
        ),
        Route::get(paths::RESOURCE_METADATA, OAuth, metadata::get_resource_metadata)
            .with_operation(
                "describeResource",
                "Metadata of the protected resource at a path (RFC 9728)",
                &[NotFound],
            ),
        Route::get(paths::SERVER_METADATA, OAuth, metadata::get_server_metadata).with_operation(
            "describeServer",
            "Metadata of the authorization server (RFC 8414)",
            &[],
        ),
        Route::get(paths::JWKS, OAuth, metadata::get_jwks).with_operation(
            "listKeys",
            "The keys that verify identity assertions",
            &[],
        ),
        Route::get(paths::AUTH_MD, Api, async |ctx, ()| {
            auth_md::get_auth_guide(ctx, &list_routes())
        })
        .with_operation("readGuide", "How an agent gets a credential", &[]),
        Route::get(paths::OPENAPI, Api, async |ctx, ()| {
            document::get_openapi_document(ctx, list_routes)
        })
        .with_operation("describeApi", "The OpenAPI description", &[]),
        Route::get(a2a::CARD_PATH, Api, builtin::get_default_card).with_operation(
            "describeAgent",
            "The agent card of the first A2A door",
            &[NotFound, BadGateway, GatewayTimeout],
        ),
        // Issuance, revocation and introspection
        Route::post(paths::REGISTER, OAuth, register::handle_registration_request).with_operation(
            "registerClient",
            "Register a public client (RFC 7591)",
            &[InvalidClientMetadata, InvalidRedirectUri, RateLimited],
        ),
        Route::get(paths::AUTHORIZE, Page, authorize::show_consent_page).with_operation(
            "authorize",
            "In a browser: ask a user to approve a client (RFC 6749, with PKCE)",
            &[],
        ),
        Route::post(paths::DEVICE_AUTHORIZATION, OAuth, device::handle_authorization_request)
            .with_operation(
                "startDeviceGrant",
                "Start the device grant (RFC 8628)",
                &[InvalidClient, InvalidScope, InvalidTarget, RateLimited],
            ),
        Route::post(paths::TOKEN, OAuth, token::handle_token_request).with_operation(
            "getToken",
            "Exchange a code, a claim token or an assertion for the credential",
            &[
                AuthorizationPending,
                SlowDown,
                AccessDenied,
                ExpiredToken,
                InvalidGrant,
                InvalidTarget,
                UnsupportedGrantType,
            ],
        ),
        Route::post(paths::SERVICE_AUTH_IDENTITY, AgentAuth, service_auth::handle_identity_request)
            .with_operation(
                "registerAgent",
                "Start a service_auth registration that one named admin must approve",
                &[
                    InvalidLoginHint,
                    AnonymousNotEnabled,
                    IssuerNotEnabled,
                    InvalidScope,
                    InvalidTarget,
                    RateLimited,
                ],
            ),
        Route::post(paths::SERVICE_AUTH_CLAIM, AgentAuth, service_auth::handle_renewal_request)
            .with_operation(
                "renewUserCode",
                "Replace the code and link of a pending service_auth registration",
                &[
                    InvalidLoginHint,
                    InvalidClaimToken,
                    ClaimedOrInFlight,
                    ClaimExpired,
                    RateLimited,
                ],
            ),
        Route::post(paths::HANDOFF_START, Api, handoff::handle_start_request).with_operation(
            "startHandoff",
            "Ask an admin for an API key",
            &[InvalidScope, InvalidTarget, RateLimited],
        ),
        Route::post(paths::HANDOFF_POLL, Api, handoff::handle_poll_request).with_operation(
            "pollHandoff",
            "Redeem the approval for the API key, once",
            &[InvalidGrant, InvalidTarget, Forbidden, Consumed, Expired, RateLimited],
        ),
        Route::post(paths::REVOKE, OAuth, revoke::handle_revocation_request).with_operation(
            "revokeToken",
            "Revoke a credential (RFC 7009)",
            &[],
        ),
        Route::post(paths::INTROSPECT, OAuth, introspect::handle_introspection_request)
            .with_operation(
                "introspectToken",
                "For a listed resource: check a token (RFC 7662)",
                &[RateLimited],
            ),
        Route::get(paths::ME, Api, guard(me::MeAccess, me::get_me)).with_operation(
            "describeCaller",
            "The approver, organization, project and scopes of a credential",
            &[],
        ),
        // Administration
        Route::get(paths::ADMIN_KEYS, Api, guard(keys::KeyAdminAccess, keys::list_credentials)).with_operation(
            "listCredentials",
            "List the organization's credentials",
            &[],
        ),
        Route::delete(paths::ADMIN_KEY, Api, guard(keys::KeyAdminAccess, keys::revoke_credential)).with_operation(
            "revokeCredential",
            "Revoke a credential by its id",
            &[NotFound],
        ),
        Route::post(paths::SUSPENSIONS, Api, suspensions::suspend_address).with_operation(
            "suspendAddress",
            "For the operator: end an email address's sessions, memberships and credentials, and block its sign-in",
            &[NotFound],
        ),
        // Browser forms, which OpenAPI omits
        Route::post(paths::AUTHORIZE, Page, authorize::submit_decision),
        Route::get(paths::VERIFICATION, Page, verification::show_code_form),
        Route::post(paths::VERIFICATION, Page, verification::submit_form),
        Route::post(paths::REVOKE_APPROVAL, Page, prior_decision::revoke_approval),
        Route::get(paths::SIGN_IN, Page, sign_in::view::show_sign_in_page),
        Route::get(paths::SIGN_UP, Page, sign_in::view::show_sign_in_page),
        Route::post(paths::SIGN_IN, Page, sign_in::local::submit_form),
        Route::post(paths::SIGN_OUT, Page, sign_in::sign_out),
        #[cfg(feature = "cell-contract")]
        Route::post(crate::api::contract::PATH, Api, crate::api::contract::run_script),
    ]
}

#[cfg(test)]
mod tests {
    use super::list_routes;
    use crate::http::router::{RouteConflictError, Router};
    use doorward_policy::reserved_paths::{RESERVED_PATHS, is_reserved_path};
    use std::collections::BTreeSet;

    #[test]
    fn route_table_has_exactly_the_reserved_paths() {
        let routed = BTreeSet::from_iter(list_routes().iter().map(|route| route.path));
        let mut reserved = BTreeSet::from_iter(RESERVED_PATHS.iter().copied());
        #[cfg(feature = "cell-contract")]
        reserved.insert(crate::api::contract::PATH);
        let differences = Vec::from_iter(routed.symmetric_difference(&reserved));
        assert!(differences.is_empty(), "only one of the two lists has {differences:?}");
    }

    #[test]
    fn router_and_policy_match_the_same_paths() -> Result<(), RouteConflictError> {
        let router = Router::new(list_routes())?;
        for pattern in RESERVED_PATHS {
            let segments = Vec::from_iter(pattern.split('/'));
            for index in 0..segments.len() {
                for replacement in ["", "x", "new", "account", "HEALTH", "x/y", ".", "%2F"] {
                    let mut variant = segments.clone();
                    variant.splice(index..=index, [replacement]);
                    for suffix in ["", "/", "//", "/x", "x"] {
                        let path = variant.join("/") + suffix;
                        assert_eq!(is_reserved_path(&path), router.paths.contains(&path), "{path}");
                    }
                }
            }
        }
        Ok(())
    }
}
