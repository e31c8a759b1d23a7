//! Identifier types. The rules treat each as an opaque string.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            /// Wraps `id` without validating it.
            pub fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }

            /// Returns the id as it is stored and serialized.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

ids! {
    /// Identifies an organization, the tenant that owns members, projects and credentials.
    OrganizationId
    /// A project's short name, unique within its organization.
    ProjectId
    /// Identifies a user across all organizations.
    UserId
    /// Identifies one period of a user's membership. A user who leaves and rejoins gets a new id.
    MembershipId
    /// Identifies a credential. It is not a secret.
    CredentialId
    /// An OAuth `client_id`.
    ClientId
    /// Identifies a pending authorization or an authorization code. For `service_auth` it is the
    /// registration id.
    AuthorizationId
    /// Identifies one request's attempt at a redemption, so that a retry recognizes its own write.
    AttemptId
}

impl OrganizationId {
    /// The prefix of every organization id that the server generates.
    pub const PREFIX: &str = "org_";

    /// Returns whether the id has the server's format: [`Self::PREFIX`] and 96 bits in lower-case
    /// hexadecimal. A program that embeds the rules can use any other format.
    pub fn has_server_format(&self) -> bool {
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let digits = self.0.strip_prefix(Self::PREFIX);
        digits.is_some_and(|digits| digits.len() == 24 && digits.bytes().all(is_digit))
    }
}

impl ProjectId {
    /// The id of the project that every organization is created with.
    pub const DEFAULT: &str = "default";
    /// The maximum length of a project id, in bytes.
    pub const MAX_LENGTH: usize = 40;

    /// Normalizes `text` to an id that needs no escaping in a path or a header: lower case, with
    /// one dash between words. Returns `None` for other characters or an invalid length.
    pub fn parse(text: &str) -> Option<Self> {
        let words =
            text.split(|c: char| c.is_whitespace() || c == '-').filter(|word| !word.is_empty());
        let id = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        let is_url_safe = id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        (is_url_safe && (1..=Self::MAX_LENGTH).contains(&id.len())).then_some(Self(id))
    }

    /// Derives an id from a project's display `name`. Returns `None` if it has a non-ASCII letter.
    pub fn from_name(name: &str) -> Option<Self> {
        let words: String =
            name.chars().map(|c| if c.is_alphanumeric() { c } else { ' ' }).collect();
        Self::parse(&words)
    }
}
