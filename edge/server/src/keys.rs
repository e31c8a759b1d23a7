//! The keys that derive from `DOORWARD_SECRET`. Its first entry signs and encrypts, and all entries
//! verify and decrypt.

use crate::InternalError;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, Payload};
use ctutils::CtEq;
use doorward_policy::jose::SigningKey;
use hkdf::Hkdf;
use hmac::digest::consts::U16;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use std::cell::OnceCell;
use std::iter;

const MIN_SECRET_LENGTH: usize = 32;
const MAX_SECRETS: usize = 8;
/// The length of a truncated HMAC-SHA-256, in bytes.
pub const MAC_LENGTH: usize = 16;
const NONCE_LENGTH: usize = 24;

type MacBytes = [u8; MAC_LENGTH];

/// What a MAC authenticates. Each purpose has its own key.
#[derive(Clone, Copy)]
pub enum MacPurpose {
    /// That this deployment issued a token.
    Token,
    /// A user code, which has too little entropy to store under an unkeyed hash.
    UserCode,
    /// That a form was rendered for a browser session.
    Csrf,
    /// That an upstream's session belongs to a credential.
    McpSession,
}

/// One half of an HMAC-SHA-256 output. Neither half can be computed from the other without the key,
/// so a token can use the choice as a version bit that costs no byte and no second HMAC.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MacHalf {
    /// The first 16 bytes, which is the conventional truncation.
    Left,
    /// The last 16 bytes.
    Right,
}

/// The keys of every entry of `DOORWARD_SECRET`.
pub struct KeyRing {
    primary: DerivedKeys,
    secondary: Vec<DerivedKeys>,
}

/// The keys of one entry. Their HKDF labels are part of the stored format.
struct DerivedKeys {
    root: Hkdf<Sha256>,
    token: Hmac<Sha256>,
    user_code: Hmac<Sha256>,
    csrf: Hmac<Sha256>,
    mcp_session: Hmac<Sha256>,
    cipher: XChaCha20Poly1305,
    /// Derived on first use, because it costs a curve multiplication that most instances never
    /// need.
    signing: OnceCell<Option<SigningKey>>,
}

/// The reason why `DOORWARD_SECRET` is unusable. A message follows the setting's name.
#[derive(Debug, thiserror::Error)]
pub enum InvalidSecretError {
    /// The setting is empty.
    #[error("is not set; set it to the output of `openssl rand -hex 32`")]
    Missing,
    /// An entry is too short, or there are too many entries.
    #[error(
        "must be up to {MAX_SECRETS} entries of at least {MIN_SECRET_LENGTH} characters, with commas \
         between; make one with `openssl rand -hex 32`"
    )]
    Weak,
}

