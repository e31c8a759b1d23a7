//! Adapts a partition's transaction to the storage trait of the workspace crate.

use crate::Rfc3339Timestamp;
use crate::engine::{InternalError, Record, Transaction};
use doorward_workspace::{self as content, WorkspaceError, WorkspaceStore};
use serde::{Deserialize, Serialize};

/// The two ways in which a workspace request can fail.
pub enum WorkspaceStoreError {
    /// The request was rejected, and the sender receives the reason.
    Domain(WorkspaceError),
    /// Storage failed, and the transaction rolls back.
    Internal(InternalError),
}

impl From<WorkspaceError> for WorkspaceStoreError {
    fn from(error: WorkspaceError) -> Self {
        Self::Domain(error)
    }
}

impl From<InternalError> for WorkspaceStoreError {
    fn from(error: InternalError) -> Self {
        Self::Internal(error)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct WorkspaceRecord<R>(R);

impl<R: content::WorkspaceRecord> Record for WorkspaceRecord<R> {
    const TABLE: &str = R::TABLE;
}

/// Adapts a partition's transaction to the workspace crate's [`WorkspaceStore`].
pub struct WorkspaceTransaction<'a, 'b>(pub &'a mut Transaction<'b>);

impl WorkspaceStore for WorkspaceTransaction<'_, '_> {
    type Error = WorkspaceStoreError;

    fn now(&self) -> String {
        Rfc3339Timestamp(self.0.now).to_string()
    }

    fn get<R: content::WorkspaceRecord>(
        &mut self,
        id: &str,
    ) -> Result<Option<R>, WorkspaceStoreError> {
        Ok(self.0.get_record(id)?.map(|WorkspaceRecord(record)| record))
    }

    fn scan<R: content::WorkspaceRecord>(
        &mut self,
        prefix: &str,
        from: &str,
        limit: u32,
    ) -> Result<Vec<(String, R)>, WorkspaceStoreError> {
        let entries = self.0.scan_entries(prefix, from, limit)?.into_iter();
        Ok(entries.map(|(id, WorkspaceRecord(record))| (id, record)).collect())
    }

    fn put<R: content::WorkspaceRecord>(
        &mut self,
        id: &str,
        record: R,
    ) -> Result<(), WorkspaceStoreError> {
        Ok(self.0.put_record(id, &WorkspaceRecord(record), None)?)
    }

    fn delete<R: content::WorkspaceRecord>(&mut self, id: &str) -> Result<(), WorkspaceStoreError> {
        Ok(self.0.delete_record::<WorkspaceRecord<R>>(id)?)
    }
}
