//! `doorward keys`: lists and revokes the organization's credentials.

use crate::api_client::{self, deserialize_body, encode_form, unexpected_response};
use crate::error::CliResult;
use crate::output::{CommandOutput, format_table};
use crate::session::{Session, User};
use doorward_policy::membership::KEYS_SCOPE;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const KEYS_PATH: &str = "/api/admin/keys";

/// The subcommands of `doorward keys`.
#[derive(clap::Subcommand)]
pub enum KeysCommand {
    /// List the active credentials. Requires `doorward login --admin`
    List,
    /// Revoke a credential. Requires `doorward login --admin`
    Revoke {
        /// The credential's id, as `doorward keys list` prints it
        #[arg(value_parser = api_client::parse_id)]
        id: String,
    },
}

#[derive(Deserialize)]
struct KeyPage {
    keys: Vec<Value>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct KeySummary {
    id: String,
    kind: String,
    name: Option<String>,
    project: Option<String>,
    approver: User,
    scopes: Vec<String>,
    expires_at: String,
    last_used_at: Option<String>,
}

/// Runs `command` with a session that has the `admin:keys` scope.
pub fn run_keys(command: KeysCommand, url: Option<&str>) -> CliResult<CommandOutput> {
    let session = Session::open_with_scope(KEYS_SCOPE, url)?;
    match command {
        KeysCommand::List => list_keys(&session),
        KeysCommand::Revoke { id } => {
            session.client.delete(&format!("{KEYS_PATH}/{id}"))?.into_success_body()?;
            Ok(CommandOutput::new(json!({ "id": id, "revoked": true }))
                .with_line(format!("Revoked {id}.")))
        }
    }
}

/// Fetches every page of credentials. A repeated cursor is an error, so the loop terminates.
fn list_keys(session: &Session) -> CliResult<CommandOutput> {
    let (mut keys, mut requested_targets, mut target) =
        (Vec::new(), BTreeSet::new(), Some(KEYS_PATH.to_owned()));
    while let Some(current_target) = target {
        let page: KeyPage = session.client.get(&current_target)?.into_json()?;
        if !requested_targets.insert(current_target) {
            return Err(unexpected_response());
        }
        keys.extend(page.keys);
        target = page
            .next_cursor
            .map(|cursor| format!("{KEYS_PATH}?{}", encode_form(&[("cursor", &cursor)])));
    }
    let heading = ["ID", "KIND", "NAME", "APPROVER", "PROJECT", "LAST USED", "EXPIRES", "SCOPES"];
    let mut rows = vec![heading.map(String::from)];
    for key in &keys {
        let key: KeySummary = deserialize_body(key)?;
        let format_date = |timestamp: String| format!("{timestamp:.10}");
        rows.push([
            key.id,
            key.kind,
            key.name.unwrap_or_default(),
            key.approver.email,
            key.project.unwrap_or("(all)".into()),
            key.last_used_at.map_or("never".into(), format_date),
            format_date(key.expires_at),
            key.scopes.join(" "),
        ]);
    }
    Ok(CommandOutput::new(json!({ "keys": keys })).with_lines(format_table(&rows)))
}
