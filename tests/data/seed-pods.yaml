# Valid pods that together use every field that a new pod may have in 1.34.
# The differential test edits them and mixes their parts.
---
metadata:
  name: containers
  labels: {team: ci, example.com/pool: linux}
  finalizers: [example.com/cleanup, orphan]
  ownerReferences:
    - {apiVersion: batch/v1, kind: Job, name: build, uid: "1", controller: true}
    - {apiVersion: v1, kind: ConfigMap, name: build, uid: "2", blockOwnerDeletion: false}
spec:
  restartPolicy: OnFailure
  terminationGracePeriodSeconds: 20
  activeDeadlineSeconds: 3600
  serviceAccountName: runner
  automountServiceAccountToken: false
  enableServiceLinks: false
  imagePullSecrets: [{name: registry}]
  initContainers:
    - {name: setup, image: "setup:1", command: [setup], ports: [{containerPort: 81, hostPort: 8081}]}
    - name: dind
      image: docker:dind
      restartPolicy: Always
      resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
      startupProbe: {exec: {command: [docker, info]}, failureThreshold: 24, terminationGracePeriodSeconds: 5}
      lifecycle: {preStop: {sleep: {seconds: 10}}, postStart: {tcpSocket: {port: 2375}}}
  containers:
    - name: runner
      image: runner:1
      imagePullPolicy: Always
      args: [--once]
      workingDir: /work
      stdin: true
      stdinOnce: true
      tty: true
      terminationMessagePath: /tmp/message
      terminationMessagePolicy: File
      resizePolicy:
        - {resourceName: cpu, restartPolicy: NotRequired}
        - {resourceName: memory, restartPolicy: RestartContainer}
      ports:
        - {name: http, containerPort: 80, hostPort: 8080, hostIP: 127.0.0.1, protocol: TCP}
        - {name: dns, containerPort: 53, hostPort: 8080, protocol: UDP}
      livenessProbe:
        httpGet: {port: http, path: /, host: localhost, scheme: HTTPS, httpHeaders: [{name: X-Probe, value: "1"}]}
        initialDelaySeconds: 1
        timeoutSeconds: 2
        periodSeconds: 3
        successThreshold: 1
      readinessProbe: {grpc: {port: 9000, service: health}, successThreshold: 2}
      startupProbe: {tcpSocket: {port: 80, host: localhost}}
      lifecycle: {postStart: {exec: {command: [warm]}}, preStop: {httpGet: {port: 80, path: /stop}}}
    - {name: proxy, image: "proxy:1", ports: [{name: http, containerPort: 80, hostPort: 8081}]}
---
metadata: {generateName: env-}
spec:
  serviceAccount: runner
  containers:
    - name: runner
      image: runner:1
      env:
        - {name: PLAIN, value: text}
        - {name: POD, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
        - {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {containerName: runner, resource: limits.cpu, divisor: 1m}}}
        - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}
        - {name: PAGES, valueFrom: {resourceFieldRef: {resource: limits.hugepages-2Mi, divisor: 1k}}}
        - {name: URL, valueFrom: {configMapKeyRef: {name: settings, key: url, optional: true}}}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: github, key: token}}}
      envFrom:
        - {prefix: CI_, configMapRef: {name: settings}}
        - {secretRef: {name: github, optional: false}}
---
metadata: {name: volumes}
spec:
  containers:
    - name: runner
      image: runner:1
      securityContext: {privileged: true}
      volumeMounts:
        - {name: work, mountPath: /work, subPath: a/b, mountPropagation: Bidirectional}
        - {name: host, mountPath: /host, readOnly: true, recursiveReadOnly: Enabled, mountPropagation: None}
        - {name: token, mountPath: /token, subPathExpr: $(POD)}
      volumeDevices: [{name: cache, devicePath: /dev/cache}, {name: scratch, devicePath: /dev/scratch}]
  volumes:
    - {name: work, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
    - {name: host, hostPath: {path: /var/run, type: Directory}}
    - {name: token, secret: {secretName: github, defaultMode: 256, optional: true, items: [{key: a, path: a, mode: 256}]}}
    - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: a, path: a}, {key: b, path: b/c}]}}
    - {name: cache, persistentVolumeClaim: {claimName: cache, readOnly: false}}
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {team: ci}, annotations: {example.com/note: text}}
          spec:
            accessModes: [ReadWriteOnce, ReadOnlyMany]
            resources: {requests: {storage: 10Gi}, limits: {storage: 20Gi}}
            selector: {matchLabels: {disk: fast}, matchExpressions: [{key: zone, operator: In, values: [a]}]}
            storageClassName: fast
            volumeAttributesClassName: gold
            volumeMode: Block
            volumeName: disk
            dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: warm}
            dataSourceRef: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: warm}
    - name: clone
      ephemeral:
        volumeClaimTemplate:
          spec:
            accessModes: [ReadWriteOncePod]
            resources: {requests: {storage: 1Gi}}
            dataSourceRef: {kind: PersistentVolumeClaim, name: cache, namespace: other}
