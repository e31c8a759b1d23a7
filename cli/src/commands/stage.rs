//! `doorward stage`: sends a file of workspace operations as a change request.

use crate::api_client::{self, deserialize_body};
use crate::error::{CliResult, ExitKind};
use crate::output::CommandOutput;
use crate::session::Session;
use crate::text_file::TextFile;
use doorward_workspace::limits::MAX_REQUEST_BYTES;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::path::PathBuf;

/// The arguments of `doorward stage`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A JSON array of operations, or {"operations": [...], "title": "..."}. - is standard input
    file: PathBuf,
    /// The change request's title, which overrides the file's
    #[arg(long)]
    title: Option<String>,
    /// Add to this open change request instead of opening a new one
    #[arg(long, value_name = "NUMBER")]
    change: Option<u32>,
    /// The project [default: the credential's project, or `default`]
    #[arg(long, value_name = "ID", value_parser = api_client::parse_id)]
    project: Option<String>,
}

/// The request body. The operations are forwarded verbatim, so only the server validates them.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StageRequest {
    operations: Vec<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<u32>,
}

#[derive(Deserialize)]
struct StageResponse {
    change: u32,
    review_url: String,
}

/// Stages the file's operations, and returns the change request's number and review URL.
pub fn run_stage(arguments: Arguments, url: Option<&str>) -> CliResult<CommandOutput> {
    let mut request =
        parse_request(&TextFile::open_with_limit(&arguments.file, MAX_REQUEST_BYTES)?)?;
    request.title = arguments.title.or(request.title);
    request.change = arguments.change.or(request.change);
    let session = Session::open(url)?;
    let project = session.resolve_project(arguments.project.as_deref());
    let path = format!("/api/projects/{project}/workspace/changes");
    // The required scope depends on the deployment's configuration, and a 403 response names it.
    let response = session.client.post(&path, &request)?;
    let body = response.into_success_body().map_err(|error| match error.exit {
        ExitKind::NotPermitted => error.with_hint(session.format_scope_hint("<that scope>")),
        _ => error,
    })?;
    let StageResponse { change, review_url } = deserialize_body(&body)?;
    Ok(CommandOutput::new(body)
        .with_line(format!(
            "Staged in the change {change}. Nothing is published until a person merges it:"
        ))
        .with_line(review_url))
}

fn parse_request(file: &TextFile) -> CliResult<StageRequest> {
    let request = if file.text.trim_start().starts_with('[') {
        let from_operations = |operations| StageRequest { operations, title: None, change: None };
        serde_json::from_str(&file.text).map(from_operations)
    } else {
        serde_json::from_str(&file.text)
    };
    request.map_err(|error| {
        let invalid_file = ExitKind::Invalid.with_message(format!("{}: {error}", file.name));
        invalid_file
            .with_hint(r#"It must be JSON: a list of operations, or {"operations": [...]}."#)
    })
}
