# Nothing names the files that add routes, so the linker would leave them in the archive.
$(BUILD)/turnq: override LDFLAGS += $(call objects,$(wildcard workers/api/*.c))