---
metadata: {name: projections}
spec:
  containers: [{name: runner, image: "runner:1"}]
  volumes:
    - name: about
      downwardAPI:
        defaultMode: 420
        items:
          - {path: labels, mode: 420, fieldRef: {fieldPath: metadata.labels}}
          - {path: cpu, resourceFieldRef: {containerName: runner, resource: requests.cpu, divisor: "1"}}
    - name: all
      projected:
        defaultMode: 420
        sources:
          - secret: {name: github, optional: true, items: [{key: a, path: a, mode: 256}]}
          - configMap: {name: settings, items: [{key: b, path: b}]}
          - downwardAPI: {items: [{path: c, fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['a']"}}]}
          - serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}
---
metadata: {name: network-storage}
spec:
  containers: [{name: runner, image: "runner:1", volumeMounts: [{name: nfs, mountPath: /nfs}]}]
  volumes:
    - {name: nfs, nfs: {server: nfs.example.com, path: /exports, readOnly: true}}
    - {name: csi, csi: {driver: csi.example.com, fsType: ext4, volumeAttributes: {a: b}, nodePublishSecretRef: {name: a}}}
    - {name: cephfs, cephfs: {monitors: ["192.0.2.1:6789"], path: /, user: ci, secretFile: /a, secretRef: {name: ceph}}}
    - {name: rbd, rbd: {monitors: ["192.0.2.1:6789"], image: cache, pool: ci, keyring: /a, secretRef: {name: ceph}}}
    - {name: gluster, glusterfs: {endpoints: gluster, path: cache}}
    - {name: fc, fc: {targetWWNs: [500a0982991b8dc5], lun: 2}}
    - {name: wwid, fc: {wwids: [3600508b400105e21]}}
    - name: iscsi
      iscsi:
        targetPortal: "192.0.2.1:3260"
        portals: ["192.0.2.2:3260"]
        iqn: iqn.2001-04.com.example:disk
        initiatorName: eui.0123456789ABCDEF
        iscsiInterface: default
        lun: 0
        chapAuthDiscovery: true
        chapAuthSession: false
        secretRef: {name: chap}
    - {name: quobyte, quobyte: {registry: "a.example.com:7861,[::1]:7861", volume: cache, tenant: ci, user: ci, group: ci}}
---
metadata: {name: plugin-storage}
spec:
  containers: [{name: runner, image: "runner:1"}]
  volumes:
    - {name: aws, awsElasticBlockStore: {volumeID: vol-1, partition: 1, fsType: ext4}}
    - {name: gce, gcePersistentDisk: {pdName: cache, partition: 1}}
    - {name: blob, azureDisk: {diskName: a, diskURI: "https://example.com/a.vhd", cachingMode: None}}
    - {name: managed, azureDisk: {diskName: a, diskURI: /subscriptions/a, kind: Managed}}
    - {name: share, azureFile: {secretName: azure, shareName: cache}}
    - {name: cinder, cinder: {volumeID: "1", secretRef: {name: cinder}}}
    - {name: flex, flexVolume: {driver: example.com/lvm, options: {size: 1G}, secretRef: {name: lvm}}}
    - {name: flocker, flocker: {datasetName: cache}}
    - {name: uuid, flocker: {datasetUUID: "1"}}
    - {name: git, gitRepo: {repository: "https://example.com/a.git", revision: main, directory: src}}
    - {name: photon, photonPersistentDisk: {pdID: "1"}}
    - {name: portworx, portworxVolume: {volumeID: "1"}}
    - name: scaleio
      scaleIO:
        gateway: https://example.com
        system: a
        volumeName: a
        protectionDomain: a
        storagePool: a
        storageMode: ThinProvisioned
        sslEnabled: true
        secretRef: {name: a}
    - {name: storageos, storageos: {volumeName: cache, volumeNamespace: ci, secretRef: {name: a}}}
    - {name: vsphere, vsphereVolume: {volumePath: "[store] cache.vmdk", storagePolicyID: "1", storagePolicyName: a}}
---
metadata: {name: resources}
spec:
  runtimeClassName: kata
  overhead: {cpu: 250m, memory: 120Mi}
  resourceClaims: [{name: gpu, resourceClaimName: shared}, {name: nic, resourceClaimTemplateName: nic}]
  containers:
    - name: runner
      image: runner:1
      resources:
        requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 1G, hugepages-2Mi: 4Mi, example.com/gpu: "1"}
        limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 2G, hugepages-2Mi: 4Mi, example.com/gpu: "1"}
        claims: [{name: gpu}, {name: nic, request: first}, {name: nic, request: second}]
