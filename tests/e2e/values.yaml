image: {tag: e2e, pullPolicy: Never}
namespaces: [ci, load]
# Any call that fails must show.
failurePolicy: Fail
cleanup:
  grace: {ImageNeverPull: 10s, finished: 10s}
# The CA then lives for two minutes.
extraArgs: [--cert-lifetime=30s]
