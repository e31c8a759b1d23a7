//! `doorward status`. Each section is computed separately, so that one error hides no other
//! section.

use super::link::{self, LinkKeyArguments};
use crate::api_client::deserialize_body;
use crate::config;
use crate::error::{CliError, CliResult, ExitKind};
use crate::git::{Checkout, CommitDistance, CommitRelation};
use crate::output::{CommandOutput, format_table};
use crate::policy_test::{self, PolicyTestSuite};
use crate::session::Session;
use doorward_policy::config::compute_digest;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::fmt::Display;
use std::path::Path;

/// The arguments of `doorward status`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: link::LinkArguments,
    /// Exit with 1 unless the server is ready for the commit
    #[arg(long)]
    check: bool,
}

#[derive(Deserialize)]
struct LinkResponse {
    link: Option<Link>,
    /// `None` if the server's version predates this field.
    configuration_digest: Option<String>,
}

#[derive(Deserialize)]
struct Link {
    project: String,
    repository: String,
    root: String,
    snapshot: Snapshot,
}

#[derive(Deserialize)]
struct Snapshot {
    commit: String,
    pinned_at: String,
    pinned_by: String,
}

/// One row of the text output, and one object of the JSON output.
struct StatusSection {
    state: Value,
    detail: String,
    fields: Value,
}

impl StatusSection {
    fn new(state: impl Into<Value>, detail: impl Display) -> Self {
        Self { state: state.into(), detail: detail.to_string(), fields: Value::Null }
    }

    fn with_fields(self, fields: Value) -> Self {
        Self { fields, ..self }
    }

    fn from_error(error: CliError) -> Self {
        Self::new("unknown", error.message)
    }

    fn to_json(&self) -> Value {
        let mut json = self.fields.as_object().cloned().unwrap_or_default();
        json.extend([("state".into(), self.state.clone()), ("detail".into(), json!(self.detail))]);
        json.into()
    }
}

/// Computes all sections. With `--check`, it exits with 1 unless the server's state is `ready`.
pub fn run_status(
    Arguments { target, check }: Arguments,
    url: Option<&str>,
) -> CliResult<CommandOutput> {
    let root_directory = target.link_key.root.resolve_directory()?;
    let session = match Session::open(url) {
        Err(error) if error.exit == ExitKind::Usage => return Err(error),
        session => session,
    };
    let checkout = Checkout::open(&root_directory);
    let response = fetch_link(&target.link_key, &session, &checkout);
    let deployed_digest =
        response.as_ref().ok().and_then(|response| response.configuration_digest.clone());
    let link = response.map(|response| response.link);
    let sections = [
        ("identity", Ok(describe_identity(&session))),
        ("link", borrow_result(&link).map(describe_link)),
        (
            "checkout",
            borrow_result(&checkout).and_then(|checkout| describe_checkout(checkout, &link)),
        ),
        ("snapshot", borrow_result(&link).map(describe_snapshot)),
        ("gate", Ok(describe_local_gate(&root_directory))),
        ("server", describe_server(&target.commit, &session, &checkout, &link, deployed_digest)),
    ];
    let sections =
        sections.map(|(name, section)| (name, section.unwrap_or_else(StatusSection::from_error)));
    let is_ready = sections.last().is_some_and(|(_, server)| server.state == "ready");
    let json: Map<_, _> =
        sections.iter().map(|(name, section)| (name.to_string(), section.to_json())).collect();
    let rows = sections.map(|(name, StatusSection { state, detail, .. })| {
        [name.into(), state.as_str().unwrap_or_default().replace('_', " "), detail]
    });
    let exit = if check && !is_ready { ExitKind::Unmet } else { ExitKind::Done };
    Ok(CommandOutput::new(json.into()).with_lines(format_table(&rows)).with_exit(exit))
}

/// Borrows the value of `result`, or clones its error.
fn borrow_result<T>(result: &CliResult<T>) -> CliResult<&T> {
    result.as_ref().map_err(Clone::clone)
}

fn require_session(session: &CliResult<Session>) -> CliResult<&Session> {
    session.as_ref().map_err(|error| error.exit.with_message("requires a valid credential"))
}

fn fetch_link(
    link_key: &LinkKeyArguments,
    session: &CliResult<Session>,
    checkout: &CliResult<Checkout>,
) -> CliResult<LinkResponse> {
    let session = require_session(session)?;
    let response = session
        .client
        .get(&link_key.build_link_target(session, borrow_result(checkout)?)?)?
        .into_success_body()?;
    deserialize_body(&response)
}

fn describe_identity(session: &CliResult<Session>) -> StatusSection {
    match session {
        Ok(session) => {
            StatusSection::new("logged_in", session.format_summary()).with_fields(session.to_json())
        }
        Err(error) if error.exit == ExitKind::NotLoggedIn => {
            StatusSection::new("logged_out", &error.message)
        }
        Err(error) => StatusSection::from_error(error.clone()),
    }
}

fn describe_link(link: &Option<Link>) -> StatusSection {
    let Some(Link { project, repository, root, .. }) = link else {
        return StatusSection::new("not_linked", "run: doorward link");
    };
    StatusSection::new("linked", format!("{repository} (root {root}) to the project {project}"))
        .with_fields(json!({ "project": project, "repository": repository, "root": root }))
}

