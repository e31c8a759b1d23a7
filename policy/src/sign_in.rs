//! The rules of `[sign_in]`: who can sign in, create an organization, or join one automatically.

use crate::email::{Email, is_domain};
use crate::id::OrganizationId;
use alloc::string::String;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// The maximum number of organizations that one user can create.
const MAX_CREATED_ORGANIZATIONS: usize = 10;
/// The maximum number of organizations of which one user can be a member.
pub const MAX_ORGANIZATIONS: usize = 40;
/// The provider name of a development server's sign-in, with which anyone can sign in and create an
/// organization.
pub const LOCAL_PROVIDER: &str = "local";

/// The state of a user who is about to create or join an organization.
#[derive(Clone, Copy, Debug)]
pub struct MembershipCounts {
    /// Whether the operator has suspended the account.
    pub is_suspended: bool,
    /// The number of organizations that the user created.
    pub created_count: usize,
    /// The number of the user's memberships, including those in organizations that they created.
    pub joined_count: usize,
}

/// Why a user cannot create or join another organization. The messages are shown to that user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum MembershipLimitError {
    /// The user has created the maximum number of organizations.
    #[error("one user can create at most {MAX_CREATED_ORGANIZATIONS} organizations")]
    TooManyCreated,
    /// The user has [`MAX_ORGANIZATIONS`] memberships.
    #[error("one user can be in at most {MAX_ORGANIZATIONS} organizations")]
    TooManyJoined,
    /// The account is suspended.
    #[error("your account is suspended")]
    Suspended,
}

impl MembershipCounts {
    /// Checks that the user can join one more organization and, if `is_creating`, create it.
    pub fn check_limits(self, is_creating: bool) -> Result<(), MembershipLimitError> {
        if self.is_suspended {
            Err(MembershipLimitError::Suspended)
        } else if is_creating && self.created_count >= MAX_CREATED_ORGANIZATIONS {
            Err(MembershipLimitError::TooManyCreated)
        } else if self.joined_count >= MAX_ORGANIZATIONS {
            Err(MembershipLimitError::TooManyJoined)
        } else {
            Ok(())
        }
    }
}

/// A pattern in `[sign_in]` that matches email addresses. A more specific pattern sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EmailPattern {
    /// One address, as in `ada@example.com`.
    Address(Email),
    /// Every address at exactly this domain, as in `@example.com`. Subdomains do not match.
    Domain(String),
    /// Every address, written `*`.
    Any,
}

impl EmailPattern {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.trim() {
            "*" => Some(Self::Any),
            // `*` is a valid local part, but the operator almost certainly means the whole domain.
            text if text.starts_with("*@") => None,
            text => match text.strip_prefix('@') {
                Some(domain) => {
                    is_domain(domain).then(|| Self::Domain(domain.to_ascii_lowercase()))
                }
                None => Email::parse(text).ok().map(Self::Address),
            },
        }
    }

    fn matches_email(&self, email: &Email) -> bool {
        match self {
            Self::Address(address) => address == email,
            Self::Domain(domain) => domain == email.domain(),
            Self::Any => true,
        }
    }
}

/// The email domains for which the operator trusts an OpenID Connect issuer, so that an address at
/// one of them counts as verified whatever `email_verified` says. Subdomains are not included.
#[derive(Clone, Debug)]
pub struct TrustedDomains(Vec<String>);

/// An entry of a [`TrustedDomains`] list is not a domain name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("must list domain names without wildcards, such as example.com,example.org")]
pub struct DomainListError;

impl TrustedDomains {
    /// Parses domain names that commas or whitespace separate. Each may start with `@`.
    pub fn parse(list: &str) -> Result<Self, DomainListError> {
        let entries = list.split(|c: char| c == ',' || c.is_whitespace());
        let domains = entries.filter(|entry| !entry.is_empty()).map(|entry| {
            let domain = entry.strip_prefix('@').unwrap_or(entry);
            is_domain(domain).then(|| domain.to_ascii_lowercase()).ok_or(DomainListError)
        });
        domains.collect::<Result<_, _>>().map(Self)
    }

    /// Returns whether the domain of `email` is in the list.
    pub fn includes_address(&self, email: &Email) -> bool {
        self.0.iter().any(|domain| domain == email.domain())
    }
}

