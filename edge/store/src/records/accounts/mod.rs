//! Users, their browser sessions, and suspensions.

pub mod email_index;
pub mod sessions;
pub mod suspension;
pub mod users;
