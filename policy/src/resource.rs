//! Protected resources (RFC 8707, RFC 9728), which are the audiences of credentials.

use crate::config::Policy;
use crate::credential::CredentialKind;
use crate::door::{Door, strip_path_prefix};
use crate::origin::{Origin, parse_url};
use crate::scope::ScopeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

const API_PATH: &str = "/api";

/// The audience of a credential. Doorward's own resources are stored without the origin, so that
/// grants survive a change of domain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resource {
    /// Doorward's own API and every door.
    #[serde(rename = "origin")]
    Origin,
    /// Doorward's own API and the doors at or under `/api`.
    #[serde(rename = "api")]
    Api,
    /// The one door with this path.
    #[serde(rename = "door")]
    Door(String),
    /// The entry of `[resources]` with this URL.
    #[serde(rename = "listed")]
    Listed(String),
}

/// An entry of `[resources]`: a service on another host that validates tokens by introspection.
#[derive(Clone, Debug)]
pub struct ListedResource {
    /// The service's canonical URL, without a trailing slash.
    pub url: String,
    /// The scopes that apply at the service.
    pub scopes: ScopeSet,
    /// The name of the secret with which the service authenticates.
    pub secret: String,
}

impl ListedResource {
    /// Returns whether a credential with `audience` is valid at the service.
    pub fn accepts_audience(&self, audience: Option<&Resource>) -> bool {
        audience
            .is_none_or(|audience| matches!(audience, Resource::Listed(url) if *url == self.url))
    }
}

impl Resource {
    /// Returns the resource that a client requests in order to use `door`.
    pub fn from_door(door: &Door) -> Self {
        if door.path == API_PATH { Self::Api } else { Self::Door(door.path.clone()) }
    }

    /// Returns whether a token for this resource is valid at `door`.
    pub fn covers_door(&self, door: &Door) -> bool {
        match self {
            Self::Origin => true,
            Self::Api => strip_path_prefix(API_PATH, &door.path).is_some(),
            Self::Door(path) => *path == door.path,
            Self::Listed(_) => false,
        }
    }

    /// Returns whether a token for `self` is valid wherever a token for `other` is.
    pub fn includes_resource(&self, other: &Self) -> bool {
        match self {
            Self::Origin => other.get_path().is_some(),
            Self::Api => {
                other.get_path().is_some_and(|path| strip_path_prefix(API_PATH, path).is_some())
            }
            Self::Door(_) | Self::Listed(_) => self == other,
        }
    }

    /// Returns whether a token for this resource can use a scope at Doorward's own API.
    pub fn covers_own_api(&self) -> bool {
        matches!(self, Self::Origin | Self::Api)
    }

    /// Returns the path on Doorward's origin, or `None` for a listed resource.
    pub fn get_path(&self) -> Option<&str> {
        match self {
            Self::Origin => Some(""),
            Self::Api => Some(API_PATH),
            Self::Door(path) => Some(path),
            Self::Listed(_) => None,
        }
    }

    /// Returns the resource indicator, given the deployment's `issuer`.
    pub fn to_url(&self, issuer: &Origin) -> String {
        match self {
            Self::Listed(url) => url.clone(),
            local => format!("{issuer}{}", local.get_path().unwrap_or_default()),
        }
    }
}

impl Policy {
    /// Returns the resource that the `resource` parameter `url` names. The case of the scheme and
    /// host, a default port, a trailing slash and a query are ignored: MCP clients send the URL
    /// that they were configured with, and a query never selects another door.
    pub fn parse_resource(&self, issuer: &Origin, url: &str) -> Option<Resource> {
        let mut url = parse_url(url).ok()?;
        url.set_query(None);
        let url = url.as_str().trim_end_matches('/');
        strip_path_prefix(issuer.as_str(), url)
            .and_then(|path| self.find_resource_by_path(path))
            .or_else(|| {
                self.resources
                    .iter()
                    .any(|listed| listed.url == url)
                    .then(|| Resource::Listed(url.into()))
            })
    }

    /// Returns the resource at `path` on Doorward's origin.
    pub fn find_resource_by_path(&self, path: &str) -> Option<Resource> {
        match path.trim_end_matches('/') {
            "" => Some(Resource::Origin),
            API_PATH => Some(Resource::Api),
            path => self.get_door(path).map(Resource::from_door),
        }
    }

    /// Returns the other resources at which a credential with `audience` is valid: first the paths
    /// of doors that need a credential, and then the URLs of listed resources.
    pub fn list_covered_resources(&self, audience: Option<&Resource>) -> Vec<&str> {
        let resource = audience.unwrap_or(&Resource::Origin);
        let doors = self.doors().iter().filter(|door| {
            !door.is_anonymous()
                && resource.covers_door(door)
                && resource.get_path() != Some(&door.path)
        });
        let listed = self.resources.iter().filter(|_| audience.is_none());
        doors
            .map(|door| door.path.as_str())
            .chain(listed.map(|resource| resource.url.as_str()))
            .collect()
    }

    /// Returns the subset of `effective_scopes` that introspection reports to `listed`.
    pub fn filter_scopes_for_resource(
        &self,
        listed: &ListedResource,
        effective_scopes: &[String],
    ) -> Vec<String> {
        self.scopes
            .list_names(&self.scopes.build_set(effective_scopes).intersection(&listed.scopes))
    }

    pub(crate) fn get_listed_resource(&self, resource: &Resource) -> Option<&ListedResource> {
        self.resources.iter().find(|listed| listed.accepts_audience(Some(resource)))
    }

    /// Returns the scopes to advertise for `resource`. Clients request exactly these, so admin
    /// scopes, which an OAuth client cannot hold, are omitted.
    pub fn list_offered_scopes(&self, resource: &Resource) -> Vec<String> {
        let door = resource.get_path().and_then(|path| self.get_door(path));
        let scopes = match (door, self.get_listed_resource(resource)) {
            (Some(door), _) => self.scopes.build_set(door.list_required_scopes()),
            (None, Some(listed)) => listed.scopes.clone(),
            (None, None) => {
                self.scopes.build_set(self.scopes.all().iter().map(|scope| &scope.name))
            }
        };
        self.scopes.list_names(&self.filter_scopes_for_kind(CredentialKind::OauthClient, scopes))
    }
}
