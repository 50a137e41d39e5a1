//! Containers and what they hold.

use serde::de::IgnoredAny;

use super::{Map, Port, Private, Quantity, Text};

model! {
    struct Container {
        name: Text,
        image: Text,
        image_pull_policy: Text,
        command: Vec<Private>,
        args: Vec<Private>,
        working_dir: Text,
        ports: Vec<ContainerPort>,
        env: Vec<EnvVar>,
        env_from: Vec<EnvFrom>,
        resources: Resources,
        resize_policy: Vec<ResizePolicy>,
        restart_policy: Option<Text>,
        restart_policy_rules: Vec<RestartRule>,
        volume_mounts: Vec<Mount>,
        volume_devices: Vec<Device>,
        liveness_probe: Option<Box<Probe>>,
        readiness_probe: Option<Box<Probe>>,
        startup_probe: Option<Box<Probe>>,
        lifecycle: Option<Box<Lifecycle>>,
        termination_message_path: Text,
        termination_message_policy: Text,
        security_context: Option<Box<SecurityContext>>,
    }

    struct ContainerPort {
        name: Text,
        container_port: i32,
        host_port: i32,
        #[serde(rename = "hostIP")]
        host_ip: Text,
        protocol: Text,
    }

    struct EnvVar {
        name: Text,
        value: Private,
        value_from: Option<Box<EnvSource>>,
    }

    struct EnvSource {
        field_ref: Option<FieldRef>,
        resource_field_ref: Option<ResourceFieldRef>,
        config_map_key_ref: Option<Reference>,
        secret_key_ref: Option<Reference>,
        file_key_ref: Option<FileKeyRef>,
    }

    struct FileKeyRef {
        volume_name: Text,
        path: Text,
        key: Text,
    }

    struct RestartRule {
        action: Text,
        exit_codes: Option<ExitCodes>,
    }

    struct ExitCodes {
        operator: Text,
    }

    struct FieldRef {
        api_version: Text,
        field_path: Text,
    }

    struct ResourceFieldRef {
        container_name: Text,
        resource: Text,
        divisor: Option<Quantity>,
    }

    /// Another object by name, and for some uses one of its keys.
    struct Reference {
        name: Text,
        key: Text,
        optional: bool,
    }

    struct EnvFrom {
        prefix: Text,
        config_map_ref: Option<Reference>,
        secret_ref: Option<Reference>,
    }

    struct Resources {
        limits: Map<Quantity>,
        requests: Map<Quantity>,
        claims: Option<Vec<ClaimUse>>,
    }

    struct ClaimUse {
        name: Text,
        request: Text,
    }

    struct ResizePolicy {
        resource_name: Text,
        restart_policy: Text,
    }

    struct Mount {
        name: Text,
        #[serde(rename = "mountPath")]
        path: Text,
        sub_path: Text,
        sub_path_expr: Text,
        read_only: bool,
        recursive_read_only: Option<Text>,
        #[serde(rename = "mountPropagation")]
        propagation: Option<Text>,
    }

    struct Device {
        name: Text,
        #[serde(rename = "devicePath")]
        path: Text,
    }

    struct Hook {
        exec: Option<Exec>,
        http_get: Option<Endpoint>,
        tcp_socket: Option<Endpoint>,
        sleep: Option<Sleep>,
    }

    struct Probe {
        exec: Option<Exec>,
        http_get: Option<Endpoint>,
        tcp_socket: Option<Endpoint>,
        grpc: Option<Grpc>,
        initial_delay_seconds: i32,
        timeout_seconds: i32,
        period_seconds: i32,
        success_threshold: i32,
        failure_threshold: i32,
        termination_grace_period_seconds: Option<i64>,
    }

    struct Exec {
        command: Vec<Private>,
    }

    struct Endpoint {
        port: Port,
        scheme: Text,
        http_headers: Vec<Reference>,
    }

    struct Grpc {
        port: i32,
    }

    struct Sleep {
        seconds: i64,
    }

    struct Lifecycle {
        post_start: Option<Hook>,
        pre_stop: Option<Hook>,
        stop_signal: Option<IgnoredAny>,
    }

    /// The fields of a pod's and of a container's security context. Each rule reads those of its own level.
    struct SecurityContext {
        run_as_user: Option<i64>,
        run_as_group: Option<i64>,
        run_as_non_root: Option<bool>,
        se_linux_options: Option<IgnoredAny>,
        seccomp_profile: Option<Profile>,
        app_armor_profile: Option<Profile>,
        windows_options: Option<WindowsOptions>,

        privileged: Option<bool>,
        allow_privilege_escalation: Option<bool>,
        read_only_root_filesystem: Option<bool>,
        capabilities: Option<Capabilities>,
        proc_mount: Option<Text>,

        fs_group: Option<i64>,
        fs_group_change_policy: Option<Text>,
        supplemental_groups: Vec<i64>,
        supplemental_groups_policy: Option<Text>,
        se_linux_change_policy: Option<Text>,
        sysctls: Vec<Reference>,
    }

    struct Capabilities {
        add: Vec<Text>,
    }

    #[derive(PartialEq)]
    struct Profile {
        r#type: Text,
        localhost_profile: Option<Text>,
    }

    struct WindowsOptions {
        gmsa_credential_spec_name: Option<Text>,
        gmsa_credential_spec: Option<Text>,
        run_as_user_name: Option<Text>,
        host_process: Option<bool>,
    }
}

impl Container {
    /// For an init container: whether it keeps running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }

    /// The env entry of this name that counts, which is the last.
    pub fn variable(&self, name: &str) -> Option<(usize, &EnvVar)> {
        self.env.iter().enumerate().rfind(|(_, variable)| variable.name == name)
    }

    /// Whether the variable is sure to be unset or empty, unless the image sets it.
    pub fn lacks_variable(&self, name: &str) -> bool {
        match self.variable(name) {
            Some((_, variable)) => !variable.value.is_set() && variable.value_from.is_none(),
            None => self.env_from.is_empty(),
        }
    }

    /// The command and its arguments.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.command.iter().chain(&self.args).map(Private::reveal)
    }

    pub fn probes(&self) -> impl Iterator<Item = (&'static str, &Probe)> {
        [
            ("livenessProbe", &self.liveness_probe),
            ("readinessProbe", &self.readiness_probe),
            ("startupProbe", &self.startup_probe),
        ]
        .into_iter()
        .filter_map(|(key, probe)| Some((key, probe.as_deref()?)))
    }
}
