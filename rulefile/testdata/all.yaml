version: 1
refusal: {body: '{"wait": ${retry_after}}', headers: {Cache-Control: no-store}, allow_origins: ["https://app.example.com"]}
access:
  - {resource: "/admin/*", param: ip, allow: [10.0.0.0/8, "2001:db8::/32"], deny: [10.9.0.0/16]}
  - {resource: "*", param: "header:X-Api-Key", deny: [stolen], name: revoked, shadow: true, when: {method: POST, user: [""]}, unless: {ip: [10.0.0.0/8], "cookie:pass": [secret]}}
adaptive:
  - {resource: "*", except: [/healthz], max_cpu: 0.9, target_delay: 20ms, fair_by: "header:X-Api-Key", weight_by: plan, weights: {pro: 4}}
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
  - {resource: search, adaptive: true, refusal: {status: 502}}
hotspot:
  - resource: GET /search
    param: header:X-Api-Key
    limit: 5
    per: 1m
    overrides: {vip: 100}
    limit_by: plan
    limits: {free: 2, pro: 50}
    max_keys: 5000
    ban_for: 1h
    skip_missing: true
  - {resource: /login, param: [ip, account], ipv6_prefix: 56, algorithm: token-bucket, limit: 5, per: 1m, overrides: {"10.0.0.1,root": 1}}
flow:
  - {resource: checkout, limit: 100, per: 1s, burst: 20, max_wait: 0s, warm_up: 10s, per_call: true, count_statuses: [401, 403]}
  - {resource: "export/*", algorithm: sliding-log, limit: 1000, per: 1d, shared: true, cluster: exact, on_store_failure: refuse}
  - {resource: reports, algorithm: concurrency, limit: 4, max_wait: 2s, disabled: true}
  - {resource: invoices, algorithm: calendar, limit: 500, limit_from: quota, period: month, time_zone: America/New_York}
timeout:
  - {resource: search, after: 300ms}
retry:
  - {resource: search, attempts: 4, backoff: 10ms, max_backoff: 1s, budget: 0.2, hedge: true}
