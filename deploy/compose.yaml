# turnq and a durable Redis. Put ANTHROPIC_API_KEY and REDIS_PASSWORD in a .env beside this file.
services:
  turnq:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: turnq
    environment:
      - ANTHROPIC_API_KEY=${ANTHROPIC_API_KEY:?set it in .env}
      - TURNQ_REDIS_URL=redis://:${REDIS_PASSWORD:?set it in .env, from openssl rand -hex 32}@redis:6379
      - CAYLEX_API_KEY=${CAYLEX_API_KEY:-}
    ports:
      - 127.0.0.1:8750:8750
    volumes:
      - ./turnq.json:/etc/turnq/turnq.json:ro
      - state:/var/lib/turnq
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 340s # timeouts.drain_ms, then timeouts.tool_ms
    ulimits:
      nofile: 524288
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, "",
              --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      - REDISCLI_AUTH=${REDIS_PASSWORD}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  state:
  redis:
