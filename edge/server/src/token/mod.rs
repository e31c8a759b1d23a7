//! Every secret that Doorward issues, except the user code.
//!
//! A token consists of a prefix, a partition key, and base64url of 128 random bits and a MAC. The
//! partition key locates the token's record, and the MAC lets a forged token be rejected without a
//! storage call. Storage identifies a token only by a digest.

mod access_token;
mod encoding;

pub use access_token::AccessToken;

use crate::InternalError;
use crate::host::random::Random;
use crate::keys::{KeyRing, MacHalf};
use doorward_policy::id::{AuthorizationId, OrganizationId};
use doorward_store::compute_digest;
use encoding::{decode_token, encode_token, to_organization_id, to_partition_key};
use std::fmt;

/// What a [`Token`] is for. A type with no partition key is sharded by the token's digest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TokenType {
    /// An OAuth authorization code. Its partition key is its organization.
    AuthorizationCode,
    /// A browser's session cookie. Its partition key is its user.
    Session,
    /// The `device_code` of the device grant, or the polling secret of the JSON handoff.
    DeviceCode,
    /// The `claim_token` with which a `service_auth` agent polls.
    ClaimToken,
    /// The `claim_attempt_token` in the URL that a `service_auth` agent gives its user.
    ClaimLink,
}

impl TokenType {
    const fn get_prefix(self) -> &'static str {
        match self {
            Self::Session => "dw_session_",
            Self::DeviceCode => "dw_device_",
            Self::ClaimToken => "dw_claim_",
            Self::ClaimLink => "dw_link_",
            Self::AuthorizationCode => "dw_code_",
        }
    }
}

/// A code, link or session token that this deployment issued. Only storage knows whether it is
/// still valid.
pub struct Token {
    text: String,
    partition_key: String,
    digest: String,
}

impl Token {
    /// Generates a token. `partition_key` is empty for a type that has none.
    pub fn generate(
        keys: &KeyRing,
        random: &Random,
        token_type: TokenType,
        partition_key: &str,
    ) -> Result<Self, InternalError> {
        let (prefix, random_bytes) = (token_type.get_prefix(), random.generate_bytes()?);
        let text = encode_token(keys, prefix, partition_key, &random_bytes, MacHalf::Left);
        Ok(Self::new(text, partition_key))
    }

    fn new(text: String, partition_key: &str) -> Self {
        Self { digest: compute_digest(&text), text, partition_key: partition_key.into() }
    }

    /// Generates a token whose record is stored in the partition of `organization`.
    pub fn generate_for_organization(
        keys: &KeyRing,
        random: &Random,
        token_type: TokenType,
        organization: &OrganizationId,
    ) -> Result<Self, InternalError> {
        Self::generate(keys, random, token_type, to_partition_key(organization))
    }

    /// Returns `None` unless this deployment issued `text` as a token of `token_type`.
    pub fn verify(keys: &KeyRing, token_type: TokenType, text: &str) -> Option<Self> {
        let token = decode_token(keys, token_type.get_prefix(), text)?;
        (token.mac_half == MacHalf::Left).then(|| Self::new(token.text.into(), token.partition_key))
    }

    /// Returns the token's text, which must never be logged or stored.
    pub fn expose_secret(&self) -> &str {
        &self.text
    }

    /// Returns the key that the token was generated with, which the MAC covers.
    pub fn partition_key(&self) -> &str {
        &self.partition_key
    }

    /// Returns the value that storage keeps instead of the token.
    pub fn digest(&self) -> String {
        self.digest.clone()
    }

    /// Returns the organization of a token from [`Self::generate_for_organization`].
    pub fn get_organization_id(&self) -> OrganizationId {
        to_organization_id(&self.partition_key)
    }

    /// Returns the id of the pending authorization or authorization code that the token redeems.
    pub fn get_authorization_id(&self) -> AuthorizationId {
        AuthorizationId::new(format!("reg_{}", self.digest))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}
