//! Lists a credential's A2A tasks, newest first.
//!
//! The tasks of an upstream last as long as their credential, so they have an index by time and a
//! count, both overall and for each context. The tasks of a built-in service last an hour, and are
//! scanned.

use crate::engine::{
    Command, InternalError, PartitionName, Record, Transaction, commands, compute_digest,
    encode_descending,
};
use crate::tasks::{TaskOwner, TaskSummary};
use doorward_policy::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

commands!(ListIndexedTasks, ScanTasks);

/// The number of records that one transaction adds to the index.
const BACKFILL_BATCH_SIZE: u32 = 500;
/// The number of records that a scan holds in memory. Each includes its artifacts.
const SCAN_BATCH_SIZE: u32 = 100;

/// A task's id. The record's own id consists of the list, the task's time in descending order, and
/// the task's id.
#[derive(Serialize, Deserialize)]
struct TaskIndexEntry(String);

impl Record for TaskIndexEntry {
    const TABLE: &str = "task_index";
}

/// The number of entries in a list.
#[derive(Serialize, Deserialize)]
struct TaskCount(u64);

impl Record for TaskCount {
    const TABLE: &str = "task_count";
}

/// Format 1 stored tasks with no index. This is the id from which an owner's records remain to be
/// indexed, or `None` once all are.
#[derive(Serialize, Deserialize)]
struct BackfillCursor(Option<String>);

impl Record for BackfillCursor {
    const TABLE: &str = "task_backfill";
}

/// One page of task ids.
#[derive(Default, Serialize, Deserialize)]
pub struct TaskPage {
    /// The ids on the page, and then the first of the next page if there is one.
    pub ids: Vec<String>,
    /// The number of matching tasks on all pages.
    pub total_count: u64,
}

/// The reason why a command returned no page.
#[derive(Serialize, Deserialize)]
pub enum ListTasksError {
    /// `first_id` is not in the list.
    UnknownCursor,
    /// The command indexed some older records, and must be sent again.
    Indexing,
}

/// The filters and the position of a task list.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskQuery {
    /// Selects the tasks of one context.
    pub context_id: Option<String>,
    /// Selects the tasks in one state.
    pub state: Option<String>,
    /// Selects the tasks whose status has this time or a later one.
    pub updated_after: Option<Timestamp>,
    /// The id of the page's first task. `None` starts with the newest.
    pub first_id: Option<String>,
    /// The maximum number of items on the page.
    pub page_size: u32,
}

impl TaskQuery {
    /// Returns whether a task's status passes the filters. An absent field passes.
    pub fn matches_status(&self, state: Option<&str>, timestamp: Option<&str>) -> bool {
        let updated_at = timestamp.and_then(parse_timestamp);
        self.state.as_deref().zip(state).is_none_or(|(expected, actual)| expected == actual)
            && self
                .updated_after
                .zip(updated_at)
                .is_none_or(|(after, updated_at)| updated_at >= after)
    }
}

/// Parses an RFC 3339 time. A time before 1970 becomes the epoch.
pub fn parse_timestamp(text: &str) -> Option<Timestamp> {
    let millis = OffsetDateTime::parse(text, &Rfc3339).ok()?.unix_timestamp_nanos() / 1_000_000;
    Some(Timestamp::from_millis(millis.try_into().unwrap_or(0)))
}

/// Returns the prefix of the entries of the list for `context_id`, or of the list of all tasks.
fn get_list_key(owner: &TaskOwner, context_id: Option<&str>) -> String {
    owner.format_task_key(&format!("{} ", context_id.map_or("all".into(), compute_digest)))
}

/// Returns `None` for a record that has no time, and so is in no list.
fn get_position(task: &TaskSummary) -> Option<String> {
    Some(format!("{} {}", encode_descending(task.last_seen_at?.as_millis()), task.id))
}

/// Replaces the entries of `previous` with those of `current`. The operation is idempotent.
pub(crate) fn update_index(
    owner: &TaskOwner,
    previous: Option<&TaskSummary>,
    current: &TaskSummary,
    expires_at: Timestamp,
    tx: &mut Transaction,
) -> Result<(), InternalError> {
    let mut count_changes: BTreeMap<String, i64> = BTreeMap::new();
    for (task, should_exist) in
        previous.map(|task| (task, false)).into_iter().chain([(current, true)])
    {
        let Some(position) = get_position(task) else { continue };
        for context_id in [None].into_iter().chain(task.context_id.as_deref().map(Some)) {
            let list_key = get_list_key(owner, context_id);
            let key = format!("{list_key}{position}");
            match (tx.get_record::<TaskIndexEntry>(&key)?.is_some(), should_exist) {
                (false, true) => {
                    tx.put_record(key, &TaskIndexEntry(task.id.clone()), Some(expires_at))?
                }
                (true, false) => tx.delete_record::<TaskIndexEntry>(key)?,
                _ => continue,
            }
            *count_changes.entry(list_key).or_default() += if should_exist { 1 } else { -1 };
        }
    }
    for (list_key, change) in count_changes.into_iter().filter(|(_, change)| *change != 0) {
        let count = tx.get_record(&list_key)?.map_or(0, |TaskCount(count)| count);
        tx.put_record(list_key, &TaskCount(count.saturating_add_signed(change)), Some(expires_at))?;
    }
    Ok(())
}

