//! Local sign-in, for development. It accepts any email address, without a password.

use super::completion::complete_sign_in;
use super::view;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::html::return_to::ReturnTo;
use crate::http::extract::Form;
use crate::{Response, paths};
use doorward_policy::email::Email;
use doorward_policy::identity::Identity;
use doorward_policy::sign_in::LOCAL_PROVIDER;
use http::StatusCode;
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;

/// The fields of the form that [`render_form`] renders.
#[derive(Deserialize, JsonSchema)]
pub struct LocalSignInForm {
    #[serde(default)]
    email: String,
    #[serde(flatten)]
    return_to: ReturnTo,
}

/// Signs in as the submitted address. Returns status 403 if local sign-in is disabled.
pub async fn submit_form(
    ctx: &RequestContext,
    Form(LocalSignInForm { email: email_input, return_to }): Form<LocalSignInForm>,
) -> Result<Response, HttpError> {
    if !ctx.allows_local_sign_in() {
        return Err(HttpError::new(ErrorCode::Forbidden, "local sign-in is disabled"));
    }
    let email = match Email::parse(&email_input) {
        Ok(email) => email,
        Err(error) => {
            ctx.log.record_rejection("page", &"email is malformed");
            let message = format!("That {error}");
            return Ok(view::render_sign_in_page(
                ctx,
                &return_to,
                StatusCode::BAD_REQUEST,
                Some(&message),
                &email_input,
            ));
        }
    };
    let subject = email.to_string();
    let identity =
        Identity { provider: LOCAL_PROVIDER.into(), subject, addresses: vec![email], name: None };
    complete_sign_in(ctx, identity, &return_to).await
}

/// Renders the local form of the sign-in page, with `email_input` in its field.
pub fn render_form(ctx: &RequestContext, return_to: &ReturnTo, email_input: &str) -> Html {
    let is_only_method = ctx.settings.providers.is_empty();
    html! {
        p { "This is a development server. Type any address: there is no password, and no mail is sent." }
        form method="post" action=(paths::SIGN_IN) {
            (return_to)
            label for="email" { "Email address" }
            input #email type="email" name="email" value=(email_input) placeholder="you@example.com" autocomplete="email" required autofocus[is_only_method];
            button .primary[is_only_method] { "Sign in" }
        }
    }
}
