//! The grant types of the token endpoint. Each file has a `GRANT_TYPE`, and a function that turns
//! that grant's parameters into a token response.

pub mod authorization_code;
pub mod claim;
pub mod device;
pub mod jwt_bearer;
