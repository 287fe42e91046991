# For suites that drive headless Chromium through browser.mjs: depend on `browser-tools`, and run
# Node under $(IN_BROWSER_ENV). CHROMIUM=PATH names a browser other than the system's.
.PHONY: browser-tools

IN_BROWSER_ENV = env -i PATH="$$PATH" BUILD_DIR=$(abspath $(BUILD)) \
                 CHROMIUM="$(or $(CHROMIUM),$$(command -v chromium))"

browser-tools:
	@tests/need build test node $(if $(CHROMIUM),,browser)
	@$(PARALLEL) -s $(BUILD)/turnq $(STANDIN) tests/browser/node_modules/.installed
