//! Checks that no door sends a listed resource's secret to its upstream.

use super::Policy;
use super::error::{KeyPath, ValidationError};
use crate::door::Target;
use alloc::format;

/// An upstream that received a resource's secret could introspect tokens as that resource.
pub(super) fn check_resource_secrets(policy: &Policy) -> Result<(), ValidationError> {
    for door in policy.doors() {
        let Target::Upstream(upstream) = &door.target else { continue };
        let bearer = upstream.secret.iter().map(|name| ("secret", name));
        let headers = upstream.secret_headers.iter().map(|(_, name)| ("secret_headers", name));
        for (field, name) in bearer.chain(headers) {
            if let Some(resource) =
                policy.resources.iter().find(|resource| resource.secret == *name)
            {
                return Err(KeyPath::ROOT.join("doors").join(&door.path).join(field).create_error(
                    format!("{name} is the introspection secret of {}", resource.url),
                    "make a secret for this door, under another name",
                ));
            }
        }
    }
    Ok(())
}
