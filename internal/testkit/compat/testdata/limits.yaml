# Each algorithm in each mode. Each admits 10 calls at once, over a whole fleet.
flow:
  - {resource: exact-token, limit: 10, per: 360d, cluster: exact}
  - {resource: exact-warm, limit: 30, per: 360d, warm_up: 24h, cluster: exact}
  - {resource: exact-leaky, algorithm: leaky-bucket, limit: 10, per: 360d, burst: 10, max_wait: 0s, cluster: exact}
  - {resource: exact-fixed, algorithm: fixed-window, limit: 10, per: 360d, cluster: exact}
  - {resource: exact-sliding, algorithm: sliding-window, limit: 10, per: 360d, cluster: exact}
  - {resource: exact-log, algorithm: sliding-log, limit: 10, per: 360d, cluster: exact}
  - {resource: exact-slots, algorithm: concurrency, limit: 10, cluster: exact}
  - {resource: exact-named, name: a name, limit: 10, per: 360d, cluster: exact}
  - {resource: "exact-each/*", limit: 10, per: 360d, cluster: exact}
  - {resource: "exact-shared/*", limit: 10, per: 360d, shared: true, cluster: exact}

  - {resource: leased-token, limit: 10, per: 360d, cluster: leased}
  - {resource: leased-fixed, algorithm: fixed-window, limit: 10, per: 360d, cluster: leased}

  - {resource: split-token, limit: 10, per: 360d, cluster: split}
  - {resource: split-leaky, algorithm: leaky-bucket, limit: 10, per: 360d, burst: 10, max_wait: 0s, cluster: split}
  - {resource: split-fixed, algorithm: fixed-window, limit: 10, per: 360d, cluster: split}
  - {resource: split-sliding, algorithm: sliding-window, limit: 10, per: 360d, cluster: split}
  - {resource: split-log, algorithm: sliding-log, limit: 10, per: 360d, cluster: split}
  - {resource: split-slots, algorithm: concurrency, limit: 10, cluster: split}

  - {resource: "/shop/files/*", limit: 10, per: 360d, cluster: exact}
hotspot:
  - {resource: keyed-token, param: user, limit: 10, per: 360d, cluster: exact}
  - {resource: keyed-leaky, param: user, algorithm: leaky-bucket, limit: 10, per: 360d, burst: 10, max_wait: 0s, cluster: exact}
  - {resource: keyed-fixed, param: user, algorithm: fixed-window, limit: 10, per: 360d, cluster: exact}
  - {resource: keyed-sliding, param: user, algorithm: sliding-window, limit: 10, per: 360d, cluster: exact}
  - {resource: keyed-log, param: user, algorithm: sliding-log, limit: 10, per: 360d, cluster: exact}
  - {resource: keyed-slots, param: user, algorithm: concurrency, limit: 10, cluster: exact}
  - {resource: keyed-override, param: user, limit: 1, per: 360d, overrides: {ann: 10}, cluster: exact}
  - {resource: keyed-plan, param: user, limit: 1, per: 360d, limit_by: plan, limits: {pro: 10}, cluster: exact}

  - {resource: "GET /shop/items/{id}", param: "path:id", limit: 10, per: 360d, cluster: exact}
  - {resource: /shop/login, param: ip, limit: 10, per: 360d, cluster: exact}
  - {resource: GET /shop/account, param: "header:Authorization", limit: 10, per: 360d, cluster: exact}
