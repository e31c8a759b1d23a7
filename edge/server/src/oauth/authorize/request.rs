//! Validates an authorization request, and builds the responses that go to its redirect URI.

use crate::auth::session::SessionUser;
use crate::context::{IncomingRequest, RequestContext};
use crate::error::{ErrorCode, HttpError};
use crate::html::page;
use crate::http::extract::{invalid_request, require_field};
use crate::http::response;
use crate::oauth::client::{self, ClientSource, ResolvedClient};
use crate::oauth::consent::{ConfirmationHint, ConsentRequest};
use crate::oauth::params;
use crate::settings::Settings;
use crate::{Response, paths};
use doorward_policy::approval::AccessRequest;
use doorward_policy::authorization_code::{CodeBinding, RESPONSE_TYPE, check_state_length};
use doorward_policy::credential::CredentialKind;
use doorward_policy::id::ClientId;
use doorward_policy::origin::Origin;
use doorward_policy::pkce::Challenge;
use doorward_policy::redirect::{MatchedRedirect, RedirectDestination};
use doorward_policy::resource::Resource;
use maud::html;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The query parameters of an authorization request.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AuthorizationRequest {
    client_id: String,
    /// A redirect URI that the client registered. A loopback URI may have any port.
    redirect_uri: String,
    /// Must be `code`.
    #[schemars(required)]
    response_type: Option<String>,
    #[schemars(required)]
    code_challenge: Option<String>,
    /// Must be `S256`.
    #[schemars(required)]
    code_challenge_method: Option<String>,
    /// Space-separated scopes. If omitted, the default scopes are requested.
    scope: Option<String>,
    /// The URL of the protected resource that the token is for (RFC 8707). If omitted, the token is
    /// valid for the whole origin.
    resource: Option<String>,
    state: Option<String>,
}

/// A request whose client and redirect URI are validated, so that a response may be redirected.
pub struct ResolvedRequest {
    request: AuthorizationRequest,
    pub client: ResolvedClient,
    redirect: MatchedRedirect,
}

impl AuthorizationRequest {
    /// Returns a CSRF subject that covers every parameter, so that a form approves only its own
    /// request.
    pub fn format_csrf_subject(&self) -> String {
        format!("{} {}", paths::AUTHORIZE, serde_json::to_string(self).unwrap_or_default())
    }

    /// Returns the digest under which approvals of this request are stored. It depends on the names
    /// and the order of the fields.
    pub fn compute_digest(&self) -> String {
        doorward_store::compute_digest(&self.format_csrf_subject())
    }

    /// Validates `client_id`, `redirect_uri` and `state`. These errors are never redirected to the
    /// client (RFC 6749 section 4.1.2.1). Returns `None` if resolving the client requires a session.
    pub async fn resolve_client(
        self,
        ctx: &RequestContext,
        session_user: Option<&SessionUser>,
    ) -> Result<Option<ResolvedRequest>, HttpError> {
        let user = session_user.map(|session_user| &session_user.user.id);
        let Some(client) = client::resolve_client(ctx, &self.client_id, user).await? else {
            return Ok(None);
        };
        let redirect =
            ctx.policy().match_redirect(&client.profile.redirect_uris, &self.redirect_uri);
        let redirect = redirect.ok_or_else(|| {
            let message = "the redirect_uri is not one that this application registered";
            HttpError::new(ErrorCode::InvalidRedirectUri, message)
        })?;
        check_state_length(self.state.as_deref().unwrap_or_default()).map_err(invalid_request)?;
        Ok(Some(ResolvedRequest { request: self, client, redirect }))
    }
}