fn describe_snapshot(link: &Option<Link>) -> StatusSection {
    let Some(Link { snapshot: Snapshot { commit, pinned_at, pinned_by }, .. }) = link else {
        return StatusSection::new("none", "there is no link");
    };
    StatusSection::new("pinned", format!("{commit:.12}, by {pinned_by} at {pinned_at}"))
        .with_fields(json!({ "commit": commit, "pinned_at": pinned_at, "pinned_by": pinned_by }))
}

fn describe_checkout(
    checkout: &Checkout,
    link: &CliResult<Option<Link>>,
) -> CliResult<StatusSection> {
    let (head, dirty) = (checkout.resolve_commit("HEAD")?, checkout.is_dirty()?);
    let head_description =
        format!("{head:.12}{}", if dirty { ", with uncommitted changes," } else { "" });
    let Ok(Some(link)) = link else {
        let section = StatusSection::new(
            "unknown",
            format!("{head_description} has no snapshot to compare with"),
        );
        return Ok(section.with_fields(json!({ "head": head, "dirty": dirty })));
    };
    let CommitDistance { relation, ahead, behind } =
        checkout.measure_distance(&head, &link.snapshot.commit)?;
    let detail = match (relation, ahead.zip(behind)) {
        (CommitRelation::Same, _) => format!("{head_description} is the snapshot's commit"),
        (_, Some((ahead, behind))) => {
            format!("{head_description} is {ahead} ahead of the snapshot, and {behind} behind")
        }
        (_, None) => {
            format!("{head_description} cannot be compared until you fetch the snapshot's history")
        }
    };
    let fields = json!({ "head": head, "dirty": dirty, "ahead": ahead, "behind": behind });
    Ok(StatusSection::new(json!(relation), detail).with_fields(fields))
}

fn describe_local_gate(root_directory: &Path) -> StatusSection {
    if !root_directory.join(policy_test::FILE_NAME).exists() {
        return StatusSection::new("missing", format!("there is no {}", policy_test::FILE_NAME));
    }
    match PolicyTestSuite::open(
        &root_directory.join(config::FILE_NAME),
        &root_directory.join(policy_test::FILE_NAME),
    ) {
        Ok(suite) if suite.has_passed() => StatusSection::new("ready", suite.format_summary()),
        Ok(suite) => StatusSection::new(
            "failing",
            format!("{}; run: doorward gate --offline", suite.format_summary()),
        ),
        Err(error) => StatusSection::new("invalid", error.message),
    }
}

/// The server is `ready` if the snapshot is pinned to `revision`, and the deployment runs the
/// configuration and passes the gate that were committed at that revision.
fn describe_server(
    revision: &str,
    session: &CliResult<Session>,
    checkout: &CliResult<Checkout>,
    link: &CliResult<Option<Link>>,
    deployed_digest: Option<String>,
) -> CliResult<StatusSection> {
    let (session, checkout) = (require_session(session)?, borrow_result(checkout)?);
    let commit = checkout.resolve_commit(revision)?;
    let section = match borrow_result(link)?.as_ref().map(|link| &link.snapshot.commit) {
        None => StatusSection::new("not_linked", format!("it has no snapshot of {commit:.12}")),
        Some(pinned) if *pinned != commit => StatusSection::new(
            "other_commit",
            format!("its snapshot is of {pinned:.12}, and not {commit:.12}"),
        ),
        Some(_) => compare_deployment(&commit, session, checkout, deployed_digest.as_deref())?,
    };
    Ok(section.with_fields(json!({ "commit": commit, "configuration_digest": deployed_digest })))
}

/// Compares the deployment with the gate and the configuration at `commit`, the pinned commit.
fn compare_deployment(
    commit: &str,
    session: &Session,
    checkout: &Checkout,
    deployed_digest: Option<&str>,
) -> CliResult<StatusSection> {
    let read_file = |name| checkout.read_committed_file(commit, name);
    let mut detail = format!("its snapshot is of {commit:.12}");
    if checkout.has_path(commit, policy_test::FILE_NAME)? {
        let mut suite = PolicyTestSuite::new(
            &read_file(config::FILE_NAME)?,
            &read_file(policy_test::FILE_NAME)?,
        )?;
        suite.compare_with_deployment(session)?;
        detail += &format!(", where {}", suite.format_summary());
        if !suite.has_passed() {
            return Ok(StatusSection::new("failing", detail));
        }
    } else if checkout.has_path(commit, config::FILE_NAME)? {
        detail += ", which has no gate";
    } else {
        return Ok(StatusSection::new(
            "ready",
            format!("{detail}, which has no {} to deploy", config::FILE_NAME),
        ));
    }
    let committed_digest = compute_digest(&read_file(config::FILE_NAME)?.text);
    Ok(match deployed_digest {
        Some(digest) if digest == committed_digest => StatusSection::new("ready", detail),
        Some(digest) => StatusSection::new(
            "other_configuration",
            format!(
                "it runs the configuration {digest:.12}, and {commit:.12} has {committed_digest:.12}; deploy that commit"
            ),
        ),
        None => StatusSection::new(
            "unknown",
            "it does not report its configuration's digest; upgrade it",
        ),
    })
}
