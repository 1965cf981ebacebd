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
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      - uses: ./.github/actions/rust
      - run: bash .ci/run

  containers:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: |
          for file in deploy/container/compose.nodes.yaml deploy/container/compose.yaml; do
            docker compose -f "$file" up --build --wait
            docker compose -f "$file" exec -T tercet tercet wait healthy
            docker compose -f "$file" down --volumes
          done

  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-26-intel, macos-26]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/rust
      - run: bash deploy/package dist
      - run: tar -xzf dist/*.tar.gz && ./tercet-*/tercet demo
      - uses: actions/upload-artifact@v7
        with:
          name: tercet-${{ matrix.runner }}
          path: dist

  site:
    if: github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-24.04
    concurrency: pages
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      - uses: ./.github/actions/rust
      - run: bash deploy/site site
      - uses: actions/upload-pages-artifact@v4
        with: { path: site }
      - id: deploy
        uses: actions/deploy-pages@v4

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, package]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      - uses: actions/download-artifact@v8
        with: { path: dist, merge-multiple: true }
      - run: bash deploy/bundle dist
      - name: The tag must be the packages' version
        run: ls dist/tercet-"${GITHUB_REF_NAME#v}"{.tgz,-linux-x64.tar.gz} "dist/tercet-testkit-${GITHUB_REF_NAME#v}.jar"
      - run: |
          cd dist
          sha256sum tercet-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file ../CHANGELOG.md tercet-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Go finds a module in a subdirectory by a tag of its own
        run: git push origin "HEAD:refs/tags/deploy/testkit/go/$GITHUB_REF_NAME"
