//! The secrets with which listed resources authenticate to the introspection endpoint.

use super::StartupError;
use doorward_policy::Policy;
use doorward_policy::resource::ListedResource;
use doorward_store::compute_digest;
use std::collections::BTreeMap;

/// The listed resources, indexed by the digests of their secrets, so that the duration of a lookup
/// reveals nothing about a secret.
pub struct ResourceSecrets(BTreeMap<String, ListedResource>);

impl ResourceSecrets {
    /// Reads each resource's secret. Returns an error if one is unset, or two are equal.
    pub fn load(
        policy: &Policy,
        get_setting: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, StartupError> {
        let mut by_digest = BTreeMap::new();
        for resource in &policy.resources {
            let setting_error = |message| {
                StartupError::from_setting(
                    &resource.secret,
                    format!("{message}; it identifies {}", resource.url),
                )
            };
            let secret =
                get_setting(&resource.secret).ok_or_else(|| setting_error("is not set"))?;
            if by_digest.insert(compute_digest(&secret), resource.clone()).is_some() {
                return Err(setting_error("must differ from every other resource's secret"));
            }
        }
        Ok(Self(by_digest))
    }

    /// Returns the resource whose secret is `secret`.
    pub fn find_resource(&self, secret: &str) -> Option<&ListedResource> {
        self.0.get(&compute_digest(secret))
    }
}
