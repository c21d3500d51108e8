name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    name: Linux ${{ matrix.arch }}
    runs-on: ubuntu-24.04
    container:
      # The libraries are built from Debian 12's source packages.
      image: python:3.11-bookworm
      # The tests mount an old system's root, and register qemu.
      options: --privileged
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        arch: [x86_64, aarch64]
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ./dev release "$ARCH"
      - run: ./dev test --release -k "$ARCH"
      - name: Add the .deb
        if: matrix.arch == 'x86_64'
        run: ./dev package /tmp/native && mv /tmp/native/*.deb dist
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: dist/*

  # Nothing tests these files, so they stay out of PyPI.
  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: ./dev wheel && ./dev package
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist/*

  draft:
    if: ${{ github.ref_type == 'tag' && !cancelled() && needs.linux.result == 'success' }}
    needs: [linux, macos]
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

  pypi:
    if: github.ref_type == 'tag'
    needs: linux
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          pattern: linux-*
          merge-multiple: true
      - run: mkdir wheels && mv dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels

  image:
    if: github.ref_type == 'tag' && vars.CONTAINER_IMAGE != ''
    needs: linux
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          pattern: linux-*
          merge-multiple: true
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - run: |
          docker login "${IMAGE%%/*}" --username "$NAME" --password-stdin <<<"$PASSWORD"
          docker buildx build --push --platform linux/amd64,linux/arm64 \
            --file scripts/release/Containerfile \
            --tag "$IMAGE:${GITHUB_REF_NAME#v}" --tag "$IMAGE:latest" dist
        env:
          IMAGE: ${{ vars.CONTAINER_IMAGE }}
          NAME: ${{ secrets.CONTAINER_USER || github.actor }}
          PASSWORD: ${{ secrets.CONTAINER_PASSWORD || github.token }}
