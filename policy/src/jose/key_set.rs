//! Verifies a signature with an identity provider's JWK Set (RFC 7517 section 5), in the algorithms
//! of RFC 7518 section 3, RFC 8037 and RFC 9864.

use super::jwk::{Jwk, decode_member, trim_leading_zeros};
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::RangeInclusive;
use p256::ecdsa::signature::Verifier;
use rsa::BoxedUint;
use serde_json::Value;
use sha2::{Sha256, Sha384, Sha512};

/// RFC 7518 section 3.3 sets the minimum. The maximum bounds the cost of a verification.
const RSA_BITS: RangeInclusive<usize> = 2048..=8192;
/// The maximum number of keys that are tried for one token, which matters if it has no `kid`.
const MAX_CANDIDATES: usize = 8;
/// The first byte of an uncompressed point (SEC 1 section 2.3.3).
const UNCOMPRESSED_POINT_TAG: u8 = 4;

/// The asymmetric JWS algorithms. `none` and the HMAC algorithms are deliberately absent.
const ALGORITHMS: [Algorithm; 10] = [
    Algorithm { names: &["RS256"], key_type: "RSA", scheme: Scheme::Rsa(RsaScheme::Rs256) },
    Algorithm { names: &["RS384"], key_type: "RSA", scheme: Scheme::Rsa(RsaScheme::Rs384) },
    Algorithm { names: &["RS512"], key_type: "RSA", scheme: Scheme::Rsa(RsaScheme::Rs512) },
    Algorithm { names: &["PS256"], key_type: "RSA", scheme: Scheme::Rsa(RsaScheme::Ps256) },
    Algorithm { names: &["PS384"], key_type: "RSA", scheme: Scheme::Rsa(RsaScheme::Ps384) },
    Algorithm { names: &["PS512"], key_type: "RSA", scheme: Scheme::Rsa(RsaScheme::Ps512) },
    Algorithm { names: &["ES256"], key_type: "EC", scheme: Scheme::Es256 },
    Algorithm { names: &["ES384"], key_type: "EC", scheme: Scheme::Es384 },
    Algorithm { names: &["ES512"], key_type: "EC", scheme: Scheme::Es512 },
    Algorithm { names: &["EdDSA", "Ed25519"], key_type: "OKP", scheme: Scheme::Ed25519 },
];

/// A supported JWS algorithm.
#[derive(Clone, Copy)]
pub(crate) struct Algorithm {
    /// The equivalent values of `alg`.
    names: &'static [&'static str],
    /// The `kty` of its keys.
    key_type: &'static str,
    scheme: Scheme,
}

#[derive(Clone, Copy)]
enum Scheme {
    Rsa(RsaScheme),
    Es256,
    Es384,
    Es512,
    Ed25519,
}

/// The padding and hash function of an RSA signature.
#[derive(Clone, Copy)]
enum RsaScheme {
    Rs256,
    Rs384,
    Rs512,
    Ps256,
    Ps384,
    Ps512,
}

/// A public key, bound to the one algorithm that it verifies.
enum VerifyingKey {
    Rsa(rsa::PublicKey, RsaScheme),
    P256(p256::ecdsa::VerifyingKey),
    P384(p384::ecdsa::VerifyingKey),
    P521(p521::ecdsa::VerifyingKey),
    Ed25519(ed25519_dalek::VerifyingKey),
}

impl Algorithm {
    /// Parses the `alg` of a JWS header. Returns `None` if it is not supported.
    pub fn from_name(name: &str) -> Option<Self> {
        ALGORITHMS.into_iter().find(|algorithm| algorithm.names.contains(&name))
    }
}

/// Returns whether a key of `key_set` made `signature` over `message`. With a `key_id`, only keys
/// with that `kid` are tried. Malformed keys and unknown key types are skipped.
pub(crate) fn verify_with_key_set(
    key_set: &Value,
    algorithm: Algorithm,
    key_id: Option<&str>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let keys = key_set.get("keys").and_then(Value::as_array).into_iter().flatten();
    keys.filter(|json| key_id.is_none() || get_string(json, "kid") == key_id)
        .filter_map(|json| VerifyingKey::from_json(json, algorithm))
        .take(MAX_CANDIDATES)
        .any(|key| key.verify_signature(message, signature))
}

