# From the top of the tree: docker build -f deploy/Dockerfile -t turnq .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY tests/need tests/need
RUN tests/need build package
COPY . .
RUN make deb

FROM ${BASE}
COPY --from=build /src/build/deb/turnq_*.deb /tmp/
# redis-server is for a container that is given no Redis, and curl for the health check.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/turnq --shell /usr/sbin/nologin turnq \
    && install -d -m 700 -o turnq -g turnq /var/lib/turnq \
    && apt-get update \
    && apt-get install -y --no-install-recommends /tmp/turnq_*.deb systemd-standalone-sysusers \
        redis-server curl tini \
    && rm -rf /tmp/turnq_*.deb /var/lib/apt/lists/*
ENV TURNQ_CONFIG=/etc/turnq/turnq.json TURNQ_STATE_DIR=/var/lib/turnq TURNQ_LISTEN=0.0.0.0:8750
USER 10001:10001
VOLUME /var/lib/turnq
EXPOSE 8750
HEALTHCHECK --interval=10s --timeout=3s CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8750/readyz"]
# tini reaps what a stdio MCP server leaves behind.
ENTRYPOINT ["tini", "--", "turnq"]
CMD ["serve"]