impl KeyRing {
    /// Derives the keys of each entry in `secret`. Commas or line breaks separate the entries.
    pub fn from_secret(secret: &str) -> Result<Self, InvalidSecretError> {
        let entries = secret.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty());
        let mut derived_keys =
            entries.map(|entry| DerivedKeys::from_secret(entry).ok_or(InvalidSecretError::Weak));
        let primary = derived_keys.next().ok_or(InvalidSecretError::Missing)??;
        let secondary = derived_keys.collect::<Result<Vec<_>, _>>()?;
        if secondary.len() >= MAX_SECRETS {
            Err(InvalidSecretError::Weak)
        } else {
            Ok(Self { primary, secondary })
        }
    }

    /// Returns the MAC of `parts` under the primary key.
    pub fn compute_mac(&self, purpose: MacPurpose, parts: &[&[u8]]) -> Vec<u8> {
        self.compute_mac_half(purpose, parts, MacHalf::Left).into()
    }

    /// Returns one half of the HMAC of `parts` under the primary key.
    pub fn compute_mac_half(
        &self,
        purpose: MacPurpose,
        parts: &[&[u8]],
        half: MacHalf,
    ) -> MacBytes {
        let (left, right) = self.primary.compute_halves(purpose, parts);
        if half == MacHalf::Left { left } else { right }
    }

    /// Returns the MAC of `parts` under each entry, to find a record that any of them may have
    /// written.
    pub fn compute_all_macs(&self, purpose: MacPurpose, parts: &[&[u8]]) -> Vec<Vec<u8>> {
        self.list_derived_keys().map(|keys| keys.compute_halves(purpose, parts).0.into()).collect()
    }

    /// Returns whether `mac` is the MAC of `parts` under any entry. It compares in constant time.
    pub fn verify_mac(&self, purpose: MacPurpose, parts: &[&[u8]], mac: &[u8]) -> bool {
        self.find_mac_half(purpose, parts, mac) == Some(MacHalf::Left)
    }

    /// Returns the half of the HMAC of `parts` that equals `mac`, under any entry. It compares in
    /// constant time.
    pub fn find_mac_half(
        &self,
        purpose: MacPurpose,
        parts: &[&[u8]],
        mac: &[u8],
    ) -> Option<MacHalf> {
        self.list_derived_keys().find_map(|keys| {
            let (left, right) = keys.compute_halves(purpose, parts);
            let mut halves = [(MacHalf::Left, left), (MacHalf::Right, right)].into_iter();
            halves.find_map(|(half, bytes)| bytes.as_slice().ct_eq(mac).to_bool().then_some(half))
        })
    }

    /// Encrypts `secret` so that it decrypts only with the same `associated_data`. `nonce` must be
    /// random.
    pub fn encrypt_secret(
        &self,
        secret: &str,
        associated_data: &str,
        nonce: [u8; NONCE_LENGTH],
    ) -> Result<String, InternalError> {
        let payload = Payload { msg: secret.as_bytes(), aad: associated_data.as_bytes() };
        let ciphertext =
            self.primary.cipher.encrypt(&nonce.into(), payload).map_err(InternalError::new)?;
        Ok(URL_SAFE_NO_PAD.encode([nonce.as_slice(), &ciphertext].concat()))
    }

    /// Returns `None` if no entry decrypts `ciphertext` with `associated_data`.
    pub fn decrypt_secret(&self, ciphertext: &str, associated_data: &str) -> Option<String> {
        let bytes = URL_SAFE_NO_PAD.decode(ciphertext).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_LENGTH>()?;
        let decrypt = |keys: &DerivedKeys| {
            keys.cipher.decrypt(nonce.into(), Payload { msg, aad: associated_data.as_bytes() }).ok()
        };
        String::from_utf8(self.list_derived_keys().find_map(decrypt)?).ok()
    }

    /// Returns the key that signs new assertions.
    pub fn get_signing_key(&self) -> Result<&SigningKey, InternalError> {
        self.primary
            .get_signing_key()
            .ok_or_else(|| InternalError::new("cannot derive a signing key from DOORWARD_SECRET"))
    }

    /// Returns the signing key of each entry, primary first.
    pub fn list_signing_keys(&self) -> impl Iterator<Item = &SigningKey> {
        self.list_derived_keys().filter_map(DerivedKeys::get_signing_key)
    }

    fn list_derived_keys(&self) -> impl Iterator<Item = &DerivedKeys> {
        iter::once(&self.primary).chain(&self.secondary)
    }
}

impl DerivedKeys {
    fn from_secret(secret: &str) -> Option<Self> {
        if secret.len() < MIN_SECRET_LENGTH {
            return None;
        }
        let root = Hkdf::<Sha256>::new(Some(b"doorward"), secret.as_bytes());
        let derive_hmac = |label| Hmac::new_from_slice(&expand_key(&root, label)?).ok();
        Some(Self {
            token: derive_hmac("token")?,
            user_code: derive_hmac("user code")?,
            csrf: derive_hmac("form")?,
            mcp_session: derive_hmac("session")?,
            cipher: XChaCha20Poly1305::new(&expand_key(&root, "sealing")?.into()),
            signing: OnceCell::new(),
            root,
        })
    }

    fn compute_halves(&self, purpose: MacPurpose, parts: &[&[u8]]) -> (MacBytes, MacBytes) {
        let mut mac = match purpose {
            MacPurpose::Token => self.token.clone(),
            MacPurpose::UserCode => self.user_code.clone(),
            MacPurpose::Csrf => self.csrf.clone(),
            MacPurpose::McpSession => self.mcp_session.clone(),
        };
        for part in parts {
            // The length prefix makes the encoding of `parts` unambiguous.
            mac.update(&(part.len() as u32).to_be_bytes());
            mac.update(part);
        }
        let (left, right) = mac.finalize().into_bytes().split::<U16>();
        (left.into(), right.into())
    }

    fn get_signing_key(&self) -> Option<&SigningKey> {
        // This is rejection sampling, as in FIPS 186-5 appendix A.2.2.
        let derive_candidate =
            |round| SigningKey::from_bytes(&expand_key(&self.root, &format!("signing {round}"))?);
        self.signing.get_or_init(|| (0..8).find_map(derive_candidate)).as_ref()
    }
}

fn expand_key(root: &Hkdf<Sha256>, label: &str) -> Option<[u8; 32]> {
    let mut key = [0; 32];
    root.expand(label.as_bytes(), &mut key).ok().map(|()| key)
}
