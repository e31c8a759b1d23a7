# shellcheck shell=bash
# Writes the release packages to dist. The caller must build each part first, and run in the root directory.

# pack_host HOST: archives the files that deploy HOST, at their paths in the repository. `doorward init` extracts the
# archive.
pack_host() {
  local staging_directory=${target:?}/package-$1 file files=(doorward.toml doorward.gate.toml)
  case $1 in
    cloudflare) files+=(wrangler.toml edge/cloudflare/{worker.js,build/index.js,build/index_bg.wasm}) ;;
    spin) files+=(spin.toml edge/spin/build/doorward.wasm) ;;
  esac
  rm -rf "$staging_directory"
  for file in "${files[@]}"; do
    mkdir -p "$staging_directory/$(dirname "$file")"
    cp "$file" "$staging_directory/$file"
  done
  # The package has no sources, so its manifest must not have a build command.
  [[ $1 != spin ]] || grep -v '^build = ' spin.toml >"$staging_directory/spin.toml"
  cp LICENSE "$staging_directory/edge"
  mkdir -p dist
  # COPYFILE_DISABLE stops macOS from adding an extended-attributes file for each file.
  COPYFILE_DISABLE=1 tar -czf "dist/doorward-$1.tar.gz" -C "$staging_directory" "${files[@]}" edge/LICENSE
}

# Writes the core module and the npm tarball.
pack_module() {
  mkdir -p dist
  cp policy/js/dist/policy.wasm dist/doorward-policy.wasm
  npm pack --silent --pack-destination dist ./policy/js >/dev/null
}
