//! Grants, which record what a user approved, and the credentials that carry them.

use crate::id::{MembershipId, OrganizationId, ProjectId, UserId};
use crate::resource::Resource;
use crate::time::Timestamp;
use alloc::string::String;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// The maximum lifetime of a credential, in days. `limits.credential_days` can shorten it.
pub const MAX_DAYS: u32 = 90;

/// The flow that issued a credential, which determines what it can hold and who can approve it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CredentialKind {
    /// Issued by the device grant.
    #[serde(rename = "cli_session")]
    CliSession,
    /// Issued by the authorization code grant.
    #[serde(rename = "oauth_client")]
    OauthClient,
    /// Issued by the JSON handoff or in the console.
    #[serde(rename = "api_key")]
    ApiKey,
    /// Issued by a `service_auth` registration.
    #[serde(rename = "service_auth")]
    ServiceAuth,
}

impl CredentialKind {
    /// Every kind, in declaration order.
    pub const ALL: [Self; 4] =
        [Self::CliSession, Self::OauthClient, Self::ApiKey, Self::ServiceAuth];

    /// Returns the serialized name.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::CliSession => "cli_session",
            Self::OauthClient => "oauth_client",
            Self::ApiKey => "api_key",
            Self::ServiceAuth => "service_auth",
        }
    }

    /// Returns whether this kind can hold a scope with `admin = true`. Only a CLI session can.
    pub const fn can_hold_admin_scopes(self) -> bool {
        matches!(self, Self::CliSession)
    }

    /// Returns whether this kind can link a repository. A link names a commit in a user's own
    /// checkout, so it requires that user's CLI session.
    pub const fn can_link_repositories(self) -> bool {
        matches!(self, Self::CliSession)
    }

    /// Returns whether only an admin can approve this kind, because it runs unattended.
    pub const fn needs_admin_approver(self) -> bool {
        matches!(self, Self::ApiKey | Self::ServiceAuth)
    }
}

/// A user's current membership in an organization.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    /// Changes when the user leaves and rejoins, which invalidates their earlier grants.
    #[serde(rename = "id")]
    pub id: MembershipId,
    /// The name of the member's role. The configuration may no longer define it.
    #[serde(rename = "role")]
    pub role: String,
}

/// The access that a user approved. It is immutable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The kind of credential that carries the grant.
    #[serde(rename = "kind")]
    pub kind: CredentialKind,
    /// The organization in which the credential acts.
    #[serde(rename = "organization")]
    pub organization: OrganizationId,
    /// The user who approved the grant.
    #[serde(rename = "approver")]
    pub approver: UserId,
    /// The approver's membership at the time of approval. The grant ends with that membership.
    #[serde(rename = "membership")]
    pub membership: MembershipId,
    /// The project to which the grant is restricted, or `None` for every project.
    #[serde(rename = "project")]
    pub project: Option<ProjectId>,
    /// The granted scopes. `implies` is already expanded, so that a configuration change cannot
    /// widen them.
    #[serde(rename = "scopes")]
    pub scopes: Vec<String>,
    /// The resource to which the grant is restricted, or `None` for every resource.
    #[serde(rename = "audience")]
    pub audience: Option<Resource>,
}

/// An issued grant, with its expiry and revocation state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    /// The access that the approver granted.
    #[serde(rename = "grant")]
    pub grant: Grant,
    /// The first instant at which the credential is invalid.
    #[serde(rename = "expires_at")]
    pub expires_at: Timestamp,
    /// Whether the credential was revoked.
    #[serde(rename = "revoked")]
    pub revoked: bool,
}

impl Credential {
    /// Returns the credential with an expiry no later than `max_expires_at`. It never extends the
    /// lifetime.
    pub fn with_max_expiry(self, max_expires_at: Timestamp) -> Self {
        Self { expires_at: self.expires_at.min(max_expires_at), ..self }
    }
}