/// Returns the member `name` of `object` if it is a string.
pub(crate) fn get_string<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

impl Jwk {
    /// Reads a provider's key. It ignores unknown members (RFC 7517 section 4), and treats a member
    /// that is not a string as absent.
    fn from_json(json: &Value) -> Self {
        let get_member = |name| get_string(json, name).map(String::from);
        let [key_type, curve, x, y] =
            ["kty", "crv", "x", "y"].map(|name| get_member(name).unwrap_or_default());
        let [algorithm, usage, key_id] = ["alg", "use", "kid"].map(get_member);
        Self { key_type, curve, x, y, algorithm, usage, key_id }
    }

    /// Returns the SEC 1 encoding of a point of `curve`, whose coordinates have `N` bytes.
    fn encode_point<const N: usize>(&self, curve: &str) -> Option<Vec<u8>> {
        let coordinates = self.decode_coordinates::<N>().filter(|_| self.curve == curve)?;
        Some([&[UNCOMPRESSED_POINT_TAG], coordinates.as_flattened()].concat())
    }
}

impl VerifyingKey {
    /// Returns the JWK `json` as a key for `algorithm`, if it is one.
    fn from_json(json: &Value, algorithm: Algorithm) -> Option<Self> {
        let jwk = Jwk::from_json(json);
        if !jwk.can_verify(algorithm.key_type, algorithm.names) {
            return None;
        }
        match algorithm.scheme {
            Scheme::Rsa(scheme) => {
                let (modulus, exponent) = (decode_integer(json, "n")?, decode_integer(json, "e")?);
                let key = rsa::PublicKey::new_with_size_limits(modulus, exponent, RSA_BITS);
                Some(Self::Rsa(key.ok()?, scheme))
            }
            Scheme::Es256 => jwk.decode_p256_key().map(Self::P256),
            Scheme::Es384 => {
                let point = jwk.encode_point::<48>("P-384")?;
                p384::ecdsa::VerifyingKey::from_sec1_bytes(&point).ok().map(Self::P384)
            }
            Scheme::Es512 => {
                let point = jwk.encode_point::<66>("P-521")?;
                p521::ecdsa::VerifyingKey::from_sec1_bytes(&point).ok().map(Self::P521)
            }
            Scheme::Ed25519 => {
                let bytes = decode_member(&jwk.x).filter(|_| jwk.curve == "Ed25519")?;
                bytes.as_slice().try_into().ok().map(Self::Ed25519)
            }
        }
    }

    /// Returns whether `signature`, in its JWS encoding, is this key's signature of `message`.
    fn verify_signature(&self, message: &[u8], signature: &[u8]) -> bool {
        match self {
            Self::Rsa(key, scheme) => match scheme {
                RsaScheme::Rs256 => key.pkcs1v15_verify::<Sha256>(message, signature),
                RsaScheme::Rs384 => key.pkcs1v15_verify::<Sha384>(message, signature),
                RsaScheme::Rs512 => key.pkcs1v15_verify::<Sha512>(message, signature),
                RsaScheme::Ps256 => key.pss_verify::<Sha256>(message, signature),
                RsaScheme::Ps384 => key.pss_verify::<Sha384>(message, signature),
                RsaScheme::Ps512 => key.pss_verify::<Sha512>(message, signature),
            }
            .is_ok(),
            Self::P256(key) => p256::ecdsa::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify(message, &signature).is_ok()),
            Self::P384(key) => p384::ecdsa::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify(message, &signature).is_ok()),
            Self::P521(key) => p521::ecdsa::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify(message, &signature).is_ok()),
            Self::Ed25519(key) => ed25519_dalek::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify_strict(message, &signature).is_ok()),
        }
    }
}

/// Decodes the member `name` of an RSA key as a non-zero integer.
fn decode_integer(json: &Value, name: &str) -> Option<BoxedUint> {
    let bytes = decode_member(get_string(json, name)?)?;
    let digits = trim_leading_zeros(&bytes);
    (!digits.is_empty()).then(|| BoxedUint::from_be_slice_vartime(digits))
}
