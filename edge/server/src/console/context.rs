//! Extracts the session user's membership in the path's `{organization}`.

use crate::auth::csrf::CsrfForm;
use crate::auth::session::SessionUser;
use crate::context::RequestContext;
use crate::error::HttpError;
use crate::host::store::StoreClient;
use crate::http::extract::{FromRequest, RequestSpec};
use crate::{InternalError, paths};
use doorward_policy::Policy;
use doorward_store::member_command::{AsMember, DomainError, MemberCommand};
use doorward_store::organization::{MembershipDetails, Project};
use maud::Html;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

/// A signed-in member of the organization that the path names. For a non-member, extraction fails
/// with the same 404 as for an organization that does not exist.
pub struct ConsoleContext {
    /// The user of the browser session.
    pub session_user: SessionUser,
    /// The user's membership, with the organization and its projects.
    pub details: MembershipDetails,
}

/// A member's context, and the CSRF-checked fields of a form from [`ConsoleContext::render_form`].
pub struct ConsoleForm<T>(pub ConsoleContext, pub T);

impl FromRequest for ConsoleContext {
    const REQUEST_SPEC: RequestSpec = RequestSpec::EMPTY;

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        Self::load(ctx, SessionUser::from_request(ctx).await?).await
    }
}

impl<T: DeserializeOwned + JsonSchema> FromRequest for ConsoleForm<T> {
    const REQUEST_SPEC: RequestSpec = RequestSpec::EMPTY;

    async fn from_request(ctx: &RequestContext) -> Result<Self, HttpError> {
        let CsrfForm(session_user, fields) = CsrfForm::from_request(ctx).await?;
        Ok(Self(ConsoleContext::load(ctx, session_user).await?, fields))
    }
}

impl ConsoleContext {
    /// Loads the membership of `session_user` in the path's `{organization}`.
    pub(super) async fn load(
        ctx: &RequestContext,
        session_user: SessionUser,
    ) -> Result<Self, HttpError> {
        let details = session_user
            .load_membership(ctx, ctx.get_path_parameter("organization"))
            .await?
            .ok_or(DomainError::NotFound)?;
        Ok(Self { session_user, details })
    }

    /// Returns the path's `{project}`, or a 404 error if the organization has no such project.
    pub fn find_project(&self, ctx: &RequestContext) -> Result<&Project, HttpError> {
        let id = ctx.get_path_parameter("project");
        let project = self.details.projects.iter().find(|project| project.id.as_str() == id);
        Ok(project.ok_or(DomainError::NotFound)?)
    }

    /// Fails unless the member's role is an admin role. This only decides what a page shows: each
    /// command checks the role again in its transaction.
    pub fn check_admin(&self, policy: &Policy) -> Result<(), DomainError> {
        let role = &self.details.membership.role;
        policy
            .check_admin(role)
            .map_err(|error| DomainError::from(error).explain_undefined_role(policy, role))
    }

    /// Returns whether [`Self::check_admin`] succeeds.
    pub fn is_admin(&self, policy: &Policy) -> bool {
        self.check_admin(policy).is_ok()
    }

    /// Returns the path of one of the organization's pages. `subpath` is empty or starts with `/`.
    pub fn build_path(&self, subpath: &str) -> String {
        format!("{}/{}{subpath}", paths::CONSOLE, self.details.organization.id)
    }

    /// Returns the `(id, name)` of each project, as the options of a `select`.
    pub fn list_project_options(&self) -> impl Iterator<Item = (&str, &str)> {
        self.details.projects.iter().map(|project| (project.id.as_str(), project.name.as_str()))
    }

    /// Wraps `command` so that the organization's partition runs it as this member.
    pub fn build_command<A: MemberCommand>(&self, command: A) -> AsMember<A> {
        AsMember {
            organization: self.details.organization.id.clone(),
            user: self.session_user.user.id.clone(),
            command,
        }
    }

    /// Runs `command` as this member. The outer error is a storage failure, and the inner one a
    /// rejection.
    pub async fn execute<A: MemberCommand>(
        &self,
        store: &StoreClient,
        command: A,
    ) -> Result<Result<A::Output, DomainError>, InternalError> {
        store.execute(self.build_command(command)).await
    }

    /// Renders a form with a CSRF token, which posts to the organization's `subpath`.
    pub fn render_form(
        &self,
        ctx: &RequestContext,
        subpath: &str,
        class: &str,
        content: Html,
    ) -> Html {
        self.session_user.render_csrf_form(ctx, &self.build_path(subpath), class, content)
    }
}
