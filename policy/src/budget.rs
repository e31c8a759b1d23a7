//! Fixed-window rate limits: a project's budgets, and the limits on anonymous callers.

use crate::config::Limits;
use crate::time::Timestamp;
use core::time::Duration;
use serde::{Deserialize, Serialize};

/// The window of every per-minute limit.
pub const MINUTE: Duration = Duration::from_mins(1);

/// The project budget that a call is charged to. It is the `cost` of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LimitKind {
    /// Limited by `limits.reads_per_minute`.
    #[serde(rename = "read")]
    Read,
    /// Limited by `limits.writes_per_minute`.
    #[serde(rename = "write")]
    Write,
}

impl LimitKind {
    /// Returns the serialized name.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

/// A message that completes or ends a call which was already charged. It is not charged to a
/// budget, so it passes when the budget is exhausted. Each credential has a separate limit for each
/// kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ControlMessage {
    /// MCP's `notifications/initialized`.
    SessionStart,
    /// The `DELETE` of an MCP session.
    SessionEnd,
    /// The cancellation of a request or a task.
    Cancellation,
}

impl ControlMessage {
    /// Returns the serialized name.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::SessionStart => "session_start",
            Self::SessionEnd => "session_end",
            Self::Cancellation => "cancellation",
        }
    }
}

/// A limit of `limit` units per `window`. Windows are aligned to the Unix epoch, so a one-minute
/// window is a UTC minute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    /// The maximum count in one window.
    pub limit: u32,
    /// The duration of one window.
    pub window: Duration,
}

impl Rate {
    /// Returns a rate of `limit` units per UTC minute.
    pub const fn per_minute(limit: u32) -> Self {
        Self { limit, window: MINUTE }
    }
}

impl Limits {
    /// Returns the rate of one project's budget for `cost`.
    pub const fn get_budget_rate(&self, cost: LimitKind) -> Rate {
        Rate::per_minute(match cost {
            LimitKind::Read => self.reads_per_minute,
            LimitKind::Write => self.writes_per_minute,
        })
    }

    /// Returns one credential's limit on `message`: one for each call that the budgets allow
    /// and that such a message can follow.
    pub const fn get_control_rate(&self, message: ControlMessage) -> Rate {
        Rate::per_minute(match message {
            ControlMessage::SessionStart | ControlMessage::SessionEnd => self.reads_per_minute,
            ControlMessage::Cancellation => {
                self.reads_per_minute.saturating_add(self.writes_per_minute)
            }
        })
    }
}

/// Counts the units charged in the most recent window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowCounter {
    #[serde(rename = "used")]
    used: u32,
    #[serde(rename = "resets_at")]
    resets_at: Timestamp,
}

/// A charge would exceed the limit of the current window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the limit of {limit} is exhausted; retry in {retry_after} seconds")]
pub struct RateLimitError {
    /// The limit that was reached.
    pub limit: u32,
    /// Seconds until the window ends, rounded up so that a retry falls in the next window.
    pub retry_after: u32,
}

impl WindowCounter {
    /// Returns the end of the most recent window that was charged.
    pub fn resets_at(&self) -> Timestamp {
        self.resets_at
    }

    /// Returns the count of the current window. If the clock steps back, the later window stays
    /// current, so that a clock change cannot reset the counter.
    pub fn get_count(&self, now: Timestamp) -> u32 {
        if now < self.resets_at { self.used } else { 0 }
    }

    /// Adds `amount` to the counter. If that would exceed `rate`, the counter is unchanged.
    pub fn try_charge(
        &mut self,
        rate: Rate,
        amount: u32,
        now: Timestamp,
    ) -> Result<(), RateLimitError> {
        let resets_at = self.resets_at.max(now.next_multiple_of(rate.window));
        let wait_seconds = now.duration_until(resets_at).as_millis().div_ceil(1000);
        let count =
            self.get_count(now).checked_add(amount).filter(|count| *count <= rate.limit).ok_or(
                RateLimitError {
                    limit: rate.limit,
                    retry_after: wait_seconds.try_into().unwrap_or(u32::MAX),
                },
            )?;
        *self = Self { used: count, resets_at };
        Ok(())
    }

    /// Subtracts one unit that was charged at `charged_at`, unless a later window has started.
    pub fn refund_charge(&mut self, rate: Rate, charged_at: Timestamp) {
        if charged_at.next_multiple_of(rate.window) == self.resets_at {
            self.used = self.used.saturating_sub(1);
        }
    }
}
