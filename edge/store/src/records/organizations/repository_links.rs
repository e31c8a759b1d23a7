//! Links between projects and repositories.

use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::organization::Project;
use doorward_policy::Timestamp;
use doorward_policy::email::Email;
use doorward_policy::id::{OrganizationId, ProjectId};
use serde::{Deserialize, Serialize};

commands!(PinLink, GetLink, ListLinks, DeleteLink);

/// The maximum number of links of one project.
pub const MAX_LINKS_PER_PROJECT: u32 = 50;

/// Identifies a link: one directory of one repository, in one project.
#[derive(Serialize, Deserialize)]
pub struct RepositoryLinkKey {
    /// The organization that owns the project.
    pub organization: OrganizationId,
    /// The linked project.
    pub project: ProjectId,
    /// The repository's host and path. It contains no line break.
    pub repository: String,
    /// The directory within the repository. It contains no line break.
    pub root: String,
}

impl RepositoryLinkKey {
    fn format_id(&self) -> String {
        format!("{}/{}\n{}", self.project, self.repository, self.root)
    }
}

/// A link, and the commit that it is pinned to.
#[derive(Serialize, Deserialize)]
pub struct StoredLink {
    /// The project, repository and directory.
    #[serde(rename = "place")]
    pub key: RepositoryLinkKey,
    /// The time at which the link was created.
    pub linked_at: Timestamp,
    /// The hash of the pinned commit.
    pub commit: String,
    /// The time at which `commit` last changed.
    pub pinned_at: Timestamp,
    /// The address of the approver whose credential pinned `commit`.
    pub pinned_by: Email,
}

impl Record for StoredLink {
    const TABLE: &str = "link";
}

fn list_project_links(
    project: &ProjectId,
    tx: &mut Transaction,
) -> Result<Vec<StoredLink>, InternalError> {
    tx.scan_records(format!("{project}/"), MAX_LINKS_PER_PROJECT)
}

/// Deletes all links of `project`.
pub(crate) fn delete_project_links(
    project: &ProjectId,
    tx: &mut Transaction,
) -> Result<(), InternalError> {
    list_project_links(project, tx)?
        .iter()
        .try_for_each(|link| tx.delete_record::<StoredLink>(link.key.format_id()))
}

/// The reason why a link was not created.
#[derive(Serialize, Deserialize)]
pub enum PinLinkError {
    /// The project already has [`MAX_LINKS_PER_PROJECT`] links.
    LimitReached,
    /// The project no longer exists. A lease can authorize a call shortly after its deletion.
    ProjectDeleted,
}

/// Creates a link, or pins an existing link to another commit.
#[derive(Serialize, Deserialize)]
pub struct PinLink {
    /// The link to create or update.
    pub key: RepositoryLinkKey,
    /// The hash of the commit.
    pub commit: String,
    /// The address of the caller's approver.
    pub pinned_by: Email,
}

impl Command for PinLink {
    type Output = Result<StoredLink, PinLinkError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.key.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Self { key, commit, pinned_by } = self;
        let linked_at = match tx.get_record::<StoredLink>(key.format_id())? {
            Some(link) if link.commit == commit => return Ok(Ok(link)),
            Some(link) => link.linked_at,
            None if tx.get_record::<Project>(&key.project)?.is_none() => {
                return Ok(Err(PinLinkError::ProjectDeleted));
            }
            None if list_project_links(&key.project, tx)?.len()
                >= MAX_LINKS_PER_PROJECT as usize =>
            {
                return Ok(Err(PinLinkError::LimitReached));
            }
            None => tx.now,
        };
        let link = StoredLink { key, linked_at, commit, pinned_at: tx.now, pinned_by };
        tx.put_record(link.key.format_id(), &link, None)?;
        Ok(Ok(link))
    }
}

/// Returns a link, if it exists.
#[derive(Serialize, Deserialize)]
pub struct GetLink(pub RepositoryLinkKey);

impl Command for GetLink {
    type Output = Option<StoredLink>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.0.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        tx.get_record(self.0.format_id())
    }
}

/// Returns all links of a project.
#[derive(Serialize, Deserialize)]
pub struct ListLinks {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The project whose links are listed.
    pub project: ProjectId,
}

impl Command for ListLinks {
    type Output = Vec<StoredLink>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        list_project_links(&self.project, tx)
    }
}

/// Deletes a link, if it exists.
#[derive(Serialize, Deserialize)]
pub struct DeleteLink(pub RepositoryLinkKey);

impl Command for DeleteLink {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.0.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        tx.delete_record::<StoredLink>(self.0.format_id())
    }
}
