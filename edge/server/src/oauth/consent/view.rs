//! Renders the consent page.

use super::{ConfirmationHint, ConsentError, ConsentForm, ConsentRequest};
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::html::page;
use crate::{Response, paths};
use doorward_policy::Policy;
use doorward_policy::approval::{AccessRequest, ApprovalError, ScopeCoverage};
use doorward_policy::consent::{ALL_PROJECTS, digest_offer};
use doorward_policy::credential::CredentialKind;
use doorward_policy::id::ProjectId;
use doorward_policy::label::Label;
use doorward_policy::redirect::RedirectDestination;
use doorward_policy::resource::Resource;
use doorward_policy::scope::ScopeSet;
use doorward_store::organization::MembershipDetails;
use http::StatusCode;
use maud::{Html, html};
use std::collections::BTreeMap;

/// Renders the page. With an `invalid_submission`, it shows that error and keeps the selections.
pub(super) fn render_consent_page(
    ctx: &RequestContext,
    session_user: &SessionUser,
    memberships: &[MembershipDetails],
    consent_request: &ConsentRequest,
    invalid_submission: Option<(&ConsentForm, ConsentError)>,
) -> Response {
    let (policy, access_request) = (ctx.policy(), consent_request.access_request);
    let mut choices: Vec<(&MembershipDetails, ScopeCoverage)> = memberships
        .iter()
        .map(|membership| {
            (
                membership,
                policy.compute_coverage(
                    access_request.kind,
                    &access_request.scopes,
                    &membership.membership.role,
                ),
            )
        })
        .collect();
    // The first organization is preselected, so those where the user can approve sort first.
    choices.sort_by_key(|(_, coverage)| get_rank_and_class(coverage).0);
    let has_class =
        |class| choices.iter().any(|(_, coverage)| get_rank_and_class(coverage).1 == class);
    let (consent_form, error) = invalid_submission.unzip();
    let selected =
        consent_form.and_then(|consent_form| consent_form.find_selected_membership(memberships));
    let selected = selected
        .or(choices.first().map(|(membership, _)| *membership))
        .map(|membership| &membership.organization.id);
    let content = html! {
        @if let Some(error) = &error { (page::render_error(error.message, None)) }
        @if consent_request.has_prior_approval {
            p .warning {
                "You already approved this request, and Deny does not undo that. To end its access, revoke it under API Keys in the "
                a href=(paths::CONSOLE) { "console" } "."
            }
        }
        (render_requester(consent_request))
        h2 { "It asks to" }
        (render_scopes(policy, access_request))
        form method="post" action=(consent_request.form_action) {
            input type="hidden" name="form_token" value=(session_user.create_csrf_token(ctx, &consent_request.csrf_subject));
            input type="hidden" name="shown" value=(format_shown_digests(policy, access_request, &choices));
            @if consent_request.has_prior_approval { input type="hidden" name="prior_approval_shown" value="true"; }
            @for (name, value) in &consent_request.hidden_fields { input type="hidden" name=(name) value=(value); }
            fieldset {
                legend { "Organization" }
                @for (membership, coverage) in &choices {
                    label .choice {
                        input class=(get_rank_and_class(coverage).1) type="radio" name="organization" value=(membership.organization.id) checked[selected == Some(&membership.organization.id)];
                        span {
                            strong { bdi { (membership.organization.name) } } " " span .tag { (membership.membership.role) }
                            (render_coverage_warning(policy, access_request, membership, coverage))
                        }
                    }
                }
            }
            (render_project_select(memberships, consent_form.map_or(ProjectId::DEFAULT, ConsentForm::get_selected_project)))
            (render_terms(ctx, consent_request))
            @if !has_class("whole") && !has_class("part") {
                p { "You cannot approve this. Have the agent ask for less, or leave it for someone whose role allows it. Denying ends the request for everyone." }
            }
            .actions {
                // Enter activates a form's first button, which must not approve.
                button name="decision" value="deny" { "Deny" }
                @if has_class("whole") { button .primary .if-whole name="decision" value="approve" { "Approve" } }
                @if has_class("part") { button .primary .if-part name="decision" value="approve_covered" { "Approve only what my role covers" } }
            }
        }
        (session_user.render_footer(ctx, &consent_request.return_path))
    };
    page::render_page(
        ctx,
        error.map_or(StatusCode::OK, |error| error.status),
        "Approve this agent?",
        content,
    )
}

/// Returns the value of the `shown` field: one digest for each organization.
fn format_shown_digests(
    policy: &Policy,
    access_request: &AccessRequest,
    choices: &[(&MembershipDetails, ScopeCoverage)],
) -> String {
    let digests = choices.iter().map(|(membership, coverage)| match coverage {
        ScopeCoverage::Partial { covered } => {
            digest_offer(&membership.organization.id, &policy.scopes.list_names(covered))
        }
        ScopeCoverage::Full | ScopeCoverage::Rejected(_) => {
            digest_offer(&membership.organization.id, &access_request.scopes)
        }
    });
    Vec::from_iter(digests).join(" ")
}

/// Returns the sort rank of an organization, and the CSS class that displays its approve button.
fn get_rank_and_class(coverage: &ScopeCoverage) -> (u8, &'static str) {
    match coverage {
        ScopeCoverage::Full => (0, "whole"),
        ScopeCoverage::Partial { .. } => (1, "part"),
        ScopeCoverage::Rejected(_) => (2, "none"),
    }
}

