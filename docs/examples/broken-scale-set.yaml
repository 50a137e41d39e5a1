# The API server accepts this scale set, and none of its runners can ever be created: the mount names no volume.
apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata:
  name: linux
spec:
  githubConfigUrl: https://github.com/example
  githubConfigSecret: github-app
  template:
    spec:
      containers:
        - name: runner
          image: ghcr.io/actions/actions-runner:latest
          command: [/home/runner/run.sh]
          volumeMounts:
            - {name: wrok, mountPath: /home/runner/_work}
      volumes:
        - {name: work, emptyDir: {}}
