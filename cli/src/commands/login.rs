//! `doorward login`: the client of the device authorization grant (RFC 8628).

use crate::api_client::{ApiClient, unexpected_response};
use crate::error::{CliResult, ExitKind};
use crate::output::{CommandOutput, print_stderr};
use crate::saved_logins::SavedLogins;
use crate::session::Session;
use crate::settings;
use doorward_policy::membership::KEYS_SCOPE;
use doorward_policy::pending_authorization::INTERVAL_SECONDS;
use doorward_policy::repository_link::LINK_SCOPE;
use doorward_snippets::KEY_VARIABLE;
use serde::Deserialize;
use std::thread::sleep;
use std::time::{Duration, Instant};
use url::Url;

/// The scopes that the other commands use.
const DEFAULT_SCOPES: [&str; 3] = ["eval:read", "context:assets", LINK_SCOPE];
/// A user whose role lacks a requested scope can only deny the login or let it expire.
const FEWER_SCOPES_HINT: &str =
    "If your role does not cover every scope, request fewer with --scope.";

/// The arguments of `doorward login`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Comma-separated scopes to request [default: eval:read,context:assets,repo:link]
    #[arg(long = "scope", value_name = "SCOPES", value_delimiter = ',')]
    scopes: Vec<String>,
    /// Also request admin:keys, which `doorward keys` requires
    #[arg(long)]
    admin: bool,
    /// Print the verification URL without opening it
    #[arg(long)]
    no_browser: bool,
    /// One of the deployment's agents.client_ids
    #[arg(long, default_value = "doorward-agent")]
    client_id: String,
}

#[derive(Deserialize)]
struct ServerMetadata {
    issuer: String,
    scopes_supported: Vec<String>,
}

#[derive(Deserialize)]
struct DeviceAuthorization {
    device_code: String,
    user_code: String,
    verification_uri_complete: String,
    expires_in: u32,
    interval: Option<u32>,
}

#[derive(Deserialize)]
struct TokenResponse {
    access_token: String,
}

/// Obtains a token, saves it, and revokes the token that it replaces.
pub fn run_login(arguments: Arguments, url: Option<&str>) -> CliResult<CommandOutput> {
    let origin = settings::require_origin(url)?;
    let client = ApiClient::new(origin.clone(), None)?;
    // Fail before the user approves a session if the logins file is not writable.
    SavedLogins::update_locked(|_| ())?;
    let scopes = select_scopes(&arguments, &client)?.join(" ");
    let request = [("client_id", arguments.client_id.as_str()), ("scope", &scopes)];
    let authorization: DeviceAuthorization =
        client.post_form("/oauth/device/authorization", &request)?.into_json()?;

    // The URL is passed to the system's opener, so it must be on the deployment's origin. Any other
    // URL could open a file or start a program.
    let verification_url = Url::parse(&authorization.verification_uri_complete).ok();
    let verification_url =
        verification_url.filter(|url| url.as_str().starts_with(&format!("{origin}/")));
    let verification_url = verification_url.ok_or_else(unexpected_response)?;
    print_stderr(format!("Open {verification_url}"));
    print_stderr(format!(
        "Approve there if the page shows the code {}. Waiting...",
        authorization.user_code
    ));
    if !arguments.no_browser && open::that_detached(verification_url.as_str()).is_err() {
        print_stderr("No browser could be started here. The link works on any device.");
    }

    let token = poll_for_token(&client, &arguments.client_id, &authorization)?;
    let previous_token =
        SavedLogins::update_locked(|logins| logins.insert_token(&origin, token.clone()))?;
    if let Some(Err(error)) =
        previous_token.map(|previous_token| client.revoke_token(&previous_token))
    {
        print_stderr(format!("Cannot revoke the previous session: {}", error.message));
    }
    if settings::read_api_key().is_some() {
        print_stderr(format!(
            "{KEY_VARIABLE} is set, and other commands use it instead of this login."
        ));
    }
    let session = Session::from_token(origin, token, false)?;
    Ok(CommandOutput::new(session.to_json())
        .with_line(format!("Logged in as {}.", session.format_summary())))
}

/// Returns the scopes to request: `--scope`, or else the default scopes that the server supports.
fn select_scopes(arguments: &Arguments, client: &ApiClient) -> CliResult<Vec<String>> {
    let ServerMetadata { issuer, mut scopes_supported } =
        client.get("/.well-known/oauth-authorization-server")?.into_json()?;
    // The metadata's issuer must equal the origin that served it (RFC 8414 section 3.3).
    if issuer != client.origin.as_str() {
        let message = format!("the metadata of {} names the issuer {issuer}", client.origin);
        return Err(ExitKind::Refused
            .with_message(message)
            .with_hint("If that issuer is correct, pass it as --url."));
    }
    scopes_supported.retain(|scope| DEFAULT_SCOPES.contains(&scope.as_str()));
    let mut scopes =
        if arguments.scopes.is_empty() { scopes_supported } else { arguments.scopes.clone() };
    scopes.extend(arguments.admin.then(|| KEYS_SCOPE.into()));
    Ok(scopes)
}

/// Polls the token endpoint until the user decides or the device code expires (RFC 8628 section
/// 3.5).
fn poll_for_token(
    client: &ApiClient,
    client_id: &str,
    authorization: &DeviceAuthorization,
) -> CliResult<String> {
    let request = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
        ("device_code", &authorization.device_code),
        ("client_id", client_id),
    ];
    let (started_at, lifetime) =
        (Instant::now(), Duration::from_secs(authorization.expires_in.into()));
    let mut interval = authorization.interval.unwrap_or(INTERVAL_SECONDS).max(1);
    while let Some(remaining) = lifetime.checked_sub(started_at.elapsed()) {
        // The last poll is at the deadline, so that it redeems an approval from the final interval.
        sleep(Duration::from_secs(interval.into()).min(remaining));
        let response = client.post_form("/oauth/token", &request);
        let retry_after =
            response.as_ref().ok().and_then(|response| response.retry_after).unwrap_or(0);
        match response.as_ref().ok().and_then(|response| response.get_string("/error")) {
            Some("authorization_pending") => {}
            Some("slow_down") => interval = interval.saturating_add(INTERVAL_SECONDS),
            Some("access_denied") => {
                return Err(ExitKind::NotPermitted
                    .with_message("the login was denied")
                    .with_hint(FEWER_SCOPES_HINT));
            }
            Some("expired_token") => break,
            _ => match response.and_then(|response| response.into_json::<TokenResponse>()) {
                Err(error) if error.exit == ExitKind::Unavailable => {
                    print_stderr(format!("Retrying: {}", error.message));
                    interval = interval.saturating_mul(2);
                }
                result => return result.map(|token_response| token_response.access_token),
            },
        }
        interval = interval.max(retry_after);
    }
    Err(ExitKind::NotLoggedIn
        .with_message("the device code expired before the login was approved")
        .with_hint(FEWER_SCOPES_HINT))
}
