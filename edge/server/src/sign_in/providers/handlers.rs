//! The two requests of a sign-in: the redirect to the provider, and its callback.

use super::error_page::render_error_page;
use super::{github, oidc};
use crate::auth::cookies::{self, RequestCookies};
use crate::auth::throttle;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::html::page;
use crate::html::return_to::ReturnTo;
use crate::http::extract::{Form, Query};
use crate::oauth_client::{
    AuthorizationAttempt, CallbackParams, CodeExchangeOutcome, OAuthClient, OAuthClientError,
};
use crate::settings::providers::{Provider, ProviderKind};
use crate::sign_in::completion::complete_sign_in;
use crate::{InternalError, Response, paths};
use doorward_policy::identity::Identity;
use doorward_policy::oauth_client::{ClientAuthMethod, ServerMetadata};
use doorward_store::sessions::SESSION_LIFETIME;

/// Set by every callback, for as long as a session lasts. A browser that has it and signs in again
/// has signed out or was denied, so its user may want to select another account.
const RETURNING_COOKIE: &str = "doorward-returning";
/// A longer URL could not be served after the sign-in.
const MAX_RETURN_PATH_LENGTH: usize = 16 * 1024;

/// The provider that the request's path names, and Doorward's client at it.
struct ProviderClient<'a> {
    provider: &'a Provider,
    client: OAuthClient<'a>,
}

enum CallbackOutcome {
    Authenticated(Identity),
    /// The response is a redirect to the provider, for a new code.
    Restarted(Response),
}

/// Redirects the browser to the provider's authorization endpoint.
pub async fn start_sign_in(
    ctx: &RequestContext,
    Form(return_to): Form<ReturnTo>,
) -> Result<Response, HttpError> {
    let target = ProviderClient::from_path(ctx)?;
    if return_to.path().len() > MAX_RETURN_PATH_LENGTH {
        let message = format!("return_to is longer than {MAX_RETURN_PATH_LENGTH} bytes");
        return Err(HttpError::new(ErrorCode::UriTooLong, message));
    }
    match target.load_metadata(ctx).await {
        Ok(metadata) => {
            Ok(target.redirect_to_provider(ctx, &metadata, return_to.path(), Vec::new())?)
        }
        Err(error) => render_error_page(ctx, target.provider, &return_to, error),
    }
}

/// Exchanges the callback's code for an identity, and signs that user in.
pub async fn handle_callback(
    ctx: &RequestContext,
    Query(callback): Query<CallbackParams>,
) -> Result<Response, HttpError> {
    let target = ProviderClient::from_path(ctx)?;
    let attempt = match target.client.find_attempt(ctx, &callback) {
        Ok(attempt) => attempt,
        Err(error) => {
            return render_error_page(ctx, target.provider, &ReturnTo::new(paths::CONSOLE), error);
        }
    };
    // The code and the attempt are still unused, so a rate-limited user can reload the page.
    throttle::count_flow_start(ctx).await?;
    let return_to = ReturnTo::new(&attempt.return_path);
    let response = match target.authenticate_callback(ctx, &attempt, callback).await {
        Ok(CallbackOutcome::Authenticated(identity)) => complete_sign_in(ctx, identity, &return_to)
            .await
            .unwrap_or_else(|error| page::render_error_page(ctx, error)),
        Ok(CallbackOutcome::Restarted(redirect)) => redirect,
        Err(error) => render_error_page(ctx, target.provider, &return_to, error)?,
    };
    let returning_cookie =
        cookies::format_set_cookie(&ctx.settings.issuer, RETURNING_COOKIE, "1", SESSION_LIFETIME);
    let set_cookies = attempt.clear_cookies(ctx).into_iter().chain([returning_cookie]);
    Ok(cookies::add_set_cookies(response, set_cookies))
}

