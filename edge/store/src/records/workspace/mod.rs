//! A project's workspace. Each request of the workspace crate is a command to the project's
//! partition.

mod adapter;

pub use adapter::WorkspaceStoreError;

use crate::credentials::StoredCredential;
use crate::engine::{Command, InternalError, NamedCommand, PartitionName, Transaction, commands};
use adapter::WorkspaceTransaction;
use doorward_policy::id::{CredentialId, OrganizationId, ProjectId};
use doorward_policy::label::Label;
use doorward_workspace::{
    WorkspaceError, WorkspaceRequest, asset, change, decide, search, stage, transfer,
};
use serde::{Deserialize, Serialize};

commands!(
    SearchAssets,
    ReadAsset,
    ListAssets,
    ListVersions,
    ExportAssets,
    ImportAssets,
    StageChange,
    ListOwnChanges,
    ListChanges,
    ReviewChange,
    DecideChange,
    CloseChanges,
    DeleteWorkspaceRows,
    GetProposer
);

type SearchAssets = WorkspaceCommand<search::SearchAssets>;
type ReadAsset = WorkspaceCommand<asset::ReadAsset>;
type ListAssets = WorkspaceCommand<asset::ListAssets>;
type ListVersions = WorkspaceCommand<asset::ListVersions>;
type ExportAssets = WorkspaceCommand<transfer::ExportAssets>;
type ImportAssets = WorkspaceCommand<transfer::ImportAssets>;
type StageChange = WorkspaceCommand<stage::StageChange>;
type ListOwnChanges = WorkspaceCommand<change::ListOwnChanges>;
type ListChanges = WorkspaceCommand<change::ListChanges>;
type ReviewChange = WorkspaceCommand<change::ReviewChange>;
type DecideChange = WorkspaceCommand<decide::DecideChange>;
type CloseChanges = WorkspaceCommand<decide::CloseChanges>;

/// Runs the request `R` in the workspace of one project.
#[derive(Serialize, Deserialize)]
pub struct WorkspaceCommand<R>(pub OrganizationId, pub ProjectId, pub R);

impl<R: WorkspaceRequest> Command for WorkspaceCommand<R>
where
    Self: NamedCommand,
{
    type Output = Result<R::Output, WorkspaceError>;
    const IDEMPOTENT: bool = R::IDEMPOTENT;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_workspace(&self.0, &self.1)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        match self.2.execute(&mut WorkspaceTransaction(tx)) {
            Ok(output) => Ok(Ok(output)),
            Err(WorkspaceStoreError::Domain(error)) => Ok(Err(error)),
            Err(WorkspaceStoreError::Internal(error)) => Err(error),
        }
    }
}

/// Deletes a batch of a deleted project's rows, and returns whether more may remain.
#[derive(Serialize, Deserialize)]
pub struct DeleteWorkspaceRows {
    /// The organization that owned the project.
    pub organization: OrganizationId,
    /// The deleted project.
    pub project: ProjectId,
}

const MAX_DELETED_ROWS_PER_COMMAND: u32 = 2000;

impl Command for DeleteWorkspaceRows {
    type Output = bool;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_workspace(&self.organization, &self.project)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<bool, InternalError> {
        tx.delete_all_rows(MAX_DELETED_ROWS_PER_COMMAND)
    }
}

/// Returns a credential's name and whether it is revoked, for as long as its record is kept.
#[derive(Serialize, Deserialize)]
pub struct GetProposer(pub OrganizationId, pub CredentialId);

impl Command for GetProposer {
    type Output = Option<(Option<Label>, bool)>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.0)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let stored = tx.get_record::<StoredCredential>(&self.1)?;
        Ok(stored.map(|stored| (stored.name, stored.credential.revoked)))
    }
}
