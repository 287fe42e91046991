# make chaos         turns on three hosts while processes die, pause and lose replies: once on one
#                    Redis, once under Sentinel. SEED and TURNS may be set; the seed is printed.
# make chaos-short   each fault once, in both
# make chaos-proof   shows that the audit fails without fencing, and without the `sending` record
# make soak          100,000 turns (TURNS): memory, descriptors and Redis must stay flat

CHAOS      := $(BUILD)/tests/chaos/chaos
SOAK       := $(BUILD)/tests/chaos/soak
CHAOS_SEED  = $(or $(SEED),$$(od -An -N4 -tu4 /dev/urandom | tr -d ' '))
LONG_RUN    = env -i PATH="$$PATH" CK_TIMEOUT_MULTIPLIER=100

.PHONY: chaos chaos-short chaos-proof soak chaos-programs

chaos: chaos-programs
	@$(LONG_RUN) SEED=$(CHAOS_SEED) TURNS=$(or $(TURNS),3000) $(CHAOS)

chaos-short: chaos-programs
	@env -i PATH="$$PATH" SEED=$(CHAOS_SEED) TURNS=$(or $(TURNS),350) $(CHAOS)

chaos-proof: chaos-programs
	@SEED=$(CHAOS_SEED) TURNS=$(or $(TURNS),1200) MAKE='$(MAKE)' tests/chaos/proof $(BUILD)

soak: chaos-programs
	@$(LONG_RUN) TURNS=$(or $(TURNS),100000) $(SOAK)

chaos-programs:
	@tests/need build test
	@$(PARALLEL) -s $(CHAOS) $(SOAK) $(BUILD)/turnq $(STANDIN)

$(CHAOS): $(call objects,$(addprefix tests/chaos/,audit.c fleet.c load.c))

$(CHAOS) $(SOAK): %: %.o $(BUILD)/tests/main.o $(BUILD)/libsupport.a $(BUILD)/libturnq.a
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) $(shell pkg-config --libs check)
