//! The instance's cache of leased authorization snapshots and of reserved budget quota.
//!
//! It caches state and never a decision, so the policy evaluates every call. A rejection that no
//! change can reverse needs no storage trip. Any other rejection is confirmed in storage, within the
//! limit of the `rejections` module, so that a new project or role takes effect immediately.

mod control;
mod rejections;

pub use rejections::StorageCheck;

use crate::{Host, InternalError};
use doorward_policy::budget::{LimitKind, RateLimitError};
use doorward_policy::id::ProjectId;
use doorward_policy::lease::{AcquireResult, Lease, LocalQuota, RECHECK_INTERVAL};
use doorward_policy::{Policy, Timestamp};
use doorward_store::authorization::{
    AuthorizationSnapshot, Authorize, AuthorizeError, AuthorizeInput, AuthorizeOutput, Caller,
};
use doorward_store::organization::Project;
use lru::LruCache;
use rejections::RejectionTracker;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::mem;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

/// The capacity of each LRU cache. One cached snapshot is about 1 KiB.
const MAX_ENTRIES: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4095);
/// The maximum number of scopes in all cached snapshots, which bounds their total size in bytes.
const MAX_TOTAL_SCOPES: usize = 64 * MAX_ENTRIES.get();

type Decision = Result<Rc<Caller>, AuthorizeError>;

/// What one instance can authorize and charge without a storage trip.
pub struct LeaseCache {
    snapshots: RefCell<LruCache<String, LeasedSnapshot>>,
    scope_count: Cell<usize>,
    quotas: RefCell<LruCache<String, LocalQuota>>,
    rejections: RejectionTracker,
}

struct LeasedSnapshot {
    snapshot: CachedSnapshot,
    lease: Lease,
    /// A request is fetching the next lease.
    is_renewing: bool,
    /// While the credential has too many rejections, the snapshot rejects its calls until this time.
    recheck_at: Timestamp,
}

enum CachedSnapshot {
    /// The call that loaded the snapshot passed, so later calls share its caller and copy nothing.
    Caller(Rc<Caller>),
    Raw(Box<AuthorizationSnapshot>),
}

impl CachedSnapshot {
    fn get_scope_count(&self) -> usize {
        match self {
            Self::Caller(caller) => caller.credential.grant.scopes.len() + caller.scopes.len(),
            Self::Raw(snapshot) => snapshot.credential.grant.scopes.len(),
        }
    }

    fn get_project(&self) -> Option<&Project> {
        match self {
            Self::Caller(caller) => Some(&caller.project),
            Self::Raw(snapshot) => snapshot.project.as_ref(),
        }
    }
}

impl Default for LeaseCache {
    fn default() -> Self {
        Self {
            snapshots: LruCache::sparse(MAX_ENTRIES).into(),
            scope_count: Cell::default(),
            quotas: LruCache::sparse(MAX_ENTRIES).into(),
            rejections: RejectionTracker::default(),
        }
    }
}

/// One authorization in progress.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    policy: &'a Policy,
    host: &'a dyn Host,
    input: &'a AuthorizeInput,
    cost: Option<LimitKind>,
    /// The monotonic time before any storage trip, from which a new lease counts.
    started_at: Timestamp,
}

impl Attempt<'_> {
    fn decide(self, snapshot: &CachedSnapshot) -> Decision {
        let (policy, input, now) = (self.policy, self.input, self.host.now());
        match snapshot {
            CachedSnapshot::Caller(caller) => {
                caller.check_access(policy, input, now).map(|()| caller.clone())
            }
            CachedSnapshot::Raw(raw) => raw.authorize_caller(policy, input, now).map(Rc::new),
        }
    }

    fn format_snapshot_key(&self) -> Cow<'_, str> {
        let credential = self.input.credential.as_str();
        match &self.input.query.project {
            Some(project) => [credential, project].join(" ").into(),
            None => credential.into(),
        }
    }

    /// Returns the key of the budget that pays for the call, or `None` if the call is free or its
    /// project does not exist.
    fn format_quota_key(self, snapshot: &CachedSnapshot) -> Option<String> {
        let (cost, project) = self.cost.zip(snapshot.get_project())?;
        Some([self.input.organization.as_str(), cost.as_str(), project.id.as_str()].join(" "))
    }
}

