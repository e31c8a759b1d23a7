//! Budgets, rate limit counters and usage history.

pub mod budgets;
pub mod counters;
pub mod usage;
