rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  # Instance "ill" has every fault, "full" too many busy resources, and "well" none.
  - interval: 1m
    input_series:
      - {series: 'weir_breaker_state{instance="ill", resource="db"}', values: '2x68 1 2'}
      - {series: 'weir_breaker_opened_total{instance="ill", resource="db"}', values: '0+1x70'}
      - {series: 'weir_breaker_state{instance="ill", resource="mail"}', values: '3x70'}
      - {series: 'weir_decisions_total{instance="ill", rule="shed", result="passed"}', values: '0+90x70'}
      - {series: 'weir_decisions_total{instance="ill", rule="shed", result="refused"}', values: '0+10x70'}
      - {series: 'weir_rule_info{instance="ill", rule="shed", kind="adaptive", mode="enforce"}', values: '1x70'}
      - {series: 'weir_store_up{instance="ill"}', values: '0x70'}
      - {series: 'weir_store_outages_total{instance="ill"}', values: '0+1x70'}
      - {series: 'weir_rules_source_ok{instance="ill"}', values: '0x70'}
      - {series: 'weir_hotspot_evicted_keys_total{instance="ill"}', values: '0+5x70'}
      - {series: 'weir_evicted_resources_total{instance="ill"}', values: '0+5x70'}

      - {series: 'weir_calls_total{instance="full", resource="(other)", result="passed"}', values: '0+5x70'}

      - {series: 'weir_breaker_state{instance="well", resource="db", rule="trial"}', values: '2x70'}
      - {series: 'weir_rule_info{instance="well", rule="trial", kind="breaker", mode="shadow"}', values: '1x70'}
      - {series: 'weir_breaker_state{instance="well", resource="db"}', values: '0x70'}
      - {series: 'weir_breaker_state{instance="well", resource="idle"}', values: '2 1x69'}
      - {series: 'weir_breaker_opened_total{instance="well", resource="idle"}', values: '1x70'}
      - {series: 'weir_decisions_total{instance="well", rule="shed", result="passed"}', values: '0+99x70'}
      - {series: 'weir_decisions_total{instance="well", rule="shed", result="refused"}', values: '0+1x70'}
      - {series: 'weir_decisions_total{instance="well", rule="plan", result="refused"}', values: '0+500x70'}
      - {series: 'weir_rule_info{instance="well", rule="shed", kind="adaptive", mode="enforce"}', values: '1x70'}
      - {series: 'weir_rule_info{instance="well", rule="plan", kind="hotspot", mode="enforce"}', values: '1x70'}
      - {series: 'weir_store_up{instance="well"}', values: '1x70'}
      - {series: 'weir_store_outages_total{instance="well"}', values: '9x70'}
      - {series: 'weir_rules_source_ok{instance="well"}', values: '1x70'}
      - {series: 'weir_hotspot_evicted_keys_total{instance="well"}', values: '7x70'}
      - {series: 'weir_evicted_resources_total{instance="well"}', values: '7x70'}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="WeirBreakerOpen", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirBreakerForced", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirShedding", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirStoreDown", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirStoreFlapping", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirRulesNotApplied", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirHotspotFull", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirTooManyResources", instance="ill"}', value: 1}
          - {labels: '{alertname="WeirTooManyResources", instance="full"}', value: 1}
