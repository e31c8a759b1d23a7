//! How API responses describe a user, an organization and a project.

use doorward_store::organization::{Organization, Project};
use doorward_store::users::User;
use schemars::JsonSchema;
use serde::Serialize;

/// A user, such as the approver of a credential.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "User")]
pub struct UserSummary {
    id: String,
    name: String,
    email: String,
}

/// An organization or a project.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Named")]
pub struct NamedEntity {
    id: String,
    name: String,
}

impl From<&User> for UserSummary {
    fn from(user: &User) -> Self {
        Self {
            id: user.id.as_str().into(),
            name: user.name.as_str().into(),
            email: user.email.as_str().into(),
        }
    }
}

impl From<&Organization> for NamedEntity {
    fn from(organization: &Organization) -> Self {
        Self { id: organization.id.as_str().into(), name: organization.name.as_str().into() }
    }
}

impl From<&Project> for NamedEntity {
    fn from(project: &Project) -> Self {
        Self { id: project.id.as_str().into(), name: project.name.as_str().into() }
    }
}
