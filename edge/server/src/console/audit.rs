//! The audit log page, and the filter that it shares with the exports.

use super::context::ConsoleContext;
use super::form::{render_field, render_options};
use super::layout::Section;
use super::pagination::{PAGE_SIZE, Pagination};
use super::table::render_table;
use super::text::{format_count, format_credential_kind};
use crate::Response;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::http::extract::{Query, invalid_request};
use doorward_policy::Timestamp;
use doorward_policy::email::Email;
use doorward_policy::id::CredentialId;
use doorward_policy::time::duration_from_days;
use doorward_store::audit::{
    Actor, AuditDetails, AuditEvent, AuditEventType, ListAuditEvents, RETENTION_DAYS, SubjectFilter,
};
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::UNIX_EPOCH;

/// The query parameters that filter the audit log. An empty value matches every event.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AuditFilter {
    /// An event type, such as `member.invited`.
    event: String,
    /// An email address or a credential id.
    about: String,
    /// The first UTC date to include, as `YYYY-MM-DD`.
    from: String,
    /// The last UTC date to include, as `YYYY-MM-DD`.
    to: String,
    #[serde(flatten)]
    pagination: Pagination,
}

impl AuditFilter {
    /// Builds the command that lists up to `page_size` matching events. The error is a message for
    /// the user.
    pub fn to_command(&self, page_size: u32) -> Result<ListAuditEvents, String> {
        let event_type = AuditEventType::ALL
            .iter()
            .copied()
            .find(|event_type| event_type.as_str() == self.event);
        if event_type.is_none() && !self.event.is_empty() {
            return Err(format!("There is no event called {}", self.event));
        }
        let subject = match self.about.trim() {
            "" => None,
            id if id.starts_with("cred_") && !id.contains('@') => {
                Some(SubjectFilter::Credential(CredentialId::new(id)))
            }
            email => Some(SubjectFilter::User(
                Email::parse(email)
                    .map_err(|_| "Enter a whole email address, or a credential's ID")?,
            )),
        };
        Ok(ListAuditEvents {
            event_type,
            subject,
            since: parse_date(&self.from)?.unwrap_or_default(),
            before: parse_date(&self.to)?.map(|last_day| last_day + duration_from_days(1)),
            cursor: self.pagination.cursor.clone(),
            page_size,
        })
    }

    fn to_query_pairs(&self) -> [(&str, &str); 4] {
        [("event", &self.event), ("about", &self.about), ("from", &self.from), ("to", &self.to)]
    }
}

/// Returns the start of the UTC date in `text`, or `None` if `text` is blank.
fn parse_date(text: &str) -> Result<Option<Timestamp>, String> {
    let parse_midnight = |text| {
        humantime::parse_rfc3339(&format!("{text}T00:00:00Z")).ok()?.duration_since(UNIX_EPOCH).ok()
    };
    match text.trim() {
        "" => Ok(None),
        text => parse_midnight(text)
            .map(|start| Some(Timestamp::default() + start))
            .ok_or("Write a date as 2027-01-31".into()),
    }
}

/// Shows one page of the events that match the filter. The caller must be an admin.
pub async fn list_events(
    ctx: &RequestContext,
    (console, Query(filter)): (ConsoleContext, Query<AuditFilter>),
) -> Result<Response, HttpError> {
    console.check_admin(ctx.policy())?;
    let form = render_filter_form(&console, &filter);
    let events = match filter.to_command(PAGE_SIZE) {
        Ok(command) => console.execute(&ctx.store, command).await??,
        Err(message) => {
            let error = Some(invalid_request(message));
            return Ok(console.render_page(ctx, Section::Audit, "Audit log", error, form));
        }
    };
    let build_export_link =
        |subpath| page::build_link(&console.build_path(subpath), filter.to_query_pairs());
    let content = html! {
        (form)
        (render_table(["When", "Event", "By", "Details"], events.items.iter().map(|event| render_event_row(&console, event)), "No event matches."))
        (filter.pagination.render_links(&console.build_path("/audit"), &filter.to_query_pairs(), events.next_cursor.as_deref()))
        p .aside {
            "Events are kept for " (RETENTION_DAYS) " days. Export all that match as "
            a href=(build_export_link("/audit.csv")) { "CSV" } " or " a href=(build_export_link("/audit.jsonl")) { "JSON Lines" } "."
        }
    };
    Ok(console.render_page(ctx, Section::Audit, "Audit log", None, content))
}

fn render_filter_form(console: &ConsoleContext, filter: &AuditFilter) -> Html {
    let event_types =
        AuditEventType::ALL.iter().map(|event_type| (event_type.as_str(), event_type.label()));
    html! {
        form .toolbar role="search" action=(console.build_path("/audit")) {
            (render_field("event", "Event", html! { select #event name="event" { (render_options([("", "Any")].into_iter().chain(event_types), &filter.event)) } }))
            (render_field("about", "Address or credential ID", html! { input #about name="about" value=(filter.about) autocapitalize="none"; }))
            (render_field("from", "From (UTC)", html! { input #from type="date" name="from" value=(filter.from); }))
            (render_field("to", "To (UTC)", html! { input #to type="date" name="to" value=(filter.to); }))
            button { "Filter" }
        }
    }
}

fn render_event_row(console: &ConsoleContext, event: &AuditEvent) -> [Html; 4] {
    let render_credential_link = |id: &CredentialId| {
        html! { small { a href=(page::build_link(&console.build_path("/audit"), [("about", id.as_str())])) { code .id { (id) } } } }
    };
    let AuditDetails {
        subject_email,
        credential: id,
        kind,
        name,
        project,
        scopes,
        role,
        previous_value,
        revoked_count,
    } = &event.details;
    let attributes = [
        name.as_ref().map(|name| html! { strong { bdi { (name) } } }),
        kind.map(|kind| html! { (format_credential_kind(kind)) }),
        subject_email.as_ref().map(|email| html! { @if id.is_some() { "approved by " } (email) }),
        role.as_ref().map(|role| html! { span .tag { (role) } }),
        project.as_ref().map(|project| html! { "project " code { (project) } }),
        previous_value.as_ref().map(|previous| html! { "was " bdi { (previous) } }),
        revoked_count.map(|count| html! { (format_count(count.into(), "credential")) " ended" }),
    ];
    [
        page::render_time(event.occurred_at),
        html! { strong { (event.event_type.label()) } },
        match &event.actor {
            Actor::User { email, .. } => html! { (email) },
            Actor::Credential { id, email } => {
                html! { "A credential of " (email) (render_credential_link(id)) }
            }
            Actor::Agent => html! { "The agent" },
            Actor::Operator => html! { "The operator" },
            Actor::Replay => html! { "A replayed code" },
        },
        html! {
            @for (index, attribute) in attributes.into_iter().flatten().enumerate() { @if index > 0 { " · " } (attribute) }
            @if !scopes.is_empty() { div { @for scope in scopes { code .scope { (scope) } " " } } }
            @if let Some(id) = id { (render_credential_link(id)) }
        },
    ]
}
