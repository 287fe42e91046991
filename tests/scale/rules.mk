# make scale   measures what docs/scaling.md reports. It takes minutes, an idle machine and 3 GB.
#              CASE=name runs one measurement; BACKLOG replaces the 1,000,000.

SCALE := $(BUILD)/tests/scale/scale

.PHONY: scale

scale:
	@tests/need build test
	@$(PARALLEL) -s $(SCALE) $(BUILD)/turnq $(STANDIN)
	@env -i PATH="$$PATH" CK_TIMEOUT_MULTIPLIER=20 $(if $(CASE),CK_RUN_CASE=$(CASE)) \
		BACKLOG=$(or $(BACKLOG),1000000) $(SCALE)

$(SCALE): $(call objects,$(wildcard tests/scale/*.c)) $(BUILD)/tests/main.o $(BUILD)/libsupport.a
	$(LINK) -o $@ $^ $(TEST_LIBRARIES)

# make cli-speed   times the command line with 1,000,000 turns stored; needs 3 GiB of memory
.PHONY: cli-speed

cli-speed:
	@tests/need build timing
	@$(PARALLEL) -s $(BUILD)/turnq $(STANDIN)
	@env -i PATH="$(abspath $(BUILD)):$$PATH" tests/scale/run
