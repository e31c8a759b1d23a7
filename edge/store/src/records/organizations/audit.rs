//! An organization's audit log. Each event is written by the transaction that makes the change.

use crate::engine::{InternalError, Page, Record, Transaction, commands, encode_descending};
use crate::member_command::{CommandError, MemberCommand};
use crate::organization::Member;
use doorward_policy::Timestamp;
use doorward_policy::credential::{CredentialKind, Grant};
use doorward_policy::email::Email;
use doorward_policy::id::{CredentialId, ProjectId, UserId};
use doorward_policy::label::Label;
use doorward_policy::time::duration_from_days;
use serde::{Deserialize, Serialize};

commands!(; as_member: ListAuditEvents);

/// The number of days for which an event is kept.
pub const RETENTION_DAYS: u32 = 400;
/// An event's sequence number is its time in these units, or the next unused number.
const TICKS_PER_MS: u64 = 1000;

macro_rules! define_event_types {
    ($($variant:ident $name:literal $label:literal)*) => {
        /// The kind of change that an event records.
        #[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum AuditEventType { $(#[doc = $label] #[serde(rename = $name)] $variant),* }

        impl AuditEventType {
            /// Every event type, in the order in which the console lists them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Returns the name that is stored and exported.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// Returns the text that the console shows.
            pub const fn label(self) -> &'static str {
                match self { $(Self::$variant => $label),* }
            }
        }
    };
}

define_event_types! {
    Approved            "credential.approved"   "Agent approved"
    Denied              "credential.denied"     "Agent denied"
    Redeemed            "credential.picked_up"  "Credential picked up"
    KeyCreated          "credential.created"    "API key created"
    Revoked             "credential.revoked"    "Credential revoked"
    Invited             "member.invited"        "Invitation made"
    Withdrawn           "member.uninvited"      "Invitation withdrawn"
    Declined            "member.declined"       "Invitation declined"
    Joined              "member.joined"         "Member joined"
    RoleChanged         "member.role_changed"   "Role changed"
    Removed             "member.removed"        "Member removed"
    Left                "member.left"           "Member left"
    Suspended           "member.suspended"      "Member suspended"
    ProjectCreated      "project.created"       "Project created"
    ProjectRenamed      "project.renamed"       "Project renamed"
    ProjectDeleted      "project.deleted"       "Project deleted"
    OrganizationCreated "organization.created"  "Organization created"
    Renamed             "organization.renamed"  "Organization renamed"
}

/// Who caused an event.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// A user in a browser session.
    #[serde(rename = "person")]
    User {
        /// The user's id.
        id: UserId,
        /// The user's address at the time of the event.
        email: Email,
    },
    /// A credential, through the admin API.
    Credential {
        /// The credential's id.
        id: CredentialId,
        /// The approver's address at the time of the event.
        email: Email,
    },
    /// The holder of the token or of its code.
    Agent,
    /// The operator, through the operator's secret or `sign_in.join`.
    Operator,
    /// Doorward itself, when an authorization code was used a second time.
    Replay,
}

impl Actor {
    /// Returns the address of the user who acted, or who approved the acting credential.
    pub fn email(&self) -> Option<&Email> {
        match self {
            Self::User { email, .. } | Self::Credential { email, .. } => Some(email),
            Self::Agent | Self::Operator | Self::Replay => None,
        }
    }
}

impl From<&Member> for Actor {
    fn from(member: &Member) -> Self {
        Self::User { id: member.user.id.clone(), email: member.user.email.clone() }
    }
}