---
metadata: {name: pod-level-resources}
spec:
  resources:
    requests: {cpu: "2", memory: 2Gi, hugepages-2Mi: 8Mi}
    limits: {cpu: "4", memory: 4Gi, hugepages-2Mi: 8Mi}
  initContainers:
    - {name: dind, image: "docker:dind", restartPolicy: Always, resources: {requests: {cpu: 500m, memory: 512Mi}}}
    - {name: setup, image: "setup:1", resources: {limits: {cpu: "1", memory: 1Gi}}}
  containers:
    - {name: runner, image: "runner:1", resources: {requests: {cpu: "1"}, limits: {cpu: "2", hugepages-2Mi: 4Mi}}}
---
metadata: {name: pod-level-limits}
spec:
  resources: {limits: {memory: 1Gi}}
  containers:
    - {name: runner, image: "runner:1", resources: {requests: {memory: 512Mi}, limits: {hugepages-2Mi: 4Mi}}}
    - {name: proxy, image: "proxy:1", resources: {limits: {cpu: "1"}}}
---
metadata: {name: pod-level-requests}
spec:
  resources: {requests: {cpu: "1"}}
  containers: [{name: runner, image: "runner:1", resources: {limits: {cpu: "1", memory: 1Gi}}}]
---
metadata:
  name: scheduling
  labels: {team: ci, revision: "7", tenant: a}
spec:
  schedulerName: default-scheduler
  priorityClassName: ci
  priority: 10
  preemptionPolicy: Never
  nodeSelector: {kubernetes.io/os: linux}
  schedulingGates: [{name: example.com/quota}, {name: second}]
  readinessGates: [{conditionType: example.com/ready}]
  containers: [{name: runner, image: "runner:1"}]
  tolerations:
    - {key: ci, operator: Equal, value: "true", effect: NoSchedule}
    - {operator: Exists, effect: NoExecute, tolerationSeconds: 60}
  topologySpreadConstraints:
    - maxSkew: 1
      minDomains: 2
      topologyKey: zone
      whenUnsatisfiable: DoNotSchedule
      nodeAffinityPolicy: Honor
      nodeTaintsPolicy: Ignore
      labelSelector: {matchLabels: {team: ci}, matchExpressions: [{key: tenant, operator: Exists}]}
      matchLabelKeys: [revision, absent]
    - {maxSkew: 2, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: cores, operator: Gt, values: ["4"]}, {key: spot, operator: DoesNotExist}]
            matchFields: [{key: metadata.name, operator: NotIn, values: [node-1]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, preference: {matchExpressions: [{key: pool, operator: In, values: [a, b]}]}}
---
metadata:
  name: pod-affinity
  labels: {team: ci, revision: "7", tenant: a}
spec:
  containers: [{name: runner, image: "runner:1"}]
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: zone
          labelSelector: {matchLabels: {team: ci}, matchExpressions: [{key: absent, operator: NotIn, values: [a]}]}
          namespaces: [ci]
          namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}
          matchLabelKeys: [revision]
          mismatchLabelKeys: [tenant]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {}, matchLabelKeys: [team, absent]}
