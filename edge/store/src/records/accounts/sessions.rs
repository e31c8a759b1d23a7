//! Browser sessions, which are stored in their user's partition.

use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use crate::suspension::Suspension;
use crate::users::{Account, UserOrganizationEntry};
use doorward_policy::Timestamp;
use doorward_policy::id::{OrganizationId, UserId};
use doorward_policy::time::duration_from_days;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::time::Duration;

commands!(CreateSession, GetSession, ListSessions, DeleteSessions);

/// The time after sign-in at which a session expires.
pub const SESSION_LIFETIME: Duration = duration_from_days(14);
/// Creating a session beyond this number deletes the oldest.
const MAX_SESSIONS_PER_USER: u32 = 50;

/// The record of one sign-in.
#[derive(Serialize, Deserialize)]
pub struct Session {
    /// The digest of the session's token.
    pub digest: String,
    /// The time of the sign-in.
    pub started_at: Timestamp,
    /// The browser's `User-Agent` header, which is not verified.
    pub user_agent: String,
    /// The same in all sessions that one browser created. Older records do not have it.
    #[serde(default)]
    browser_id: Option<String>,
}

impl Session {
    fn get_browser_id(&self) -> &str {
        self.browser_id.as_deref().unwrap_or(&self.digest)
    }
}

impl Record for Session {
    const TABLE: &str = "session";
}

fn format_session_id(user: &UserId, digest: &str) -> String {
    format!("{user}/{digest}")
}

/// Returns the sessions of `user`, newest first.
fn list_sessions(user: &UserId, tx: &mut Transaction) -> Result<Vec<Session>, InternalError> {
    let mut sessions: Vec<Session> =
        tx.scan_records(format_session_id(user, ""), MAX_SESSIONS_PER_USER)?;
    sessions.sort_by_key(|session| Reverse(session.started_at));
    Ok(sessions)
}

/// Deletes the sessions of `user`, and returns their number.
pub(crate) fn delete_all_sessions(
    user: &UserId,
    tx: &mut Transaction,
) -> Result<usize, InternalError> {
    let sessions = list_sessions(user, tx)?;
    sessions.iter().try_for_each(|session| {
        tx.delete_record::<Session>(format_session_id(user, &session.digest))
    })?;
    Ok(sessions.len())
}

/// Stores an account and a new session for it. Returns the user's suspension instead, if they have
/// one.
#[derive(Serialize, Deserialize)]
pub struct CreateSession {
    /// The account as the provider now describes it.
    pub account: Account,
    /// The digest of the session's token.
    pub digest: String,
    /// The browser's `User-Agent` header.
    pub user_agent: String,
    /// The browser id of a session that the same browser already has.
    pub browser_id: Option<String>,
}

impl Command for CreateSession {
    type Output = Result<(), Suspension>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.account.user.id.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let user = &self.account.user.id;
        if let Some(suspension) = Suspension::find_active(user, tx)? {
            return Ok(Err(suspension));
        }
        // On a retry the new session is already stored, and must not evict a second one.
        let mut other_sessions = list_sessions(user, tx)?;
        other_sessions.retain(|session| session.digest != self.digest);
        if let Some(oldest) = other_sessions.get(MAX_SESSIONS_PER_USER as usize - 1) {
            tx.delete_record::<Session>(format_session_id(user, &oldest.digest))?;
        }
        tx.put_record(user, &self.account, None)?;
        let session = Session {
            digest: self.digest,
            started_at: tx.now,
            user_agent: self.user_agent,
            browser_id: self.browser_id,
        };
        tx.put_record(
            format_session_id(user, &session.digest),
            &session,
            Some(tx.now + SESSION_LIFETIME),
        )
        .map(Ok)
    }
}

/// Returns a session, unless it has expired or was deleted.
#[derive(Serialize, Deserialize)]
pub struct GetSession {
    /// The user whom the token names.
    pub user: UserId,
    /// The digest of the session's token.
    pub digest: String,
}

/// The account, organizations and browser of a session that has not ended.
#[derive(Serialize, Deserialize)]
pub struct ActiveSession {
    /// The signed-in user.
    pub account: Account,
    /// The organizations in which the user may be a member.
    pub organizations: Vec<OrganizationId>,
    /// The id that all sessions of this browser share.
    pub browser_id: String,
}

impl Command for GetSession {
    type Output = Option<ActiveSession>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.user.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Some(session) =
            tx.get_record::<Session>(format_session_id(&self.user, &self.digest))?
        else {
            return Ok(None);
        };
        let browser_id = session.get_browser_id().into();
        let organizations = UserOrganizationEntry::list_organization_ids(&self.user, tx)?;
        Ok(tx.get_record(&self.user)?.map(|account| ActiveSession {
            account,
            organizations,
            browser_id,
        }))
    }
}

/// Returns a user's sessions, newest first.
#[derive(Serialize, Deserialize)]
pub struct ListSessions(pub UserId);

impl Command for ListSessions {
    type Output = Vec<Session>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.0.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        list_sessions(&self.0, tx)
    }
}

/// Selects some of a user's sessions.
#[derive(Serialize, Deserialize)]
pub enum SessionFilter {
    /// The session with this digest.
    Only(String),
    /// Every session except the one with this digest.
    AllExcept(String),
    /// Every session with this browser id.
    InBrowser(String),
}

/// Deletes the selected sessions of a user.
#[derive(Serialize, Deserialize)]
pub struct DeleteSessions(pub UserId, pub SessionFilter);

impl Command for DeleteSessions {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_user(self.0.as_str())
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        let Self(user, filter) = self;
        let is_selected = |session: &&Session| match &filter {
            SessionFilter::Only(digest) => session.digest == *digest,
            SessionFilter::AllExcept(digest) => session.digest != *digest,
            SessionFilter::InBrowser(browser_id) => session.get_browser_id() == browser_id,
        };
        let sessions = list_sessions(&user, tx)?;
        let mut selected = sessions.iter().filter(is_selected);
        selected.try_for_each(|session| {
            tx.delete_record::<Session>(format_session_id(&user, &session.digest))
        })
    }
}
