SHELL := bash
RUN := source scripts/env.sh &&
SOURCES := CMakeLists.txt package.xml \
	$(shell find itok_ros msg srv launch config scripts -type f -not -name '*.pyc')

.PHONY: setup demo test lint

setup: install/.built

demo: setup
	$(RUN) itok download && itok demo $(if $(INPUT),"$(INPUT)")

test: setup
	$(RUN) pytest $(TESTS)

lint: setup
	$(RUN) ruff check && ruff format --check && lint-imports --no-cache && mypy

.venv/.filled: setup.py scripts/ros-wheels.txt
	scripts/setup.sh python
	touch $@

install/.built: .venv/.filled $(SOURCES)
	scripts/setup.sh messages
	touch $@
