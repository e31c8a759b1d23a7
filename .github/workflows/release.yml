name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.100"

defaults:
  run:
    shell: bash

jobs:
  packages:
    runs-on: ubuntu-26.04
    steps:
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default --no-self-update
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 26
          package-manager-cache: false
      - name: Check that the tag matches the package version
        run: |
          version=$(cargo pkgid doorward | sed 's/.*[#@]//')
          test "$GITHUB_REF_NAME" = "v$version"
      - run: ./dev test
        env:
          CHROMIUM: /usr/bin/google-chrome
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: dist/
          if-no-files-found: error

  command:
    strategy:
      matrix:
        include:
          # Linking against the container's glibc lets the command run on older distributions too.
          - { os: ubuntu-26.04, container: "rust:1.100-bookworm", target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-26.04-arm, container: "rust:1.100-bookworm", target: aarch64-unknown-linux-gnu }
          - { os: macos-26, target: aarch64-apple-darwin }
          - { os: macos-26, target: x86_64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    env:
      TARGET: ${{ matrix.target }}
      PROGRAM: doorward${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET" --no-self-update
          cargo build --locked --release --package doorward --target "$TARGET"
          cp "target/$TARGET/release/$PROGRAM" .
          tar -czf "doorward-$TARGET.tar.gz" "$PROGRAM" LICENSE
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: doorward-${{ matrix.target }}.tar.gz
          if-no-files-found: error

  publish:
    needs: [packages, command]
    runs-on: ubuntu-26.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          sha256sum -- doorward-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes doorward-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
