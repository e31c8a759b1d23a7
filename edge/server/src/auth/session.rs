//! Browser sessions.
//!
//! Every action that only a user may take requires a [`SessionUser`], and no bearer token can
//! produce one.

use super::cookies::{self, RequestCookies};
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::html::return_to::ReturnTo;
use crate::http::extract::{FromRequest, RequestSpec};
use crate::token::{Token, TokenType};
use crate::{InternalError, paths};
use doorward_policy::email::Email;
use doorward_policy::id::{OrganizationId, UserId};
use doorward_policy::sign_in::LOCAL_PROVIDER;
use doorward_store::compute_digest;
use doorward_store::organization::{GetMembership, MembershipDetails};
use doorward_store::sessions::{
    ActiveSession, CreateSession, DeleteSessions, GetSession, SESSION_LIFETIME, SessionFilter,
};
use doorward_store::suspension::Suspension;
use doorward_store::users::{Account, UnindexMembership, User};
use futures_util::future::try_join_all;
use http::header::{LOCATION, USER_AGENT};
use std::time::Duration;

/// The prefix of a user id. The rest of the id is the partition key in the user's session tokens.
pub const USER_ID_PREFIX: &str = "user_";
const SESSION_COOKIE: &str = "doorward";
const BROWSER_COOKIE: &str = "doorward-browser";
/// A longer `User-Agent` is truncated before it is stored.
const MAX_USER_AGENT_LENGTH: usize = 300;

/// The user of a valid browser session.
pub struct SessionUser {
    pub user: User,
    /// The addresses that the user's provider verified at their last sign-in.
    pub addresses: Vec<Email>,
    /// The digest of the session's token.
    pub session_digest: String,
    /// Shared by all sessions that this browser has opened.
    pub(super) browser_id: String,
    organizations: Vec<OrganizationId>,
}

/// A request without a session is redirected to sign-in, and back afterwards.
impl FromRequest for SessionUser {
    const REQUEST_SPEC: RequestSpec = RequestSpec::EMPTY;

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        Self::load(ctx).await?.ok_or_else(|| {
            let return_to = ReturnTo::new(ctx.request.get_path_and_query());
            let sign_in_url = ctx.settings.build_url(&return_to.build_link_via(paths::SIGN_IN));
            HttpError::new(ErrorCode::SignInRequired, "sign in first")
                .with_header(LOCATION, sign_in_url)
        })
    }
}

impl SessionUser {
    /// Loads the request's session. Returns `None` if it has none, or its provider is disabled.
    pub async fn load(ctx: &RequestContext) -> Result<Option<Self>, InternalError> {
        let Some((session_digest, session)) = find_request_session(ctx).await? else {
            return Ok(None);
        };
        let ActiveSession { account, organizations, browser_id } = session;
        let Account { user, verified_emails: addresses } = account;
        let is_provider_enabled = get_provider_name(ctx, &user.provider).is_some();
        let session_user = Self { user, addresses, session_digest, browser_id, organizations };
        Ok(is_provider_enabled.then_some(session_user))
    }

    /// Returns the user and their addresses, in the form that storage commands take.
    pub fn to_account(&self) -> Account {
        Account { user: self.user.clone(), verified_emails: self.addresses.clone() }
    }

    /// Returns the organizations in the user's index. Only an organization's own partition can
    /// confirm that the user is still a member.
    pub fn list_organization_ids(&self) -> &[OrganizationId] {
        &self.organizations
    }

    /// Loads the user's membership in `organization`, and removes a stale index entry. An id that
    /// is not in the index causes no storage call, so a guessed id creates no partition.
    pub async fn load_membership(
        &self,
        ctx: &RequestContext,
        organization: &str,
    ) -> Result<Option<MembershipDetails>, InternalError> {
        let Some(organization) = self.organizations.iter().find(|id| id.as_str() == organization)
        else {
            return Ok(None);
        };
        let (organization, user) = (organization.clone(), self.user.id.clone());
        let command = GetMembership { organization: organization.clone(), user: user.clone() };
        let membership = ctx.store.execute(command).await?;
        if membership.is_none() {
            ctx.store.execute(UnindexMembership { user, organization }).await?;
        }
        Ok(membership)
    }

    /// Loads the user's current memberships, with the oldest organization first.
    pub async fn load_memberships(
        &self,
        ctx: &RequestContext,
    ) -> Result<Vec<MembershipDetails>, InternalError> {
        let lookups = self.organizations.iter().map(|id| self.load_membership(ctx, id.as_str()));
        let mut memberships = Vec::from_iter(try_join_all(lookups).await?.into_iter().flatten());
        memberships.sort_by_key(|membership| membership.organization.created_at);
        Ok(memberships)
    }