/// Renders the client's unverified name next to the user code or the redirect destination, by which
/// the user can recognize a phishing request.
fn render_requester(consent_request: &ConsentRequest) -> Html {
    html! {
        .requester {
            @if let Some(name) = consent_request.client_name {
                p { strong { bdi { (name) } } " " span .tag .caution { "Unverified name" } }
            } @else {
                p { strong { "An agent that gave no name" } }
            }
            @if let Some(host) = consent_request.metadata_host { p { "Its description comes from " strong { (host) } } }
            @match &consent_request.confirmation_hint {
                ConfirmationHint::UserCode(code) => {
                    p { "Its code is " strong .code { (code.expose_secret()) } }
                    small { "Approve only if you started this agent, or know who did. Never approve a code from a stranger." }
                }
                ConfirmationHint::Redirect(destination) => {
                    p {
                        "Access goes to "
                        @match destination {
                            RedirectDestination::Site { host } => strong { (host) },
                            RedirectDestination::Loopback { host } => { "a program on this computer, at " strong { (host) } }
                            RedirectDestination::App { scheme } => { "the application that opens " strong { (scheme) "://" } " links" }
                        }
                    }
                    small {
                        "Approve only if you have just asked it to connect."
                        @if !matches!(destination, RedirectDestination::Site { .. }) { " Any program on this computer could use this name." }
                    }
                }
            }
        }
    }
}

fn render_scopes(policy: &Policy, access_request: &AccessRequest) -> Html {
    let scope_set = policy.scopes.build_set(&access_request.scopes);
    html! {
        ul .scopes {
            @for scope in policy.scopes.list_scopes(&scope_set) {
                li {
                    span { (scope.description) @if scope.is_admin { " " span .tag .caution { "Admin" } } }
                    code { (scope.name) }
                }
            }
        }
    }
}

/// Explains which of the requested scopes the user's role in one organization cannot grant.
fn render_coverage_warning(
    policy: &Policy,
    access_request: &AccessRequest,
    membership: &MembershipDetails,
    coverage: &ScopeCoverage,
) -> Html {
    let describe_scopes = |scope_set: &ScopeSet| {
        policy
            .scopes
            .list_scopes(scope_set)
            .map(|scope| scope.description.as_str())
            .collect::<Vec<_>>()
            .join("; ")
    };
    let max_scopes = policy
        .get_role(&membership.membership.role)
        .map(|role| role.max_scopes.clone())
        .unwrap_or_default();
    let requested = policy.scopes.build_set(&access_request.scopes);
    let uncovered_warning = html! { small .warning { "Your role here cannot grant: " (describe_scopes(&requested.clone().difference(&max_scopes))) "." } };
    let covered_names = policy.scopes.list_names(&requested.intersection(&max_scopes));
    html! {
        @match coverage {
            ScopeCoverage::Full => {}
            ScopeCoverage::Partial { covered } => { (uncovered_warning) small { "It would get only: " (describe_scopes(covered)) "." } }
            ScopeCoverage::Rejected(_) if policy.get_role(&membership.membership.role).is_none() => small .warning {
                "The configuration no longer defines your role here, " code { (membership.membership.role) } "."
            },
            ScopeCoverage::Rejected(ApprovalError::NeedsAdmin) => small .warning { "Only an admin can approve this here." },
            ScopeCoverage::Rejected(_) => {
                (uncovered_warning)
                @if !covered_names.is_empty() { small { "You could approve a request for only " code { (covered_names.join(", ")) } "." } }
            }
        }
    }
}

fn render_project_select(memberships: &[MembershipDetails], selected: &str) -> Html {
    let mut names_by_id = BTreeMap::<_, Vec<_>>::new();
    for membership in memberships {
        for project in &membership.projects {
            names_by_id
                .entry(&project.id)
                .or_default()
                .push((&project.name, &membership.organization.name));
        }
    }
    let is_offered =
        selected == ALL_PROJECTS || names_by_id.keys().any(|id| id.as_str() == selected);
    let selected = if is_offered { selected } else { ProjectId::DEFAULT };
    html! {
        label for="project" { "Project" }
        select #project name="project" {
            @for (id, names) in names_by_id { option value=(id) selected[id.as_str() == selected] { (format_project_option(&names, memberships.len())) } }
            option value=(ALL_PROJECTS) selected[selected == ALL_PROJECTS] { "Every project, now and in future" }
        }
    }
}

/// Labels the option for one project id. Each organization may have its own name for that id, so
/// `names` holds pairs of a project name and an organization name.
fn format_project_option(names: &[(&Label, &Label)], organization_count: usize) -> String {
    match names {
        [(name, _), ..]
            if names.len() == organization_count
                && names.iter().all(|(other_name, _)| other_name == name) =>
        {
            name.to_string()
        }
        _ => Vec::from_iter(
            names.iter().map(|(name, organization)| format!("{name} in {organization}")),
        )
        .join(", or "),
    }
}

fn render_terms(ctx: &RequestContext, consent_request: &ConsentRequest) -> Html {
    let credential = match consent_request.access_request.kind {
        CredentialKind::CliSession => "A command-line session",
        CredentialKind::OauthClient => "An application token",
        CredentialKind::ApiKey => "An API key",
        CredentialKind::ServiceAuth => "A service credential",
    };
    let days = ctx.policy().limits.credential_days;
    html! {
        dl {
            dt { "It gets" }
            dd { (credential) " in your name, for " (days) @if days == 1 { " day" } @else { " days" } " or until it is revoked" }
            dt { "Works at" }
            dd { (render_audience(ctx, consent_request.access_request.audience.as_ref())) }
        }
    }
}

fn render_audience(ctx: &RequestContext, audience: Option<&Resource>) -> Html {
    let url = audience.unwrap_or(&Resource::Origin).to_url(&ctx.settings.issuer);
    let covered_resources = ctx.policy().list_covered_resources(audience);
    html! {
        (url)
        @if !covered_resources.is_empty() {
            small { "Including " @for (index, resource) in covered_resources.iter().enumerate() { @if index > 0 { ", " } code { (resource) } } }
        }
    }
}
