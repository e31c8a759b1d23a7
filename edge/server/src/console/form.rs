//! Renders and parses the form fields that several pages have.

use crate::error::HttpError;
use crate::http::extract::invalid_request;
use doorward_policy::label::Label;
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;

/// A form that has no fields except its CSRF token.
#[derive(Deserialize, JsonSchema)]
pub struct EmptyForm {}

/// Renders `control`, whose element id is `id`, with its label.
pub fn render_field(id: &str, label: &str, control: Html) -> Html {
    html! { .field { label for=(id) { (label) } (control) } }
}

/// Parses the name of an organization, a project or a key from a form field.
pub fn parse_name(input: &str) -> Result<Label, HttpError> {
    Label::parse(input).map_err(|error| invalid_request(format!("The name {error}")))
}

/// Renders the options of a `select` from `(value, label)` pairs.
pub fn render_options<'a>(
    choices: impl IntoIterator<Item = (&'a str, &'a str)>,
    selected_value: &str,
) -> Html {
    html! { @for (value, label) in choices { option value=(value) selected[value == selected_value] { (label) } } }
}
