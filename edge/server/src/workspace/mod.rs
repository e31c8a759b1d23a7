//! Access to a project's workspace, which the REST API, the MCP tools and the console share. The
//! workspace crate has the domain logic.

pub mod tools;

use crate::error::{ErrorCode, HttpError};
use crate::host::store::StoreClient;
use crate::paths;
use doorward_policy::id::{OrganizationId, ProjectId};
use doorward_store::workspace::{WorkspaceCommand, WorkspaceStoreError};
use doorward_store::{Command, NamedCommand};
use doorward_workspace::{WorkspaceError, WorkspaceErrorKind, WorkspaceRequest};

/// Runs commands on one project's workspace. The caller must already be authorized for the project.
pub struct WorkspaceClient<'a> {
    pub store: &'a StoreClient,
    pub organization: &'a OrganizationId,
    pub project: &'a ProjectId,
}

impl WorkspaceClient<'_> {
    /// Runs `request` as one transaction in the workspace's partition.
    pub async fn execute<R: WorkspaceRequest>(
        &self,
        request: R,
    ) -> Result<R::Output, WorkspaceStoreError>
    where
        WorkspaceCommand<R>: NamedCommand + Command<Output = Result<R::Output, WorkspaceError>>,
    {
        let command = WorkspaceCommand(self.organization.clone(), self.project.clone(), request);
        Ok(self.store.execute(command).await??)
    }

    /// Returns the path of one of the workspace's console pages.
    pub fn build_console_path(&self, subpath: &str) -> String {
        format!(
            "{}/{}/projects/{}/workspace{subpath}",
            paths::CONSOLE,
            self.organization,
            self.project
        )
    }
}

impl From<WorkspaceStoreError> for HttpError {
    fn from(error: WorkspaceStoreError) -> Self {
        let WorkspaceError { kind, message } = match error {
            WorkspaceStoreError::Domain(error) => error,
            WorkspaceStoreError::Internal(error) => return error.into(),
        };
        let code = match kind {
            WorkspaceErrorKind::Invalid => ErrorCode::InvalidRequest,
            WorkspaceErrorKind::NotFound => ErrorCode::NotFound,
            WorkspaceErrorKind::Conflict => ErrorCode::Conflict,
            WorkspaceErrorKind::TooLarge => ErrorCode::TooLarge,
        };
        Self::new(code, message)
    }
}
