PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
NETWORK_TESTS = $(foreach name,backbones csn patches training,tests/test_$(name).py)

.PHONY: demo test lint gpu-check install

demo: install
	$(BIN)/python experiments/table3.py --methods chance,pixels,fv-sp,fv,vlad-aug,bovw-aug,sosnet

# Idle OpenMP threads would spin on the cores that the other processes need.
test: install
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

gpu-check: install
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch finds no CUDA device'"
	$(BIN)/python -m pytest $(NETWORK_TESTS)
	$(BIN)/python experiments/table3.py --methods sosnet --profile paper --weights vgg16=random --device cuda
	$(BIN)/python -m benchmarks gpu

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[deep,cluster,libsvm,dev]'
	touch $@
