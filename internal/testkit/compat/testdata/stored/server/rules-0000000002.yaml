# weir {"format":1,"size":88,"version":{"number":2,"id":"2RGZU7BKGIFFVDA5C7FSDMSU4Z"},"saved":"2027-01-02T14:42:53.745951731Z","note":"café \"two\""}
{
  "version": 1,
  "flow": [
    {"resource": "second", "limit": 1, "per": "1s"}
  ]
}
