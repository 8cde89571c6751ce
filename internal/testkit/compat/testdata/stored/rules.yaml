version: 1
access:
  - resource: "/admin/*"
    param: ip
    allow: [10.0.0.0/8, "2001:db8::/32"]
    deny: [10.9.0.0/16]
  - name: revoked
    resource: "*"
    except: [/login]
    shadow: true
    disabled: true
    param: "header:X-Api-Key"
    deny: [stolen, no]
adaptive:
  - resource: render
    max_cpu: 0.9
    target_delay: 20ms
  - name: everything
    resource: "*"
    except: [/healthz]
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
  - name: databases
    resource: "db/*"
    except: [db/cache]
    shadow: true
    disabled: true
    error_count: 1
hotspot:
  - resource: "GET /search"
    param: "header:X-Api-Key"
    limit: 5
    per: 1m
    overrides: {"007": 7, vip: 100}
    limit_by: plan
    limits: {free: 2, pro: 50}
    max_keys: 5000
    skip_missing: true
  - name: "second version"
    resource: "/v2/*"
    except: [/v2/health]
    shadow: true
    disabled: true
    param: "header:X-Api-Key"
    algorithm: token-bucket
    limit: 5
    per: 1m
    burst: 9
    max_wait: 2s
    warm_up: 1m
    per_call: true
    shared: true
    cluster: exact
    on_store_failure: refuse
    overrides: {"007": 7, vip: 100}
    limit_by: plan
    limits: {free: 2, pro: 50}
    max_keys: 5000
    skip_missing: true
flow:
  - resource: checkout
    limit: 1000
    per: 1s
    burst: 20
    max_wait: 0s
    warm_up: 10s
    per_call: true
  - resource: mail
    algorithm: leaky-bucket
    limit: 3
    per: 36h
    max_wait: 1h30m
    cluster: split
    on_store_failure: admit
  - resource: search
    algorithm: fixed-window
    limit: 1000000
    per: 1h
    cluster: leased
    on_store_failure: share
  - name: "no feed"
    resource: feed
    shadow: true
    algorithm: sliding-window
    limit: 0
    per: 500ms
  - resource: "export/*"
    except: [export/small]
    algorithm: sliding-log
    limit: 1000
    per: 1d
    shared: true
    cluster: exact
    on_store_failure: refuse
  - resource: reports
    disabled: true
    algorithm: concurrency
    limit: 4
