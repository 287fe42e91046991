# make interop: whole turns against servers and clients that others wrote. Each *.test.mjs here is
# a suite; `make interop ONLY=tls` runs those with tls in their path.
INTEROP_TESTS := $(shell ls tests/interop/*.test.mjs | grep '$(ONLY)')

.PHONY: interop

interop:
	@tests/need build test node
	@$(PARALLEL) -s $(BUILD)/turnq $(STANDIN) tests/interop/node_modules/.installed
	@env -i PATH="$$PATH" BUILD_DIR=$(abspath $(BUILD)) node --test --test-reporter=spec $(INTEROP_TESTS)
