# These are GitHub-hosted runners whose labels actionlint 1.7.12 does not recognize.
self-hosted-runner:
  labels: [ubuntu-26.04, ubuntu-26.04-arm]
