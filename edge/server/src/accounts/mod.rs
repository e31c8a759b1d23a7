//! The handling of users and organizations that sign-in, consent, the console and the API share.

pub mod onboarding;
pub mod summary;
