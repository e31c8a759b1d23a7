//! Exports the audit log as CSV or JSON Lines. The response is streamed, so its memory use does not
//! depend on the number of events.

use super::audit::AuditFilter;
use super::context::ConsoleContext;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{Query, invalid_request};
use crate::http::response;
use crate::{Body, InternalError, Response};
use doorward_store::Rfc3339Timestamp;
use doorward_store::audit::{Actor, AuditEvent};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_DISPOSITION;
use serde_json::{Value, json};

/// The number of events that one storage command reads.
const BATCH_SIZE: u32 = 500;
/// The CSV header and the JSON keys, in the order of [`to_column_values`].
const COLUMNS: [&str; 15] = [
    "at",
    "event",
    "actor_type",
    "actor_id",
    "actor_email",
    "person",
    "credential",
    "kind",
    "name",
    "project",
    "scopes",
    "role",
    "previous",
    "credentials_ended",
    "id",
];

type RowEncoder = fn([Value; COLUMNS.len()]) -> Result<Vec<u8>, InternalError>;

/// Exports the matching events as CSV, newest first.
pub async fn export_csv(
    ctx: &RequestContext,
    (console, Query(filter)): (ConsoleContext, Query<AuditFilter>),
) -> Result<Response, HttpError> {
    // Without the byte order mark, Excel decodes the file in the system's legacy encoding.
    let header_row = format!("\u{FEFF}{}\r\n", COLUMNS.join(","));
    let body = stream_events(ctx, &console, &filter, header_row.into(), encode_csv_line).await?;
    Ok(build_attachment(&console, "csv", "text/csv; charset=utf-8", body))
}

/// Exports the matching events as one JSON object on each line, newest first.
pub async fn export_json_lines(
    ctx: &RequestContext,
    (console, Query(filter)): (ConsoleContext, Query<AuditFilter>),
) -> Result<Response, HttpError> {
    let encode_json_line: RowEncoder =
        |values| Ok(format!("{}\n", Value::from_iter(COLUMNS.into_iter().zip(values))).into());
    let body = stream_events(ctx, &console, &filter, Vec::new(), encode_json_line).await?;
    Ok(build_attachment(&console, "jsonl", "application/jsonl", body))
}

/// Streams `header_row` and then every event that matches `filter`.
///
/// The first batch is read before the response starts, so that a rejection sets the status. A later
/// error aborts the stream, so that a client cannot mistake a partial export for a complete one.
async fn stream_events(
    ctx: &RequestContext,
    console: &ConsoleContext,
    filter: &AuditFilter,
    header_row: Vec<u8>,
    encode: RowEncoder,
) -> Result<Body, HttpError> {
    let command = console.build_command(filter.to_command(BATCH_SIZE).map_err(invalid_request)?);
    let first_page = doorward_store::send_command(&*ctx.host, &command).await??;
    let encode_events = move |events: Vec<AuditEvent>| -> Result<Vec<u8>, InternalError> {
        let rows = events.into_iter().map(to_column_values).map(encode);
        Ok(rows.collect::<Result<Vec<_>, _>>()?.concat())
    };
    let first_chunk = stream::iter([Ok([header_row, encode_events(first_page.items)?].concat())]);
    let state = (ctx.host.clone(), command, first_page.next_cursor);
    let remaining_chunks = stream::try_unfold(state, move |(host, mut command, next)| async move {
        let Some(cursor) = next else { return Ok(None) };
        command.command.cursor = cursor;
        let page =
            doorward_store::send_command(&*host, &command).await?.map_err(InternalError::new)?;
        Ok(Some((encode_events(page.items)?, (host, command, page.next_cursor))))
    });
    let log = ctx.log.clone();
    let log_abort =
        move |error: &InternalError| log.log_stream_abort(ErrorCode::Unavailable, error);
    Ok(Body::from_stream(first_chunk.chain(remaining_chunks.inspect_err(log_abort))))
}

fn to_column_values(event: AuditEvent) -> [Value; COLUMNS.len()] {
    let AuditEvent { sequence_number, occurred_at, event_type, actor, details } = event;
    let (actor_type, actor_id) = match &actor {
        Actor::User { id, .. } => ("person", Some(id.as_str())),
        Actor::Credential { id, .. } => ("credential", Some(id.as_str())),
        Actor::Agent => ("agent", None),
        Actor::Operator => ("operator", None),
        Actor::Replay => ("replayed_code", None),
    };
    [
        json!(Rfc3339Timestamp(occurred_at)),
        json!(event_type),
        json!(actor_type),
        json!(actor_id),
        json!(actor.email()),
        json!(details.subject_email),
        json!(details.credential),
        json!(details.kind),
        json!(details.name),
        json!(details.project),
        json!(details.scopes.join(" ")),
        json!(details.role),
        json!(details.previous_value),
        json!(details.revoked_count),
        json!(format!("evt_{sequence_number}")),
    ]
}

/// Encodes one CSV record, and prefixes an apostrophe to any text that a spreadsheet would evaluate
/// as a formula. Some locales split fields at semicolons, so text after a semicolon is escaped too.
fn encode_csv_line(values: [Value; COLUMNS.len()]) -> Result<Vec<u8>, InternalError> {
    let escape_formula = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    let format_field = |value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.split_inclusive(';').map(escape_formula).collect(),
        other => other.to_string(),
    };
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .buffer_capacity(512)
        .from_writer(Vec::new());
    writer.write_record(values.map(format_field)).map_err(InternalError::new)?;
    writer.into_inner().map_err(InternalError::new)
}

/// Builds the download response. The file name has the organization's id because, unlike its name,
/// the id is safe in a header.
fn build_attachment(
    console: &ConsoleContext,
    extension: &str,
    media_type: &'static str,
    body: Body,
) -> Response {
    let disposition =
        format!(r#"attachment; filename="audit-{}.{extension}""#, console.details.organization.id);
    let response = response::create_with_body(StatusCode::OK, media_type, Vec::new()).map(|_| body);
    response::with_header(response, CONTENT_DISPOSITION, &disposition)
}
