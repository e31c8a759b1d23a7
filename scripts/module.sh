# shellcheck shell=bash
# Builds and tests the embeddable module. The caller must source setup.sh and run in the root directory.

# Writes the core module and the npm package to policy/js/dist.
build_module() {
  local dist=policy/js/dist runtime
  ensure_node
  log_step "Building the policy module"
  # The compact SHA-256 backend is 2 KB smaller, and the curve arithmetic dominates the run time.
  cargo rustc --locked -p doorward-wasm --profile module --target wasm32-unknown-unknown --crate-type cdylib \
    --config "target.wasm32-unknown-unknown.rustflags=['--cfg=sha2_backend_soft=\"compact\"']" >&2
  rm -rf "$dist"
  mkdir -p "$dist"
  # Unbounded inlining compresses worse. Sorting functions by name groups similar code, which improves gzip compression.
  wasm-opt --flatten --rereloop -Oz --gufa -Oz --zero-filled-memory \
    --one-caller-inline-max-function-size=30 --merge-similar-functions \
    --reorder-functions-by-name --strip-debug --strip-producers \
    "${CARGO_TARGET_DIR:-target}/wasm32-unknown-unknown/module/doorward_wasm.wasm" -o "$dist/policy.wasm"
  for runtime in node browser workerd; do
    esbuild policy/js/src/index.ts --bundle --minify-syntax --minify-whitespace --format=esm --platform=neutral --conditions="$runtime" \
      --external:'*.wasm' --outfile="$dist/$runtime.js" --log-level=warning
  done
  tsc --project policy/js
  cp LICENSE "$dist"
}

# Fails if the two files that Node loads exceed 200 KB gzipped.
check_module_size() {
  local size
  size=$(gzip -9 --stdout policy/js/dist/{node.js,policy.wasm} | wc -c)
  ((size <= 200000)) || exit_with_error "The module is $size bytes gzipped, which exceeds the limit of 200,000."
  echo "The module is $size bytes gzipped."
}

# test_module PYTHON-ENVIRONMENT: lints and tests the WASM build. The workspace's tests cover the native build.
test_module() {
  local python=$1/bin
  log_step "The policy module: size, lints and types"
  check_module_size
  cargo clippy --locked -p doorward-wasm --target wasm32-unknown-unknown -- -D warnings
  "$python/ruff" format --check
  "$python/ruff" check
  "$python/mypy"
  log_step "The policy module in Node, Chromium, workerd and Python"
  PATH=$python:$PATH node --test --test-concurrency=1 'policy/js/test/*.test.ts'
  "$python/python" -m unittest discover --start-directory examples/python
}
