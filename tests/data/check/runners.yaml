apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata:
  name: linux
  namespace: ci
spec:
  githubConfigUrl: https://git.example.com/example
  githubConfigSecret: github-app
  template:
    spec:
      containers:
        - name: runner
          image: ghcr.io/actions/actions-runner:2.328.0
          command: [/home/runner/run.sh]
          resources:
          limits:
            memory: 4Gi
          volumeMounts:
            - name: wrok
              mountPath: /home/runner/_work
      volumes:
        - name: work
          emptyDir: {}
