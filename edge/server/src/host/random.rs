//! Random bytes and ids.

use super::Host;
use doorward_policy::id::MembershipId;
use doorward_store::InternalError;
use std::rc::Rc;

/// The host's cryptographically secure random number generator.
pub struct Random(pub Rc<dyn Host>);

impl Random {
    /// Returns `N` random bytes.
    pub fn generate_bytes<const N: usize>(&self) -> Result<[u8; N], InternalError> {
        let mut bytes = [0; N];
        self.0.fill_random(&mut bytes)?;
        Ok(bytes)
    }

    /// Returns `prefix`, followed by 96 random bits in hexadecimal.
    pub fn generate_id(&self, prefix: &str) -> Result<String, InternalError> {
        Ok(format!("{prefix}{}", hex::encode(self.generate_bytes::<12>()?)))
    }

    /// Returns the id for a new membership.
    pub fn generate_membership_id(&self) -> Result<MembershipId, InternalError> {
        self.generate_id("mem_").map(MembershipId::new)
    }
}
