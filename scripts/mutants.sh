# shellcheck shell=bash
# Runs mutation tests on the policy crate, as configured in .cargo/mutants.toml. The caller must source setup.sh and run
# in the root directory.

mutants_version=27.1.0

# Installs the pinned version of cargo-mutants, unless it is already on PATH.
ensure_cargo_mutants() {
  ensure_rust
  [[ $(cargo-mutants mutants --version 2>/dev/null) == "cargo-mutants $mutants_version" ]] && return
  log_step "Installing cargo-mutants under .tools"
  cargo install --locked --root "${tools:?}" "cargo-mutants@$mutants_version"
}

# Runs cargo-mutants directly, because `cargo mutants` prefers a copy in Cargo's bin directory to the one on PATH.
run_mutants() {
  # One mutant allocates without bound. macOS cannot limit virtual memory, and relies on the timeout.
  [[ $OSTYPE != linux* ]] || ulimit -v 8000000
  CARGO_PROFILE_DEV_DEBUG=false cargo-mutants mutants --package doorward-policy "$@"
}
