//! Constant-time lookup of a name's index in a list.

use alloc::string::String;
use core::hash::Hasher;
use hashbrown::HashTable;
use rustc_hash::FxHasher;

/// Maps names to indexes. The hash is unkeyed, which is safe because only names from the
/// configuration are inserted.
#[derive(Clone, Debug)]
pub(crate) struct NameIndex(HashTable<(String, usize)>);

impl NameIndex {
    /// Indexes `names`, which must be unique.
    pub fn from_names<'a>(names: impl Iterator<Item = &'a String>) -> Self {
        let mut table = HashTable::new();
        for (index, name) in names.enumerate() {
            table
                .insert_unique(hash_name(name), (name.clone(), index), |(name, _)| hash_name(name));
        }
        Self(table)
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<usize> {
        self.0
            .find(hash_name(name), |(other, _)| is_same_text(other, name))
            .map(|(_, index)| *index)
    }
}

#[inline]
fn hash_name(name: &str) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(name.as_bytes());
    hasher.finish()
}

/// Returns `a == b`, comparing eight bytes at a time. On WASM, `==` compares byte by byte.
#[inline]
pub(crate) fn is_same_text(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    if a.len() != b.len() {
        return false;
    }
    let read_word = |bytes: &[u8; 8]| u64::from_ne_bytes(*bytes);
    let (Some(a_end), Some(b_end)) = (a.last_chunk(), b.last_chunk()) else { return a == b };
    while let (Some((a_word, a_rest)), Some((b_word, b_rest))) =
        (a.split_first_chunk(), b.split_first_chunk())
    {
        if read_word(a_word) != read_word(b_word) {
            return false;
        }
        (a, b) = (a_rest, b_rest);
    }
    read_word(a_end) == read_word(b_end)
}
