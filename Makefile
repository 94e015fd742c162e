PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Tests and benchmarks start Python many times, and would compile the package at each.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-windows test-lowest plugin bench runs/reference

demo: .venv/installed
	$(BIN)/python -m examples.draw_scenes demo
	$(BIN)/geodetect scan demo/drawn-plants.tif --target tpp -o demo/plants.gpkg --report demo/plants.html --overwrite
	$(BIN)/geodetect scan demo/drawn-airfield.tif --target aircraft -o demo/aircraft.gpkg --report demo/aircraft.html --overwrite

test: .venv/installed-extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Windows Python under Wine, where each start of Python is slow: so these are few. TESTS=... runs others.
TESTS ?= tests/platforms/test_systems.py tests/inventories/test_rerun.py \
	tests/qgis_plugin/test_installer.py -k "not from_nothing and not not_whole"
test-windows: runs/reference
	GEODETECT_REFERENCE=runs/reference .ci/wine -m pytest --numprocesses 2 --timeout 240 $(TESTS)

runs/reference: .venv/installed
	$(BIN)/python -m tests.platforms.reference $@

# The oldest version of each dependency that pyproject.toml allows, on the oldest Python, which must be installed.
OLDEST_PYTHON ?= python3.12
test-lowest:
	$(OLDEST_PYTHON) -m venv --clear runs/lowest
	runs/lowest/bin/pip install --quiet uv
	runs/lowest/bin/uv pip install --quiet --python runs/lowest --only-binary :all: --resolution lowest-direct \
		--requirements pyproject.toml "hypothesis>=6.100" "pytest>=8.2" "pytest-xdist>=3.6"
	runs/lowest/bin/uv pip install --quiet --python runs/lowest --no-deps --editable .
	runs/lowest/bin/pytest --numprocesses 2 --dist loadfile tests/scanning tests/cli/test_scan.py

# FOR_UPLOAD takes the options of the zip for plugins.qgis.org.
plugin: .venv/installed
	$(BIN)/pip install --quiet build "setuptools>=77"
	$(BIN)/python -m qgis_plugin.package $(FOR_UPLOAD)

bench: .venv/installed-extras runs/peer/installed
	$(BIN)/python -m benchmarks.side_by_side runs/bench runs/peer/bin/python
	$(BIN)/python -m benchmarks.windows

# OpenVINO runs without its telemetry package.
runs/peer/installed:
	$(PYTHON) -m venv runs/peer
	runs/peer/bin/pip install --quiet sahi ultralytics openvino onnx onnxruntime onnxslim rasterio
	runs/peer/bin/pip uninstall --quiet --yes openvino-telemetry
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-extras: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[torch,dask,dev]"
	touch $@ .venv/installed
