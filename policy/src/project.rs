//! The rules for creating and deleting an organization's projects.

use crate::id::ProjectId;

/// The maximum number of projects in one organization.
pub const MAX_PROJECTS: u32 = 100;

/// The reason that a project cannot be created or deleted.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProjectError {
    /// An existing project has the id.
    #[error("there is already a project with the ID {0}")]
    IdInUse(ProjectId),
    /// A deleted project had the id. A new project would inherit its credentials and upstream data.
    #[error("a deleted project had the ID {0}; choose another")]
    IdRetired(ProjectId),
    /// The organization already has [`MAX_PROJECTS`].
    #[error("an organization can have at most {MAX_PROJECTS} projects")]
    LimitReached,
    /// Calls that name no project act on the default project, so it must exist.
    #[error("the default project cannot be deleted")]
    DefaultProject,
}

/// The id of a new project, and the state of its organization.
#[derive(Clone, Copy, Debug)]
pub struct ProjectCreation<'a> {
    /// The requested id.
    pub id: &'a ProjectId,
    /// Whether an existing project has `id`.
    pub is_id_in_use: bool,
    /// Whether a deleted project had `id`.
    pub was_id_deleted: bool,
    /// The number of existing projects.
    pub project_count: usize,
}

impl ProjectCreation<'_> {
    /// Checks that the id has never been used, and that the organization is below its limit.
    pub fn check_creation(self) -> Result<(), ProjectError> {
        if self.is_id_in_use {
            Err(ProjectError::IdInUse(self.id.clone()))
        } else if self.was_id_deleted {
            Err(ProjectError::IdRetired(self.id.clone()))
        } else if self.project_count >= MAX_PROJECTS as usize {
            Err(ProjectError::LimitReached)
        } else {
            Ok(())
        }
    }
}

/// Checks that `id` is not the default project.
pub fn check_project_deletion(id: &ProjectId) -> Result<(), ProjectError> {
    if id.as_str() == ProjectId::DEFAULT { Err(ProjectError::DefaultProject) } else { Ok(()) }
}
