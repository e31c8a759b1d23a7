//! Roles and scopes that stored records use and the configuration no longer defines, as after a
//! rename. They grant nothing, and a denial names them so that the operator can find the cause.

use super::Policy;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use serde::{Deserialize, Serialize};

/// The undefined names of one membership and one grant. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndefinedNames {
    /// The member's role, if it is undefined.
    pub role: Option<String>,
    /// The granted scopes that are undefined.
    pub scopes: Vec<String>,
}

impl Policy {
    /// Returns those of `role` and `scopes` that this policy does not define, or `None` if it
    /// defines them all.
    pub fn find_undefined_names(&self, role: &str, scopes: &[String]) -> Option<UndefinedNames> {
        let role = self.get_role(role).is_none().then(|| role.into());
        let scopes = Vec::from_iter(
            scopes.iter().filter(|scope| self.scopes.find_index(scope).is_none()).cloned(),
        );
        (role.is_some() || !scopes.is_empty()).then_some(UndefinedNames { role, scopes })
    }
}

impl fmt::Display for UndefinedNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the configuration no longer defines ")?;
        if let Some(role) = &self.role {
            write!(f, "the role '{role}'{}", if self.scopes.is_empty() { "" } else { " or " })?;
        }
        match self.scopes.as_slice() {
            [] => Ok(()),
            [scope] => write!(f, "the granted scope '{scope}'"),
            scopes => write!(f, "the granted scopes '{}'", scopes.join("', '")),
        }
    }
}
