//! The JWS compact serialization (RFC 7515 section 7.1), and its base64url encoding.

use alloc::string::String;
use alloc::vec::Vec;
use base64ct::{Base64UrlUnpadded, Encoding};

/// Why a JWS is rejected.
pub(crate) enum JwsError {
    /// It is not three parts in base64url, or its signature has the wrong length.
    Malformed,
    /// None of the trusted keys signed it.
    InvalidSignature,
}

/// A JWS that is split into its parts, which are still encoded and unverified.
pub(crate) struct Jws<'a> {
    /// The encoded protected header.
    pub header: &'a str,
    /// The header and the payload with the dot between them, which is what the signature covers.
    pub signing_input: &'a str,
    payload: &'a str,
    signature: &'a str,
}

impl<'a> Jws<'a> {
    pub fn parse(token: &'a str) -> Result<Self, JwsError> {
        let (signing_input, signature) = token.rsplit_once('.').ok_or(JwsError::Malformed)?;
        let (header, payload) = signing_input.split_once('.').ok_or(JwsError::Malformed)?;
        Ok(Self { header, signing_input, payload, signature })
    }

    #[cfg(feature = "id-token")]
    pub fn decode_header(&self) -> Result<Vec<u8>, JwsError> {
        decode_base64url(self.header)
    }

    pub fn decode_payload(&self) -> Result<Vec<u8>, JwsError> {
        decode_base64url(self.payload)
    }

    pub fn decode_signature(&self) -> Result<Vec<u8>, JwsError> {
        decode_base64url(self.signature)
    }
}

pub(super) fn encode_base64url(bytes: &[u8]) -> String {
    Base64UrlUnpadded::encode_string(bytes)
}

/// Accepts only the canonical encoding: no padding, no whitespace and no unused bits set.
pub(super) fn decode_base64url(text: &str) -> Result<Vec<u8>, JwsError> {
    Base64UrlUnpadded::decode_vec(text).map_err(|_| JwsError::Malformed)
}
