//! `doorward whoami`: describes the current credential.

use crate::error::CliResult;
use crate::output::{CommandOutput, format_table};
use crate::session::{Credential, Session};

/// Returns the credential's user, organization, project, scopes and expiry.
pub fn run_whoami(url: Option<&str>) -> CliResult<CommandOutput> {
    let session = Session::open(url)?;
    let Credential { kind, scopes, expires_at } = &session.identity.credential;
    let project = session.identity.project.as_ref().map_or("(all)", |project| &project.id);
    let rows = [
        ["Project".into(), project.into()],
        ["Scopes".into(), scopes.join(" ")],
        [
            "Credential".into(),
            format!("{kind} ({}), until {expires_at}", session.describe_source()),
        ],
    ];
    Ok(CommandOutput::new(session.to_json())
        .with_line(session.format_summary())
        .with_lines(format_table(&rows)))
}
