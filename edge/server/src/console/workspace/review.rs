//! The page where a member reviews a change request, and merges or closes it.

use super::changes::render_state_tag;
use super::{WorkspaceView, diff, render_rfc3339_time};
use crate::Response;
use crate::console::context::{ConsoleContext, ConsoleForm};
use crate::console::form::render_field;
use crate::console::text::{format_count, format_credential_kind};
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::html::page;
use crate::http::extract::{Query, invalid_request};
use doorward_policy::id::CredentialId;
use doorward_policy::workspace::WorkspaceAction;
use doorward_store::member_command::DomainError;
use doorward_store::workspace::{GetProposer, WorkspaceStoreError};
use doorward_workspace::WorkspaceErrorKind;
use doorward_workspace::change::{
    ChangeRequest, ChangeReview, ChangeState, DRAFTS_PER_PAGE, ReviewChange,
};
use doorward_workspace::decide::{CloseChanges, DecideChange};
use doorward_workspace::limits::MAX_NOTE_CHARS;
use maud::{Html, html};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_CONFLICTS_SHOWN: usize = 10;

/// The query parameters of the review page.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewQuery {
    /// The index of the first asset to show.
    from: String,
    /// The revision that the previous page showed, so that a review of several pages covers a
    /// single revision.
    revision: String,
}

/// The form that decides a change request.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewForm {
    /// The revision that the reviewer saw. A later revision makes the decision fail.
    revision: String,
    /// `merge`, `close` or `close_all`.
    decision: String,
    note: String,
}

enum ReviewDecision {
    /// Merges or closes one revision of the change request.
    Single { revision: u32, merge: bool },
    /// Closes every open change request of the same credential.
    CloseAll,
}

impl ReviewForm {
    fn parse_decision(&self) -> Result<ReviewDecision, HttpError> {
        match (self.decision.as_str(), self.revision.parse()) {
            ("merge", Ok(revision)) => Ok(ReviewDecision::Single { revision, merge: true }),
            ("close", Ok(revision)) => Ok(ReviewDecision::Single { revision, merge: false }),
            ("close_all", _) => Ok(ReviewDecision::CloseAll),
            _ => Err(invalid_request(
                "revision must be a number, and decision must be merge or close",
            )),
        }
    }
}

fn parse_change_number(ctx: &RequestContext) -> Result<u32, DomainError> {
    ctx.get_path_parameter("change").parse().map_err(|_| DomainError::NotFound)
}

/// Shows one page of a change request's diff. If the revision changed since the previous page, it
/// shows the first page with status 409.
pub async fn show_review(
    ctx: &RequestContext,
    (console, Query(params)): (ConsoleContext, Query<ReviewQuery>),
) -> Result<Response, HttpError> {
    let view = WorkspaceView::new(ctx, &console)?;
    let (change, offset) = (parse_change_number(ctx)?, params.from.parse().unwrap_or(0));
    let review = view.workspace.execute(ReviewChange { change, offset }).await?;
    let is_paginating = offset > 0 || !params.revision.is_empty();
    if is_paginating && params.revision != review.change.revision.to_string() {
        let message =
            "The change request was revised while you were reading it, so here is its start again";
        return render_review_with_error(&view, "", DomainError::Conflict(message.into()).into())
            .await;
    }
    render_review_page(&view, review, offset, "", None).await
}

/// Merges or closes a change request, or closes all open ones of its credential.
pub async fn decide_change(
    ctx: &RequestContext,
    ConsoleForm(console, form): ConsoleForm<ReviewForm>,
) -> Result<Response, HttpError> {
    let view = WorkspaceView::new(ctx, &console)?;
    view.check_action(WorkspaceAction::Review)?;
    let change = parse_change_number(ctx)?;
    let error = match execute_decision(&view, change, form.parse_decision()?, &form.note).await {
        Ok(notice) => {
            return Ok(console.redirect_with_notice(
                ctx,
                &build_review_path(&view, change),
                &notice,
            ));
        }
        Err(WorkspaceStoreError::Internal(error)) => return Err(error.into()),
        Err(WorkspaceStoreError::Domain(error)) if error.kind == WorkspaceErrorKind::Conflict => {
            DomainError::Conflict(error.message).into()
        }
        Err(WorkspaceStoreError::Domain(error)) => invalid_request(error.message),
    };
    render_review_with_error(&view, &form.note, error).await
}

/// Applies `decision` as the signed-in user, and returns the notice that confirms it.
async fn execute_decision(
    view: &WorkspaceView<'_>,
    change: u32,
    decision: ReviewDecision,
    note: &str,
) -> Result<String, WorkspaceStoreError> {
    let reviewer = view.console.session_user.user.email.to_string();
    let note = note.trim().replace("\r\n", "\n");
    Ok(match decision {
        ReviewDecision::Single { revision, merge } => {
            let request = DecideChange { change, revision, merge, reviewer, note };
            format_outcome(view.workspace.execute(request).await?)
        }
        ReviewDecision::CloseAll => {
            let count = view.workspace.execute(CloseChanges { change, reviewer, note }).await?;
            format!("Closed {}.", format_count(count.into(), "change request"))
        }
    })
}

