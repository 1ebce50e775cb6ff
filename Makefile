# Each target sets up .venv by itself. In a shell with ROS sourced it uses that ROS; elsewhere it installs one.
PYTHON ?= python3
BIN := .venv/bin
# An environment of its own, since bpy needs Python 3.11 and numpy 1.
BPY_PYTHON ?= $(shell $(PYTHON) -c 'import sys; print(sys.executable if sys.version_info[:2] == (3, 11) else "python3.11")')

MAKEFLAGS += --jobs=2

.PHONY: demo test lint pytest install

demo: install
	$(BIN)/bimloc demo $(ARGS)

test: lint pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pytest: install .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

install: .venv/.package .venv/.blender

.venv/.ros: tools/install_ros.sh tools/requirements-ros.txt
ifdef ROS_DISTRO
	$(PYTHON) -m venv --system-site-packages .venv
	$(BIN)/pip install --quiet --upgrade pip
else
	$(PYTHON) -m venv .venv
	MAKEFLAGS= tools/install_ros.sh .venv
endif
	touch .venv/COLCON_IGNORE $@

.venv/.package: .venv/.ros setup.py scripts/localizer
	$(BIN)/pip install --quiet --editable '.[training]' 'setuptools<80' $(if $(ROS_DISTRO),'numpy<2')
	install -D scripts/localizer .venv/lib/bimloc_ros/localizer
	touch $@

.venv/.blender: .venv/.ros
ifeq ($(BIMLOC_BLENDER)$(shell blender --version 2>/dev/null | grep -E '^Blender (4\.[2-9]|[5-9])'),)
	$(BPY_PYTHON) -m venv .venv/blender
	.venv/blender/bin/pip install --quiet 'bpy~=4.5.0'
	tools/install_blender_libraries.sh .venv/blender/bin/python
endif
	touch $@

.venv/.dev: .venv/.package tools/requirements-dev.txt
	$(BIN)/pip install --quiet -r tools/requirements-dev.txt
	touch $@
