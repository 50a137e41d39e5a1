namespaces: [ci, load]
namespaceSelector:
  matchLabels: {example.com/ci: "true"}
# Any call that fails must show.
failurePolicy: Fail
cleanup:
  grace: {ImageNeverPull: 10s, finished: 10s}
# The CA then lives for two minutes.
extraArgs: [--cert-lifetime=30s]