impl LeaseCache {
    /// Authorizes `input` and, if it passes, charges `cost`, with at most one storage trip.
    pub async fn authorize(
        &self,
        policy: &Policy,
        host: &dyn Host,
        input: &AuthorizeInput,
        cost: Option<LimitKind>,
    ) -> Result<Decision, InternalError> {
        let attempt = Attempt { policy, host, input, cost, started_at: host.monotonic_now() };
        let (decision, quota_key) = self.look_up(attempt);
        let caller = match decision.or_else(|| self.reject_without_trip(attempt).map(Err)) {
            Some(Err(error)) => return Ok(Err(error)),
            decision => decision.and_then(Result::ok),
        };
        let acquire_result = quota_key
            .as_deref()
            .map(|key| self.update_quota(key, |quota| quota.try_acquire(attempt.started_at)));
        match (caller, cost, acquire_result) {
            (Some(caller), None, _) | (Some(caller), _, Some(AcquireResult::Acquired(_))) => {
                return Ok(Ok(caller));
            }
            (Some(_), Some(cost), Some(AcquireResult::Rejected(error))) => {
                return Ok(Err(AuthorizeError::BudgetExceeded(cost, error)));
            }
            _ => {}
        }
        let result = self.authorize_in_storage(attempt, acquire_result).await;
        if let (Some(key), Some(AcquireResult::Acquired(window))) = (quota_key, acquire_result)
            && !matches!(result, Ok(Ok(_)))
        {
            self.update_quota(&key, |quota| quota.refund_call(window));
        }
        result
    }

    /// Returns the decision, if a valid lease makes it final apart from the budget, and the key of
    /// the call's quota. An expired snapshot still gives that key.
    fn look_up(&self, attempt: Attempt) -> (Option<Decision>, Option<String>) {
        let mut snapshots = self.snapshots.borrow_mut();
        let Some(entry) = snapshots.get_mut(&*attempt.format_snapshot_key()) else {
            return (None, None);
        };
        let starts_renewal = entry.lease.needs_renewal(attempt.started_at)
            && !mem::replace(&mut entry.is_renewing, true);
        let decision = (entry.lease.is_valid(attempt.started_at) && !starts_renewal)
            .then(|| attempt.decide(&entry.snapshot));
        (decision.filter(is_final), attempt.format_quota_key(&entry.snapshot))
    }

    /// Returns the rejection of a call that no lease decides, if it may not cause a storage trip.
    fn reject_without_trip(&self, attempt: Attempt) -> Option<AuthorizeError> {
        let Attempt { input, started_at, .. } = attempt;
        let error = self.rejections.check_credential(&input.credential, started_at).err()?;
        if !matches!(error, AuthorizeError::TooManyRejections(_)) {
            return Some(error);
        }
        let mut snapshots = self.snapshots.borrow_mut();
        let Some(entry) = snapshots.get_mut(&*attempt.format_snapshot_key()) else {
            // Each project that a call names would otherwise cost a trip.
            return input.query.project.is_some().then_some(error);
        };
        // A stale snapshot may reject a call. Only allowing one requires a lease.
        let error = attempt.decide(&entry.snapshot).err()?;
        if started_at < entry.recheck_at {
            return Some(error);
        }
        entry.recheck_at = started_at + RECHECK_INTERVAL;
        None
    }

    /// Makes the storage trip. `acquire_result` is the outcome of charging the local quota.
    async fn authorize_in_storage(
        &self,
        attempt: Attempt<'_>,
        acquire_result: Option<AcquireResult>,
    ) -> Result<Decision, InternalError> {
        let Attempt { host, input, .. } = attempt;
        let (cost, previous_reservation_size) = match acquire_result {
            Some(AcquireResult::Acquired(_)) => (None, 0),
            Some(AcquireResult::NeedsReservation { previous_size }) => {
                (attempt.cost, previous_size.min(host.max_quota_reservation() / 2))
            }
            Some(AcquireResult::Rejected(_)) | None => (attempt.cost, 0),
        };
        let command = Authorize {
            input: AuthorizeInput { cost, ..input.clone() },
            previous_reservation_size,
        };
        let decision = match doorward_store::send_command(host, &command).await? {
            Some(output) => self.apply_output(attempt, output),
            None => Err(AuthorizeError::UnknownCredential),
        };
        if let Err(error) = &decision {
            self.rejections.record_rejection(&input.credential, error, attempt.started_at);
        }
        Ok(decision)
    }

