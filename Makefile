PYTHON ?= python3
BIN := .venv/bin
BENCH := $(BIN)/python -m benchmarks
RUN_EXTRAS := encoder,fast,parquet,registry
# Tests on a real broker mostly wait, so more workers than cores pay off. Each worker starts its own broker.
TEST_WORKERS ?= 3
QUICK_TESTS := tests/count tests/decoding tests/monitoring tests/text/tokenization tests/numeric/test_jit.py \
	tests/kafka/simulation/test_inputs.py tests/kafka/simulation/test_state.py

.PHONY: help demo test lowest lint kafka-up kafka-down chaos soak accuracy bench

help: ## List these targets
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 14

demo: .venv/.base ## Cluster a generated stream, and serve the live page
	$(BIN)/stream-trtd demo

test: .venv/.dev ## Run the tests, on a real Kafka broker (needs a JDK 17 and Maven)
	$(BIN)/python -m stream_trtd.kafka.runtime.warm_up # Compiles once, instead of in every worker.
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist loadfile --no-loadscope-reorder

lowest: .venv/.dev ## Run some quick tests on the lowest versions of the libraries that we allow
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .cache/lowest
	$(BIN)/uv pip install --quiet --python .cache/lowest --resolution lowest-direct --editable '.[$(RUN_EXTRAS)]'
	$(BIN)/uv pip install --quiet --python .cache/lowest greenlet hypothesis pytest pytest-timeout
	NUMBA_CACHE_DIR=.cache/lowest/numba .cache/lowest/bin/pytest $(QUICK_TESTS)

lint: .venv/.dev ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka-up: .venv/.dev ## Start Apache Kafka on 127.0.0.1:9092
	$(BIN)/python -m tests.support.broker up

kafka-down: .venv/.dev ## Stop it
	$(BIN)/python -m tests.support.broker down

chaos: .venv/.dev ## Kill, freeze and add instances and brokers under load, then audit the labels
	$(BIN)/pytest -m long -s tests/kafka/test_chaos.py

soak: .venv/.dev ## Run the other long tests
	$(BIN)/pytest -m long -s --ignore tests/kafka/test_chaos.py

accuracy: .venv/.bench ## Score the clusterer and the count predictor on the labelled streams
	$(BENCH).accuracy
	$(BENCH).count_corpora
	$(BENCH).count_dblp

bench: .venv/.bench ## Time each case beside its yardstick
	$(BENCH).replay
	$(BENCH).kafka
	$(BENCH).failover
	$(BENCH).learner_load
	$(BENCH).many_clusters
	$(BENCH).commands
	$(BENCH).count_speed
	$(BENCH).monitoring
	$(BENCH).memory

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: EXTRAS :=
.venv/.dev: EXTRAS := [dev]
.venv/.bench: EXTRAS := [dev,bench]
.venv/.base .venv/.dev .venv/.bench: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.$(EXTRAS)'
	touch $@
