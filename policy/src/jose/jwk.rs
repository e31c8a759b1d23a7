//! The members of a public JSON Web Key (RFC 7517 section 4, RFC 7518 section 6).

use super::jws::decode_base64url;
use alloc::string::String;
use alloc::vec::Vec;
use serde::Deserialize;

/// The unvalidated members of a JWK, other than an RSA key's `n` and `e`.
#[derive(Deserialize)]
#[serde(rename = "Jwk")]
pub(super) struct Jwk {
    #[serde(rename = "kty")]
    pub key_type: String,
    #[serde(rename = "crv")]
    pub curve: String,
    #[serde(rename = "x")]
    pub x: String,
    #[serde(rename = "y")]
    pub y: String,
    #[serde(rename = "alg")]
    pub algorithm: Option<String>,
    #[serde(rename = "use")]
    pub usage: Option<String>,
    #[serde(rename = "kid")]
    pub key_id: Option<String>,
}

impl Jwk {
    /// Returns whether the key has `key_type`, and neither `use` nor `alg` rules out verifying
    /// signatures of the algorithm with these `algorithm_names`.
    pub fn can_verify(&self, key_type: &str, algorithm_names: &[&str]) -> bool {
        self.key_type == key_type
            && self.usage.as_ref().is_none_or(|usage| usage == "sig")
            && self.algorithm.as_deref().is_none_or(|name| algorithm_names.contains(&name))
    }

    /// Returns `x` and `y` as big-endian integers of `N` bytes. Some providers omit a coordinate's
    /// leading zeros, although RFC 7518 section 6.2.1.2 requires them.
    pub fn decode_coordinates<const N: usize>(&self) -> Option<[[u8; N]; 2]> {
        let mut coordinates = [[0; N]; 2];
        for (coordinate, text) in coordinates.iter_mut().zip([&self.x, &self.y]) {
            let bytes = decode_member(text)?;
            let digits = trim_leading_zeros(&bytes);
            coordinate.get_mut(N.checked_sub(digits.len())?..)?.copy_from_slice(digits);
        }
        Some(coordinates)
    }
}

/// Decodes a binary member. Some providers pad it, although RFC 7515 section 2 forbids that.
pub(super) fn decode_member(text: &str) -> Option<Vec<u8>> {
    decode_base64url(text.trim_end_matches('=')).ok()
}

/// Removes the sign byte that some providers prepend to an integer (RFC 7518 section 6.3.1.1).
pub(super) fn trim_leading_zeros(mut bytes: &[u8]) -> &[u8] {
    while let [0, rest @ ..] = bytes {
        bytes = rest;
    }
    bytes
}
