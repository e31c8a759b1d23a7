//! The `return_to` parameter: the path to which a user returns after an intermediate page, such as
//! sign-in.

use crate::context::RequestContext;
use crate::http::response;
use crate::{Response, paths};
use doorward_policy::return_path::is_valid_return_path;
use maud::{Html, Output, ToHtml, html};
use schemars::JsonSchema;
use serde::Deserialize;

/// An untrusted `return_to` parameter. In a template, it renders as a hidden form field.
#[derive(Deserialize, JsonSchema)]
pub struct ReturnTo {
    return_to: Option<String>,
}

impl ReturnTo {
    /// Wraps `path`, which [`Self::path`] validates on use.
    pub fn new(path: &str) -> Self {
        Self { return_to: Some(path.into()) }
    }

    /// Redirects to `intermediate_path`, whose page then returns to `path`.
    pub fn redirect_via(ctx: &RequestContext, intermediate_path: &str, path: &str) -> Response {
        response::create_redirect(
            &ctx.settings.build_url(&Self::new(path).build_link_via(intermediate_path)),
        )
    }

    /// Returns a link to `intermediate_path` that carries this return path.
    pub fn build_link_via(&self, intermediate_path: &str) -> String {
        super::page::build_link(intermediate_path, [("return_to", self.path())])
    }

    /// Returns the path, or the console's if it is absent or invalid.
    pub fn path(&self) -> &str {
        self.return_to
            .as_deref()
            .filter(|path| is_valid_return_path(path))
            .unwrap_or(paths::CONSOLE)
    }

    /// Renders a note that the consent page comes next, if the return path leads there.
    pub fn render_next_step(&self) -> Html {
        let returns_to_consent = [paths::AUTHORIZE, paths::VERIFICATION]
            .iter()
            .any(|path| self.path().starts_with(path));
        html! { @if returns_to_consent { p .aside { "After this, you will see what the agent asks for." } } }
    }

    /// Redirects to the return path on the issuer's origin.
    pub fn redirect(&self, ctx: &RequestContext) -> Response {
        response::create_redirect(&ctx.settings.build_url(self.path()))
    }
}

impl ToHtml for ReturnTo {
    fn append_html_to(&self, output: &mut Output) {
        output.push(html! {
            input type="hidden" name="return_to" value=(self.path());
        });
    }
}
