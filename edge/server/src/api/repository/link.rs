//! Links between a project and a directory of a repository. Doorward never reads the repository: a
//! snapshot is the commit id that a member submitted, and only another `doorward link` changes it.

use crate::api::guard::{Valid, Validate};
use crate::auth::pipeline::Permit;
use crate::context::RequestContext;
use crate::error::{ErrorCode, HttpError};
use crate::http::extract::{Json, Query, invalid_request};
use doorward_policy::repository_link::{validate_commit_id, validate_link_key};
use doorward_store::Rfc3339Timestamp;
use doorward_store::authorization::Caller;
use doorward_store::repository_links::{
    DeleteLink, GetLink, MAX_LINKS_PER_PROJECT, PinLink, PinLinkError, RepositoryLinkKey,
    StoredLink,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The route of a project's links. The query or the body selects one.
pub const LINK_PATH: &str = "/api/doorward/projects/{project}/link";

/// A directory of a repository.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Folder")]
pub struct RepositoryRoot {
    /// A host and a path, as in `github.com/acme/api`.
    repository: String,
    /// The directory's path in the repository, or `.` for the top level.
    root: String,
}

/// A directory to link, and the commit to pin it to.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Pin")]
pub struct PinLinkRequest {
    #[serde(flatten)]
    repository_root: RepositoryRoot,
    /// A full commit id in lower case. A branch name is not accepted.
    commit: String,
}

/// A link between a project and a directory of a repository.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Link")]
pub struct RepositoryLink {
    organization: String,
    project: String,
    pub repository: String,
    pub root: String,
    linked_at: Rfc3339Timestamp,
    pub snapshot: LinkSnapshot,
}

/// The commit that a link is pinned to.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Snapshot")]
pub struct LinkSnapshot {
    pub commit: String,
    pinned_at: Rfc3339Timestamp,
    /// The email address of the member who pinned it.
    pinned_by: String,
}

/// A link, and the identity of the deployed configuration.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "FoundLink")]
pub struct FindLinkResponse {
    /// Null if the directory is not linked.
    link: Option<RepositoryLink>,
    /// The SHA-256 digest of the deployed `doorward.toml`, with LF line ends and no byte order mark.
    configuration_digest: String,
}

/// Returns the link that the query identifies, if it exists.
pub async fn handle_find_link(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    Valid(Query(repository_root)): Valid<Query<RepositoryRoot>>,
) -> Result<Json<FindLinkResponse>, HttpError> {
    let link = ctx.store.execute(GetLink(repository_root.into_link_key(permit.caller()))).await?;
    Ok(Json(FindLinkResponse {
        link: link.map(RepositoryLink::from),
        configuration_digest: ctx.policy().digest().into(),
    }))
}

/// Creates the link if necessary, and pins it to `commit`.
pub async fn handle_pin_link(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    Valid(Json(PinLinkRequest { repository_root, commit })): Valid<Json<PinLinkRequest>>,
) -> Result<Json<RepositoryLink>, HttpError> {
    let command = PinLink {
        key: repository_root.into_link_key(permit.caller()),
        commit,
        pinned_by: permit.caller().approver.user.email.clone(),
    };
    let link = ctx.store.execute(command).await?.map_err(|error| match error {
        PinLinkError::LimitReached => HttpError::new(
            ErrorCode::Conflict,
            format!("a project can have {MAX_LINKS_PER_PROJECT} links; remove one with `doorward unlink`"),
        ),
        PinLinkError::ProjectDeleted => HttpError::new(ErrorCode::NotFound, "the project has been deleted"),
    })?;
    Ok(Json(link.into()))
}

/// Deletes the link that the query identifies, if it exists.
pub async fn handle_remove_link(
    ctx: &RequestContext,
    permit: &Permit<'_>,
    Valid(Query(repository_root)): Valid<Query<RepositoryRoot>>,
) -> Result<(), HttpError> {
    Ok(ctx.store.execute(DeleteLink(repository_root.into_link_key(permit.caller()))).await?)
}

impl Validate for Query<RepositoryRoot> {
    fn validate(&self) -> Result<(), HttpError> {
        self.0.check_paths()
    }
}

impl Validate for Json<PinLinkRequest> {
    fn validate(&self) -> Result<(), HttpError> {
        let PinLinkRequest { repository_root, commit } = &self.0;
        validate_commit_id(commit).map_err(invalid_request)?;
        repository_root.check_paths()
    }
}

impl RepositoryRoot {
    fn check_paths(&self) -> Result<(), HttpError> {
        validate_link_key(&self.repository, &self.root).map_err(invalid_request)
    }

    fn into_link_key(self, caller: &Caller) -> RepositoryLinkKey {
        let (organization, project) = (caller.organization.id.clone(), caller.project.id.clone());
        RepositoryLinkKey { organization, project, repository: self.repository, root: self.root }
    }
}

impl From<StoredLink> for RepositoryLink {
    fn from(StoredLink { key, linked_at, commit, pinned_at, pinned_by }: StoredLink) -> Self {
        let (pinned_at, pinned_by) = (Rfc3339Timestamp(pinned_at), pinned_by.to_string());
        Self {
            organization: key.organization.to_string(),
            project: key.project.to_string(),
            repository: key.repository,
            root: key.root,
            linked_at: Rfc3339Timestamp(linked_at),
            snapshot: LinkSnapshot { commit, pinned_at, pinned_by },
        }
    }
}