    /// Returns whether `sign_in.founders` lets this user create an organization.
    pub fn can_create_organization(&self, ctx: &RequestContext) -> bool {
        ctx.policy().sign_in.allows_organization_creation(&self.user.provider, &self.addresses)
    }

    /// Deletes the user's sessions in this browser, and returns the `Set-Cookie` value that deletes
    /// the session cookie.
    pub async fn close_browser_sessions(
        self,
        ctx: &RequestContext,
    ) -> Result<String, InternalError> {
        let filter = SessionFilter::InBrowser(self.browser_id);
        ctx.store.execute(DeleteSessions(self.user.id, filter)).await?;
        Ok(cookies::format_set_cookie(&ctx.settings.issuer, SESSION_COOKIE, "", Duration::ZERO))
    }
}

/// Returns a `Set-Cookie` value that identifies a browser before it signs in, unless it already has
/// that cookie. Tabs that sign in concurrently each open a session without presenting another, and
/// this cookie lets one sign-out delete them all.
pub fn create_browser_cookie(ctx: &RequestContext) -> Result<Option<String>, InternalError> {
    if RequestCookies::parse(ctx).get_value(BROWSER_COOKIE).is_some() {
        return Ok(None);
    }
    let (issuer, value) = (&ctx.settings.issuer, ctx.random.generate_id("")?);
    Ok(Some(cookies::format_set_cookie(issuer, BROWSER_COOKIE, &value, SESSION_LIFETIME)))
}

/// Creates a session, and returns its `Set-Cookie` value. That cookie overwrites the request's, so
/// the request's session is deleted first: the browser could no longer sign out of it.
pub async fn open_session(
    ctx: &RequestContext,
    account: Account,
) -> Result<Result<String, Suspension>, InternalError> {
    let mut browser_id = RequestCookies::parse(ctx).get_value(BROWSER_COOKIE).map(compute_digest);
    if let Some((previous_digest, previous)) = find_request_session(ctx).await? {
        let previous_user = previous.account.user.id;
        // The same user's other sessions remain until sign-out, because a concurrent response may
        // set the cookie of one of them after this response.
        let filter = if previous_user == account.user.id {
            SessionFilter::Only(previous_digest)
        } else {
            SessionFilter::InBrowser(previous.browser_id.clone())
        };
        ctx.store.execute(DeleteSessions(previous_user, filter)).await?;
        browser_id = Some(previous.browser_id);
    }
    let partition_key = account.user.id.as_str().trim_start_matches(USER_ID_PREFIX);
    let token =
        Token::generate(&ctx.settings.keys, &ctx.random, TokenType::Session, partition_key)?;
    let user_agent = ctx.request.get_header(USER_AGENT).unwrap_or_default();
    let user_agent = format!("{user_agent:.MAX_USER_AGENT_LENGTH$}");
    let command = CreateSession { account, digest: token.digest(), user_agent, browser_id };
    Ok(ctx.store.execute(command).await?.map(|()| {
        let issuer = &ctx.settings.issuer;
        cookies::format_set_cookie(issuer, SESSION_COOKIE, token.expose_secret(), SESSION_LIFETIME)
    }))
}

/// Returns the display name of an account's provider, or `None` if that provider is disabled.
pub fn get_provider_name<'a>(ctx: &'a RequestContext, provider_id: &str) -> Option<&'a str> {
    let configured = ctx.settings.providers.iter().find(|provider| provider.url == provider_id);
    let is_local = provider_id == LOCAL_PROVIDER && ctx.allows_local_sign_in();
    configured.map(|provider| provider.name.as_str()).or(is_local.then_some("Local sign-in"))
}

/// Loads the session that the request's cookie identifies, with the digest of its token.
async fn find_request_session(
    ctx: &RequestContext,
) -> Result<Option<(String, ActiveSession)>, InternalError> {
    let token = RequestCookies::parse(ctx)
        .get_value(SESSION_COOKIE)
        .and_then(|text| Token::verify(&ctx.settings.keys, TokenType::Session, text));
    let Some(token) = token else { return Ok(None) };
    let user = UserId::new(format!("{USER_ID_PREFIX}{}", token.partition_key()));
    let session = ctx.store.execute(GetSession { user, digest: token.digest() }).await?;
    Ok(session.map(|session| (token.digest(), session)))
}
