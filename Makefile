# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
EXTRAS := dask,device,encoder,onnx,sql

# BLAS and Numba round by the processor's instructions, which can send a seeded fit another way.
# So on x86 the tests use those of AVX2 alone.
ifeq ($(shell uname -m),x86_64)
SAME_ROUNDING := OPENBLAS_CORETYPE=Haswell NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=
endif

.PHONY: demo test lint docs peers lowest

demo: .venv/has-package
	$(BIN)/paretolearn demo

test: .venv/has-tools
	$(SAME_ROUNDING) $(BIN)/pytest --numprocesses=auto --dist=worksteal

lint: .venv/has-tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/has-tools
	$(BIN)/mkdocs build --strict --quiet

# The tests again, or just TESTS, with the oldest version of each dependency that pyproject.toml
# allows. With protobuf 7, the oldest onnx refuses what skl2onnx makes of gradient boosting.
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install --quiet uv
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest --resolution lowest-direct \
		--editable ".[$(EXTRAS)]"
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest --group test "protobuf<7"
	$(SAME_ROUNDING) NUMBA_CACHE_DIR=.venv-lowest/numba \
		.venv-lowest/bin/pytest --numprocesses=auto --dist=worksteal $(TESTS)

# What the benchmarks compare with.
peers: .venv/has-package
	$(BIN)/pip install --quiet --group peers

.venv/has-package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-tools: .venv/has-package
	$(BIN)/pip install --quiet --editable ".[$(EXTRAS)]" --group test --group lint --group docs
	touch $@