---
metadata:
  name: security
  annotations:
    container.apparmor.security.beta.kubernetes.io/runner: localhost/ci
    container.apparmor.security.beta.kubernetes.io/proxy: unconfined
    container.seccomp.security.alpha.kubernetes.io/runner: localhost/ci.json
    seccomp.security.alpha.kubernetes.io/pod: runtime/default
spec:
  os: {name: linux}
  hostUsers: false
  shareProcessNamespace: true
  securityContext:
    runAsUser: 1001
    runAsGroup: 1001
    runAsNonRoot: true
    fsGroup: 123
    fsGroupChangePolicy: Always
    supplementalGroups: [123]
    supplementalGroupsPolicy: Strict
    seLinuxOptions: {level: "s0:c1", role: system_r}
    seLinuxChangePolicy: Recursive
    seccompProfile: {type: RuntimeDefault}
    appArmorProfile: {type: RuntimeDefault}
    sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}, {name: kernel/shm_rmid_forced, value: "1"}]
  containers:
    - name: runner
      image: runner:1
      securityContext:
        runAsUser: 1002
        runAsGroup: 0
        privileged: false
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        procMount: Unmasked
        capabilities: {add: [NET_ADMIN], drop: [ALL]}
        seLinuxOptions: {type: container_t}
        seccompProfile: {type: Localhost, localhostProfile: ci.json}
        appArmorProfile: {type: Localhost, localhostProfile: ci}
    - {name: proxy, image: "proxy:1"}
---
metadata:
  name: host
  annotations:
    controller.kubernetes.io/pod-deletion-cost: "-10"
    kubernetes.io/config.mirror: "1"
    scheduler.alpha.kubernetes.io/tolerations: '[{"key": "ci", "operator": "Exists"}]'
    Example.com/Note: any text
spec:
  nodeName: node-1
  hostNetwork: true
  hostPID: true
  hostIPC: true
  hostname: runner
  subdomain: ci
  setHostnameAsFQDN: true
  hostAliases: [{ip: "2001:db8::1", hostnames: [git.example.com]}]
  dnsPolicy: None
  dnsConfig: {nameservers: [192.0.2.53, 192.0.2.54, "::1"], searches: [example.com.], options: [{name: ndots, value: "2"}]}
  securityContext: {sysctls: [{name: vm.swappiness, value: "1"}]}
  initContainers: [{name: setup, image: "setup:1", ports: [{containerPort: 80, hostPort: 80}]}]
  containers: [{name: runner, image: "runner:1", ports: [{containerPort: 80}, {containerPort: 81, hostPort: 81}]}]
---
metadata: {name: windows}
spec:
  os: {name: windows}
  hostNetwork: true
  securityContext:
    runAsNonRoot: false
    windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM', gmsaCredentialSpecName: ci}
  initContainers: [{name: setup, image: "setup:1"}]
  containers:
    - name: runner
      image: runner:1
      workingDir: 'C:\work'
      securityContext: {windowsOptions: {hostProcess: true, runAsUserName: ci, gmsaCredentialSpec: "{}"}}
---
# Fields behind feature gates that are off in 1.34, which drops them before it validates.
metadata: {name: gated}
spec:
  hostnameOverride: runner.example.com
  containers:
    - name: runner
      image: runner:1
      lifecycle: {stopSignal: SIGINT}
      restartPolicyRules: [{action: Restart, exitCodes: {operator: In}}]
      volumeMounts: [{name: tools, mountPath: /tools, subPath: bin}, {name: trust, mountPath: /trust}]
      env:
        - name: FROM_FILE
          valueFrom: {fieldRef: {fieldPath: metadata.name}, fileKeyRef: {volumeName: work, path: env, key: A}}
  volumes:
    - {name: work}
    - {name: tools, image: {reference: "tools:1", pullPolicy: Always}}
    - name: trust
      projected:
        sources:
          - clusterTrustBundle: {name: ci, path: ca.crt}
          - podCertificate: {signerName: example.com/ci, keyType: ED25519, credentialBundlePath: tls.pem}
          - podCertificate: {keyPath: tls.key, certificateChainPath: tls.crt, maxExpirationSeconds: 3600}
