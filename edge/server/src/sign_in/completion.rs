//! Creates a session for an authenticated identity, or explains why the user may not sign in.

use crate::accounts::onboarding;
use crate::auth::cookies;
use crate::auth::session::{self, USER_ID_PREFIX};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::html::page;
use crate::html::return_to::ReturnTo;
use crate::{InternalError, Response, paths};
use doorward_policy::Policy;
use doorward_policy::credential::Membership;
use doorward_policy::email::Email;
use doorward_policy::id::{OrganizationId, UserId};
use doorward_policy::identity::Identity;
use doorward_store::compute_digest;
use doorward_store::email_index::IndexUserEmail;
use doorward_store::members::{AutoJoin, RefreshMember};
use doorward_store::organization::GetMembership;
use doorward_store::suspension::Suspension;
use doorward_store::users::{Account, IndexMembership, RefreshAccount, User};
use futures_util::future::try_join_all;
use http::StatusCode;
use maud::html;

enum SignInDenial {
    NoVerifiedAddress,
    NotAllowed(Email),
    Suspended(Suspension),
}

/// Redirects to `return_to` with a session cookie, or returns a page with status 403.
pub async fn complete_sign_in(
    ctx: &RequestContext,
    identity: Identity,
    return_to: &ReturnTo,
) -> Result<Response, HttpError> {
    Ok(match create_session(ctx, identity).await? {
        Ok(cookie) => cookies::add_set_cookies(return_to.redirect(ctx), [cookie]),
        Err(denial) => render_denial_page(ctx, denial, return_to),
    })
}

/// Updates the account and its memberships, and returns the `Set-Cookie` value of a new session.
async fn create_session(
    ctx: &RequestContext,
    identity: Identity,
) -> Result<Result<String, SignInDenial>, InternalError> {
    let id = format!("{USER_ID_PREFIX}{}", compute_digest(&identity.format_account_key()));
    let (id, addresses) = (UserId::new(id), identity.list_account_addresses());
    // This precedes every denial, so that existing sessions lose an address that is no longer verified.
    let refresh = RefreshAccount { user: id.clone(), verified_emails: addresses.clone() };
    let organizations = match ctx.store.execute(refresh).await? {
        Ok(organizations) => organizations,
        Err(suspension) => return Ok(Err(SignInDenial::Suspended(suspension))),
    };
    let Some(account) = build_account(ctx.policy(), id, identity, addresses) else {
        return Ok(Err(SignInDenial::NoVerifiedAddress));
    };
    if !is_sign_in_allowed(ctx, &account, &organizations).await? {
        return Ok(Err(SignInDenial::NotAllowed(account.user.email)));
    }
    let register_address = |email: &Email| {
        ctx.store.execute(IndexUserEmail { email: email.clone(), user: account.user.id.clone() })
    };
    let results = try_join_all(account.verified_emails.iter().map(register_address)).await?;
    if let Some(suspension) = results.into_iter().find_map(Result::err) {
        return Ok(Err(SignInDenial::Suspended(suspension)));
    }
    let refresh =
        |organization| ctx.store.execute(RefreshMember { organization, account: account.clone() });
    try_join_all(organizations.into_iter().map(refresh)).await?;
    apply_join_rules(ctx, &account).await?;
    Ok(session::open_session(ctx, account).await?.map_err(SignInDenial::Suspended))
}

/// Returns `None` if `verified_emails` is empty.
fn build_account(
    policy: &Policy,
    id: UserId,
    identity: Identity,
    verified_emails: Vec<Email>,
) -> Option<Account> {
    let email = policy.sign_in.select_primary_email(&verified_emails)?.clone();
    let name = identity.select_display_name(&email)?;
    Some(Account { user: User { id, provider: identity.provider, email, name }, verified_emails })
}

/// Returns whether the configuration, a current membership or an invitation allows the sign-in.
async fn is_sign_in_allowed(
    ctx: &RequestContext,
    account: &Account,
    organizations: &[OrganizationId],
) -> Result<bool, InternalError> {
    let user = &account.user;
    if ctx.policy().sign_in.allows_sign_in(&user.provider, &account.verified_emails) {
        return Ok(true);
    }
    for organization in organizations.iter().cloned() {
        if ctx.store.execute(GetMembership { organization, user: user.id.clone() }).await?.is_some()
        {
            return Ok(true);
        }
    }
    Ok(!onboarding::list_invitations(&ctx.store, &account.verified_emails).await?.is_empty())
}

/// Adds the user to each organization for which an entry of `sign_in.join` matches.
async fn apply_join_rules(ctx: &RequestContext, account: &Account) -> Result<(), InternalError> {
    for (rule, email) in ctx.policy().sign_in.match_join_rules(&account.verified_emails) {
        let organization = &rule.organization;
        let index_command =
            IndexMembership { user: account.user.id.clone(), organization: organization.clone() };
        if ctx.store.execute(index_command).await?.is_err() {
            continue;
        }
        let mut account = account.clone();
        account.user.email = email.clone();
        let membership =
            Membership { id: ctx.random.generate_membership_id()?, role: rule.role.clone() };
        let overrides_restriction = rule.overrides_restriction();
        let organization = organization.clone();
        let command = AutoJoin { organization, account, membership, overrides_restriction };
        match ctx.store.execute(command).await? {
            Some(lease_wait) if lease_wait.is_zero() => {}
            Some(lease_wait) => ctx.host.sleep(lease_wait).await,
            None => {
                let reason = format!(
                    "sign_in.join names {}, and there is no such organization",
                    rule.organization
                );
                ctx.log.log_immediately(ErrorCode::Misconfigured, &reason);
            }
        }
    }
    Ok(())
}

fn render_denial_page(
    ctx: &RequestContext,
    denial: SignInDenial,
    return_to: &ReturnTo,
) -> Response {
    let (title, content) = match denial {
        SignInDenial::NoVerifiedAddress => (
            "Your account has no verified address",
            html! {
                p { "Only an email address that your provider vouches for counts here. Verify yours with the provider, and sign in again." }
                p .aside { "Google vouches only for Gmail and Google Workspace addresses." }
                p .aside {
                    "For the operator: if your OpenID Connect provider controls these addresses but does not mark them as verified, list their domains in "
                    code { "DOORWARD_OIDC_TRUSTED_DOMAINS" } "."
                }
            },
        ),
        SignInDenial::NotAllowed(email) => (
            "You have no access yet",
            html! {
                p { "Nothing lets " strong { (email) } " in. Ask an admin of your organization to invite that address." }
                p .aside { "For the operator: " code { "founders" } ", " code { "allow" } " and " code { "join" } " under " code { "[sign_in]" } " in doorward.toml name who may enter." }
            },
        ),
        SignInDenial::Suspended(Suspension { id }) => (
            "Your access is suspended",
            html! {
                p { "The operator of this service has suspended an address of yours. If that is a mistake, give them this ID: " code { (id) } }
            },
        ),
    };
    let content = html! { (content) a .button href=(return_to.build_link_via(paths::SIGN_IN)) { "Use another account" } };
    page::render_page(ctx, StatusCode::FORBIDDEN, title, content)
}
