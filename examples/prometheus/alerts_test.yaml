# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]

tests:
  - name: bad signatures alert only when none is good
    interval: 1m
    input_series:
      - series: connect_verify_deliveries_total{endpoint="wrong-secret", outcome="invalid_signature"}
        values: 0+1x20
      - series: connect_verify_deliveries_total{endpoint="probed", outcome="invalid_signature"}
        values: 0+1x20
      - series: connect_verify_secret_matches_total{endpoint="probed", secret="1"}
        values: 0+1x20
    promql_expr_test:
      - expr: count by (alertname, endpoint) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="WebhookSignaturesAllFailing", endpoint="wrong-secret"}'
            value: 1

  - name: a fleet's failures add up, and its shared dead letters alert once
    interval: 1m
    input_series:
      - series: connect_verify_failures_in_a_row{endpoint="fleet", instance="a"}
        values: 5+0x5
      - series: connect_verify_failures_in_a_row{endpoint="fleet", instance="b"}
        values: 5+0x5
      - series: connect_verify_dead_letters{endpoint="fleet", instance="a"}
        values: 3+0x5
      - series: connect_verify_dead_letters{endpoint="fleet", instance="b"}
        values: 3+0x5
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="WebhookEndpointNearSwitchOff"}'
            value: 1
          - labels: '{alertname="WebhookDeadLetters"}'
            value: 1
