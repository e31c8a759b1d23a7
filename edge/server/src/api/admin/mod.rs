//! The administration API for scripts. It can list and revoke access, but never grant it.

pub mod keys;
pub mod suspensions;
