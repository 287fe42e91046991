# make deploy-check    lints the package and the files in deploy/, and installs from a clone
# make service-check   as root: installs the package in a new Debian and boots it under systemd
# make image-check     as root: builds the Dockerfile with buildah, on a new Debian, and runs it
.PHONY: deploy-check service-check image-check

deploy-check: deb
	@tests/need deploy node
	@$(PARALLEL) -s $(STANDIN) tests/deploy/node_modules/.installed
	@env -i PATH="$$PATH" tests/deploy/lint build/deb
	@env -i PATH="$$PATH" node --test --test-reporter=spec tests/deploy/kubernetes.test.mjs
	@env -i PATH="$$PATH" tests/deploy/from-clone $(STANDIN)

service-check: deb
service-check image-check: %-check:
	@tests/need build system
	@$(PARALLEL) -s $(STANDIN)
	@tests/deploy/$* $(STANDIN)

tests/deploy/node_modules/.installed: tests/deploy/package.json
	cd $(<D) && npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error
	@touch $@