fn format_outcome(decided: ChangeRequest) -> String {
    match decided.decision.and_then(|decision| decision.release) {
        Some(release) => format!("Merged as release {release}. Agents can find it now."),
        None => "Closed. Nothing was changed.".into(),
    }
}

/// Returns the review page's path, relative to the organization's path.
fn build_review_path(view: &WorkspaceView, change: u32) -> String {
    format!("/projects/{}/workspace/changes/{change}", view.project.id)
}

async fn render_review_with_error(
    view: &WorkspaceView<'_>,
    note: &str,
    error: HttpError,
) -> Result<Response, HttpError> {
    let review = view
        .workspace
        .execute(ReviewChange { change: parse_change_number(view.ctx)?, offset: 0 })
        .await?;
    render_review_page(view, review, 0, note, Some(error)).await
}

async fn render_review_page(
    view: &WorkspaceView<'_>,
    review: ChangeReview,
    offset: usize,
    note: &str,
    error: Option<HttpError>,
) -> Result<Response, HttpError> {
    let ChangeReview { change, conflicts, drafts } = review;
    let (proposer, is_open) = (&change.proposer, change.state == ChangeState::Open);
    let command =
        GetProposer(view.workspace.organization.clone(), CredentialId::new(&proposer.credential));
    let credential = view.ctx.store.execute(command).await?;
    let is_credential_inactive = credential.as_ref().is_none_or(|(_, revoked)| *revoked);
    let (name, revoked) = credential.unwrap_or_default();
    let content = html! {
        dl {
            dt { "Change" } dd { "#" (change.change) " " (render_state_tag(&change)) }
            dt { "Proposed" } dd { "by an agent of " (proposer.email) ", " (render_rfc3339_time(&change.created_at)) }
            dt { "Credential" }
            dd {
                (format_credential_kind(proposer.credential_kind))
                @if let Some(name) = name { " “" bdi { (name) } "”" }
                " " code { (proposer.credential) }
                @if revoked { " " span .tag .caution { "Revoked since" } }
            }
            dt { "Revision" } dd { (change.revision) ", " (render_rfc3339_time(&change.revised_at)) }
            @if let Some(decision) = &change.decision {
                dt { @if change.state == ChangeState::Merged { "Merged" } @else { "Closed" } }
                dd { "by " (decision.by) ", " (render_rfc3339_time(&decision.at)) }
                @if !decision.note.is_empty() { dt { "Note" } dd .prose { (decision.note) } }
            }
        }
        @if !conflicts.is_empty() {
            .error {
                strong { "This cannot be merged until its agent revises it." }
                @for conflict in conflicts.iter().take(MAX_CONFLICTS_SHOWN) { p { (conflict.message) "." } }
            }
        }
        @for (draft, base) in &drafts { (diff::render_draft(view, draft, base.as_ref())) }
        (render_review_pagination(view, &change, offset))
        @if is_open && view.check_action(WorkspaceAction::Review).is_ok() {
            (render_decision_form(view, &change, conflicts.is_empty(), is_credential_inactive, note))
        } @else if is_open {
            p .aside { "Merging or closing this requires a role with the scope " code { (WorkspaceAction::Review.required_scope()) } "." }
        }
    };
    let tab = if is_open { "/changes" } else { "/history" };
    Ok(view.render_page(tab, &change.title, error, content))
}

fn render_review_pagination(view: &WorkspaceView, change: &ChangeRequest, offset: usize) -> Html {
    let path = view.console.build_path(&build_review_path(view, change.change));
    let build_page_link = |offset: usize| {
        page::build_link(
            &path,
            [("from", &*offset.to_string()), ("revision", &change.revision.to_string())],
        )
    };
    let next = offset.saturating_add(DRAFTS_PER_PAGE).min(change.asset_count);
    html! {
        @if change.asset_count > DRAFTS_PER_PAGE {
            nav .toolbar aria-label="Pages" {
                @if offset > 0 { a .button href=(build_page_link(offset.saturating_sub(DRAFTS_PER_PAGE))) rel="prev" { "Previous page" } }
                @if next < change.asset_count { a .button href=(build_page_link(next)) rel="next" { "Next page" } }
                span .aside { "Assets " (offset.saturating_add(1)) " to " (next) " of " (change.asset_count) ". A merge applies them all." }
            }
        }
    }
}

/// Renders the merge and close buttons.
///
/// The note is a `textarea`, because Enter in an `input` would submit the form with its first
/// button. Closing all change requests is offered only once the credential is inactive, because an
/// active one could open more.
fn render_decision_form(
    view: &WorkspaceView,
    change: &ChangeRequest,
    is_mergeable: bool,
    is_credential_inactive: bool,
    note: &str,
) -> Html {
    let content = html! {
        input type="hidden" name="revision" value=(change.revision);
        (render_field("note", "Note to the agent (optional)", html! { textarea #note name="note" rows="2" maxlength=(MAX_NOTE_CHARS) { (note) } }))
        .toolbar {
            @if is_mergeable { button .primary name="decision" value="merge" { "Merge" } }
            button name="decision" value="close" { "Close without merging" }
            @if is_credential_inactive { button .danger name="decision" value="close_all" { "Close all from this credential" } }
        }
    };
    view.console.render_form(view.ctx, &build_review_path(view, change.change), "narrow", content)
}
