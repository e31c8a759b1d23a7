//! Cursor pagination. A cursor is the id of the next record, without the scanned prefix.

use crate::store::IndexEntry;
use crate::{WorkspaceError, WorkspaceErrorKind, WorkspaceRecord, WorkspaceStore};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// One page of records, and the cursor of the next page if there is one.
pub(crate) type Page<R> = (Vec<R>, Option<String>);

/// Returns up to `page_size` records whose ids start with `prefix`, starting at `cursor`.
pub(crate) fn scan_page<R: WorkspaceRecord, S: WorkspaceStore>(
    store: &mut S,
    prefix: &str,
    cursor: &str,
    page_size: u32,
) -> Result<Page<R>, S::Error> {
    let mut entries = store.scan(prefix, cursor, page_size + 1)?.into_iter();
    let records = entries.by_ref().take(page_size as usize).map(|(_, record)| record).collect();
    Ok((records, entries.next().map(|(cursor, _)| cursor)))
}

/// Like [`scan_page`], but scans a secondary index and loads the records that it refers to.
pub(crate) fn scan_index_page<R: WorkspaceRecord, S: WorkspaceStore>(
    store: &mut S,
    prefix: &str,
    cursor: &str,
    page_size: u32,
) -> Result<Page<R>, S::Error> {
    let (pointers, next) = scan_page(store, prefix, cursor, page_size)?;
    let mut records = Vec::new();
    for IndexEntry(id) in pointers {
        records.extend(store.get(&id)?);
    }
    Ok((records, next))
}

/// Encodes `number` so that greater numbers sort first.
pub(crate) fn encode_descending(number: u32) -> String {
    format!("{:08x}", u32::MAX - number)
}

/// Returns `limit`, or `default` if it is absent. A value outside `1..=max` is an error.
pub(crate) fn resolve_page_size(
    limit: Option<u32>,
    default: u32,
    max: u32,
) -> Result<u32, WorkspaceError> {
    Some(limit.unwrap_or(default)).filter(|size| (1..=max).contains(size)).ok_or_else(|| {
        WorkspaceErrorKind::Invalid.with_message(format!("limit must be from 1 to {max}"))
    })
}

/// Parses a JSON number or a decimal string. Query strings, and many models' tool arguments, encode
/// numbers as strings.
pub(crate) fn parse_u32(value: &Value) -> Option<u32> {
    value.as_u64().or_else(|| value.as_str()?.trim().parse().ok())?.try_into().ok()
}

/// Deserializes an optional value with [`parse_u32`].
pub(crate) fn deserialize_optional_u32<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u32>, D::Error> {
    let parse = |value| parse_u32(&value).ok_or_else(|| Error::custom("must be a whole number"));
    Option::deserialize(deserializer)?.map(parse).transpose()
}
