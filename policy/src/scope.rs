//! Scopes. They are names in storage and in requests, and bit sets in memory.

use crate::name_index::NameIndex;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use fixedbitset::FixedBitSet;

/// A set of scopes, as indexes into one policy's [`ScopeRegistry`]. It is meaningless with another
/// policy, so it is never stored.
#[derive(Clone, Default)]
pub struct ScopeSet(FixedBitSet);

/// The derived implementation would print the bit set's pointer instead of its members.
impl fmt::Debug for ScopeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.ones()).finish()
    }
}

impl ScopeSet {
    /// Returns whether the set has no scope.
    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    /// Returns the scopes that are in both sets.
    pub fn intersection(mut self, other: &Self) -> Self {
        self.0.intersect_with(&other.0);
        self
    }

    /// Returns the scopes that are in `self` and not in `other`.
    pub fn difference(mut self, other: &Self) -> Self {
        self.0.difference_with(&other.0);
        self
    }

    pub(crate) fn union(mut self, other: &Self) -> Self {
        self.0.union_with(&other.0);
        self
    }

    #[inline]
    pub(crate) fn contains(&self, index: usize) -> bool {
        self.0.contains(index)
    }

    pub(crate) fn insert(&mut self, index: usize) {
        self.0.grow_and_insert(index);
    }
}

/// An entry of `[scopes]`.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The name that requests and rules use.
    pub name: String,
    /// The text that the consent page shows.
    pub description: String,
    /// Whether only a CLI session can hold the scope.
    pub is_admin: bool,
    /// The indexes of the scopes that this one implies directly.
    pub(crate) implies: Vec<usize>,
}

/// The scopes that a policy defines, sorted by name.
#[derive(Clone, Debug)]
pub struct ScopeRegistry {
    all: Vec<Scope>,
    name_index: NameIndex,
    admin: ScopeSet,
}

impl ScopeRegistry {
    /// Builds the registry. `all` must be sorted by name.
    pub(crate) fn new(all: Vec<Scope>) -> Self {
        let admin = all.iter().enumerate().filter(|(_, scope)| scope.is_admin);
        let name_index = NameIndex::from_names(all.iter().map(|scope| &scope.name));
        Self { admin: ScopeSet(admin.map(|(index, _)| index).collect()), name_index, all }
    }

    /// Returns every scope, sorted by name.
    pub fn all(&self) -> &[Scope] {
        &self.all
    }

    pub(crate) fn admin(&self) -> &ScopeSet {
        &self.admin
    }

    #[inline]
    pub(crate) fn find_index(&self, name: &str) -> Option<usize> {
        self.name_index.get(name)
    }

    /// Returns the set of `names`. It omits undefined names and does not expand `implies`.
    pub fn build_set(&self, names: impl IntoIterator<Item: AsRef<str>>) -> ScopeSet {
        ScopeSet(names.into_iter().filter_map(|name| self.find_index(name.as_ref())).collect())
    }

    /// Returns `set` with every scope that it implies, transitively.
    pub(crate) fn expand_implied(&self, mut set: ScopeSet) -> ScopeSet {
        let mut unvisited: Vec<usize> = set.0.ones().collect();
        while let Some(scope) = unvisited.pop().and_then(|index| self.all.get(index)) {
            for &implied in &scope.implies {
                if !set.contains(implied) {
                    set.insert(implied);
                    unvisited.push(implied);
                }
            }
        }
        set
    }

    /// Returns whether `name` is defined and is in `set`.
    pub fn contains_scope(&self, set: &ScopeSet, name: &str) -> bool {
        self.find_index(name).is_some_and(|index| set.contains(index))
    }

    /// Returns the definitions of the scopes in `set`, sorted by name.
    pub fn list_scopes<'a>(&'a self, set: &'a ScopeSet) -> impl Iterator<Item = &'a Scope> {
        set.0.ones().filter_map(|index| self.all.get(index))
    }

    /// Returns the names of the scopes in `set`, sorted.
    pub fn list_names(&self, set: &ScopeSet) -> Vec<String> {
        self.list_scopes(set).map(|scope| scope.name.clone()).collect()
    }
}
