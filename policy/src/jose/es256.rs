//! ES256 (RFC 7518 section 3.4): the keys with which Doorward signs and verifies its own JWTs.

use super::jwk::Jwk;
use super::jws::{Jws, JwsError, encode_base64url};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use p256::AffinePoint;
use p256::ecdsa::signature::{Signer, Verifier};
use p256::ecdsa::{self, Signature};
use p256::elliptic_curve::point::AffineCoordinates;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A P-256 private key. `Debug` does not print it.
pub struct SigningKey {
    secret: ecdsa::SigningKey,
    public_key: PublicKey,
}

/// A P-256 public key. It serializes as a JWK whose `kid` is its thumbprint (RFC 7638), and
/// deserializes only from such a JWK, in which `alg`, `use` and `kid` are optional.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Jwk")]
pub struct PublicKey {
    key: ecdsa::VerifyingKey,
    x: String,
    y: String,
    key_id: String,
}

impl SigningKey {
    /// Creates a key from a big-endian `scalar`. Returns `None` for zero and for values not below
    /// the curve's order, which are about one in 2^32 random inputs.
    pub fn from_bytes(scalar: &[u8; 32]) -> Option<Self> {
        let secret = ecdsa::SigningKey::from_slice(scalar).ok()?;
        Some(Self { public_key: PublicKey::new(*secret.verifying_key())?, secret })
    }

    /// Returns the key to publish in the JWK Set.
    pub fn public_key(&self) -> &PublicKey {
        &self.public_key
    }

    /// Returns a compact JWS of `payload` whose `typ` is `token_type`. The signature is
    /// deterministic (RFC 6979), so it needs no entropy.
    pub(crate) fn sign_jws(&self, token_type: &str, payload: &[u8]) -> String {
        let header = self.public_key.encode_header(token_type);
        let signing_input = format!("{header}.{}", encode_base64url(payload));
        let signature: Signature = self.secret.sign(signing_input.as_bytes());
        format!("{signing_input}.{}", encode_base64url(&signature.normalize_s().to_bytes()))
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey").finish_non_exhaustive()
    }
}

impl PublicKey {
    fn new(key: ecdsa::VerifyingKey) -> Option<Self> {
        let point = key.to_sec1_point(false);
        let (x, y) = (encode_base64url(point.x()?), encode_base64url(point.y()?));
        let members = format!(r#"{{"crv":"P-256","kty":"EC","x":"{x}","y":"{y}"}}"#);
        Some(Self { key, x, y, key_id: encode_base64url(&Sha256::digest(members)) })
    }

    fn encode_header(&self, token_type: &str) -> String {
        let header = format!(r#"{{"alg":"ES256","typ":"{token_type}","kid":"{}"}}"#, self.key_id);
        encode_base64url(header.as_bytes())
    }
}

impl Jws<'_> {
    /// Returns the payload if this JWS is, byte for byte, what [`SigningKey::sign_jws`] returns for
    /// `token_type` and one of `keys`.
    pub(crate) fn verify_own<'k>(
        &self,
        token_type: &str,
        keys: impl IntoIterator<Item = &'k PublicKey>,
    ) -> Result<Vec<u8>, JwsError> {
        // The encoded header is compared as a whole, so a token cannot select its algorithm or
        // type.
        let signer = keys.into_iter().find(|key| key.encode_header(token_type) == self.header);
        let signer = signer.ok_or(JwsError::InvalidSignature)?;
        let signature =
            Signature::from_slice(&self.decode_signature()?).map_err(|_| JwsError::Malformed)?;
        // ECDSA also accepts (r, -s), which anyone can compute from (r, s).
        if signature.normalize_s() != signature
            || signer.key.verify(self.signing_input.as_bytes(), &signature).is_err()
        {
            return Err(JwsError::InvalidSignature);
        }
        self.decode_payload()
    }
}

impl Jwk {
    /// Returns the key if it is a point of P-256. Unlike SEC 1 parsing, this links no code for
    /// compressed points into the WASM module.
    pub(super) fn decode_p256_key(&self) -> Option<ecdsa::VerifyingKey> {
        let [x, y] = self.decode_coordinates::<32>().filter(|_| self.curve == "P-256")?;
        let point = AffinePoint::from_coordinates(&x.into(), &y.into()).into_option()?;
        ecdsa::VerifyingKey::from_affine(point).ok()
    }
}

impl Serialize for PublicKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([
            ("kty", "EC"),
            ("crv", "P-256"),
            ("alg", "ES256"),
            ("use", "sig"),
            ("kid", &self.key_id),
            ("x", &self.x),
            ("y", &self.y),
        ])
    }
}

impl TryFrom<Jwk> for PublicKey {
    type Error = &'static str;

    fn try_from(jwk: Jwk) -> Result<Self, Self::Error> {
        if !jwk.can_verify("EC", &["ES256"]) {
            return Err("the key is not one for ES256 signatures");
        }
        // Doorward publishes these keys itself, so only the canonical encoding is accepted.
        let key = jwk
            .decode_p256_key()
            .and_then(Self::new)
            .filter(|key| key.x == jwk.x && key.y == jwk.y)
            .ok_or("crv, x and y are not a point of P-256")?;
        let is_thumbprint = jwk.key_id.is_none_or(|key_id| key_id == key.key_id);
        is_thumbprint.then_some(key).ok_or("kid is not the key's thumbprint")
    }
}
