//! Authenticates and authorizes callers: agents by bearer token, and users by browser session.

pub mod bearer;
pub mod cookies;
pub mod csrf;
pub mod pipeline;
pub mod session;
pub mod throttle;
