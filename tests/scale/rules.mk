# make cli-speed   times the command line with 1,000,000 turns stored; needs 3 GiB of memory
.PHONY: cli-speed

cli-speed:
	@tests/need build timing
	@$(PARALLEL) -s $(BUILD)/turnq $(STANDIN)
	@env -i PATH="$(abspath $(BUILD)):$$PATH" tests/scale/run
