//! Which claims of an identity provider Doorward accepts as a user's name and verified addresses.

use crate::email::Email;
use crate::label::Label;
use crate::sign_in::TrustedDomains;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

/// The issuer of Google's ID tokens.
pub const GOOGLE_ISSUER: &str = "https://accounts.google.com";
/// The hosts of Microsoft Entra's version 2 and version 1 issuers, in the global, US Government and
/// China clouds.
const ENTRA_HOSTS: [&str; 5] = [
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.partner.microsoftonline.cn",
    "sts.windows.net",
    "sts.chinacloudapi.cn",
];
/// Each Microsoft Entra External ID tenant has a subdomain.
const ENTRA_EXTERNAL_ID_SUFFIX: &str = ".ciamlogin.com";
/// The maximum number of addresses of one account. Each costs a storage call at sign-in.
const MAX_ADDRESSES: usize = 20;

/// An account that an identity provider has authenticated.
#[derive(Debug)]
pub struct Identity {
    /// The provider's stable identifier, which differs from every other provider's.
    pub provider: String,
    /// The provider's stable identifier of the account.
    pub subject: String,
    /// The addresses that the provider has verified, the primary one first. It may be empty.
    pub addresses: Vec<Email>,
    /// The user's name as the provider sent it, without validation.
    pub name: Option<String>,
}

impl Identity {
    /// Returns the text that the user id is derived from. It contains no email address, because an
    /// address can be reassigned to another user.
    pub fn format_account_key(&self) -> String {
        format!("{} {}", self.provider, self.subject)
    }

    /// Returns the leading addresses, up to the number that one account may have.
    pub fn list_account_addresses(&self) -> Vec<Email> {
        self.addresses.iter().take(MAX_ADDRESSES).cloned().collect()
    }

    /// Returns the provider's name for the user if it is a valid label after truncation, and
    /// otherwise the local part of `email`.
    pub fn select_display_name(&self, email: &Email) -> Option<Label> {
        let mut candidates = self.name.as_deref().into_iter().chain(email.as_str().split('@'));
        candidates.find_map(|name| Label::parse(&format!("{name:.0$}", Label::MAX_CHARS)).ok())
    }
}

/// The claims about a user in an ID token or a UserInfo response (OpenID Connect Core 1.0 section
/// 5.1).
#[derive(Debug, Deserialize)]
pub struct UserClaims {
    sub: String,
    name: Option<String>,
    email: Option<String>,
    email_verified: Option<Value>,
    /// The Google Workspace domain of the account.
    hd: Option<String>,
    /// Microsoft Entra's substitute for `email_verified`: whether the tenant has proved that it
    /// owns the address's domain.
    xms_edov: Option<Value>,
}

impl UserClaims {
    /// Replaces an ID token's claims with `userinfo`, so that an address and its verification
    /// always come from one source. Only the name is kept as a default. Returns `None` if
    /// `userinfo` has another `sub` (section 5.3.2).
    pub fn replace_with_userinfo(self, userinfo: Self) -> Option<Self> {
        (userinfo.sub == self.sub).then(|| Self { name: userinfo.name.or(self.name), ..userinfo })
    }
}

/// The rules for reading the claims of one OpenID Connect issuer.
#[derive(Clone, Copy, Debug)]
pub struct IssuerRules<'a> {
    /// The configured issuer, without a trailing slash.
    pub issuer: &'a str,
    /// Whether it is configured as Google. Google's rules apply to [`GOOGLE_ISSUER`] regardless.
    pub is_google_provider: bool,
    /// The domains whose addresses are verified regardless of `email_verified`.
    pub trusted_domains: &'a TrustedDomains,
}

impl<'a> IssuerRules<'a> {
    /// Returns the second value that an ID token's `iss` may have. Google may omit the scheme.
    pub fn get_alternate_issuer(&self) -> Option<&'a str> {
        self.issuer.strip_prefix("https://").filter(|_| self.is_google())
    }

    /// Reads the user's claims from the payload of a validated ID token.
    pub fn parse_user_claims(&self, payload: &Value) -> Result<UserClaims, serde_json::Error> {
        let mut claims = UserClaims::deserialize(payload)?;
        if self.is_entra() {
            // Entra encodes `xms_edov` as a boolean, a number, or a string of either.
            let is_verified = |claim: &Value| is_true(claim) || claim == 1 || claim == "1";
            claims.email_verified = claims.xms_edov.as_ref().map(|claim| is_verified(claim).into());
        }
        Ok(claims)
    }

    /// Returns whether an ID token's `claims` omit something that the UserInfo endpoint may supply.
    pub fn needs_userinfo(&self, claims: &UserClaims) -> bool {
        (claims.email.is_none() || claims.email_verified.is_none())
            && self.get_verified_address(claims).is_none()
    }

    /// Returns the account that `claims` describe. It has an address only if that is verified.
    pub fn build_identity(&self, claims: UserClaims) -> Identity {
        Identity {
            provider: self.issuer.into(),
            addresses: self.get_verified_address(&claims).into_iter().collect(),
            subject: claims.sub,
            name: claims.name,
        }
    }

    fn get_verified_address(&self, claims: &UserClaims) -> Option<Email> {
        let email = Email::parse(claims.email.as_ref()?).ok()?;
        let is_verified = claims.email_verified.as_ref().is_some_and(is_true)
            || self.trusted_domains.includes_address(&email);
        // Any address can open a Google account, and `email_verified` stays true after the mailbox
        // is reassigned. Google knows the current owner only if it hosts the domain.
        let is_authoritative = !self.is_google()
            || email.domain() == "gmail.com"
            || claims.hd.as_ref().is_some_and(|domain| !domain.is_empty());
        (is_verified && is_authoritative).then_some(email)
    }

    fn is_google(&self) -> bool {
        self.is_google_provider || self.issuer == GOOGLE_ISSUER
    }

    fn is_entra(&self) -> bool {
        let url = Url::parse(self.issuer).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        ENTRA_HOSTS.contains(&host) || host.ends_with(ENTRA_EXTERNAL_ID_SUFFIX)
    }
}

/// Reads a boolean claim. Some providers send it as a string.
fn is_true(claim: &Value) -> bool {
    claim == true || claim.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"))
}
