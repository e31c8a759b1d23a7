//! The server's top-level modules are layers, and a module refers only to those below it.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. Modules in one row do not refer to each other, so there can be no cycle.
const LAYERS: &[&[&str]] = &[
    &["app"],
    &["routes"],
    &["openapi", "console", "builtin"],
    &["api"],
    &["oauth", "gateway"],
    &["sign_in", "workspace"],
    &["accounts", "oauth_client"],
    &["auth"],
    &["html"],
    &["http"],
    &["context"],
    &["settings", "log", "memory"],
    &["error", "token"],
    &["paths", "keys"],
    &["host"],
];

fn get_layer_index(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

fn list_source_files(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { list_source_files(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

/// Returns the first name of each path in `tokens`, the contents of the braces of a `use`.
fn list_first_names(tokens: TokenStream) -> Vec<String> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let paths = tokens.split(|token| token.to_string() == ",");
    paths.filter_map(|path| Some(path.first()?.to_string())).collect()
}

/// Returns the items of the crate's root that `tokens` name. `depth` is the number of `super`s that
/// lead there from the enclosing module.
fn find_root_references(tokens: TokenStream, depth: usize) -> BTreeSet<String> {
    let mut references = BTreeSet::new();
    let mut previous: Vec<String> = Vec::new();
    let path_to_root = ["super", ":", ":"].repeat(depth);
    for token in tokens {
        let follows = |suffix: &[&str]| {
            previous.len() >= suffix.len()
                && previous.iter().rev().zip(suffix.iter().rev()).all(|(a, b)| a == b)
        };
        let is_at_root = follows(&["crate", ":", ":"]) || follows(&path_to_root);
        match &token {
            TokenTree::Group(group) if is_at_root => {
                references.extend(list_first_names(group.stream()));
            }
            TokenTree::Group(group) => {
                let is_inline_module =
                    previous.iter().nth_back(1).is_some_and(|word| word == "mod");
                let depth = depth + usize::from(is_inline_module);
                references.extend(find_root_references(group.stream(), depth));
            }
            _ if is_at_root => references.extend([token.to_string()]),
            _ => {}
        }
        previous.push(if let TokenTree::Group(_) = token {
            String::new()
        } else {
            token.to_string()
        });
    }
    references
}

/// Returns the module or crate that each name in a `pub use` of `lib.rs` comes from.
fn parse_reexports(source: &str) -> BTreeMap<String, String> {
    let statements = source.split("pub use ").skip(1).filter_map(|rest| rest.split(';').next());
    let mut origins = BTreeMap::new();
    for statement in statements {
        let (path, names) = statement.rsplit_once("::").unwrap();
        for name in names.split([',', '{', '}']).map(str::trim) {
            origins.insert(name.to_owned(), path.split("::").next().unwrap().to_owned());
        }
    }
    origins
}

#[test]
fn modules_refer_only_to_lower_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let reexports = parse_reexports(&fs::read_to_string(root.join("lib.rs")).unwrap());
    let (mut modules, mut violations) = (BTreeSet::new(), Vec::new());
    for file in list_source_files(&root).iter().filter(|file| **file != root.join("lib.rs")) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let segments: Vec<_> = path
            .iter()
            .map(|segment| segment.to_str().unwrap())
            .filter(|name| *name != "mod")
            .collect();
        let module = *segments.first().unwrap();
        modules.insert(module.to_owned());
        let tokens = fs::read_to_string(file).unwrap().parse().unwrap();
        for name in find_root_references(tokens, segments.len()) {
            let target = reexports.get(&name).unwrap_or(&name);
            let is_allowed = target == module
                || target.starts_with("doorward_")
                || get_layer_index(target) > get_layer_index(module);
            if !is_allowed {
                violations.push(format!("{} refers to {target}", path.display()));
            }
        }
    }
    assert_eq!(violations, [""; 0], "these references do not point to a lower layer");
    assert_eq!(modules, LAYERS.concat().into_iter().map(String::from).collect());
}

#[test]
fn every_form_of_reference_is_found() {
    let source = r#"
        use crate::{first::{Inner}, second};
        use super::sibling;
        fn run() { html! { (super::super::third::render()) }; "crate::text"; }
        mod tests { use super::super::nephew; use crate::fourth::*; }
    "#;
    let references = find_root_references(source.parse().unwrap(), 2);
    assert_eq!(Vec::from_iter(references), ["first", "fourth", "second", "third"]);
}
