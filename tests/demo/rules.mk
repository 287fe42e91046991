.PHONY: demo

demo:
	@tests/need build
	@$(PARALLEL) -s $(BUILD)/turnq $(STANDIN)
	@env -i PATH="$$PATH" TERM="$$TERM" tests/demo/run $(BUILD)
