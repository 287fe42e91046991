# make dashboard         the dashboard in headless Chromium; /metrics and the alerts under promtool
# make dashboard-shots   pictures of every page, in $(BUILD)/shots, after LOAD_SECONDS of turns
.PHONY: dashboard dashboard-shots

PROMTOOL := $(or $(shell command -v promtool),$(abspath $(BUILD))/promtool)

dashboard: browser-tools
	@$(PARALLEL) -s $(PROMTOOL)
	@$(PROMTOOL) check rules --lint-fatal deploy/prometheus/alerts.yml
	@$(PROMTOOL) check config --syntax-only deploy/prometheus/prometheus.yml
	@$(PROMTOOL) test rules deploy/prometheus/alerts_test.yml
	@$(IN_BROWSER_ENV) PROMTOOL=$(PROMTOOL) node --test --test-reporter=spec tests/dashboard/*.test.mjs

dashboard-shots: browser-tools
	@$(IN_BROWSER_ENV) node tests/dashboard/shots.mjs $(or $(LOAD_SECONDS),320)

# Unpacked and not installed, since Debian 12's package would start a server.
$(abspath $(BUILD))/promtool:
	@rm -rf $@.deb && mkdir -p $@.deb
	cd $@.deb && apt-get -qq download $$(apt-cache pkgnames promtool | grep -x promtool || echo prometheus)
	dpkg-deb --fsys-tarfile $@.deb/*.deb | tar -x -C $(@D) --strip-components=3 ./usr/bin/promtool
	@rm -rf $@.deb
