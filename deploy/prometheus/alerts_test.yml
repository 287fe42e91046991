# promtool test rules alerts_test.yml. Each case lists all that fires, before and after.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a host that stays away fires, and another job's does not
    interval: 1m
    input_series:
      - {series: 'up{job="turnq", instance="a"}', values: 1 0x10}
      - {series: 'up{job="node", instance="a"}', values: 0x10}
    promql_expr_test:
      - {expr: &firing 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqDown", alertstate="firing", job="turnq", instance="a", severity="critical"}'
            value: 1

  - name: an outage of Redis fires once, and not also as a host that is not ready
    interval: 1m
    input_series:
      - {series: 'turnq_redis_up{job="turnq", instance="a"}', values: 1 0x10}
      - {series: 'turnq_ready{job="turnq", instance="a"}', values: 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqRedisDown", alertstate="firing", job="turnq", instance="a", severity="critical"}'
            value: 1

  - name: a host that is not ready fires unless it drains
    interval: 1m
    input_series:
      - {series: 'turnq_ready{job="turnq", instance="a"}', values: 0x10}
      - {series: 'turnq_draining{job="turnq", instance="a"}', values: 0x10}
      - {series: 'turnq_ready{job="turnq", instance="b"}', values: 0x10}
      - {series: 'turnq_draining{job="turnq", instance="b"}', values: 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqHostNotReady", alertstate="firing", job="turnq", instance="a", severity="warning"}'
            value: 1

  - name: an old backlog fires once for the fleet
    interval: 1m
    input_series:
      - {series: 'turnq_oldest_queued_seconds{job="turnq", instance="a"}', values: 0+60x10}
      - {series: 'turnq_oldest_queued_seconds{job="turnq", instance="b"}', values: 0+60x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 7m, exp_samples: []}
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqBacklogOld", alertstate="firing", job="turnq", severity="warning"}'
            value: 1

  - name: the operator's key fires, and a tenant's own does not
    interval: 1m
    input_series:
      - {series: 'turnq_holds{job="turnq", instance="a", reason="provider", scope="all"}', values: 0x9 1x10}
      - {series: 'turnq_holds{job="turnq", instance="a", reason="provider", scope="some"}', values: 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqProviderDown", alertstate="firing", job="turnq", severity="critical"}'
            value: 1

  - name: a forgotten pause fires
    interval: 1m
    input_series:
      - {series: 'turnq_holds{job="turnq", instance="a", reason="paused", scope="all"}', values: 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqLeftPaused", alertstate="firing", job="turnq", severity="warning"}'
            value: 1

  - name: one failure in a hundred is quiet, and one in five fires
    interval: 1m
    input_series:
      - {series: 'turnq_turns_ended_total{job="turnq", instance="a", state="completed"}', values: 0+100x40}
      - {series: 'turnq_turns_ended_total{job="turnq", instance="a", state="failed"}', values: 0+1x20 45+25x19}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqTurnsFailing", alertstate="firing", job="turnq", severity="critical"}'
            value: 1

  - name: slow first tokens fire
    interval: 1m
    input_series:
      - {series: 'turnq_first_token_seconds_bucket{job="turnq", instance="a", model="m", le="30"}', values: 0+10x20 200x20}
      - {series: 'turnq_first_token_seconds_bucket{job="turnq", instance="a", model="m", le="60"}', values: 0+10x40}
      - {series: 'turnq_first_token_seconds_bucket{job="turnq", instance="a", model="m", le="+Inf"}', values: 0+10x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqSlowFirstToken", alertstate="firing", job="turnq", model="m", severity="warning"}'
            value: 1

  - name: a server that does not answer fires, and a tool's own errors do not
    interval: 1m
    input_series:
      - {series: 'turnq_tool_calls_total{job="turnq", instance="a", server="s", outcome="tool_error"}', values: 0+10x40}
      - {series: 'turnq_tool_calls_total{job="turnq", instance="a", server="s", outcome="unavailable"}', values: 0x20 10+10x19}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqServerFailing", alertstate="firing", job="turnq", server="s", severity="warning"}'
            value: 1

  - name: a single unknown outcome fires
    interval: 1m
    input_series:
      - {series: 'turnq_unknown_outcomes_total{job="turnq", instance="a", server="s"}', values: 0x5 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqUnknownOutcome", alertstate="firing", job="turnq", server="s", severity="warning"}'
            value: 1

  - name: one dead worker is quiet, and several fire
    interval: 1m
    input_series:
      - {series: 'turnq_worker_restarts_total{job="turnq", instance="a"}', values: 0 1x15 2 3 4 5}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqWorkersCrashing", alertstate="firing", job="turnq", instance="a", severity="warning"}'
            value: 1

  - name: spans that keep being dropped fire
    interval: 1m
    input_series:
      - {series: 'turnq_trace_spans_total{job="turnq", instance="a", outcome="dropped"}', values: 0+5x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="TurnqSpansDropped", alertstate="firing", job="turnq", instance="a", outcome="dropped", severity="info"}'
            value: 1