impl<'a> ProviderClient<'a> {
    fn from_path(ctx: &'a RequestContext) -> Result<Self, HttpError> {
        let slug = ctx.get_path_parameter("provider");
        let provider = ctx.settings.providers.iter().find(|provider| provider.slug() == slug);
        let provider = provider.ok_or_else(|| {
            HttpError::new(ErrorCode::NotFound, "this sign-in provider is not configured")
        })?;
        let client = OAuthClient {
            namespace: "sign-in",
            name: provider.slug(),
            server_url: &provider.url,
            client_id: &provider.client_id,
            client_secret: &provider.client_secret,
            redirect_uri: ctx.settings.build_url(&provider.build_path(paths::PROVIDER_CALLBACK)),
            // GitHub and Google document `client_secret_post`.
            auth_method: (provider.kind != ProviderKind::Oidc).then_some(ClientAuthMethod::Post),
        };
        Ok(Self { provider, client })
    }

    async fn load_metadata(
        &self,
        ctx: &RequestContext,
    ) -> Result<ServerMetadata, OAuthClientError> {
        match self.provider.kind {
            ProviderKind::GitHub => Ok(github::build_metadata(&self.provider.url)),
            ProviderKind::Google | ProviderKind::Oidc => self.client.load_metadata(ctx).await,
        }
    }

    /// Starts an attempt. It is a restart if `rejected_methods` is not empty.
    fn redirect_to_provider(
        &self,
        ctx: &RequestContext,
        metadata: &ServerMetadata,
        return_path: &str,
        rejected_methods: Vec<ClientAuthMethod>,
    ) -> Result<Response, InternalError> {
        let prompt = match self.provider.kind {
            ProviderKind::GitHub | ProviderKind::Google => Some("select_account"),
            // The user has just selected an account, so a restart needs no interaction.
            ProviderKind::Oidc if !rejected_methods.is_empty() => None,
            ProviderKind::Oidc => RequestCookies::parse(ctx)
                .get_value(RETURNING_COOKIE)
                .map(|_| oidc::select_account_prompt(metadata)),
        };
        let mut attempt = AuthorizationAttempt::generate(ctx, return_path)?;
        attempt.rejected_methods = rejected_methods;
        let mut parameters = match self.provider.kind {
            ProviderKind::GitHub => vec![("scope", github::SCOPE)],
            ProviderKind::Google | ProviderKind::Oidc => {
                vec![("scope", oidc::select_scope(metadata)), ("nonce", &attempt.nonce)]
            }
        };
        parameters.extend(prompt.map(|prompt| ("prompt", prompt)));
        self.client.redirect_to_server(ctx, metadata, &attempt, &parameters)
    }

    async fn authenticate_callback(
        &self,
        ctx: &RequestContext,
        attempt: &AuthorizationAttempt,
        callback: CallbackParams,
    ) -> Result<CallbackOutcome, OAuthClientError> {
        let Self { provider, client } = self;
        attempt.check_expiry(ctx.now)?;
        let metadata = self.load_metadata(ctx).await?;
        let code = callback.into_code(&metadata)?;
        let tokens = match client.exchange_code(ctx, &metadata, attempt, &code).await? {
            CodeExchangeOutcome::Issued(tokens) => tokens,
            CodeExchangeOutcome::NeedsNewCode(rejected_methods) => {
                let redirect = self
                    .redirect_to_provider(ctx, &metadata, &attempt.return_path, rejected_methods)
                    .map_err(HttpError::from)?;
                return Ok(CallbackOutcome::Restarted(redirect));
            }
        };
        let identity = match provider.kind {
            ProviderKind::GitHub => {
                github::fetch_identity(&*ctx.host, &provider.url, &tokens.access_token).await
            }
            ProviderKind::Google | ProviderKind::Oidc => {
                oidc::fetch_identity(ctx, provider, client, &metadata, &attempt.nonce, &tokens)
                    .await
            }
        };
        identity.map(CallbackOutcome::Authenticated)
    }
}
