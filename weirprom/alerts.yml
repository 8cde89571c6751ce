groups:
  - name: weir
    rules:
      # A breaker that keeps failing its probes is half-open now and then.
      - alert: WeirBreakerOpen
        expr: |
          (weir_breaker_state == 2 or weir_breaker_state == 5 or weir_breaker_state == 1 and increase(weir_breaker_opened_total[5m]) > 0)
          unless on (job, instance, rule) weir_rule_info{mode="shadow"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Calls to {{ $labels.resource }} are failing, and its breaker is refusing them."

      - alert: WeirBreakerForced
        expr: weir_breaker_state == 3 or weir_breaker_state == 4
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The breaker on {{ $labels.resource }} has been forced for an hour."

      # By refusals, since shedding may begin and end between two scrapes.
      - alert: WeirShedding
        expr: |
          sum by (job, instance) (
            rate(weir_decisions_total{result="refused"}[5m]) and on (job, instance, rule) weir_rule_info{kind="adaptive"}
          ) / sum by (job, instance) (
            rate(weir_decisions_total[5m]) and on (job, instance, rule) weir_rule_info{kind="adaptive", mode="enforce"}
          ) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is overloaded, and sheds over 5% of its calls."

      - alert: WeirStoreDown
        expr: weir_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store, so cluster limits are approximate."

      - alert: WeirStoreFlapping
        expr: increase(weir_store_outages_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its store."

      - alert: WeirRulesNotApplied
        expr: weir_rules_source_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The latest rules from {{ $labels.source }} were not applied, and the last good ones hold."

      - alert: WeirWarning
        expr: weir_warning{code!="no-requests"} == 1  # which a quiet route raises too
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has a set-up that cannot work ({{ $labels.code }}). Its log names the fix."

      - alert: WeirHotspotFull
        expr: rate(weir_hotspot_evicted_keys_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Rule {{ $labels.rule }} is at MaxKeys, and forgets keys that have not recovered."

      - alert: WeirTooManyResources
        expr: |
          rate(weir_evicted_resources_total[5m]) > 0
          or sum without (resource, result) (rate(weir_calls_total{resource="(other)"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at its cap on resources: name routes, not paths."
