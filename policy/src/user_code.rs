//! The short code that a user enters on the verification page (RFC 8628 section 6.1).

use crate::budget::Rate;
use crate::pending_authorization;
use alloc::string::String;
use core::fmt;

/// The alphabet has no vowels, so codes form no words, and no digits, which resemble letters.
const ALPHABET: &[u8; 20] = b"BCDFGHJKLMNPQRSTVWXZ";
const LENGTH: usize = 8;

/// The limit on incorrect codes that one user enters (RFC 8628 section 5.1).
pub const ATTEMPTS_PER_USER: Rate = Rate { limit: 10, window: pending_authorization::LIFETIME };
/// The limit on incorrect codes from one network address. It lets 300 users behind one address each
/// enter three incorrect codes and then the correct one. `docs/limits.md` derives the probability
/// of a successful guess from these rates.
pub const ATTEMPTS_PER_ADDRESS: Rate =
    Rate { limit: 1200, window: pending_authorization::LIFETIME };

/// Eight letters. The first identifies the shard that stores the pending authorization, and the
/// rest are random. `Debug` does not print them.
#[derive(Clone, PartialEq, Eq)]
pub struct UserCode([u8; LENGTH]);

/// The input is not a valid [`UserCode`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a code is eight letters with no vowels or digits, like BCDF-GHJK")]
pub struct UserCodeError;

impl UserCode {
    /// Generates a code from `entropy`. `shard` must be below 20 for [`Self::get_shard`] to return
    /// it.
    pub fn generate(shard: u8, entropy: [u8; 16]) -> Self {
        let base = ALPHABET.len() as u128;
        let mut digits = (u128::from_le_bytes(entropy) / base / base) * base + u128::from(shard);
        Self([(); LENGTH].map(|()| {
            let digit = (digits % base) as u8;
            digits /= base;
            digit
        }))
    }

    /// Parses `input`, ignoring case and any spaces or punctuation that were pasted with the code.
    pub fn parse(input: &str) -> Result<Self, UserCodeError> {
        let mut letters = input.chars().filter(|c| c.is_alphanumeric());
        let mut digits = [0; LENGTH];
        for digit in &mut digits {
            let letter = letters.next().ok_or(UserCodeError)?.to_ascii_uppercase();
            let index = ALPHABET.iter().position(|candidate| char::from(*candidate) == letter);
            *digit = index.ok_or(UserCodeError)? as u8;
        }
        letters.next().map_or(Ok(Self(digits)), |_| Err(UserCodeError))
    }

    /// Returns the shard that the first letter encodes.
    pub fn get_shard(&self) -> u8 {
        self.0[0]
    }

    /// Returns the code in its display format, `BCDF-GHJK`.
    pub fn expose_secret(&self) -> String {
        let letters = self.0.iter().filter_map(|digit| ALPHABET.get(usize::from(*digit)));
        let mut text: String = letters.copied().map(char::from).collect();
        text.insert(LENGTH / 2, '-');
        text
    }
}

impl fmt::Debug for UserCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("UserCode").finish_non_exhaustive()
    }
}
