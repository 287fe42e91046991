# make interop: whole turns against servers and clients that others wrote, and the MCP conformance
# suite. Each *.test.mjs here is a suite; `make interop ONLY=tls` runs those with tls in their path.
INTEROP_TESTS := $(shell ls tests/interop/*.test.mjs | grep '$(ONLY)')

# From conda-forge: FastMCP, and the newer Node that the conformance suite needs.
INTEROP_CONDA := $(abspath build/interop)
INTEROP_NEEDS := $(if $(findstring fastmcp,$(INTEROP_TESTS))$(findstring conformance,$(INTEROP_TESTS)),\
                      $(INTEROP_CONDA)/conda-meta/history) tests/interop/node_modules/.installed

.PHONY: interop

# The downloads mostly wait, so they get jobs of their own beside the compiler's.
interop:
	@tests/need build test node
	@$(PARALLEL) -j$$(($$(nproc) + 2)) -s $(INTEROP_NEEDS) $(BUILD)/turnq $(STANDIN) $(BUILD)/driver
	@env -i PATH="$$PATH" BUILD_DIR=$(abspath $(BUILD)) CONDA_BIN=$(INTEROP_CONDA)/bin \
		node --test --test-reporter=spec $(INTEROP_TESTS)

$(BUILD)/driver: $(BUILD)/tests/interop/driver.o $(BUILD)/libturnq.a
	$(LINK) -o $@ $^ $(LIBRARIES)

$(INTEROP_CONDA)/conda-meta/history:
	@command -v micromamba >/dev/null || { echo 'make interop needs micromamba'; false; }
	micromamba create -q -y -p $(INTEROP_CONDA) --override-channels -c conda-forge fastmcp=3.1 nodejs=22
