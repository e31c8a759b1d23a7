//! Fuzz targets for Doorward's own parsers. `./dev fuzz` runs them under libFuzzer, and `cargo
//! test` runs each on its seeds. They access the server only through HTTP requests and responses.

#![cfg_attr(feature = "libfuzzer", no_main)]

mod deployment;
mod edit_script;
mod lenient_json;
mod memory_host;
mod mutate;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs};

/// A fuzz target and its seed corpus.
pub struct Target {
    /// Returns whether Doorward accepted the input. Panics if an invariant is violated.
    run: fn(&[u8]) -> bool,
    /// Valid inputs, which show that the target does not pass by rejecting everything.
    accepted_seeds: &'static [&'static str],
    rejected_seeds: &'static [&'static str],
}

macro_rules! targets {
    ($($name:ident)*) => {
        const TARGETS: &[(&str, Target)] = &[$((stringify!($name), targets::$name::TARGET)),*];

        #[cfg(test)]
        mod seeds_satisfy_invariants {
            $(#[test]
            fn $name() {
                let target = crate::targets::$name::TARGET;
                for seed in target.accepted_seeds.iter().chain(target.rejected_seeds) {
                    println!("{seed:?}");
                    assert_eq!((target.run)(seed.as_bytes()), target.accepted_seeds.contains(seed));
                }
            })*
        }
    };
}

mod targets {
    pub mod a2a;
    pub mod a2a_response;
    pub mod assertion;
    pub mod builtin;
    pub mod config;
    pub mod events;
    pub mod id_token;
    pub mod links;
    pub mod mcp;
    pub mod redirect;
    pub mod route;
    pub mod token;
    pub mod tool_list;
}

targets!(a2a a2a_response assertion builtin config events id_token links mcp redirect route token tool_list);

static SELECTED_TARGET: OnceLock<&Target> = OnceLock::new();

/// Selects the target that the directory `DOORWARD_CORPUS` is named after, and writes its seeds
/// there.
fn select_target() {
    let corpus_directory =
        PathBuf::from(env::var("DOORWARD_CORPUS").expect("DOORWARD_CORPUS must be set"));
    let (_, target) = TARGETS.iter().find(|(name, _)| corpus_directory.ends_with(name)).unwrap();
    fs::create_dir_all(&corpus_directory).unwrap();
    for (index, seed) in target.accepted_seeds.iter().chain(target.rejected_seeds).enumerate() {
        fs::write(corpus_directory.join(format!("seed-{index}")), seed).unwrap();
    }
    SELECTED_TARGET.get_or_init(|| target);
}

libfuzzer_sys::fuzz_target!(init: select_target(), |input: &[u8]| {
    (SELECTED_TARGET.get().unwrap().run)(input);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mutated =
        seed.is_multiple_of(2).then(|| mutate::mutate_json(&data[..size], seed / 2)).flatten();
    match mutated.filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            data[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});

#[cfg(not(feature = "libfuzzer"))]
fn main() -> Result<(), &'static str> {
    Err("this build has no libFuzzer; run ./dev fuzz")
}
