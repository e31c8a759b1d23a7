//! Formats the values that several pages show.

use doorward_policy::Policy;
use doorward_policy::credential::CredentialKind;
use maud::{Html, html};

/// Renders `text` in a block that one click selects.
pub fn render_copyable(text: &str) -> Html {
    html! { pre .copy { code { (text) } } }
}

/// Renders a warning that names `role`, or nothing if the configuration defines it.
pub fn render_undefined_role(policy: &Policy, role: &str) -> Html {
    html! {
        @if policy.get_role(role).is_none() {
            small .warning { "The configuration no longer defines the role " code { (role) } "." }
        }
    }
}

/// Returns the name that pages show for a kind of credential.
pub fn format_credential_kind(kind: CredentialKind) -> &'static str {
    match kind {
        CredentialKind::CliSession => "Command-line session",
        CredentialKind::OauthClient => "Application token",
        CredentialKind::ApiKey => "API key",
        CredentialKind::ServiceAuth => "Service credential",
    }
}

/// Formats `count` and `noun`, with a plural "s" unless `count` is 1.
pub fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
