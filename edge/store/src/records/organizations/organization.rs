//! An organization, and the records that every guarded call reads.

use crate::audit::{self, AuditDetails, AuditEventType};
use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::member_command::{CommandError, MemberCommand};
use crate::users::{Account, User};
use crate::{members, projects};
use doorward_policy::Timestamp;
use doorward_policy::credential::Membership;
use doorward_policy::id::{MembershipId, OrganizationId, ProjectId, UserId};
use doorward_policy::label::Label;
use doorward_policy::role::OWNER;
use serde::{Deserialize, Serialize};

commands!(CreateOrganization, GetMembership; as_member: RenameOrganization);

/// A tenant. Its partition stores its members, projects and credentials.
#[derive(Clone, Serialize, Deserialize)]
pub struct Organization {
    /// The id, which also names the partition.
    pub id: OrganizationId,
    /// The display name.
    pub name: Label,
    /// The time of creation.
    pub created_at: Timestamp,
}

impl Record for Organization {
    const TABLE: &str = "organization";
}

/// A unit of an organization that has its own budgets and workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct Project {
    /// The id that URLs and upstreams use. It never changes, and is never reused.
    pub id: ProjectId,
    /// The display name.
    pub name: Label,
}

impl Record for Project {
    const TABLE: &str = "project";
}

/// A user's membership in the organization.
#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    /// The role, and an id that changes if the user leaves and joins again.
    pub membership: Membership,
    /// A copy of the user, so that this partition alone can authorize a guarded call. Its address
    /// is the one under which the user joined, for as long as their provider verifies that address.
    #[serde(rename = "person")]
    pub user: User,
    /// The time at which the membership began.
    #[serde(rename = "since")]
    pub joined_at: Timestamp,
}

impl Record for Member {
    const TABLE: &str = "member";
}

/// Creates an organization with its owner and its default project, unless it exists.
#[derive(Serialize, Deserialize)]
pub struct CreateOrganization {
    /// The id from [`crate::users::ReserveOrganization`].
    pub id: OrganizationId,
    /// The display name.
    pub name: Label,
    /// The user who becomes the first owner.
    pub owner: Account,
    /// The id of that user's membership.
    pub membership: MembershipId,
}

impl Command for CreateOrganization {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.id)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        if tx.get_record::<Organization>(&self.id)?.is_some() {
            return Ok(());
        }
        let membership = Membership { id: self.membership, role: OWNER.into() };
        let Some(owner) = members::add_member(self.owner, membership, tx)? else { return Ok(()) };
        let organization = Organization { id: self.id, name: self.name, created_at: tx.now };
        tx.put_record(&organization.id, &organization, None)?;
        let id = ProjectId::new(ProjectId::DEFAULT);
        let name = Label::parse(ProjectId::DEFAULT).map_err(InternalError::new)?;
        tx.put_record(ProjectId::DEFAULT, &Project { id, name }, None)?;
        let details = AuditDetails { name: Some(organization.name), ..AuditDetails::default() };
        audit::record_event(AuditEventType::OrganizationCreated, &owner, details, tx)
    }
}

/// Changes the organization's display name. It requires an admin.
#[derive(Serialize, Deserialize)]
pub struct RenameOrganization(pub Label);

impl MemberCommand for RenameOrganization {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(self, actor: &Member, tx: &mut Transaction) -> Result<(), CommandError> {
        tx.policy.check_admin(&actor.membership.role)?;
        let Some(existing) = tx
            .scan_records::<Organization>("", 1)?
            .pop()
            .filter(|existing| existing.name != self.0)
        else {
            return Ok(());
        };
        let previous_value = Some(existing.name.to_string());
        let renamed = Organization { name: self.0, ..existing };
        tx.put_record(&renamed.id, &renamed, None)?;
        let details =
            AuditDetails { name: Some(renamed.name), previous_value, ..AuditDetails::default() };
        Ok(audit::record_event(AuditEventType::Renamed, actor, details, tx)?)
    }
}

/// An organization as one of its members sees it.
#[derive(Serialize, Deserialize)]
pub struct MembershipDetails {
    /// The organization's record.
    pub organization: Organization,
    /// The member's current role.
    pub membership: Membership,
    /// All projects, ordered by id.
    pub projects: Vec<Project>,
}

/// Returns a user's membership, or `None` if the user is not a member.
#[derive(Serialize, Deserialize)]
pub struct GetMembership {
    /// The organization whose partition runs the command.
    pub organization: OrganizationId,
    /// The user to look up.
    pub user: UserId,
}

impl Command for GetMembership {
    type Output = Option<MembershipDetails>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let (Some(organization), Some(Member { membership, .. })) =
            (tx.get_record(&self.organization)?, tx.get_record(&self.user)?)
        else {
            return Ok(None);
        };
        Ok(Some(MembershipDetails {
            organization,
            membership,
            projects: projects::list_projects(tx)?,
        }))
    }
}
