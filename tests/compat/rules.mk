# make compat   the tests on other servers and newer libraries, which micromamba fetches from
#               conda-forge into build/compat. Its parts are compat-redis, compat-valkey and
#               compat-libraries; ONLY works as for `make test`.

COMPAT          := $(abspath build/compat)
COMPAT_redis    := 'redis-server=8'
COMPAT_valkey   := 'valkey-server=9'
COMPAT_libraries := libcurl libhiredis json-c openssl libevent

.PHONY: compat compat-redis compat-valkey compat-libraries

compat:
	@$(MAKE) --no-print-directory -k -j1 compat-redis compat-valkey compat-libraries

$(COMPAT)/%/conda-meta/history:
	@command -v micromamba >/dev/null || { echo 'make compat needs micromamba'; false; }
	micromamba create -q -y -p $(COMPAT)/$* --override-channels -c conda-forge $(COMPAT_$*)

# Only the server is put on the PATH, and under the name that the tests look for.
compat-redis compat-valkey: compat-%: $(COMPAT)/%/conda-meta/history
	@mkdir -p $(COMPAT)/$*/only
	@ln -sf ../bin/$*-server $(COMPAT)/$*/only/redis-server
	@$(COMPAT)/$*/only/redis-server --version
	@PATH="$(COMPAT)/$*/only:$$PATH" $(MAKE) --no-print-directory -k test

compat-libraries: export PKG_CONFIG_PATH := $(COMPAT)/libraries/lib/pkgconfig
compat-libraries: $(COMPAT)/libraries/conda-meta/history
	@for name in $(PACKAGES); do echo "$$name $$(pkg-config --modversion $$name)"; done
	@$(MAKE) --no-print-directory -k test BUILD=build/compat/build \
		LDFLAGS=-Wl,-rpath,$(COMPAT)/libraries/lib
