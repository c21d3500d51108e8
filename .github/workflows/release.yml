name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    name: ${{ matrix.runner }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.runner }}
    # Debian 12 sets the oldest glibc that the files run on.
    container: ${{ startsWith(matrix.runner, 'ubuntu') && format('python:{0}-bookworm', matrix.python) || '' }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
        python: ["3.11", "3.12", "3.13"]
        # On macOS, ./dev takes Homebrew's Python.
        exclude:
          - {runner: macos-15, python: "3.12"}
          - {runner: macos-15, python: "3.13"}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: ./dev wheel
      - if: matrix.python == '3.11'
        run: ./dev package
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}-${{ matrix.python }}
          path: dist/*

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: |
          cd dist
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes -- * ../SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
