# The tests that need no PyTorch, browser or QGIS, on real Windows and macOS. `.ci/run` has all the checks, on Debian.
name: Other systems

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12" # for test-lowest
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make runs/reference test-lowest
      - uses: actions/upload-artifact@v7
        with:
          name: reference
          path: runs/reference

  tests:
    needs: linux
    strategy:
      fail-fast: false
      matrix:
        include: # each with the Python that the plugin's Set Up chooses there
          - { system: windows-latest, python: "3.14" }
          - { system: macos-latest, python: "3.14" }
          - { system: macos-15-intel, python: "3.12" }
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      GEODETECT_REFERENCE: ${{ github.workspace }}/runs/reference
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v8
        with:
          name: reference
          path: runs/reference
      - name: Install from wheels alone, as the plugin does
        run: 'python -m pip install --only-binary :all: --editable ".[dask,dev]"'
      - run: >
          python -m pytest --numprocesses auto --dist loadfile --timeout 600
          tests/platforms tests/qgis_plugin/test_installer.py tests/test_api.py tests/analysis tests/cli tests/geometry
          tests/inputs tests/inventories tests/raster tests/results tests/scanning tests/sources
