# MXNet 1.9.1 needs NumPy 1.23, which needs Python 3.11 or older. uv finds or downloads one.
UV   := .asv/bootstrap/uv
BIN  := .venv/bin
CORE := '^(mlp|rnn_symbol|rnn_ndarray)\.'
WHEELS := dist/wheels
LOCK := $(UV) pip compile --quiet --no-header --no-annotate --python-version 3.10

.PHONY: bench test test-slow test-gpu lint install torch slurm wheels lock

bench: install
	@$(BIN)/mxbench run -b $(CORE); status=$$?; [ $$status -le 1 ] || exit $$status; \
	$(BIN)/asv publish && $(BIN)/mxbench report && exit $$status

# Tests spend part of their time waiting, so three keep two cores busy. None idles at the end, with worksteal.
test: .venv/.test
	$(BIN)/pytest -n 3 --dist worksteal -m 'not slow'

test-slow: .venv/.test
	$(BIN)/pytest -n 3 --dist worksteal -m 'slow and not idle'
	$(BIN)/pytest -m idle

# The CUDA wheel (a 2 GB download) on a simulated driver, which is compiled with cc.
test-gpu: .venv/.test
	bash tests/gpu/simgpu/simgpu $(BIN)/pytest -n 2 tests/gpu

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/.bench

# The optional PyTorch benchmarks. pip, unlike uv, follows pip's settings, which is how sites choose a CPU build.
torch: install
	$(BIN)/python -m pip install --quiet -c requirements/bench.txt torch==2.13.0

slurm: install
	$(UV) pip install --quiet --python .venv -c requirements/test.txt submitit

# A folder with which `python check.py` tests a machine that has PyTorch and NumPy, and no network.
wheels: install
	rm -f $(WHEELS)/*.whl $(WHEELS)/requirements.txt
	$(UV) build --quiet --wheel --out-dir $(WHEELS)
	$(LOCK) pyproject.toml -c requirements/bench.txt --no-emit-package numpy -o $(WHEELS)/requirements.txt
	for python in 3.10 3.11 3.12 3.13; do \
	  $(BIN)/python -m pip download --quiet --no-deps --only-binary :all: --python-version $$python \
	    --platform manylinux2014_x86_64 --platform manylinux_2_28_x86_64 --dest $(WHEELS) \
	    -c requirements/bench.txt -r $(WHEELS)/requirements.txt pip || exit; \
	done
	cp scripts/offline_check.py $(WHEELS)/check.py

lock: $(UV)
	$(LOCK) pyproject.toml requirements/bench.in -o requirements/bench.txt
	$(LOCK) requirements/test.in -o requirements/test.txt
	$(subst 3.10,3.11,$(LOCK)) requirements/jax.in -o requirements/jax.txt

$(UV):
	sh scripts/get-uv.sh $@

.venv/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet --no-project --python 3.11 .venv || $(UV) venv --quiet --no-project --python 3.10 .venv

.venv/.bench: requirements/bench.txt pyproject.toml | .venv/pyvenv.cfg $(UV)
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements/bench.txt --editable .
	@# Python reads this file in the locale's encoding, so under LC_ALL=C an accent in an absolute path would stop it.
	for file in .venv/lib/*/site-packages/*mxbench.pth; do echo ../../../.. > $$file; done
	touch $@

.venv/.test: requirements/test.txt .venv/.bench
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements/test.txt
	touch $@
