# shellcheck shell=bash
# Builds the hosts. If DOORWARD_CELL_CONTRACT is set, it builds the variants for the storage contract tests, in separate
# directories.

target=${CARGO_TARGET_DIR:-${root:?}/target} build_directory=build features=()
[[ -z ${DOORWARD_CELL_CONTRACT:-} ]] || build_directory=build-contract features=(--features doorward-server/cell-contract)

# run_if_changed STAMP "PATHS" COMMAND...: runs COMMAND unless the files under PATHS, the build scripts and the
# toolchain match the checksum in STAMP. Cargo's own check is insufficient, because the steps after Cargo would always
# run.
run_if_changed() {
  local checksum
  checksum=$({
    # shellcheck disable=SC2086 # The paths are a list.
    find dev scripts/*.sh Cargo.toml Cargo.lock package-lock.json $2 -type f -exec cksum {} + | sort
    rustc --version --verbose
    env | grep -E '^(RUSTFLAGS|CARGO_(BUILD|ENCODED|PROFILE)_[A-Z_]+)=' | sort || true
  } | cksum)
  [[ -f $1 && $(<"$1") == "$checksum" ]] && return
  "${@:3}" >&2
  echo "$checksum" >"$1"
}

# build_host HOST: builds cloudflare or spin if its sources have changed.
build_host() {
  local crates=(policy edge/snippets edge/workspace edge/store edge/server "edge/$1") extra_paths=docs
  [[ $1 != cloudflare ]] || extra_paths+=" edge/cloudflare/bindgen"
  run_if_changed "edge/$1/$build_directory/.sources" "$extra_paths ${crates[*]/%//src} ${crates[*]/%//Cargo.toml}" "compile_$1"
}

compile_cloudflare() {
  log_step "Building the Worker (the first build takes about three minutes)"
  compile_worker doorward-cloudflare edge/cloudflare/bindgen/entry.js "edge/cloudflare/$build_directory" ${features[@]+"${features[@]}"}
}

# Builds the minimal Worker that the benchmark uses as its baseline.
build_baseline_worker() {
  compile_worker baseline-worker doorward:bindings host-tests/bench/host/workers/baseline/build >&2
}

# compile_worker PACKAGE ENTRY OUTPUT-DIRECTORY [CARGO-OPTION...]: performs the steps of worker-build, except for
# wasm-opt's optimization passes, which take 40 seconds and reduce the upload by 0.5%.
compile_worker() {
  local bindings=$target/bindings-$1-$build_directory
  ensure_node
  # This runs concurrently with the Worker's build, whose last step uses only one core.
  cargo build --quiet --locked --package worker-bindgen &
  # The variable makes wasm-bindgen's macro use js-sys's futures, as the `worker` crate does.
  WASM_BINDGEN_USE_JS_SYS=1 cargo build --locked --release --target wasm32-unknown-unknown --package "$1" "${@:4}"
  wait $!
  "$target/debug/worker-bindgen" "$target/wasm32-unknown-unknown/release/${1//-/_}.wasm" "$bindings"
  esbuild "$2" --bundle --minify --format=esm --log-level=warning \
    --alias:doorward:bindings="$bindings/index.js" --alias:doorward:platform=./edge/cloudflare/bindgen/platform.js \
    --external:./index_bg.wasm --external:'cloudflare:*' --outfile="$3/index.js"
  # Sorting functions by name groups similar code, which improves gzip compression.
  wasm-opt --enable-exception-handling --reorder-functions-by-name --strip-debug "$bindings/index_bg.wasm" -o "$3/index_bg.wasm"
}

# Fails if wrangler cannot bundle the Worker, or if the gzipped upload exceeds 3 MB.
check_bundle() {
  local bundle_directory=$target/bundle size
  rm -rf "$bundle_directory"
  wrangler deploy --dry-run --outdir "$bundle_directory"
  size=$(cat "$bundle_directory"/*.{js,wasm,toml} | gzip | wc -c)
  ((size <= 3000000)) || exit_with_error "The Worker's bundle is $size bytes gzipped, which exceeds the limit of 3,000,000."
  echo "The bundle is $size bytes gzipped."
}

compile_spin() {
  log_step "Building the Spin component"
  cargo rustc --locked --release --target wasm32-wasip2 --package doorward-spin ${features[@]+"${features[@]}"} -- -C strip=symbols
  mkdir -p "edge/spin/$build_directory"
  cp "$target/wasm32-wasip2/release/doorward_spin.wasm" "edge/spin/$build_directory/doorward.wasm"
}

# Builds spin-runner, the substitute for Spin, unless spin is on PATH.
ensure_spin() {
  command_exists spin || run_if_changed "${tools:?}/spin-runner.sources" host-tests/spin-runner compile_spin_runner
}

compile_spin_runner() {
  log_step "Spin is not on PATH, so building spin-runner as a substitute (this takes several minutes, once)"
  cargo build --locked --package spin-runner
  mkdir -p "${tools:?}/bin"
  install "$target/debug/spin-runner" "${tools:?}/bin"
}
