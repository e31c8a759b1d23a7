//! No modified assertion verifies, and a signed one has the claims that `serde_json` parses from
//! it.
//!
//! An input that starts with `{` is a payload to sign. Any other input is an edit script.

use crate::memory_host::NOW;
use crate::{Target, edit_script};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use doorward_policy::assertion::{self, AssertionClaims};
use doorward_policy::id::AuthorizationId;
use doorward_policy::jose::{PublicKey, SigningKey};
use doorward_policy::time::duration_from_days;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{self, Signature};
use std::sync::LazyLock;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        "*",
        r#"{"iss":"us","aud":"us","sub":"a","jti":"b","iat":0,"exp":1800000001}"#,
    ],
    rejected_seeds: &[
        "*=",
        "*.",
        "|^*",
        "||||||||||||||||^*",
        "||||||||||||||||||||||||||||^*",
        r#"{"iss":"us","aud":"us","sub":"a","jti":"b","iat":0,"exp":1800000000}"#,
        r#"{"iss":"us","aud":"them","sub":"a","jti":"b","iat":0,"exp":1800000001}"#,
        r#"{"iss":"us","aud":"us","sub":"a","jti":"b","iat":0,"exp":1,"exp":1800000001}"#,
    ],
};

const SCALAR: [u8; 32] = [7; 32];
static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&SCALAR).unwrap());
static VALID_ASSERTION: LazyLock<String> = LazyLock::new(|| {
    KEY.sign_assertion(&AssertionClaims::new(
        "us",
        AuthorizationId::new("a"),
        "b".into(),
        NOW + duration_from_days(1),
        NOW,
    ))
});

/// Returns the encoded ES256 signature of `message` under the key that the targets share.
pub fn sign_message(message: &str) -> String {
    static SIGNER: LazyLock<ecdsa::SigningKey> =
        LazyLock::new(|| ecdsa::SigningKey::from_slice(&SCALAR).unwrap());
    let signature: Signature = SIGNER.sign(message.as_bytes());
    URL_SAFE_NO_PAD.encode(signature.normalize_s().to_bytes())
}

/// Returns the key that verifies the signatures of `sign_message`.
pub fn get_public_key() -> &'static PublicKey {
    KEY.public_key()
}

fn run(input: &[u8]) -> bool {
    let verify = |text: &str| assertion::verify_assertion(text, [get_public_key()], "us", NOW).ok();
    if !input.starts_with(b"{") {
        let edited = edit_script::apply_edits(input, &VALID_ASSERTION);
        let verified = verify(&String::from_utf8_lossy(&edited)).is_some();
        assert_eq!(verified, edited == VALID_ASSERTION.as_bytes());
        return verified;
    }
    let header = VALID_ASSERTION.split('.').next().unwrap();
    let message = format!("{header}.{}", URL_SAFE_NO_PAD.encode(input));
    let Some(claims) = verify(&format!("{message}.{}", sign_message(&message))) else {
        return false;
    };
    assert_eq!(claims, serde_json::from_slice::<AssertionClaims>(input).unwrap());
    assert!(claims.iss == "us" && claims.aud == "us" && claims.exp > NOW.as_seconds());
    true
}
