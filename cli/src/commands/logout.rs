//! `doorward logout`: revokes and deletes the saved token.

use crate::api_client::ApiClient;
use crate::error::CliResult;
use crate::output::CommandOutput;
use crate::saved_logins::SavedLogins;
use crate::settings;
use serde_json::json;

/// The arguments of `doorward logout`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Delete the saved login without revoking it, for example if the deployment no longer exists
    #[arg(long)]
    forget: bool,
}

/// Revokes the token saved for the origin, unless `forget` is set, and then deletes it.
pub fn run_logout(Arguments { forget }: Arguments, url: Option<&str>) -> CliResult<CommandOutput> {
    let (origin, logins) = (settings::find_origin(url)?, SavedLogins::load()?);
    let Some((token, origin)) =
        origin.and_then(|origin| Some((logins.get_token(&origin)?, origin)))
    else {
        let json = json!({ "url": null, "revoked": false });
        return Ok(CommandOutput::new(json).with_line("There is no saved login."));
    };
    if !forget {
        // The CLI needs the token to revoke it, so the token stays saved if revocation fails.
        ApiClient::new(origin.clone(), None)
            .and_then(|client| client.revoke_token(token))
            .map_err(|error| error.with_hint("The login is kept; try again, or pass --forget."))?;
    }
    SavedLogins::update_locked(|logins| logins.remove_token(&origin, token))?;
    let session_state = if forget { "works until it expires" } else { "is revoked" };
    let json = json!({ "url": origin.as_str(), "revoked": !forget });
    Ok(CommandOutput::new(json)
        .with_line(format!("Logged out of {origin}. The session {session_state}.")))
}
