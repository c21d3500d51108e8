name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CCACHE_MAXSIZE: 500M

jobs:
  test:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: Linux
            runner: ubuntu-24.04
            strict: true
          # Apple silicon. CI=true would demand RapidCheck and ldd, which ./dev cannot install there.
          - system: macOS
            runner: macos-15
            strict: false
    env:
      CCACHE_DIR: ${{ github.workspace }}/.cache/ccache
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Compiled objects, the tests' models and runtime, and the linters' results. All are kept by
      # content, so the newest cache is always safe to start from.
      - uses: actions/cache@v4
        with:
          path: |
            .cache
            ~/.cache/ortune-dev
          key: ${{ matrix.runner }}-${{ github.sha }}
          restore-keys: ${{ matrix.runner }}-

      - name: Install micromamba, which fetches actionlint
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - name: Lint
        if: runner.os == 'Linux'
        run: ./dev lint

      - name: Test
        if: ${{ !cancelled() }}
        run: CI=${{ matrix.strict }} ./dev test