impl core::fmt::Display for EmailPattern {
    /// Writes the pattern in the syntax of `[sign_in]`.
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self {
            Self::Address(address) => write!(f, "{address}"),
            Self::Domain(domain) => write!(f, "@{domain}"),
            Self::Any => f.write_str("*"),
        }
    }
}

/// An entry of `sign_in.join`: a membership that matching users get when they first sign in.
#[derive(Clone, Debug)]
pub struct JoinRule {
    /// The email addresses to which the entry applies.
    pub pattern: EmailPattern,
    /// The organization that they join.
    pub organization: OrganizationId,
    /// The role that they get.
    pub role: String,
}

impl JoinRule {
    /// Returns whether the entry can apply to a user whom an admin demoted or removed. Only an
    /// entry for that user's own address can, so that a domain entry cannot undo the admin's
    /// action.
    pub fn overrides_restriction(&self) -> bool {
        matches!(self.pattern, EmailPattern::Address(_))
    }
}

/// The compiled `[sign_in]` table.
#[derive(Clone, Debug, Default)]
pub struct SignInRules {
    /// The users who can create organizations (`sign_in.founders`).
    pub creators: Vec<EmailPattern>,
    /// Further users who can sign in (`sign_in.allow`).
    pub allowed: Vec<EmailPattern>,
    /// The entries of `sign_in.join`, most specific pattern first.
    pub join_rules: Vec<JoinRule>,
    /// The ids of suspensions that the operator has cancelled (`sign_in.lifted`).
    pub cancelled_suspension_ids: Vec<String>,
}

impl SignInRules {
    /// Returns whether the configuration allows an account with these verified `addresses` to sign
    /// in. The caller also allows one that has a membership or an invitation.
    pub fn allows_sign_in(&self, provider: &str, addresses: &[Email]) -> bool {
        provider == LOCAL_PROVIDER || addresses.iter().any(|email| self.allows_email(email))
    }

    /// Returns whether an account with these verified `addresses` can create an organization.
    pub fn allows_organization_creation(&self, provider: &str, addresses: &[Email]) -> bool {
        provider == LOCAL_PROVIDER
            || addresses.iter().any(|email| self.can_create_organization(email))
    }

    /// Returns the address to display for a user: preferably one that can create organizations,
    /// then one that can sign in, and otherwise the first.
    pub fn select_primary_email<'a>(&self, addresses: &'a [Email]) -> Option<&'a Email> {
        addresses
            .iter()
            .min_by_key(|email| (!self.can_create_organization(email), !self.allows_email(email)))
    }

    /// Returns whether any pattern of `[sign_in]` matches `email`.
    pub fn allows_email(&self, email: &Email) -> bool {
        let join_patterns = self.join_rules.iter().map(|join| &join.pattern);
        self.creators
            .iter()
            .chain(&self.allowed)
            .chain(join_patterns)
            .any(|pattern| pattern.matches_email(email))
    }

    /// Returns whether a pattern of `sign_in.founders` matches `email`.
    pub fn can_create_organization(&self, email: &Email) -> bool {
        self.creators.iter().any(|pattern| pattern.matches_email(email))
    }

    /// Returns, for each organization, the most specific entry that matches any of `addresses`,
    /// with the address that it matches. A less specific entry never applies to that user.
    pub fn match_join_rules<'a>(
        &'a self,
        addresses: &'a [Email],
    ) -> impl Iterator<Item = (&'a JoinRule, &'a Email)> {
        let find_matching_email =
            |join: &'a JoinRule| addresses.iter().find(|email| join.pattern.matches_email(email));
        let mut matches: Vec<(&JoinRule, &Email)> = Vec::new();
        for (join, email) in
            self.join_rules.iter().filter_map(|join| Some((join, find_matching_email(join)?)))
        {
            if matches.iter().all(|(earlier, _)| earlier.organization != join.organization) {
                matches.push((join, email));
            }
        }
        matches.into_iter()
    }

    /// Returns whether `[sign_in]` has no pattern, so that it allows no user to sign in.
    pub fn is_closed(&self) -> bool {
        self.creators.is_empty() && self.allowed.is_empty() && self.join_rules.is_empty()
    }

    /// Returns whether `sign_in.founders` has a domain or `*`, so that users whom the operator has
    /// not listed individually can become owners.
    pub(crate) fn has_wildcard_creator(&self) -> bool {
        self.creators.iter().any(|pattern| !matches!(pattern, EmailPattern::Address(_)))
    }
}
