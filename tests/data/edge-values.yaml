# Values near the edges of what the API server accepts. Each list is for the fields, or the keys of the maps,
# named before it. The first is for any text.
any: [
  "", "a", "A", "ab-", "-a", "a.b", "a..b", "a.", "a_b", "_a", "a b", " a", "a ", "a\n", "a\t", "\u00e9", "1", "-",
  "-1", "a/b", "a/b/c", "/a", "a/", "A/b", "a/B", "a=b", "a:b", "a--b", "a.-", "_a.b", "a._b", "a_.b", "__a", "K",
  "\u0130", "\u212a", "\u00a0a", "a\u0085", ".", "..", "..a", "a..", "../a", "a/../b", "a/..", "./a", "a//b", "/",
  "a\\b", "a\\..\\b", "$(A)", "*", "aaaaaaaaaaaaaaa", "aaaaaaaaaaaaaaaa",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/b",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/b",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/b",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/b",
  "a/bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb",
  "a/bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb",
  ]
divisor cpu memory storage sizeLimit ephemeral-storage hugepages-2Mi example.com/gpu: [
  "0", "-0", "1", "-1", "+1", "2", "3", "5", "1m", "999m", "1000m", "1500m", "1.0001", "0.9999", "1n", "-1n", "1u",
  "0.001", "1e-3", "1e0", "1e3", "1E3", "1E", "1Ei", "8Ei", "9Ei", "1k", "1K", "1000", "1024", "1Ki", "1024Ki",
  "0.5Ki", "1.5Gi", "1000k", "1M", "2Mi", "3Mi", "4Mi", "6Mi", "16Mi", "4194304", "4194303.5", "1Gi", "5Gi", "1Ti",
  "1P", "1e18", "1e19", "1e30", "9223372036854775807", "9223372036854775808", "1GB", "1 Gi", " 1", "1 ", "1\n",
  "\u00a01", ".5", "5.", ".", "+", "-", "m", "Gi", "e3", "1e", "1e+2", "0x1", "1,5", "1.2.3", "01", "1i",
  "0.0009765625Ki", "1e-10", 0.5, 1, 2, -1, 0.0001, 1000.0,
  ]
limits requests overhead: [
  "cpu", "memory", "storage", "ephemeral-storage", "gpu", "pods", "hugepages-2Mi", "hugepages-1Gi", "hugepages-",
  "hugepages-0", "hugepages-a", "hugepages-1m", "hugepages-2048Ki", "hugepages-1.5", "hugepages-1",
  "example.com/gpu", "kubernetes.io/a", "a.kubernetes.io/a", "akubernetes.io/a", "requests.a/b", "requests.cpu",
  "limits.cpu", "requests.hugepages-2Mi", "attachable-volumes-a", "hugepages-2Mi/a", "hugepages-a/b",
  "deviceclass.resource.kubernetes.io/a",
  ]
fieldPath: [
  "metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations", "spec.nodeName",
  "spec.host", "spec.serviceAccountName", "spec.restartPolicy", "spec.schedulerName", "status.phase",
  "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs", "metadata.labels['']",
  "metadata.labels['A.b/c']", "metadata.annotations['A.b/c']", "metadata.labels[a]", "metadata.labels[\"a\"]",
  "metadata.labels['a']['b']", "metadata.name['a']", "['a']", "metadata.labels['a b']",
  ]
resource: [
  "limits.cpu", "requests.cpu", "limits.memory", "limits.ephemeral-storage", "requests.ephemeral-storage",
  "requests.hugepages-1Gi", "limits.hugepages-", "limits.storage", "cpu",
  ]
ip nameservers hostIP: [
  "0.0.0.0", "1.2.3", "1.2.3.4.5", "256.0.0.1", "01.2.3.4", "0001.2.3.4", "+1.2.3.4", "1.2.3.", "::", "1::",
  "::ffff:1.2.3.4", "::ffff:01.2.3.4", "::1.2.3.4", "00001::", "0001::", "10000::", "fe80::1%eth0", "[::1]",
  "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "::2:3:4:5:6:7:8", "1:2:3:4::5:6:7:8", "1:2:3:4:5:6:1.2.3.4", "1::2::3",
  "2001:DB8::1", "1.2.3.4/8",
  ]
operator: [
  "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Equal", "in",
  ]
effect: [
  "NoSchedule", "PreferNoSchedule", "NoExecute",
  ]
restartPolicy: [
  "Always", "Never", "OnFailure", "NotRequired", "RestartContainer",
  ]
dnsPolicy: [
  "Default", "ClusterFirst", "ClusterFirstWithHostNet",
  ]
