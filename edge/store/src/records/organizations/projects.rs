//! Creating, renaming and deleting an organization's projects.

use crate::audit::{self, AuditDetails, AuditEventType};
use crate::credential_index::{self, CredentialIndex};
use crate::engine::{InternalError, Record, Transaction, commands};
use crate::member_command::{CommandError, DomainError, MemberCommand, reject_conflict};
use crate::organization::{Member, Project};
use crate::{budgets, repository_links};
use doorward_policy::id::ProjectId;
use doorward_policy::project::{MAX_PROJECTS, ProjectCreation, check_project_deletion};
use serde::{Deserialize, Serialize};

commands!(; as_member: CreateProject, RenameProject, DeleteProject);

/// Marks the id of a deleted project. Credentials and upstreams know a project only by its id, so a
/// new project with the same id would inherit the old one's access and data.
#[derive(Serialize, Deserialize)]
struct ProjectTombstone {}

impl Record for ProjectTombstone {
    const TABLE: &str = "retired_project";
}

/// Returns all projects, ordered by id.
pub(crate) fn list_projects(tx: &mut Transaction) -> Result<Vec<Project>, InternalError> {
    tx.scan_records("", MAX_PROJECTS)
}

fn create_audit_details(project: Project) -> AuditDetails {
    AuditDetails { project: Some(project.id), name: Some(project.name), ..AuditDetails::default() }
}

/// Creates a project whose id has never been used. It requires an admin.
#[derive(Serialize, Deserialize)]
pub struct CreateProject(pub Project);

impl MemberCommand for CreateProject {
    type Output = ();
    /// A second execution would find that the id is in use.
    const IDEMPOTENT: bool = false;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        tx.policy.check_admin(&actor.membership.role)?;
        let (id, existing) = (&self.0.id, list_projects(tx)?);
        let creation = ProjectCreation {
            id,
            is_id_in_use: existing.iter().any(|project| project.id == *id),
            was_id_deleted: tx.get_record::<ProjectTombstone>(id)?.is_some(),
            project_count: existing.len(),
        };
        creation.check_creation().or_else(reject_conflict)?;
        tx.put_record(id, &self.0, None)?;
        Ok(audit::record_event(
            AuditEventType::ProjectCreated,
            actor,
            create_audit_details(self.0),
            tx,
        )?)
    }
}

/// Changes a project's display name. It requires an admin.
#[derive(Serialize, Deserialize)]
pub struct RenameProject(pub Project);

impl MemberCommand for RenameProject {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        tx.policy.check_admin(&actor.membership.role)?;
        let existing: Project = tx.get_record(&self.0.id)?.ok_or(DomainError::NotFound)?;
        if existing.name == self.0.name {
            return Ok(());
        }
        tx.put_record(&self.0.id, &self.0, None)?;
        let details = AuditDetails {
            previous_value: Some(existing.name.to_string()),
            ..create_audit_details(self.0)
        };
        Ok(audit::record_event(AuditEventType::ProjectRenamed, actor, details, tx)?)
    }
}

/// Deletes a project, and revokes the credentials that are restricted to it. Deleting it again
/// succeeds, so that the sender can finish deleting the project's rows in other partitions.
#[derive(Serialize, Deserialize)]
pub struct DeleteProject(pub ProjectId);

impl MemberCommand for DeleteProject {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = true;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        tx.policy.check_admin(&actor.membership.role)?;
        check_project_deletion(&self.0).or_else(reject_conflict)?;
        if tx.get_record::<ProjectTombstone>(&self.0)?.is_some() {
            return Ok(());
        }
        let project: Project = tx.get_record(&self.0)?.ok_or(DomainError::NotFound)?;
        tx.delete_record::<Project>(&self.0)?;
        tx.put_record(&self.0, &ProjectTombstone {}, None)?;
        budgets::delete_project_budgets(&self.0, tx)?;
        repository_links::delete_project_links(&self.0, tx)?;
        let revoked_ids = credential_index::clear_index(&CredentialIndex::Project(self.0), tx)?;
        Ok(audit::record_revoking_event(
            AuditEventType::ProjectDeleted,
            actor.into(),
            create_audit_details(project),
            &revoked_ids,
            tx,
        )?)
    }
}
