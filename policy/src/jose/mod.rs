//! JSON Web Signatures (RFC 7515) and JSON Web Keys (RFC 7517), for the JWTs that Doorward issues
//! and for those of identity providers.
//!
//! Doorward's own JWTs are ES256 only: [`SigningKey`] and [`PublicKey`] can hold no other kind of
//! key, and their verification never reads `alg` from a token. The `id-token` feature adds the
//! algorithms that identity providers use. They are reachable only through a provider's key set.

mod es256;
mod jwk;
mod jws;
#[cfg(feature = "id-token")]
mod key_set;

pub use es256::{PublicKey, SigningKey};
pub(crate) use jws::{Jws, JwsError};
#[cfg(feature = "id-token")]
pub(crate) use key_set::{Algorithm, get_string, verify_with_key_set};
