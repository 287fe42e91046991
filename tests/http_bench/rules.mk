# make http-bench: what enqueueing, waiting and streaming over HTTP cost, each at two sizes.

HTTP_BENCH := $(BUILD)/tests/http_bench/bench

.PHONY: http-bench

http-bench:
	@tests/need build test
	@$(PARALLEL) -s $(HTTP_BENCH) $(BUILD)/turnq $(STANDIN)
	@env -i PATH="$$PATH" $(HTTP_BENCH)

$(HTTP_BENCH): %: %.o $(BUILD)/tests/main.o $(BUILD)/libsupport.a
	$(LINK) -o $@ $^ $(TEST_LIBRARIES)
