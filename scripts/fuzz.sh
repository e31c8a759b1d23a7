# shellcheck shell=bash
# Runs the targets in fuzz/ under libFuzzer.

# build_fuzzer TARGET-TRIPLE: builds with coverage instrumentation, which stable Rust supports. The server has no unsafe
# code, so no sanitizer is enabled. Passing --target keeps RUSTFLAGS from applying to build scripts and macros.
build_fuzzer() {
  local coverage=(level=4 inline-8bit-counters pc-table trace-compares)
  RUSTFLAGS="-Cpasses=sancov-module ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}" \
    cargo build --locked --profile fuzz --target "$1" --package doorward-fuzz --features libfuzzer
}

# run_fuzz_targets [TARGET|all] [SECONDS]: fuzzes each selected target for SECONDS.
run_fuzz_targets() {
  cd "${root:?}" || return
  local names=(fuzz/src/targets/*.rs) seconds=${2:-60} platform name corpus
  names=("${names[@]##*/}") names=("${names[@]%.rs}")
  if [[ ${1:-all} != all ]]; then
    [[ -f fuzz/src/targets/$1.rs ]] || exit_with_error "unknown fuzz target '$1'; expected all, or one of: ${names[*]}"
    names=("$1")
  fi
  [[ $seconds =~ ^[1-9][0-9]*$ ]] ||
    exit_with_error "invalid duration '$seconds'; expected a positive number of seconds, such as 60"
  run_with_lock ensure_rust
  command_exists c++ || exit_with_error "libFuzzer requires a C++ compiler. Install g++ or clang."
  platform=$(rustc --print host-tuple)
  build_fuzzer "$platform"
  for name in "${names[@]}"; do
    log_step "Fuzzing $name for $seconds seconds"
    corpus=${target:?}/corpus/$name
    # A failing input is saved in the corpus, so every later run tries it first.
    DOORWARD_CORPUS=$corpus "$target/$platform/fuzz/doorward-fuzz" "$corpus" -artifact_prefix="$corpus/" \
      -dict=fuzz/words.dict -max_total_time="$seconds" -max_len=4096 -len_control=100 \
      -timeout=10 -verbosity=0 -print_final_stats=1
  done
}