impl ResolvedRequest {
    /// Validates the remaining parameters. Returns the requested access, and the values that the
    /// token request must repeat.
    pub fn validate_parameters(
        &self,
        settings: &Settings,
    ) -> Result<(AccessRequest, CodeBinding), HttpError> {
        let (request, policy) = (&self.request, &settings.policy);
        if require_field("response_type", &request.response_type)? != RESPONSE_TYPE {
            let message = "response_type must be code";
            return Err(HttpError::new(ErrorCode::UnsupportedResponseType, message));
        }
        let method = request.code_challenge_method.as_deref();
        let challenge =
            Challenge::parse(request.code_challenge.as_deref(), method).map_err(invalid_request)?;
        let resource = params::parse_resource(settings, request.resource.as_deref())?
            .unwrap_or(Resource::Origin);
        let access = params::parse_scopes(policy, CredentialKind::OauthClient, &request.scope)?;
        let access = policy.restrict_audience(access, resource.clone())?;
        let (client, redirect_uri) =
            (ClientId::new(&request.client_id), request.redirect_uri.clone());
        Ok((access, CodeBinding { client, redirect_uri, resource, challenge }))
    }

    /// Describes this request for the consent page, whose form posts to the same URL.
    pub fn build_consent_request<'a>(
        &'a self,
        http_request: &IncomingRequest,
        access_request: &'a AccessRequest,
        has_prior_approval: bool,
    ) -> ConsentRequest<'a> {
        let request_path = format!("{}?{}", paths::AUTHORIZE, http_request.get_query());
        ConsentRequest {
            access_request,
            client_name: self.client.profile.name.as_ref(),
            metadata_host: match &self.client.source {
                ClientSource::MetadataDocument(url) => Some(url.host()),
                ClientSource::Pinned | ClientSource::Registered(_) => None,
            },
            confirmation_hint: ConfirmationHint::Redirect(self.redirect.get_destination()),
            csrf_subject: self.request.format_csrf_subject(),
            form_action: request_path.clone(),
            return_path: request_path,
            hidden_fields: Vec::new(),
            has_prior_approval,
        }
    }

    /// Redirects `error` to the client if the policy trusts its redirect URI. Otherwise it shows a
    /// page with a link, so that the endpoint is no open redirector (RFC 9700 section 4.11.2).
    pub fn respond_with_error(
        &self,
        ctx: &RequestContext,
        is_signed_in: bool,
        error: &HttpError,
    ) -> Response {
        let url = self.report_error(ctx, error);
        let is_pinned = matches!(self.client.source, ClientSource::Pinned);
        if self.redirect.allows_error_redirect(is_pinned, is_signed_in) {
            return response::create_redirect(&url);
        }
        let (RedirectDestination::Site { host: name }
        | RedirectDestination::Loopback { host: name }
        | RedirectDestination::App { scheme: name }) = self.redirect.get_destination();
        // These messages quote the request, whose author must not control the text above the link.
        let quotes_request =
            matches!(error.code(), ErrorCode::InvalidScope | ErrorCode::InvalidTarget);
        let message = if quotes_request { error.get_log_reason() } else { error.message() };
        let content = html! {
            (page::render_error(message, Some(error.code())))
            p { "Nothing was approved. If you trust it, " a href=(url) { "go back to " (name) } "." }
        };
        page::render_page(ctx, error.code().status(), "The application sent a bad request", content)
    }

    /// Logs `error`, and returns the URL that delivers it to the client.
    pub fn report_error(&self, ctx: &RequestContext, error: &HttpError) -> String {
        ctx.log.record_error(error);
        let description = error.format_oauth_description();
        let parameters = [("error", error.code().name()), ("error_description", &description)];
        self.build_redirect_url(&ctx.settings.issuer, parameters)
    }

    /// Appends `parameters`, `state` and `iss` to the redirect URI. `iss` lets a client of several
    /// authorization servers detect a mix-up (RFC 9207).
    pub fn build_redirect_url<'a>(
        &'a self,
        issuer: &'a Origin,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> String {
        let state = self.request.state.as_deref().map(|state| ("state", state));
        self.redirect
            .build_url(parameters.into_iter().chain(state).chain([("iss", issuer.as_str())]))
    }
}
