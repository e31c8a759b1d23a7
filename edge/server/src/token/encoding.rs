//! The text of every token: a prefix, a partition key, and base64url of 128 random bits and a MAC.

use crate::keys::{KeyRing, MAC_LENGTH, MacHalf, MacPurpose};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use doorward_policy::id::OrganizationId;

/// The number of random bytes in a token.
pub const RANDOM_LENGTH: usize = 16;
/// The number of characters that encode the random bytes and the MAC.
const SUFFIX_LENGTH: usize = 43;
const MAX_TOKEN_LENGTH: usize = 200;

/// The parts of a token whose MAC is valid.
pub struct DecodedToken<'a> {
    /// The whole token, without surrounding whitespace.
    pub text: &'a str,
    pub partition_key: &'a str,
    pub random_bytes: [u8; RANDOM_LENGTH],
    pub mac_half: MacHalf,
}

/// Returns the text of a token, authenticated with the primary key.
pub fn encode_token(
    keys: &KeyRing,
    prefix: &str,
    partition_key: &str,
    random_bytes: &[u8; RANDOM_LENGTH],
    mac_half: MacHalf,
) -> String {
    let head = format!("{prefix}{partition_key}");
    let mac = keys.compute_mac_half(MacPurpose::Token, &[head.as_bytes(), random_bytes], mac_half);
    head + &URL_SAFE_NO_PAD.encode([random_bytes.as_slice(), &mac].concat())
}

/// Returns `None` unless `text` starts with `prefix` and has a valid MAC.
pub fn decode_token<'a>(keys: &KeyRing, prefix: &str, text: &'a str) -> Option<DecodedToken<'a>> {
    let text = Some(text.trim()).filter(|text| text.len() <= MAX_TOKEN_LENGTH)?;
    let (head, suffix) = text.split_at_checked(text.len().checked_sub(SUFFIX_LENGTH)?)?;
    let partition_key = head.strip_prefix(prefix)?;
    let mut bytes = [0; RANDOM_LENGTH + MAC_LENGTH];
    URL_SAFE_NO_PAD.decode_slice(suffix, &mut bytes).ok()?;
    let (random_bytes, mac) = bytes.split_first_chunk()?;
    let mac_half = keys.find_mac_half(MacPurpose::Token, &[head.as_bytes(), random_bytes], mac)?;
    Some(DecodedToken { text, partition_key, random_bytes: *random_bytes, mac_half })
}

/// Returns the partition key of a token that belongs to `organization`.
pub fn to_partition_key(organization: &OrganizationId) -> &str {
    organization.as_str().trim_start_matches(OrganizationId::PREFIX)
}

/// The inverse of [`to_partition_key`].
pub fn to_organization_id(partition_key: &str) -> OrganizationId {
    OrganizationId::new([OrganizationId::PREFIX, partition_key].concat())
}
