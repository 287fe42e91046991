# make fuzz   runs each tests/fuzz/NAME_fuzz.c for FUZZ_SECONDS under libFuzzer, ASan and UBSan;
#             ONLY=json runs one. Starting inputs, if any, are the files in tests/fuzz/seeds/NAME.
# An input that fails is left in build/fuzz; give it to the target's program to run it again.

FUZZ_SECONDS ?= 15
FUZZERS      := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*$(ONLY)*_fuzz.c))
FUZZ_BUILD   := BUILD=build/fuzz CC=clang SANITIZE=1 CFLAGS='-O1 -g -fsanitize=fuzzer-no-link'

.PHONY: fuzz fuzzers run-fuzzers

fuzz:
	@tests/need build fuzz
	@$(PARALLEL) $(FUZZ_BUILD) fuzzers
	@$(MAKE) --no-print-directory -j1 $(FUZZ_BUILD) run-fuzzers

fuzzers: $(FUZZERS)
run-fuzzers: $(FUZZERS:=.run)

$(BUILD)/%_fuzz: $(BUILD)/%_fuzz.o $(BUILD)/libturnq.a
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/fuzz/%_fuzz.run: $(BUILD)/tests/fuzz/%_fuzz
	@mkdir -p $<.corpus
	@env -i PATH="$$PATH" $< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=10 \
		-dict=tests/fuzz/words.dict -artifact_prefix=$(BUILD)/$*- \
		$<.corpus $(wildcard tests/fuzz/seeds/$*) 2>$<.log || { tail -n 60 $<.log; false; }
	@echo "$*: $$(tail -n 1 $<.log)"
