//! The subcommands, one in each module.

pub mod check;
pub mod connect;
pub mod gate;
pub mod init;
pub mod keys;
pub mod link;
pub mod login;
pub mod logout;
pub mod stage;
pub mod status;
pub mod whoami;
