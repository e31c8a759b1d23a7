//! The layout, stylesheets and return-path handling that all HTML pages share.

pub mod origin;
pub mod page;
pub mod return_to;
