//! The fields of the custom kinds, as of ARC 0.14 and Tekton's `v1`.
//!
//! A field is `name:type`, or `name` alone for a string. `[type]` is a list and `{type}` a map with free keys.
//! `+Type` takes in all the fields of another type. Types that are not here are Kubernetes' own.

pub const TYPES: &[(&str, &str)] = &[
    ("Object", "apiVersion kind metadata:ObjectMeta status:any"),
    ("Labels", "annotations:{string} labels:{string}"),
    // ARC scale sets
    ("AutoscalingRunnerSet", "+Object spec:AutoscalingRunnerSetSpec"),
    ("EphemeralRunnerSet", "+Object spec:EphemeralRunnerSetSpec"),
    ("EphemeralRunner", "+Object spec:EphemeralRunnerSpec"),
    (
        "AutoscalingRunnerSetSpec",
        "+GitHub template:PodTemplateSpec listenerTemplate:PodTemplateSpec maxRunners:int minRunners:int runnerGroup
         runnerScaleSetLabels:[string] runnerScaleSetName listenerMetrics:ListenerMetrics autoscalingListener:Labels
         ephemeralRunnerMetadata:Labels ephemeralRunnerSetMetadata:Labels listenerConfigSecretMetadata:Labels
         listenerRoleBindingMetadata:Labels listenerRoleMetadata:Labels listenerServiceAccountMetadata:Labels",
    ),
    (
        "EphemeralRunnerSetSpec",
        "ephemeralRunnerSpec:EphemeralRunnerSpec ephemeralRunnerMetadata:Labels patchID:int replicas:int",
    ),
    ("EphemeralRunnerSpec", "+GitHub +PodTemplateSpec proxySecretRef runnerScaleSetId:int"),
    (
        "GitHub",
        "githubConfigUrl githubConfigSecret githubServerTLS:ServerTls proxy:Proxy vaultConfig:Vault
         ephemeralRunnerConfigSecretMetadata:Labels",
    ),
    ("ListenerMetrics", "counters:{any} gauges:{any} histograms:{any}"),
    ("ServerTls", "certificateFrom:CertificateSource"),
    ("CertificateSource", "configMapKeyRef:ConfigMapKeySelector"),
    ("Proxy", "http:ProxyServer https:ProxyServer noProxy:[string]"),
    ("ProxyServer", "url credentialSecretRef"),
    ("Vault", "type proxy:Proxy azureKeyVault:AzureKeyVault"),
    ("AzureKeyVault", "certificatePath clientId tenantId url"),
    // Legacy ARC
    ("Runner", "+Object spec:RunnerSpec"),
    ("RunnerDeployment", "+Object spec:RunnerPoolSpec"),
    ("RunnerReplicaSet", "+Object spec:RunnerPoolSpec"),
    ("RunnerSet", "+Object spec:RunnerSetSpec"),
    ("RunnerPoolSpec", "effectiveTime replicas:int selector:LabelSelector template:RunnerTemplate"),
    ("RunnerTemplate", "metadata:ObjectMeta spec:RunnerSpec"),
    ("RunnerSetSpec", "+RunnerConfig +StatefulSetSpec effectiveTime"),
    (
        "RunnerConfig",
        "enterprise organization repository group labels:[string] ephemeral:bool image workDir containerMode
         dockerEnabled:bool dockerdWithinRunnerContainer:bool dockerMTU:int dockerRegistryMirror
         dockerVarRunVolumeSizeLimit:Quantity volumeSizeLimit:Quantity volumeStorageMedium serviceAccountName
         githubAPICredentialsFrom:Credentials workVolumeClaimTemplate:WorkClaim",
    ),
    (
        "RunnerSpec",
        "+RunnerConfig +PodSettings containers:[Container] initContainers:[Container] sidecarContainers:[Container]
         ephemeralContainers:[EphemeralContainer] envFrom:[EnvFromSource] imagePullPolicy volumeMounts:[VolumeMount]
         resources:ResourceRequirements dockerdContainerResources:ResourceRequirements dockerEnv:[EnvVar]
         dockerVolumeMounts:[VolumeMount] terminationGracePeriodSeconds:int",
    ),
    ("Credentials", "secretRef:LocalObjectReference"),
    ("WorkClaim", "accessModes:[string] resources:VolumeResourceRequirements storageClassName"),
    // What legacy ARC's flattened spec and Tekton's pod template have in common
    (
        "PodSettings",
        "affinity:Affinity automountServiceAccountToken:bool dnsConfig:PodDNSConfig dnsPolicy enableServiceLinks:bool
         env:[EnvVar] hostAliases:[HostAlias] imagePullSecrets:[LocalObjectReference] nodeSelector:{string}
         priorityClassName runtimeClassName securityContext:PodSecurityContext tolerations:[Toleration]
         topologySpreadConstraints:[TopologySpreadConstraint] volumes:[Volume]",
    ),
    // Tekton. Inline tasks and pipelines are left to its own webhook, which refuses unknown fields.
    ("TaskRun", "+Object spec:TaskRunSpec"),
    ("PipelineRun", "+Object spec:PipelineRunSpec"),
    ("RunSpec", "managedBy params:[any] status workspaces:[Workspace]"),
    ("TaskRunSpec", "+RunSpec +TaskSettings debug:any retries:int statusMessage taskRef:any taskSpec:any"),
    (
        "PipelineRunSpec",
        "+RunSpec pipelineRef:any pipelineSpec:any taskRunSpecs:[PipelineTaskSettings]
         taskRunTemplate:TaskRunTemplate timeouts:any",
    ),
    ("PipelineTaskSettings", "+TaskSettings metadata:Labels pipelineTaskName"),
    (
        "TaskSettings",
        "+TaskRunTemplate computeResources:ResourceRequirements sidecarSpecs:[Override] stepSpecs:[Override] timeout",
    ),
    ("TaskRunTemplate", "podTemplate:TektonPodTemplate serviceAccountName"),
    ("TektonPodTemplate", "+PodSettings hostNetwork:bool hostUsers:bool schedulerName"),
    ("Override", "name computeResources:ResourceRequirements"),
    (
        "Workspace",
        "name subPath configMap:ConfigMapVolumeSource csi:CSIVolumeSource emptyDir:EmptyDirVolumeSource
         persistentVolumeClaim:PersistentVolumeClaimVolumeSource projected:ProjectedVolumeSource
         secret:SecretVolumeSource volumeClaimTemplate:PersistentVolumeClaim",
    ),
];
