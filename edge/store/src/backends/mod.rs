//! The implementations of [`crate::RowStore`].

pub mod memory;
pub mod row_cache;
pub mod sql;
