# Every host reports the fleet's numbers, so rules on those take the max.
groups:
  - name: turnq
    rules:
      - alert: TurnqDown
        expr: up{job=~"turnq.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that turnq serve runs there, and that the scraper has the api_token.

      - alert: TurnqRedisDown
        expr: turnq_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis"
          description: Run turnq doctor there.

      - alert: TurnqHostNotReady
        expr: turnq_ready == 0 unless turnq_draining == 1 unless turnq_redis_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not taking turns"
          description: Read its log; its master key may not be the fleet's.

      - alert: TurnqBacklogOld
        expr: max by (job) (turnq_oldest_queued_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A turn has been queued for over two minutes"
          description: Run turnq status to see whether the queue is held or the hosts are full.

      - alert: TurnqProviderDown
        expr: max by (job) (turnq_holds{reason="provider", scope="all"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Model calls keep failing, so turns are held"
          description: turnq status names the cause. Turns go on when the provider is back.

      - alert: TurnqLeftPaused
        expr: max by (job) (turnq_holds{reason="paused", scope="all"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The queue has been paused for half an hour"
          description: Run turnq resume.

      - alert: TurnqTurnsFailing
        expr: |
          max by (job) (increase(turnq_turns_ended_total{state="failed"}[10m])) >= 5
          and
          max by (job) (rate(turnq_turns_ended_total{state="failed"}[10m]))
            / max by (job) (sum without (state) (rate(turnq_turns_ended_total[10m]))) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of turns fail"
          description: Run turnq ls --state failed.

      - alert: TurnqSlowFirstToken
        expr: histogram_quantile(0.95, sum by (job, model, le) (rate(turnq_first_token_seconds_bucket[10m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} takes over 30 s to start one reply in twenty"
          description: Check the provider's status, and the share of cached tokens.

      - alert: TurnqServerFailing
        expr: |
          sum by (job, server) (rate(turnq_tool_calls_total{outcome!~"ok|tool_error|needs_input|abandoned"}[10m]))
            / sum by (job, server) (rate(turnq_tool_calls_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 20% of calls to {{ $labels.server }} get no answer"
          description: Run turnq doctor.

      - alert: TurnqUnknownOutcome
        expr: sum by (job, server) (increase(turnq_unknown_outcomes_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A call to {{ $labels.server }} may or may not have run"
          description: It was not sent again. Check on that server whether it took effect.

      - alert: TurnqWorkersCrashing
        expr: increase(turnq_worker_restarts_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Workers keep dying on {{ $labels.instance }}"
          description: Their turns resume. Read the log, and look for the kernel's out-of-memory killer.

      - alert: TurnqSpansDropped
        expr: rate(turnq_trace_spans_total{outcome="dropped"}[5m]) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} is dropping trace spans"
          description: Its log says what the collector answered.
