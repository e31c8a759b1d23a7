//! The inverted index. It is a tree of write buffers, so indexing a page writes a few rows instead
//! of one row for each term.
//!
//! Postings are appended to the root. A full node is flushed to its 16 children, partitioned by the
//! next digit of each term's hash. A full leaf moves its longest posting lists to separate rows. No
//! node exceeds [`MAX_NODE_BYTES`], and at any size a lookup reads one row of each level and
//! performs one scan.
//!
//! A node is text: `term:document.weight,document.weight, term:…`. Of two postings for one document
//! the later one applies, a node is later than its descendants, and a weight of 0 deletes the
//! posting.

use crate::{WorkspaceRecord, WorkspaceStore};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Write;

const MAX_NODE_BYTES: usize = 16 << 10;
/// The number of levels below the root. It is part of the stored format.
const TREE_DEPTH: usize = 3;
/// A long posting list has one row for each range of this many document numbers. It is part of the
/// stored format.
const ASSETS_PER_ROW: u32 = 1024;

/// A term's weight in each document, keyed by document number.
pub type Postings = BTreeMap<u32, u32>;

#[derive(Default, Serialize, Deserialize)]
struct IndexNode(String);

impl WorkspaceRecord for IndexNode {
    const TABLE: &str = "index";
}

/// Appends one posting to `log`, in the node format.
pub fn write_posting(log: &mut String, term: &str, asset: u32, weight: u32) {
    let _ = write!(log, "{term}:{asset}.{weight}, ");
}

/// Returns the current postings of `term`.
pub fn find_postings<S: WorkspaceStore>(store: &mut S, term: &str) -> Result<Postings, S::Error> {
    let rows = store.scan::<IndexNode>(&format!("long/{term}/"), "", u32::MAX)?;
    let mut list: String = rows.into_iter().map(|(_, IndexNode(row))| row).collect();
    for depth in (0..=TREE_DEPTH).rev() {
        let path: String =
            (0..depth).map(|level| format!("{:x}", get_hash_digit(term, level))).collect();
        let IndexNode(log) = store.get(&path)?.unwrap_or_default();
        list.extend(parse_entries(&log).filter(|(other, _)| *other == term).map(|(_, list)| list));
    }
    let mut postings = decode_postings(&list);
    postings.retain(|_, weight| *weight > 0);
    Ok(postings)
}

/// Appends the postings in `added` to the node at `path`, which is empty for the root.
pub fn append_postings<S: WorkspaceStore>(
    store: &mut S,
    path: &str,
    added: &str,
) -> Result<(), S::Error> {
    let IndexNode(mut log) = store.get(path)?.unwrap_or_default();
    log += added;
    if log.len() > MAX_NODE_BYTES {
        let mut terms = BTreeMap::<&str, String>::new();
        parse_entries(&log).for_each(|(term, list)| *terms.entry(term).or_default() += list);
        log = if path.len() < TREE_DEPTH {
            flush_to_children(store, path, terms)
        } else {
            compact_leaf(store, terms)
        }?;
    }
    store.put(path, IndexNode(log))
}

fn flush_to_children<S: WorkspaceStore>(
    store: &mut S,
    path: &str,
    terms: BTreeMap<&str, String>,
) -> Result<String, S::Error> {
    let mut children: [String; 16] = Default::default();
    for (term, list) in terms {
        if let Some(child) = children.get_mut(get_hash_digit(term, path.len())) {
            child.extend([term, ":", &list, " "]);
        }
    }
    for (digit, added) in children.iter().enumerate().filter(|(_, added)| !added.is_empty()) {
        append_postings(store, &format!("{path}{digit:x}"), added)?;
    }
    Ok(String::new())
}

/// Moves long posting lists to separate rows, and returns the short lists that stay in the leaf, up
/// to about half of its capacity.
fn compact_leaf<S: WorkspaceStore>(
    store: &mut S,
    terms: BTreeMap<&str, String>,
) -> Result<String, S::Error> {
    let mut inline_lists = String::new();
    for (term, list) in terms {
        let postings = decode_postings(&list);
        let list = encode_postings(&postings);
        if list.len() < MAX_NODE_BYTES / 16 && inline_lists.len() < MAX_NODE_BYTES / 2 {
            inline_lists.extend([term, ":", &list, " "]);
        } else {
            extend_long_list(store, term, postings)?;
        }
    }
    Ok(inline_lists)
}

fn extend_long_list<S: WorkspaceStore>(
    store: &mut S,
    term: &str,
    postings: Postings,
) -> Result<(), S::Error> {
    let mut postings = postings.into_iter().peekable();
    while let Some(bucket) = postings.peek().map(|(asset, _)| asset / ASSETS_PER_ROW) {
        let key = format!("long/{term}/{bucket}");
        let mut row = decode_postings(&store.get::<IndexNode>(&key)?.unwrap_or_default().0);
        row.extend(std::iter::from_fn(|| {
            postings.next_if(|(asset, _)| asset / ASSETS_PER_ROW == bucket)
        }));
        row.retain(|_, weight| *weight > 0);
        if row.is_empty() {
            store.delete::<IndexNode>(&key)
        } else {
            store.put(&key, IndexNode(encode_postings(&row)))
        }?;
    }
    Ok(())
}

fn parse_entries(log: &str) -> impl Iterator<Item = (&str, &str)> {
    log.split(' ').filter_map(|entry| entry.split_once(':'))
}

fn decode_postings(list: &str) -> Postings {
    let parse_posting = |posting: &str| -> Option<(u32, u32)> {
        let (asset, weight) = posting.split_once('.')?;
        Some((asset.parse().ok()?, weight.parse().ok()?))
    };
    let mut postings = Postings::new();
    postings.extend(list.split(',').filter_map(parse_posting));
    postings
}

fn encode_postings(postings: &Postings) -> String {
    postings.iter().map(|(asset, weight)| format!("{asset}.{weight},")).collect()
}

/// Returns the hexadecimal digit for `level` of the term's FNV-1a hash, XOR-folded because the low
/// bits of FNV are weak.
fn get_hash_digit(term: &str, level: usize) -> usize {
    let hash = term
        .bytes()
        .fold(0x811C_9DC5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    ((hash ^ hash >> 16) >> (4 * level)) as usize % 16
}