type: [
  "RuntimeDefault", "Unconfined", "Localhost", "Socket", "File", "FileOrCreate", "DirectoryOrCreate", "CharDevice",
  "BlockDevice",
  ]
seLinuxChangePolicy procMount recursiveReadOnly mountPropagation: [
  "MountOption", "Default", "Disabled", "IfPossible", "HostToContainer",
  ]
accessModes: [
  "ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany",
  ]
kind apiVersion apiGroup: [
  "Event", "PersistentVolumeClaim", "Shared", "Dedicated", "v1", "/v1", "v2", "events.k8s.io/v1", "a/",
  ]
finalizers: [
  "kubernetes", "orphan", "foregroundDeletion",
  ]
add: [
  "SYS_ADMIN", "CAP_SYS_ADMIN",
  ]
key matchLabelKeys mismatchLabelKeys matchLabels labels: [
  "team", "revision", "tenant", "absent", "metadata.name",
  ]
name: [
  "linux", "windows", "net.core.somaxconn", "net/ipv4/conf/eth0.1/rp_filter", "net", "netfilter.a", "kernel.sem",
  "kernel.shmmax", "kernel.shm_next_id", "kernel.msgmax", "kernel.msg", "kernel.shm", "kernel.msg_next_id",
  "kernel/sem", "kernel.hostname", "fs.mqueue.msg_max", "fs.mqueue", "fs/mqueue.a", "net.ipv4/a",
  ]
claimName: [
  "volumes-scratch", "volumes-clone",
  ]
options: [
  "kubernetes.io/a", "a.k8s.io/a", "K8S.IO", "ak8s.io/a",
  ]
iqn initiatorName: [
  "iqn", "iqn.2001-04.com.example", "iqn.2001-04.a:b c", "iqn.2001-4.a:b", "iqnx iqn.2001-04.a:b",
  "iqn.2001-04.a:b,c", "iqn.2001-04.a:b\n", "iqn.2001-04.a:b:c", "eui.0123", "eui-0123456789ABCDEF",
  "eui\u00e90123456789ABCDEF", "eui\n0123456789ABCDEF", "naa.00000000000000000000000000000000",
  "naa.0000000000000000", "iqn.2001-04.a:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb",
  ]
registry: [
  "a:1", "a:", ":", "a:1,", "a:1:2", "[::1]", "[a]:1", "[a:1", "a]:1", "[::1]a:1", "a:[1",
  ]
runAsUserName: [
  "a\\b\\c", "\\a", "a\\", ".\\a", "a.b\\c", "aaaaaaaaaaaaaaaa\\b", "a_a_a_a_a_a_a_a_\\b",
  "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\\b", "a*\\b", "a@b", ". .", "a\u007f",
  "\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9",
  "\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\u00e9\\a",
  "A.B-c.dddddddddddddddddddd\\a",
  ]
annotations: [
  "kubernetes.io/config.mirror", "controller.kubernetes.io/pod-deletion-cost",
  "scheduler.alpha.kubernetes.io/tolerations", "seccomp.security.alpha.kubernetes.io/pod",
  "container.apparmor.security.beta.kubernetes.io/runner", "container.apparmor.security.beta.kubernetes.io/setup",
  "container.apparmor.security.beta.kubernetes.io/proxy", "container.apparmor.security.beta.kubernetes.io/absent",
  "container.seccomp.security.alpha.kubernetes.io/runner", "container.seccomp.security.alpha.kubernetes.io/setup",
  "container.seccomp.security.alpha.kubernetes.io/proxy", "container.seccomp.security.alpha.kubernetes.io/absent",
  ]
container.apparmor.security.beta.kubernetes.io/runner container.apparmor.security.beta.kubernetes.io/proxy container.seccomp.security.alpha.kubernetes.io/runner seccomp.security.alpha.kubernetes.io/pod: [
  "runtime/default", "docker/default", "unconfined", "localhost/", "localhost/ci", "localhost/ ci", "localhost//a",
  "localhost/../a", "",
  ]
controller.kubernetes.io/pod-deletion-cost: [
  "0", "-0", "+1", "01", "-01", "2147483647", "2147483648", "-2147483648", "1.0",
  ]
scheduler.alpha.kubernetes.io/tolerations: [
  "null", "[]", "{}", "[null]", "[{}]", "[[]]", "[{\"Key\": \"a\"}]", "[{\"key\": \"a\", \"value\": null}]",
  "[{\"key\": \"a\", \"key\": \"b\"}]", "[{\"key\": \"a\", \"effect\": \"b\"}]", "[{\"key\": 1}]",
  ]
