# Every field of the released format, in the various spellings that it allows.
version: 1
flow:
  - {resource: checkout, limit: 1_000, per: 1s, burst: 20, max_wait: 0s, warm_up: 10s, per_call: true}
  - {resource: mail, algorithm: LeakyBucket, limit: 3, per: 1.5d, max_wait: 1h30m, cluster: split, on_store_failure: admit}
  - {resource: search, algorithm: fixed_window, limit: 1e6, per: 1h, cluster: leased, on_store_failure: share}
  - {resource: feed, algorithm: sliding-window, limit: 0, per: 500ms, name: no feed, shadow: true}
  - {resource: "export/*", except: [export/small], algorithm: sliding-log, limit: 1000, per: 1d, shared: true, cluster: exact, on_store_failure: refuse}
  - {resource: reports, algorithm: concurrency, limit: 4, disabled: true}
hotspot:
  - &search
    resource: GET /search
    param: header:X-Api-Key
    limit: 5
    per: 1m
    overrides: {vip: 100, 007: 7}
    limit_by: plan
    limits: {free: 2, pro: 50}
    max_keys: 5000
    skip_missing: true
  - <<: *search
    resource: "/v2/*"
    except: [/v2/health]
    name: second version
    algorithm: token-bucket
    burst: 9
    max_wait: 2s
    warm_up: 1m
    per_call: true
    shared: true
    cluster: exact
    on_store_failure: refuse
    shadow: true
    disabled: true
breaker:
  - resource: payments
    error_ratio: 0.5
    error_count: 100
    consecutive_errors: 10
    slow_ratio: 0.8
    slower_than: 250ms
    min_calls: 30
    window: 1m
    open_for: 2s
    max_open_for: 1m30s
    probes: 3
    probe_timeout: 4s
  - {resource: "db/*", except: [db/cache], error_count: 1, name: databases, shadow: true, disabled: true}
access:
  - {resource: "/admin/*", param: ip, allow: [10.0.0.0/8, "2001:db8::/32"], deny: [10.9.0.0/16]}
  - {resource: "*", except: [/login], param: "header:X-Api-Key", deny: [stolen, no], name: revoked, shadow: true, disabled: true}
adaptive:
  - {resource: render, max_cpu: 0.9, target_delay: 20ms}
  - {resource: "*", except: [/healthz], name: everything, shadow: true, disabled: true}
...
