# shellcheck shell=bash
# Finds or installs the tools that ./dev requires. It uses an installed tool if its version is sufficient, and installs
# the others under .tools. The caller must set $root.

tools=${root:?}/.tools
export PATH=$tools/conda/bin:$tools/bin:$root/node_modules/.bin:$PATH
export WRANGLER_SEND_METRICS=false WRANGLER_HIDE_BANNER=true CLOUDFLARE_CF_FETCH_ENABLED=false

log_step() { printf '\n== %s\n' "$*" >&2; }
command_exists() { command -v "$1" >/dev/null; }
exit_with_error() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

# Holds a lock until the calling subshell exits, so that servers that start concurrently build only once.
acquire_build_lock() {
  mkdir -p "$tools"
  exec 9>"$tools/lock"
  if command_exists flock; then flock 9; fi
}

has_required_rust() { [[ $(rustc --version 2>/dev/null) =~ ^rustc\ 1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 100)); }
has_required_node() { [[ $(node --version 2>/dev/null) =~ ^v([0-9]+) ]] && ((BASH_REMATCH[1] >= 26)); }

# install_from_conda_forge PACKAGE...: installs under .tools/conda. It does nothing if micromamba is missing.
install_from_conda_forge() {
  command_exists micromamba || return 0
  log_step "Installing $* under .tools"
  local action=create
  [[ -d $tools/conda/conda-meta ]] && action=install
  micromamba "$action" --quiet --yes --prefix "$tools/conda" --override-channels --channel conda-forge "$@" >&2
  hash -r
}

# Checks the Rust version and the C compiler, and adds the WASM targets if they are missing.
ensure_rust() {
  local wasm_target
  has_required_rust || exit_with_error "Rust 1.100 or later is missing. Install rustup, and run: rustup update stable"
  for wasm_target in wasm32-unknown-unknown wasm32-wasip2; do
    [[ -d $(rustc --print target-libdir --target "$wasm_target") ]] || rustup target add "$wasm_target" >&2 ||
      exit_with_error "Rust's $wasm_target target is missing, and rustup could not add it."
  done
  command_exists cc || exit_with_error "A C compiler is missing. Install gcc or clang."
}

# Checks the Node.js version, and runs `npm ci` if package-lock.json has changed.
ensure_node() {
  has_required_node || exit_with_error "Node.js 26 or later is missing. Install it, and run this again."
  if ! cmp -s "$root/package-lock.json" "$root/node_modules/.installed"; then
    log_step "Installing npm packages"
    (cd "$root" && npm ci --no-audit --no-fund >&2)
    cp "$root/package-lock.json" "$root/node_modules/.installed"
  fi
}

# ensure_program NAME [DEBIAN-PACKAGE]: installs a missing program with apt-get as root, and otherwise fails.
ensure_program() {
  command_exists "$1" && return
  if ((EUID != 0)) || ! command_exists apt-get; then
    exit_with_error "The tests require $1. Install it with your system's package manager."
  fi
  log_step "Installing $1"
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "${2:-$1}" >/dev/null
}

# Installs the programs and Python packages that only the tests require.
ensure_test_tools() {
  ensure_program curl
  ensure_program git
  ensure_program openssl
  ensure_program shellcheck
  command_exists actionlint || install_from_conda_forge actionlint=1.7.12
  [[ -n ${CHROMIUM:-} ]] || ensure_program chromium
  ensure_program python3 python3-venv
  local requirement_files=("$root"/{host-tests/clients,examples/python,scripts}/requirements.txt)
  if ! cat "${requirement_files[@]}" | cmp -s - "$tools/python/.installed"; then
    log_step "Installing Python packages under .tools"
    python3 -m venv --clear "$tools/python"
    "$tools/python/bin/pip" install --quiet "${requirement_files[@]/#/--requirement=}"
    cat "${requirement_files[@]}" >"$tools/python/.installed"
  fi
}
