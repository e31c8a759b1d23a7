//! CSRF tokens, which bind a form to the session that rendered it.
//!
//! A token is a MAC of the session and a subject, and is sent in the field `form_token`. The subject
//! is the form's path, or a text that also covers the request that the form decides.

use super::session::SessionUser;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::html::return_to::ReturnTo;
use crate::http::extract::{Form, FromRequest, RequestSpec};
use crate::keys::MacPurpose;
use crate::paths;
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Extracts the session user and the fields of a form that [`SessionUser::render_csrf_form`]
/// rendered for this path and this session. Any other request gets status 403.
pub struct CsrfForm<T>(pub SessionUser, pub T);

/// A form's fields and its CSRF token, which has not been verified.
#[derive(Deserialize, JsonSchema)]
pub struct WithCsrfToken<T> {
    pub form_token: Option<String>,
    #[serde(flatten)]
    pub fields: T,
}

impl<T: DeserializeOwned + JsonSchema> FromRequest for CsrfForm<T> {
    const REQUEST_SPEC: RequestSpec = RequestSpec::EMPTY;

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let Form(WithCsrfToken { form_token, fields }) = Form::from_request(ctx).await?;
        let session_user =
            SessionUser::from_csrf_form(ctx, ctx.request.uri.path(), form_token.as_deref()).await?;
        Ok(Self(session_user, fields))
    }
}

impl SessionUser {
    /// Loads the request's session, and requires `form_token` to be its token for `subject`.
    pub async fn from_csrf_form(
        ctx: &RequestContext,
        subject: &str,
        form_token: Option<&str>,
    ) -> Result<Self, HttpError> {
        let session_user = Self::load(ctx).await?.ok_or_else(create_csrf_error)?;
        session_user.require_csrf_token(ctx, subject, form_token)
    }

    /// Returns the user if `form_token` is this session's token for `subject`, and otherwise 403.
    pub fn require_csrf_token(
        self,
        ctx: &RequestContext,
        subject: &str,
        form_token: Option<&str>,
    ) -> Result<Self, HttpError> {
        let is_valid = self.verify_csrf_token(ctx, subject, form_token.unwrap_or_default());
        is_valid.then_some(self).ok_or_else(create_csrf_error)
    }

    /// Returns this session's token for `subject`.
    pub fn create_csrf_token(&self, ctx: &RequestContext, subject: &str) -> String {
        let input = self.get_csrf_mac_input(subject);
        hex::encode(ctx.settings.keys.compute_mac(MacPurpose::Csrf, &input))
    }

    /// Returns whether `form_token` is this session's token for `subject`, in constant time.
    pub fn verify_csrf_token(&self, ctx: &RequestContext, subject: &str, form_token: &str) -> bool {
        let mac = hex::decode(form_token).unwrap_or_default();
        ctx.settings.keys.verify_mac(MacPurpose::Csrf, &self.get_csrf_mac_input(subject), &mac)
    }

    fn get_csrf_mac_input<'a>(&'a self, subject: &'a str) -> [&'a [u8]; 2] {
        // Sign-out must also work from a tab that was rendered for the browser's previous session.
        let binding =
            if subject == paths::SIGN_OUT { &self.browser_id } else { &self.session_digest };
        [binding.as_bytes(), subject.as_bytes()]
    }

    /// Wraps `content` in a form that posts to `path`, where [`CsrfForm`] extracts it.
    pub fn render_csrf_form(
        &self,
        ctx: &RequestContext,
        path: &str,
        class: &str,
        content: Html,
    ) -> Html {
        html! {
            form class=(class) method="post" action=(path) {
                input type="hidden" name="form_token" value=(self.create_csrf_token(ctx, path));
                (content)
            }
        }
    }

    /// Renders the user's address and the sign-out form, which redirects to `return_path`.
    pub fn render_footer(&self, ctx: &RequestContext, return_path: &str) -> Html {
        let content = html! {
            (ReturnTo::new(return_path))
            span { "Signed in as " strong { (self.user.email) } }
            button .link { "Sign out" }
        };
        self.render_csrf_form(ctx, paths::SIGN_OUT, "account", content)
    }
}

fn create_csrf_error() -> HttpError {
    let message = "this form was opened in another browser, or before you last signed in; open the link again";
    HttpError::new(ErrorCode::Forbidden, message)
}
