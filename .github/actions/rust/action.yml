name: Rust
description: Installs the toolchain, and keeps what it downloads and builds between runs.
runs:
  using: composite
  steps:
    - shell: bash
      run: rustup toolchain install 1.95 --profile default && rustup default 1.95
    - uses: actions/cache@v6
      with:
        path: |
          ~/.cargo/registry
          ~/.m2/repository
          target
        key: ${{ github.job }}-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'tests/interop/requirements.txt') }}
        restore-keys: ${{ github.job }}-${{ runner.os }}-${{ runner.arch }}-
