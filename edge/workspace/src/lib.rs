//! A project's workspace: versioned assets, the change requests that propose edits to them, and the
//! releases that merges create.
//!
//! The crate performs no I/O. Each [`WorkspaceRequest`] runs in one transaction of a
//! [`WorkspaceStore`], and a rejected request writes nothing. [`stage`] turns operations into
//! drafts, and only [`decide`] applies them.

#![warn(missing_docs)]

pub mod asset;
mod asset_type;
pub mod change;
pub mod conflict;
pub mod decide;
pub mod diff;
pub mod draft;
mod error;
pub mod limits;
pub mod operation;
mod paging;
pub mod search;
pub mod stage;
mod store;
pub mod transfer;

pub use asset_type::{AssetTypes, Content};
pub use error::{WorkspaceError, WorkspaceErrorKind};
pub use store::{WorkspaceRecord, WorkspaceRequest, WorkspaceStore};
