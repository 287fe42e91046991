# make examples: runs what is in examples/ against the stand-in. PYTHON must have redis-py.
.PHONY: examples

PYTHON ?= /usr/bin/python3

examples: browser-tools
	@tests/need $(if $(filter /usr/bin/python3,$(PYTHON)),python)
	@$(MAKE) -s examples/node/node_modules/.installed
	@$(IN_BROWSER_ENV) PYTHON=$(PYTHON) node --test --test-reporter=spec tests/examples/*.test.mjs