/// Returns a page of an upstream's tasks. Their status is not stored, so the status filters do not
/// apply.
#[derive(Serialize, Deserialize)]
pub struct ListIndexedTasks {
    /// The credential and the door that the tasks belong to.
    pub owner: TaskOwner,
    /// The filters and the position of the page.
    pub query: TaskQuery,
    /// The expiry of the owner's credential, which new index entries inherit.
    pub expires_at: Timestamp,
}

impl Command for ListIndexedTasks {
    type Output = Result<TaskPage, ListTasksError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.owner.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        if !self.backfill_index(tx)? {
            return Ok(Err(ListTasksError::Indexing));
        }
        let Self { owner, query, .. } = self;
        let list_key = get_list_key(&owner, query.context_id.as_deref());
        let position = match &query.first_id {
            Some(id) => tx
                .get_record(owner.format_task_key(id))?
                .as_ref()
                .and_then(get_position)
                .unwrap_or_default(),
            None => String::new(),
        };
        let entries = tx.scan_entries(&list_key, &position, query.page_size + 1)?;
        let ids = Vec::from_iter(entries.into_iter().map(|(_, TaskIndexEntry(id))| id));
        if query.first_id.is_some() && query.first_id.as_ref() != ids.first() {
            return Ok(Err(ListTasksError::UnknownCursor));
        }
        Ok(Ok(TaskPage {
            ids,
            total_count: tx.get_record(list_key)?.map_or(0, |TaskCount(count)| count),
        }))
    }
}

impl ListIndexedTasks {
    /// Indexes one batch of the owner's records. Returns whether all of them are now indexed.
    fn backfill_index(&self, tx: &mut Transaction) -> Result<bool, InternalError> {
        let prefix = self.owner.format_task_key("");
        let cursor =
            tx.get_record(&prefix)?.map_or(Some(String::new()), |BackfillCursor(cursor)| cursor);
        let Some(cursor) = cursor else { return Ok(true) };
        let batch = tx.scan_page::<TaskSummary>(&prefix, &cursor, BACKFILL_BATCH_SIZE)?;
        for task in &batch.items {
            update_index(&self.owner, None, task, self.expires_at, tx)?;
        }
        let is_complete = batch.next_cursor.is_none();
        tx.put_record(prefix, &BackfillCursor(batch.next_cursor), Some(self.expires_at))?;
        Ok(is_complete)
    }
}

/// Returns a page of a built-in service's tasks, whose ids sort newest first.
#[derive(Serialize, Deserialize)]
pub struct ScanTasks {
    /// The credential and the door that the tasks belong to.
    pub owner: TaskOwner,
    /// The filters and the position of the page.
    pub query: TaskQuery,
}

impl Command for ScanTasks {
    type Output = Result<TaskPage, ListTasksError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        PartitionName::for_organization(&self.owner.organization)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Self { owner, query } = self;
        let is_match = |task: &TaskSummary| {
            (query.context_id.is_none() || query.context_id == task.context_id)
                && query
                    .matches_status(task.status.state.as_deref(), task.status.timestamp.as_deref())
        };
        let (mut page, mut cursor) = (TaskPage::default(), Some(String::new()));
        while let Some(start_cursor) = cursor {
            let batch = tx.scan_page::<TaskSummary>(
                owner.format_task_key(""),
                &start_cursor,
                SCAN_BATCH_SIZE,
            )?;
            for task in batch.items.into_iter().filter(is_match) {
                page.total_count += 1;
                let has_started =
                    query.first_id.as_ref().is_none_or(|first_id| task.id >= *first_id);
                if has_started && page.ids.len() <= query.page_size as usize {
                    page.ids.push(task.id);
                }
            }
            cursor = batch.next_cursor;
        }
        let is_unknown = query.first_id.is_some() && query.first_id.as_ref() != page.ids.first();
        Ok(if is_unknown { Err(ListTasksError::UnknownCursor) } else { Ok(page) })
    }
}
