# make bench   turnq beside the Node peers, in one run of about 20 minutes. ONLY='warm hold' picks
#              workloads, and ROUNDS (2) repeats them. NODE names the Node that the peers run on;
#              without it, micromamba fetches the newest.
# make bench-width   what turnq costs at one size and at ten times it; ONLY picks cases.

PEERS_NODE := $(or $(NODE),$(abspath build/node/bin/node))

.PHONY: bench bench-width

bench: $(if $(NODE),,$(PEERS_NODE))
	@tests/need build test node
	@$(PARALLEL) -s $(BUILD)/turnq tests/bench/node_modules/.installed
	@echo "The peers run on Node $$($(PEERS_NODE) --version)."
	@env -i PATH="$$PATH" NODE=$(PEERS_NODE) TURNQ=$(abspath $(BUILD)/turnq) ROUNDS=$(ROUNDS) \
		node tests/bench/table.mjs $(ONLY)

bench-width:
	@tests/need build test node
	@$(PARALLEL) -s $(BUILD)/turnq tests/bench/node_modules/.installed
	@env -i PATH="$$PATH" TURNQ=$(abspath $(BUILD)/turnq) node tests/bench/width.mjs $(ONLY)

$(abspath build/node/bin/node):
	@command -v micromamba >/dev/null || { echo 'Install micromamba, or give NODE=node'; false; }
	micromamba create -q -y -p $(abspath build/node) --override-channels -c conda-forge nodejs
