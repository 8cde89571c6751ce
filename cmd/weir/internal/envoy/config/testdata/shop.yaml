domain: shop
descriptors:
  - key: remote_address
    rate_limit: {unit: second, requests_per_unit: 10}
  - key: plan
    value: free
    descriptors:
      - key: user
        detailed_metric: true
        rate_limit:
          unit: Minute
          requests_per_unit: 1000
          name: free-user
  - key: path
    value: /files/*
    share_threshold: true
    shadow_mode: true
    rate_limit:
      unit: hour
      requests_per_unit: 50
      algorithm: token-bucket
      burst: 5
  - key: plan
    value: staff
    rate_limit:
      unlimited: true
      replaces:
        - name: free-user
