//! `doorward link` and `doorward unlink`: manage the link between a repository and a project.

use crate::api_client::{self, encode_form};
use crate::error::{CliResult, ExitKind};
use crate::git::{self, Checkout};
use crate::output::{CommandOutput, print_stderr};
use crate::root::RootArgument;
use crate::session::Session;
use doorward_policy::repository_link::LINK_SCOPE;
use serde_json::json;

/// The arguments of `doorward link`, which `doorward status` shares.
#[derive(clap::Args)]
pub struct LinkArguments {
    #[command(flatten)]
    pub link_key: LinkKeyArguments,
    /// The commit, which must be in this clone
    #[arg(long, default_value = "HEAD")]
    pub commit: String,
}

/// The arguments that identify one link: project, repository and root.
#[derive(clap::Args)]
pub struct LinkKeyArguments {
    /// The project [default: the credential's project, or `default`]
    #[arg(long, value_name = "ID", value_parser = api_client::parse_id)]
    pub project: Option<String>,
    /// The repository's name [default: the host and path of its remote]
    #[arg(long, value_name = "NAME")]
    repository: Option<String>,
    #[command(flatten)]
    pub root: RootArgument,
}

impl LinkKeyArguments {
    /// Returns the normalized `--repository`, or else the name derived from the checkout's remote.
    pub fn resolve_repository(&self, checkout: &Checkout) -> CliResult<String> {
        match &self.repository {
            // URLs are rejected, because one could contain a password.
            Some(name) if name.contains([':', '@', '?']) => Err(ExitKind::Usage
                .with_message("--repository takes a name like github.com/acme/api, and not a URL")),
            Some(name) => Ok(git::normalize_repository_name(name)),
            None => checkout.derive_repository_name(),
        }
    }

    /// Returns the request target (path and query) that identifies the link.
    pub fn build_link_target(&self, session: &Session, checkout: &Checkout) -> CliResult<String> {
        let query = encode_form(&[
            ("repository", &self.resolve_repository(checkout)?),
            ("root", &checkout.root),
        ]);
        Ok(format!("{}?{query}", self.build_link_path(session)))
    }

    fn build_link_path(&self, session: &Session) -> String {
        format!("/api/doorward/projects/{}/link", session.resolve_project(self.project.as_deref()))
    }
}

/// Creates or updates the link, and pins its snapshot to `commit`.
pub fn run_link(
    LinkArguments { link_key, commit }: LinkArguments,
    url: Option<&str>,
) -> CliResult<CommandOutput> {
    let checkout = Checkout::open(&link_key.root.resolve_directory()?)?;
    let (commit, root) = (checkout.resolve_commit(&commit)?, &checkout.root);
    if !checkout.has_path(&commit, "")? {
        let message = format!("the commit {commit:.12} has no directory {root}; commit it first");
        return Err(ExitKind::Invalid.with_message(message));
    }
    let repository = link_key.resolve_repository(&checkout)?;
    let session = Session::open_with_scope(LINK_SCOPE, url)?;
    let request = json!({ "repository": repository, "root": root, "commit": commit });
    let link =
        session.client.post(&link_key.build_link_path(&session), &request)?.into_success_body()?;
    if checkout.is_dirty()? {
        print_stderr("The checkout has uncommitted changes, which are not part of the snapshot.");
    }
    let (project, organization) =
        (session.resolve_project(link_key.project.as_deref()), &session.identity.organization.name);
    Ok(CommandOutput::new(link)
        .with_line(format!(
            "Linked {repository} (root {root}) to the project {project} of {organization}."
        ))
        .with_line(format!("Its snapshot is pinned to {commit}.")))
}

/// Deletes the link. It also succeeds if the link does not exist.
pub fn run_unlink(link_key: LinkKeyArguments, url: Option<&str>) -> CliResult<CommandOutput> {
    let checkout = Checkout::open(&link_key.root.resolve_directory()?)?;
    let session = Session::open_with_scope(LINK_SCOPE, url)?;
    session
        .client
        .delete(&link_key.build_link_target(&session, &checkout)?)?
        .into_success_body()?;
    let (repository, root) = (link_key.resolve_repository(&checkout)?, checkout.root);
    let line = format!("{repository} (root {root}) is no longer linked.");
    Ok(CommandOutput::new(json!({ "repository": repository, "root": root, "linked": false }))
        .with_line(line))
}