    /// Caches the snapshot and the quota in `output`, and returns the decision.
    fn apply_output(&self, attempt: Attempt, output: AuthorizeOutput) -> Decision {
        let AuthorizeOutput { snapshot, lease_ms, result } = output;
        let mut snapshot = CachedSnapshot::Raw(snapshot.into());
        let (started_at, duration) = (attempt.started_at, Duration::from_millis(lease_ms.into()));
        let result = match (result, attempt.format_quota_key(&snapshot)) {
            (Ok(Some(reservation)), Some(key)) => {
                self.update_quota(&key, |quota| quota.add_reservation(reservation, started_at));
                Ok(())
            }
            (Err(AuthorizeError::BudgetExceeded(cost, error)), Some(key)) => self
                .acquire_remaining_quota(&key, error, started_at, duration)
                .map_err(|error| AuthorizeError::BudgetExceeded(cost, error)),
            (result, _) => result.map(drop),
        };
        let decision = result.and_then(|()| attempt.decide(&snapshot));
        if let Ok(caller) = &decision {
            snapshot = CachedSnapshot::Caller(caller.clone());
        }
        // A longer id names no project, and would make the key arbitrarily large.
        if attempt.input.query.project.as_ref().is_none_or(|id| id.len() <= ProjectId::MAX_LENGTH) {
            let (lease, recheck_at) =
                (Lease::new(started_at, duration), started_at + RECHECK_INTERVAL);
            let entry = LeasedSnapshot { snapshot, lease, is_renewing: false, recheck_at };
            self.insert_snapshot(attempt.format_snapshot_key().into_owned(), entry);
        }
        decision
    }

    fn insert_snapshot(&self, key: String, entry: LeasedSnapshot) {
        let mut snapshots = self.snapshots.borrow_mut();
        // Outputs can arrive out of order, and an older one must not restore revoked access.
        let is_newer =
            |existing: &LeasedSnapshot| existing.lease.requested_at() > entry.lease.requested_at();
        if snapshots.peek(&key).is_some_and(is_newer) {
            return;
        }
        self.scope_count.update(|count| count + entry.snapshot.get_scope_count());
        let mut evicted = snapshots.push(key, entry);
        loop {
            let freed_count = evicted.map_or(0, |(_, entry)| entry.snapshot.get_scope_count());
            self.scope_count.update(|count| count - freed_count);
            if self.scope_count.get() <= MAX_TOTAL_SCOPES {
                return;
            }
            evicted = snapshots.pop_lru();
        }
    }

    /// Caches for `duration` that the partition has no quota left, and then charges whatever this
    /// instance still has. Returns `error` if it has none either.
    fn acquire_remaining_quota(
        &self,
        key: &str,
        error: RateLimitError,
        requested_at: Timestamp,
        duration: Duration,
    ) -> Result<(), RateLimitError> {
        self.update_quota(key, |quota| {
            quota.cache_error(error, requested_at, duration);
            match quota.try_acquire(requested_at) {
                AcquireResult::Acquired(_) => Ok(()),
                _ => Err(error),
            }
        })
    }

    fn update_quota<T>(&self, key: &str, update: impl FnOnce(&mut LocalQuota) -> T) -> T {
        update(self.quotas.borrow_mut().get_or_insert_mut_ref(key, LocalQuota::default))
    }
}

/// Returns whether a fresh snapshot could not turn `decision` from a rejection into a success.
fn is_final(decision: &Decision) -> bool {
    match decision {
        Ok(_) => true,
        Err(AuthorizeError::Denied(error)) => error.is_irreversible(),
        Err(error) => error.is_permanent(),
    }
}
