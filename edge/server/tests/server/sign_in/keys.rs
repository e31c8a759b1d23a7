//! The signing keys of the mock providers.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, Pkcs1v15Sign, PrivateKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

// The primes are fixed, because generating them would take longer than all the tests.
const PRIMES: [&str; 2] = [
    "_45gacX92-pRtsDbEjHWAUbcaq7E0Us50Hoi0P0AGurvKB_Onp8WMmnWa0G7VY0GIT8y8aSekWNG59Ix-uhwVZi3BhQGIBgPoI1PdwR8bFxz9UYkCmL4bWYEZqP-PSBzsWcYfuRg9AyBOybuHGiwxqJoaFbwKvdaWcuwsUSuTgs",
    "y9UyL2OfKumCxJtXW-GG8tcSAwLjZR2JorCbkeQU2OzHNVwyC-GRRDT_hH6BfbFXNrHjxxWd65IBhUcjK_ZxN_FGPdG7rd-WhhVjNFHTPs0sBNgZpbTTsAqzRimlTaIVLWN796DKkcx-g30Xoq19O23zJ2bcyoYkb2PaAd2-HqU",
];
const WEAK_PRIMES: [&str; 2] = [
    "_s7Zf4zCw72NYXLcq7E94859IrlfxSFBKJDHTiiIJSj7A_ZPy4ikI074d8njGDYtoK-Bd-lOMQQ6-_jbU9bHhQ",
    "4fIMkKeqJLb9m3M0A_XoLnP8wuqc8TgpRWbIv1H8wrEIiGiNyVpBccnlC2unPd9rYqUU_dXcN0XT7Xn8DJ84HQ",
];

/// A deterministic private key that signs ID tokens.
pub enum TestSigningKey {
    Rsa(Box<PrivateKey>),
    P256(SigningKey),
    P521(p521::ecdsa::SigningKey),
}

pub fn encode_base64url(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

impl TestSigningKey {
    pub fn p256(seed: u8) -> Self {
        Self::P256(SigningKey::from_slice(&[seed; 32]).unwrap())
    }

    pub fn p521(seed: u8) -> Self {
        let mut scalar = [seed; 66];
        scalar[0] = 0;
        Self::P521(p521::ecdsa::SigningKey::from_slice(&scalar).unwrap())
    }

    pub fn rsa_2048() -> Self {
        Self::from_rsa_primes(PRIMES)
    }

    pub fn rsa_1024() -> Self {
        Self::from_rsa_primes(WEAK_PRIMES)
    }

    fn from_rsa_primes(primes: [&str; 2]) -> Self {
        let [p, q] = primes
            .map(|prime| BoxedUint::from_be_slice_vartime(&URL_SAFE_NO_PAD.decode(prime).unwrap()));
        Self::Rsa(Box::new(PrivateKey::from_p_q(p, q, 65537u32.into()).unwrap()))
    }

    /// Returns the public key as a JWK.
    pub fn to_jwk(&self) -> Value {
        match self {
            Self::Rsa(key) => {
                json!({ "kty": "RSA", "kid": "rsa", "n": encode_base64url(key.n().to_be_bytes()), "e": "AQAB" })
            }
            Self::P256(key) => {
                let point = key.verifying_key().to_sec1_point(false);
                let (x, y) =
                    (encode_base64url(point.x().unwrap()), encode_base64url(point.y().unwrap()));
                json!({ "kty": "EC", "crv": "P-256", "kid": format!("{x:.6}"), "x": x, "y": y })
            }
            Self::P521(key) => {
                let point = key.verifying_key().to_sec1_point(false);
                let (x, y) =
                    (encode_base64url(point.x().unwrap()), encode_base64url(point.y().unwrap()));
                json!({ "kty": "EC", "crv": "P-521", "kid": "p521", "x": x, "y": y })
            }
        }
    }

    pub fn build_jws_header(&self) -> Value {
        let alg = match self {
            Self::Rsa(_) => "RS256",
            Self::P256(_) => "ES256",
            Self::P521(_) => "ES512",
        };
        json!({ "alg": alg, "kid": self.to_jwk()["kid"] })
    }

    /// Returns the signature of `message` in its JWS encoding.
    pub fn sign_message(&self, message: &str) -> Vec<u8> {
        match self {
            Self::Rsa(key) => {
                key.sign(Pkcs1v15Sign::new::<Sha256>(), &Sha256::digest(message)).unwrap()
            }
            Self::P256(key) => {
                Signer::<Signature>::sign(key, message.as_bytes()).to_bytes().to_vec()
            }
            Self::P521(key) => {
                Signer::<p521::ecdsa::Signature>::sign(key, message.as_bytes()).to_bytes().to_vec()
            }
        }
    }
}
