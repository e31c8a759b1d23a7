//! The attributes of the call that is being authorized.

use alloc::string::String;
use serde::{Deserialize, Serialize};

/// Where a credential is presented, which determines the audiences that are accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint<'a> {
    /// The door with this path, or the listed resource with this URL.
    Resource(&'a str),
    /// An embedding program named no resource. A credential that is restricted to one door or one
    /// listed resource is denied.
    Unspecified,
    /// Doorward's own API. Any credential can read its own description there, but using a scope or
    /// naming a project requires an audience that includes the API.
    OwnApi,
    /// The listed resource with this canonical URL introspects the credential (RFC 7662).
    Introspection(&'a str),
    /// The jwt-bearer grant (RFC 7523), which returns a token for the credential. It accepts any
    /// audience, and requires that every granted scope is still effective.
    JwtBearerGrant,
}

/// The query of [`Policy::authorize`](crate::Policy::authorize). A field that is `None` adds no
/// condition.
#[derive(Clone, Copy, Debug)]
pub struct AccessQueryRef<'a> {
    /// Where the credential is presented.
    pub endpoint: Endpoint<'a>,
    /// The scope that the call requires.
    pub scope: Option<&'a str>,
    /// The id of the organization that the request names.
    pub organization: Option<&'a str>,
    /// The id of the project that the request names.
    pub project: Option<&'a str>,
}

/// The owned attributes of a call, from which an [`AccessQueryRef`] is borrowed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AccessQuery {
    /// The path of the door, or the URL of the listed resource, that receives the call.
    pub door: Option<String>,
    /// The scope that the call requires.
    pub scope: Option<String>,
    /// The id of the organization that the request names.
    pub organization: Option<String>,
    /// The id of the project that the request names.
    pub project: Option<String>,
}

impl<'a> Endpoint<'a> {
    /// Returns the endpoint for an embedding program's optional door path or resource URL.
    #[inline]
    pub fn from_door(door: Option<&'a str>) -> Self {
        door.map_or(Self::Unspecified, Self::Resource)
    }
}

impl AccessQueryRef<'_> {
    /// The query with which the jwt-bearer grant rechecks a credential.
    pub const JWT_BEARER_GRANT: Self =
        Self { endpoint: Endpoint::JwtBearerGrant, scope: None, organization: None, project: None };
}

impl AccessQuery {
    /// Borrows the query. Without a `door`, its endpoint is [`Endpoint::Unspecified`].
    pub fn as_query_ref(&self) -> AccessQueryRef<'_> {
        AccessQueryRef {
            endpoint: Endpoint::from_door(self.door.as_deref()),
            scope: self.scope.as_deref(),
            organization: self.organization.as_deref(),
            project: self.project.as_deref(),
        }
    }

    /// Borrows the query of a request to Doorward's server. Its endpoint is introspection by the
    /// listed resource at `resource_url`, or else the `door`, or else Doorward's own API.
    pub fn as_server_query<'a>(&'a self, resource_url: Option<&'a str>) -> AccessQueryRef<'a> {
        let endpoint = match (resource_url, &self.door) {
            (Some(url), _) => Endpoint::Introspection(url),
            (None, Some(path)) => Endpoint::Resource(path),
            (None, None) => Endpoint::OwnApi,
        };
        AccessQueryRef { endpoint, ..self.as_query_ref() }
    }
}
