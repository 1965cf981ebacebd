name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sim:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, part: 0 }
          - { runner: ubuntu-24.04, part: 1, flags: --tls --sasl --acls }
          - { runner: ubuntu-24.04-arm, part: 2 }
          - { runner: macos-26, part: 3 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/rust
      - name: Try 500 seeds that no other night or runner has
        run: >
          cargo run --release --locked -- sim ${{ matrix.flags }}
          --seed $((GITHUB_RUN_NUMBER * 2000 + ${{ matrix.part }} * 500)) --seeds 500 --shrink failure.toml
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: failure-${{ matrix.part }}
          path: failure.toml
