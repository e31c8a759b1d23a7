//! The reasons for which a call is denied.

use serde::{Deserialize, Serialize};

/// Why [`Policy::authorize`](crate::Policy::authorize) denies a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum AccessError {
    /// The credential was revoked.
    #[error("the credential was revoked")]
    #[serde(rename = "revoked")]
    Revoked,
    /// The credential has expired.
    #[error("the credential has expired")]
    #[serde(rename = "expired")]
    Expired,
    /// The membership under which the credential was approved has ended.
    #[error("the credential's approver has left the organization")]
    #[serde(rename = "approver_left")]
    ApproverLeft,
    /// The credential's audience does not include the endpoint, or the endpoint does not exist.
    #[error("the credential was issued for another resource")]
    #[serde(rename = "wrong_audience")]
    WrongAudience,
    /// The door's `organizations` omits the credential's organization.
    #[error("the credential's organization may not use this service")]
    #[serde(rename = "organization_not_served")]
    OrganizationNotServed,
    /// The query names an organization or a project that is not the credential's. The error is the
    /// same as for a missing one, so that a caller cannot learn which exist.
    #[error("no such organization or project")]
    #[serde(rename = "not_found")]
    NotFound,
    /// The grant does not include the scope, or the listed resource does not offer it.
    #[error("the scope was not granted")]
    #[serde(rename = "scope_not_granted")]
    ScopeNotGranted,
    /// The scope was granted, but the approver's current role does not include it.
    #[error("the scope is above the approver's present role")]
    #[serde(rename = "above_role")]
    AboveRole,
    /// The scope is an admin scope, which this kind of credential cannot hold.
    #[error("this kind of credential may not hold an admin scope")]
    #[serde(rename = "above_kind")]
    AboveKind,
}

impl AccessError {
    /// Every variant, in declaration order. The embeddable module's result codes index this array.
    pub const ALL: [Self; 9] = [
        Self::Revoked,
        Self::Expired,
        Self::ApproverLeft,
        Self::WrongAudience,
        Self::OrganizationNotServed,
        Self::NotFound,
        Self::ScopeNotGranted,
        Self::AboveRole,
        Self::AboveKind,
    ];

    /// Returns whether every later call of the credential will be rejected too.
    pub const fn is_permanent(self) -> bool {
        matches!(self, Self::Revoked | Self::Expired | Self::ApproverLeft)
    }

    /// Returns whether no change in storage, such as a promotion or a new project, can make the
    /// same call pass. A cached credential can then reject the call without a storage trip.
    pub const fn is_irreversible(self) -> bool {
        self.is_permanent()
            || matches!(
                self,
                Self::WrongAudience | Self::OrganizationNotServed | Self::ScopeNotGranted
            )
    }
}
