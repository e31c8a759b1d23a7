//! Proof Key for Code Exchange (RFC 7636), with the S256 method only.

use alloc::string::String;
use base64ct::{Base64UrlUnpadded, Encoding};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The only supported `code_challenge_method`.
pub const METHOD: &str = "S256";

/// A SHA-256 digest of a code verifier, in unpadded base64url.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Challenge(String);

/// Why a PKCE parameter is rejected.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PkceError {
    /// `code_challenge` is absent.
    #[error("code_challenge is required: every client must use PKCE")]
    Missing,
    /// `code_challenge_method` is absent or is not `S256`.
    #[error("code_challenge_method must be S256")]
    Method,
    /// `code_challenge` is not an encoded SHA-256 digest.
    #[error("code_challenge must be a SHA-256 digest in base64url without padding (43 characters)")]
    Challenge,
    /// `code_verifier` has an invalid length or character.
    #[error("code_verifier must be 43 to 128 letters, digits or any of - . _ ~")]
    Verifier,
}

impl Challenge {
    /// Parses the parameters of an authorization request. An absent `method` means `plain` (section
    /// 4.3), which is rejected.
    pub fn parse(challenge: Option<&str>, method: Option<&str>) -> Result<Self, PkceError> {
        let challenge = challenge.ok_or(PkceError::Missing)?;
        if method != Some(METHOD) {
            return Err(PkceError::Method);
        }
        let is_digest =
            Base64UrlUnpadded::decode_vec(challenge).is_ok_and(|bytes| bytes.len() == 32);
        is_digest.then(|| Self(challenge.into())).ok_or(PkceError::Challenge)
    }

    /// Validates `verifier` and computes its challenge (sections 4.1 and 4.6).
    pub fn from_verifier(verifier: &str) -> Result<Self, PkceError> {
        let is_unreserved = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
        if !(43..=128).contains(&verifier.len()) || !verifier.chars().all(is_unreserved) {
            return Err(PkceError::Verifier);
        }
        Ok(Self(Base64UrlUnpadded::encode_string(&Sha256::digest(verifier))))
    }

    /// Returns the value of the `code_challenge` parameter.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