/// What an event is about. Each event type sets only the fields that apply to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AuditDetails {
    /// The member, the invited address, or the credential's approver.
    #[serde(rename = "person")]
    pub subject_email: Option<Email>,
    /// The credential that was approved, created or revoked.
    pub credential: Option<CredentialId>,
    /// The kind of that credential.
    pub kind: Option<CredentialKind>,
    /// The name of the credential, the project or the organization.
    pub name: Option<Label>,
    /// The project that was changed, or that the credential is restricted to.
    pub project: Option<ProjectId>,
    /// The granted scopes of the credential.
    pub scopes: Vec<String>,
    /// The role of the member or of the invitation.
    pub role: Option<String>,
    /// The role or the name before the change.
    #[serde(rename = "previous")]
    pub previous_value: Option<String>,
    /// The number of credentials that were revoked with a membership or a project.
    #[serde(rename = "ended")]
    pub revoked_count: Option<u32>,
}

impl AuditDetails {
    /// Describes the credential `id`.
    pub(crate) fn from_credential(id: &CredentialId, grant: &Grant, name: Option<&Label>) -> Self {
        Self { credential: Some(id.clone()), ..Self::from_grant(grant, name) }
    }

    /// Describes a grant for which no credential exists yet.
    pub(crate) fn from_grant(grant: &Grant, name: Option<&Label>) -> Self {
        Self {
            kind: Some(grant.kind),
            name: name.cloned(),
            project: grant.project.clone(),
            scopes: grant.scopes.clone(),
            ..Self::default()
        }
    }

    /// Describes a member or an invitation.
    pub(crate) fn from_role(email: &Email, role: &str) -> Self {
        Self { subject_email: Some(email.clone()), role: Some(role.into()), ..Self::default() }
    }
}

/// One entry of the audit log.
#[derive(Serialize, Deserialize)]
pub struct AuditEvent {
    /// Increases with each event of the organization.
    #[serde(rename = "number")]
    pub sequence_number: u64,
    /// The time of the transaction that wrote the event.
    #[serde(rename = "at")]
    pub occurred_at: Timestamp,
    /// The kind of change.
    #[serde(rename = "happening")]
    pub event_type: AuditEventType,
    /// Who made the change.
    pub actor: Actor,
    /// What was changed.
    pub details: AuditDetails,
}

impl Record for AuditEvent {
    const TABLE: &str = "event";
}

/// Maps a filter to an event's sequence number, so that a page of rare matches costs no more than a
/// page of common ones.
#[derive(Serialize, Deserialize)]
struct AuditIndexEntry(u64);

impl Record for AuditIndexEntry {
    const TABLE: &str = "mention";
}

fn format_index_prefix(subject: &str, event_type: Option<AuditEventType>) -> String {
    format!("{subject} {} ", event_type.map_or("", AuditEventType::as_str))
}

/// Appends an event to the log.
pub(crate) fn record_event(
    event_type: AuditEventType,
    actor: impl Into<Actor>,
    details: AuditDetails,
    tx: &mut Transaction,
) -> Result<(), InternalError> {
    append_event(event_type, actor.into(), details, &[], tx).map(drop)
}

/// Appends an event that revoked `revoked_ids`, and indexes it under each of those credentials.
pub(crate) fn record_revoking_event(
    event_type: AuditEventType,
    actor: Actor,
    details: AuditDetails,
    revoked_ids: &[CredentialId],
    tx: &mut Transaction,
) -> Result<(), InternalError> {
    append_event(
        event_type,
        actor,
        AuditDetails { revoked_count: Some(revoked_ids.len() as u32), ..details },
        revoked_ids,
        tx,
    )
    .map(drop)
}

/// Indexes an earlier event under `credential`.
pub(crate) fn index_event_for_credential(
    credential: &CredentialId,
    sequence_number: u64,
    tx: &mut Transaction,
) -> Result<(), InternalError> {
    let id = format_index_prefix(credential.as_str(), None) + &encode_descending(sequence_number);
    tx.put_record(
        id,
        &AuditIndexEntry(sequence_number),
        Some(tx.now + duration_from_days(RETENTION_DAYS)),
    )
}

