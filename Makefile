PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test plugin bench

demo: .venv/installed
	$(BIN)/python -m examples.draw_scenes demo
	$(BIN)/geodetect scan demo/drawn-plants.tif --target tpp -o demo/plants.gpkg --report demo/plants.html --overwrite
	$(BIN)/geodetect scan demo/drawn-airfield.tif --target aircraft -o demo/aircraft.gpkg --report demo/aircraft.html --overwrite

test: .venv/installed-extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

plugin: .venv/installed
	$(BIN)/pip install --quiet build "setuptools>=77"
	$(BIN)/python -m qgis_plugin.package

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
