//! The storage interface of a workspace.

use crate::WorkspaceError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A stored record type. A record's key is `TABLE/id`.
pub trait WorkspaceRecord: Serialize + DeserializeOwned {
    /// The key prefix of this type. It is part of the stored format.
    const TABLE: &str;
}

/// The records of one workspace, inside a transaction.
pub trait WorkspaceStore {
    /// The error of a storage operation, or of a rejected request.
    type Error: From<WorkspaceError>;

    /// Returns the transaction's time in RFC 3339.
    fn now(&self) -> String;

    /// Returns the record `id`, if it exists.
    fn get<R: WorkspaceRecord>(&mut self, id: &str) -> Result<Option<R>, Self::Error>;

    /// Returns, in order of id, up to `limit` records whose ids start with `prefix` and are not
    /// less than `prefix` + `start`. Each is paired with its id without `prefix`.
    fn scan<R: WorkspaceRecord>(
        &mut self,
        prefix: &str,
        start: &str,
        limit: u32,
    ) -> Result<Vec<(String, R)>, Self::Error>;

    /// Inserts or replaces the record `id`.
    fn put<R: WorkspaceRecord>(&mut self, id: &str, record: R) -> Result<(), Self::Error>;

    /// Deletes the record `id`, if it exists.
    fn delete<R: WorkspaceRecord>(&mut self, id: &str) -> Result<(), Self::Error>;
}

/// An operation that runs in one transaction. It is serializable, so that it can be sent to the
/// storage that holds the workspace.
pub trait WorkspaceRequest: Serialize + DeserializeOwned {
    /// The result of a successful request.
    type Output: Serialize + DeserializeOwned;

    /// Whether the request can be retried safely after its output was lost.
    const IDEMPOTENT: bool;

    /// Runs the request. If it returns a [`WorkspaceError`], it has written nothing.
    fn execute<S: WorkspaceStore>(self, store: &mut S) -> Result<Self::Output, S::Error>;
}

/// The counters of a workspace, stored as one record.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WorkspaceCounters {
    pub release: u32,
    pub live_assets: u32,
    pub open_changes: u32,
    pub last_change: u32,
    /// The last document number that was allocated for the search index.
    #[serde(rename = "last_number")]
    pub last_document_number: u32,
    /// The last numeric suffix of a generated asset id.
    pub last_suffix: u32,
}

impl WorkspaceRecord for WorkspaceCounters {
    const TABLE: &str = "ledger";
}

impl WorkspaceCounters {
    /// Loads the counters, which are all 0 in a new workspace.
    pub fn load<S: WorkspaceStore>(store: &mut S) -> Result<Self, S::Error> {
        Ok(store.get("")?.unwrap_or_default())
    }

    /// Stores the counters.
    pub fn save<S: WorkspaceStore>(self, store: &mut S) -> Result<(), S::Error> {
        store.put("", self)
    }
}

/// An entry of a secondary index, which holds the id of a record in another table.
#[derive(Serialize, Deserialize)]
pub(crate) struct IndexEntry(pub String);

impl WorkspaceRecord for IndexEntry {
    const TABLE: &str = "by";
}
