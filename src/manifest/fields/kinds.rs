//! The fields of the custom kinds, and the values of ARC's chart, as of ARC 0.14 and Tekton's `v1` and `v1beta1`.
//!
//! A field is `name:type`, or `name` alone for a string. `[type]` is a list and `{type}` a map with free keys.
//! `+Type` takes in all the fields of another type. Types that are not here are Kubernetes' own.
//! `Kind.version` is a kind in a version whose fields differ.

pub const CHART_VALUES: &str = "ScaleSetValues";

/// Whether the CRDs of this API group take a quantity as a string or a whole number only.
pub fn refuses_fractions(group: &str) -> bool {
    matches!(group, "actions.github.com" | "actions.summerwind.dev")
}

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
    // ARC's chart, in any release. Helm adds `global`, an umbrella chart `enabled`, and SOPS `sops`.
    (
        CHART_VALUES,
        "githubConfigUrl githubConfigSecret:any githubServerTLS:ValuesTls proxy:Proxy keyVault:ValuesVault
         minRunners:any maxRunners:any runnerGroup runnerScaleSetName scaleSetLabels:[string]
         containerMode:ContainerMode template:ValuesTemplate listenerTemplate:PodTemplateSpec
         listenerMetrics:ListenerMetrics controllerServiceAccount:ValuesAccount nameOverride namespaceOverride
         annotations:{any} labels:{any} resourceMeta:ResourceMeta global:any enabled:any sops:any",
    ),
    ("ValuesTemplate", "metadata:Labels spec:PodSpec"),
    ("ValuesTls", "+ServerTls runnerMountPath"),
    ("ValuesVault", "type proxy:Proxy azureKeyVault:ValuesAzureKeyVault"),
    ("ValuesAzureKeyVault", "+AzureKeyVault secretKey"),
    ("ValuesAccount", "name namespace"),
    (
        "ContainerMode",
        "type kubernetesModeWorkVolumeClaim:PersistentVolumeClaimSpec kubernetesModeServiceAccount:Labels
         kubernetesModeAdditionalRoleRules:[any]",
    ),
    (
        "ResourceMeta",
        "autoscalingRunnerSet:any githubConfigSecret:any kubernetesModeRole:any kubernetesModeRoleBinding:any
         kubernetesModeServiceAccount:any managerRole:any managerRoleBinding:any noPermissionServiceAccount:any
         autoscalingListener:Labels listenerServiceAccount:Labels listenerRole:Labels listenerRoleBinding:Labels
         listenerConfigSecret:Labels ephemeralRunnerSet:Labels ephemeralRunner:Labels ephemeralRunnerConfigSecret:Labels",
    ),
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
    ("HorizontalRunnerAutoscaler", "+Object spec:AutoscalerSpec"),
    (
        "AutoscalerSpec",
        "scaleTargetRef:ScaleTarget minReplicas:int maxReplicas:int scaleDownDelaySecondsAfterScaleOut:int
         metrics:[AutoscalerMetric] scaleUpTriggers:[ScaleUpTrigger] capacityReservations:[any]
         scheduledOverrides:[ScheduledOverride] githubAPICredentialsFrom:Credentials",
    ),
    ("ScaleTarget", "kind name"),
    (
        "AutoscalerMetric",
        "type repositoryNames:[string] scaleUpThreshold scaleDownThreshold scaleUpFactor scaleDownFactor
         scaleUpAdjustment:int scaleDownAdjustment:int",
    ),
    ("ScaleUpTrigger", "amount:int duration githubEvent:GitHubEvent"),
    ("GitHubEvent", "checkRun:any pullRequest:any push:Empty workflowJob:Empty"),
    ("Empty", ""),
    ("ScheduledOverride", "startTime endTime minReplicas:int recurrenceRule:RecurrenceRule"),
    ("RecurrenceRule", "frequency untilTime"),
    // Flux and Argo CD, as far as a field in the wrong place keeps values from the chart
    ("HelmRelease", "+Object spec:HelmReleaseSpec"),
    (
        "HelmReleaseSpec",
        "chart:HelmChartTemplate chartRef:any commonMetadata:any dependsOn:any driftDetection:any healthCheckExprs:any
         install:any interval kubeConfig:any maxHistory:int persistentClient:bool postRenderers:any postRenderStrategy
         releaseName rollback:any serviceAccountName storageNamespace suspend:bool targetNamespace test:any timeout
         uninstall:any upgrade:any values:{any} valuesFrom:[ValuesReference] waitStrategy:any",
    ),
    ("HelmChartTemplate", "metadata:Labels spec:HelmChartSpec"),
    (
        "HelmChartSpec",
        "chart ignoreMissingValuesFiles:bool interval reconcileStrategy sourceRef:any valuesFile valuesFiles:[string]
         verify:any version",
    ),
    ("ValuesReference", "kind name literal:bool optional:bool targetPath valuesKey"),
    ("Application", "+Object operation:any spec:ApplicationSpec"),
    (
        "ApplicationSpec",
        "destination:any ignoreDifferences:any info:any project revisionHistoryLimit:int source:ApplicationSource
         sourceHydrator:any sources:[ApplicationSource] syncPolicy:any",
    ),
    (
        "ApplicationSource",
        "chart directory:any helm:ApplicationHelm kustomize:any name path plugin:any ref repoURL tagPrefix targetRevision",
    ),
    (
        "ApplicationHelm",
        "apiVersions:any fileParameters:any ignoreMissingValueFiles:bool kubeVersion namespace parameters:any
         passCredentials:bool releaseName skipCrds:bool skipSchemaValidation:bool skipTests:bool valueFiles:[string]
         values valuesObject:{any} version",
    ),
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
    ("TaskRun.v1beta1", "+Object spec:BetaTaskRunSpec"),
    ("PipelineRun.v1beta1", "+Object spec:BetaPipelineRunSpec"),
    (
        "BetaTaskRunSpec",
        "+RunSpec +TaskRunTemplate +BetaTaskSettings debug:any resources:any retries:int statusMessage taskRef:any
         taskSpec:any",
    ),
    (
        "BetaPipelineRunSpec",
        "+RunSpec +TaskRunTemplate pipelineRef:any pipelineSpec:any resources:[any]
         taskRunSpecs:[BetaPipelineTaskSettings] timeout timeouts:any",
    ),
    (
        "BetaPipelineTaskSettings",
        "+BetaTaskSettings metadata:Labels pipelineTaskName taskPodTemplate:TektonPodTemplate taskServiceAccountName",
    ),
    (
        "BetaTaskSettings",
        "computeResources:ResourceRequirements sidecarOverrides:[BetaOverride] stepOverrides:[BetaOverride] timeout",
    ),
    ("BetaOverride", "name resources:ResourceRequirements"),
    (
        "Workspace",
        "name subPath configMap:ConfigMapVolumeSource csi:CSIVolumeSource emptyDir:EmptyDirVolumeSource
         persistentVolumeClaim:PersistentVolumeClaimVolumeSource projected:ProjectedVolumeSource
         secret:SecretVolumeSource volumeClaimTemplate:PersistentVolumeClaim",
    ),
];
