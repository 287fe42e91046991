# make install          under PREFIX, and below DESTDIR if that is given; `make uninstall` undoes it
# make install-config   the service's files in SYSCONFDIR/turnq, where there are none yet
# make deb              a Debian package, in build/deb
.PHONY: install install-config uninstall deb

PREFIX     ?= /usr/local
SYSCONFDIR ?= /etc
VERSION    := $(shell sed -n 's/.*TURNQ_VERSION "\(.*\)"/\1/p' common/version.h)
RELEASED   := $(shell sed -n 's/.*TURNQ_DATE "\(.*\)"/\1/p' common/version.h)
ROOT        = $(DESTDIR)$(PREFIX)

# $(call place,MODE,PATH,COMMAND) installs what the command prints.
place = $(3) >'$(ROOT)/.turnq-part' && install -D -m $(1) '$(ROOT)/.turnq-part' '$(ROOT)/$(2)' && rm '$(ROOT)/.turnq-part'
fill  = sed 's|@PREFIX@|$(PREFIX)|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g'

install: $(BUILD)/turnq
	@install -D -m 755 $< '$(ROOT)/bin/turnq'
	@$(call place,755,sbin/turnqctl,$(fill) deploy/systemd/turnqctl.in)
	@$(call place,644,lib/systemd/system/turnq.service,$(fill) deploy/systemd/turnq.service.in)
	@$(call place,644,lib/sysusers.d/turnq.conf,cat deploy/systemd/sysusers.conf)
	@$(call place,644,share/man/man1/turnq.1,$< man)
	@$(call place,644,share/man/man8/turnqctl.8,echo .so man1/turnq.1)
	@$(call place,644,share/bash-completion/completions/turnq,$< completion bash)
	@$(call place,644,share/zsh/site-functions/_turnq,$< completion zsh)
	@$(call place,644,share/fish/vendor_completions.d/turnq.fish,$< completion fish)
	@install -D -m 644 -t '$(ROOT)/share/doc/turnq' $(wildcard docs/*.*)
	@install -D -m 644 -t '$(ROOT)/share/doc/turnq/examples' deploy/turnq.json deploy/systemd/environment
	@echo 'Installed $(ROOT)/bin/turnq'

install-config:
	@cd deploy && to='$(DESTDIR)$(SYSCONFDIR)/turnq' && \
	 { [ -e "$$to/turnq.json" ] || install -v -D -m 644 turnq.json "$$to/turnq.json"; } && \
	 { [ -e "$$to/environment" ] || install -v -D -m 600 systemd/environment "$$to/environment"; }

uninstall:
	cd '$(ROOT)' && rm -rf bin/turnq sbin/turnqctl lib/systemd/system/turnq.service \
	    lib/sysusers.d/turnq.conf share/man/man1/turnq.1 share/man/man8/turnqctl.8 \
	    share/bash-completion/completions/turnq share/zsh/site-functions/_turnq \
	    share/fish/vendor_completions.d/turnq.fish share/doc/turnq

# Debian's tools want debian/ at the top, so they get a copy of the tree.
deb:
	@tests/need build package
	@rm -rf build/deb && mkdir -p build/deb/turnq
	@tar -c --exclude node_modules Makefile cmd common workers deploy docs tests | tar -x -C build/deb/turnq
	@cp -r deploy/debian build/deb/turnq/debian
	@sed "s/@VERSION@/$(VERSION)/; s/@DATE@/$$(date -u -R -d $(RELEASED))/" -i build/deb/turnq/debian/changelog
	@cd build/deb/turnq && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u SANITIZE \
	    dpkg-buildpackage --build=binary --no-sign >../build.log 2>&1 || { tail -40 ../build.log; false; }
	@ls build/deb/turnq_*.deb