/// Appends an event with its index entries, and returns its sequence number.
pub(crate) fn append_event(
    event_type: AuditEventType,
    actor: Actor,
    details: AuditDetails,
    revoked_ids: &[CredentialId],
    tx: &mut Transaction,
) -> Result<u64, InternalError> {
    let next_number = tx
        .scan_records::<AuditEvent>("", 1)?
        .first()
        .map_or(0, |newest| newest.sequence_number + 1);
    let sequence_number = next_number.max(tx.now.as_millis().saturating_mul(TICKS_PER_MS));
    let event = AuditEvent { sequence_number, occurred_at: tx.now, event_type, actor, details };
    let other_email = event
        .details
        .subject_email
        .as_ref()
        .filter(|other_email| Some(*other_email) != event.actor.email());
    let emails = event.actor.email().into_iter().chain(other_email);
    let index_prefixes = emails
        .flat_map(|email| {
            [None, Some(event_type)]
                .map(|event_type| format_index_prefix(email.as_str(), event_type))
        })
        .chain(
            event
                .details
                .credential
                .iter()
                .chain(revoked_ids)
                .map(|id| format_index_prefix(id.as_str(), None)),
        )
        .chain([format_index_prefix("", Some(event_type))]);
    let (id, expires_at) =
        (encode_descending(sequence_number), Some(tx.now + duration_from_days(RETENTION_DAYS)));
    for index_prefix in index_prefixes {
        tx.put_record(index_prefix + &id, &AuditIndexEntry(sequence_number), expires_at)?;
    }
    tx.put_record(id, &event, expires_at).map(|()| sequence_number)
}

/// Selects the events of one user or one credential.
#[derive(Clone, Serialize, Deserialize)]
pub enum SubjectFilter {
    /// Events whose actor or subject has this address.
    User(Email),
    /// Events about this credential.
    Credential(CredentialId),
}

/// Returns a page of the audit log, newest first. It requires an admin.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListAuditEvents {
    /// Selects one event type.
    pub event_type: Option<AuditEventType>,
    /// Selects one user or credential.
    pub subject: Option<SubjectFilter>,
    /// The earliest time of an event, inclusive.
    pub since: Timestamp,
    /// The latest time of an event, exclusive.
    pub before: Option<Timestamp>,
    /// The `next_cursor` of the previous page, or an empty string for the first page.
    pub cursor: String,
    /// The maximum number of items on the page.
    pub page_size: u32,
}

impl MemberCommand for ListAuditEvents {
    type Output = Page<AuditEvent>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn execute_as(
        self,
        actor: &Member,
        tx: &mut Transaction,
    ) -> Result<Page<AuditEvent>, CommandError> {
        tx.policy.check_admin(&actor.membership.role)?;
        let get_last_number_before =
            |end: Timestamp| end.as_millis().saturating_mul(TICKS_PER_MS).saturating_sub(1);
        let cursor = self
            .before
            .map(get_last_number_before)
            .map(encode_descending)
            .unwrap_or_default()
            .max(self.cursor);
        let index_prefix = match &self.subject {
            Some(SubjectFilter::User(email)) => {
                Some(format_index_prefix(email.as_str(), self.event_type))
            }
            // A credential has few events, so they are filtered by type after they are read.
            Some(SubjectFilter::Credential(id)) => Some(format_index_prefix(id.as_str(), None)),
            None => self.event_type.map(|event_type| format_index_prefix("", Some(event_type))),
        };
        let mut page = match index_prefix {
            Some(index_prefix) => tx.scan_page(index_prefix, &cursor, self.page_size)?.load_items(
                |AuditIndexEntry(sequence_number)| {
                    tx.get_record(encode_descending(sequence_number))
                },
            )?,
            None => tx.scan_page::<AuditEvent>("", &cursor, self.page_size)?,
        };
        let oldest_cursor = encode_descending(self.since.as_millis().saturating_mul(TICKS_PER_MS));
        page.next_cursor.take_if(|next| *next > oldest_cursor);
        page.items.retain(|event| {
            event.occurred_at >= self.since
                && self.event_type.is_none_or(|expected| expected == event.event_type)
        });
        Ok(page)
    }
}
