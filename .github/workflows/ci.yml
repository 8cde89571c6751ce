name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the install check fetches the module from this repository
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          cache-dependency-path: "**/go.sum"
      - run: sudo apt-get update -qq # the tests fetch Redis and promtool as an ordinary user
      - run: bash .ci/run
        env:
          WEIR_CHROMIUM: google-chrome # Ubuntu's AppArmor denies other builds their sandbox
