//! Access tokens. This is the only module that knows how a token resolves to its credential.
//!
//! The 128 random bits of an access token are a 96-bit credential secret, which all tokens of one
//! credential share, and a 32-bit nonce, which differs between them. The credential's id is the
//! digest of its organization and that secret. A token therefore resolves without storage, and
//! neither an id nor a stored record reveals the secret.
//!
//! Earlier versions issued one token for each credential, and used the digest of its whole text as
//! the id. Those tokens have the left half of the HMAC, and current ones have the right half.

use super::encoding::{
    RANDOM_LENGTH, decode_token, encode_token, to_organization_id, to_partition_key,
};
use crate::InternalError;
use crate::host::random::Random;
use crate::keys::{KeyRing, MacHalf};
use doorward_policy::credential::CredentialKind;
use doorward_policy::id::{CredentialId, OrganizationId};
use doorward_store::compute_digest;
use std::fmt;

const NONCE_LENGTH: usize = 4;

/// A bearer token that this deployment issued. Only storage knows whether its credential is active.
pub struct AccessToken {
    text: String,
    organization_id: OrganizationId,
    credential_id: CredentialId,
}

impl AccessToken {
    /// Generates the first token of a new credential, and with it that credential's id.
    pub fn generate(
        keys: &KeyRing,
        random: &Random,
        kind: CredentialKind,
        organization: &OrganizationId,
    ) -> Result<Self, InternalError> {
        let (partition_key, random_bytes) =
            (to_partition_key(organization), random.generate_bytes()?);
        Ok(Self {
            text: encode_token(
                keys,
                get_prefix(kind),
                partition_key,
                &random_bytes,
                MacHalf::Right,
            ),
            organization_id: organization.clone(),
            credential_id: derive_credential_id(partition_key, &random_bytes),
        })
    }

    /// Resolves `text` to its credential. Returns `None` if this deployment did not issue it.
    pub fn verify(keys: &KeyRing, text: &str) -> Option<Self> {
        let mut prefixes = CredentialKind::ALL.into_iter().map(get_prefix);
        let token = prefixes.find_map(|prefix| decode_token(keys, prefix, text))?;
        let credential_id = match token.mac_half {
            MacHalf::Left => compute_credential_id(token.text.as_bytes()),
            MacHalf::Right => derive_credential_id(token.partition_key, &token.random_bytes),
        };
        let organization_id = to_organization_id(token.partition_key);
        Some(Self { text: token.text.into(), organization_id, credential_id })
    }

    /// Returns the token's text, which must never be logged or stored unencrypted.
    pub fn expose_secret(&self) -> &str {
        &self.text
    }

    /// Returns the organization whose partition stores the credential.
    pub fn organization_id(&self) -> &OrganizationId {
        &self.organization_id
    }

    /// Returns the credential that the token presents. Other tokens can present the same one.
    pub fn credential_id(&self) -> &CredentialId {
        &self.credential_id
    }
}

impl fmt::Debug for AccessToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessToken").finish_non_exhaustive()
    }
}

const fn get_prefix(kind: CredentialKind) -> &'static str {
    match kind {
        CredentialKind::CliSession => "dw_cli_",
        CredentialKind::OauthClient => "dw_oauth_",
        CredentialKind::ApiKey => "dw_key_",
        CredentialKind::ServiceAuth => "dw_svc_",
    }
}

fn derive_credential_id(partition_key: &str, random_bytes: &[u8; RANDOM_LENGTH]) -> CredentialId {
    let (credential_secret, _nonce) = random_bytes.split_at(RANDOM_LENGTH - NONCE_LENGTH);
    compute_credential_id(&[partition_key.as_bytes(), credential_secret].concat())
}

fn compute_credential_id(preimage: &[u8]) -> CredentialId {
    CredentialId::new(["cred_", &compute_digest(preimage)].concat())
}
