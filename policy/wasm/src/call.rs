//! The `Call` type of the module's API.

use alloc::string::String;
use doorward_policy::access::{AccessQueryRef, Endpoint};
use serde::{Deserialize, Serialize};

/// The attributes of a call. It is separate from the policy crate's query, so that a change to that
/// type cannot change the API. `args::is_optional` refers to its serialized name.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Call")]
pub struct Call {
    #[serde(rename = "door")]
    pub door: Option<String>,
    #[serde(rename = "scope")]
    pub scope: Option<String>,
    #[serde(rename = "organization")]
    pub organization: Option<String>,
    #[serde(rename = "project")]
    pub project: Option<String>,
}

impl Call {
    pub fn as_query_ref(&self) -> AccessQueryRef<'_> {
        AccessQueryRef {
            endpoint: Endpoint::from_door(self.door.as_deref()),
            scope: self.scope.as_deref(),
            organization: self.organization.as_deref(),
            project: self.project.as_deref(),
        }
    }
}
