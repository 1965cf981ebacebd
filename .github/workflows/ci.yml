name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: bash .ci/run

  containers:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: |
          for file in deploy/container/compose.nodes.yaml deploy/container/compose.yaml; do
            docker compose -f "$file" up --wait
            docker compose -f "$file" exec -T tercet tercet wait healthy
            docker compose -f "$file" down --volumes
          done

  package:
    strategy:
      fail-fast: false
      matrix:
        # The older Ubuntu, so that the binaries need no newer glibc.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: bash deploy/package dist
      - run: tar -xzf dist/*.tar.gz && ./tercet-*/tercet demo
      - uses: actions/upload-artifact@v4
        with:
          name: tercet-${{ matrix.runner }}
          path: dist
