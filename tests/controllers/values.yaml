image: {tag: e2e, pullPolicy: Never}
replicas: 1
dryRunClusterWide: true
trials: {enabled: true}
cleanup:
  grace: {permanent: 10s, likely: 10s, finished: 10s}
