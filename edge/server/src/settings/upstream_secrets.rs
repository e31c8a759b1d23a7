//! The secret headers with which each door authenticates to its upstream.

use super::StartupError;
use doorward_policy::Policy;
use doorward_policy::door::{Door, Target};
use http::{HeaderMap, HeaderName, HeaderValue};
use std::collections::BTreeMap;

/// The minimum length of a valid root secret or operator secret.
const MIN_OWN_SECRET_LENGTH: usize = 32;

/// The secret headers of each door, keyed by the door's path.
pub struct UpstreamSecrets(BTreeMap<String, HeaderMap>);

impl UpstreamSecrets {
    /// Reads each door's secrets. Fails if one is unset, is not a valid header value, or contains
    /// one of Doorward's own secrets.
    pub fn load(
        policy: &Policy,
        get_setting: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, StartupError> {
        let mut headers_by_door = BTreeMap::new();
        for door in policy.doors() {
            let headers = list_secret_headers(door).into_iter().map(|(header, scheme, secret)| {
                let create_error = |reason: &str| {
                    StartupError::from_setting(
                        secret,
                        format!("{reason}; the door {} sends it upstream", door.path),
                    )
                };
                let value = get_setting(secret).ok_or_else(|| create_error("is not set"))?;
                if let Some(own_name) = find_own_secret(&value, get_setting) {
                    return Err(create_error(&format!("has the value of {own_name}")));
                }
                let pair = HeaderName::try_from(header)
                    .ok()
                    .zip(HeaderValue::try_from(format!("{scheme}{value}")).ok());
                pair.ok_or_else(|| create_error("does not fit in a header"))
            });
            headers_by_door.insert(door.path.clone(), headers.collect::<Result<_, _>>()?);
        }
        Ok(Self(headers_by_door))
    }

    /// Returns the headers that every request to the upstream of `door` carries, if any.
    pub fn get_headers(&self, door: &Door) -> Option<&HeaderMap> {
        self.0.get(&door.path).filter(|headers| !headers.is_empty())
    }
}

/// Returns the name of Doorward's own secret that `value` contains, if any. The configuration
/// cannot refer to one, but another setting can contain a copy.
fn find_own_secret(
    value: &str,
    get_setting: &dyn Fn(&str) -> Option<String>,
) -> Option<&'static str> {
    let is_copied = |entry: &str| entry.len() >= MIN_OWN_SECRET_LENGTH && value.contains(entry);
    ["DOORWARD_SECRET", "DOORWARD_OPERATOR_SECRET"].into_iter().find(|name| {
        get_setting(name).is_some_and(|list| list.split(',').map(str::trim).any(is_copied))
    })
}

/// Returns the name, the value prefix and the setting name of each secret header of `door`.
fn list_secret_headers(door: &Door) -> Vec<(&str, &str, &str)> {
    let Target::Upstream(upstream) = &door.target else { return Vec::new() };
    let bearer = upstream.secret.iter().map(|secret| ("authorization", "Bearer ", secret.as_str()));
    bearer
        .chain(
            upstream
                .secret_headers
                .iter()
                .map(|(header, secret)| (header.as_str(), "", secret.as_str())),
        )
        .collect()
}
