//! Containers and what they hold.

use serde::de::IgnoredAny;

use super::{Map, Port, Quantity, Unread};

model! {
    struct Container {
        name: String,
        image: String,
        image_pull_policy: String,
        command: Vec<Unread>,
        args: Vec<Unread>,
        working_dir: String,
        ports: Vec<ContainerPort>,
        env: Vec<EnvVar>,
        env_from: Vec<EnvFrom>,
        resources: Resources,
        resize_policy: Vec<ResizePolicy>,
        restart_policy: Option<String>,
        volume_mounts: Vec<Mount>,
        volume_devices: Vec<Device>,
        liveness_probe: Option<Box<Probe>>,
        readiness_probe: Option<Box<Probe>>,
        startup_probe: Option<Box<Probe>>,
        lifecycle: Option<Box<Lifecycle>>,
        termination_message_policy: String,
        security_context: Option<Box<SecurityContext>>,
    }

    struct ContainerPort {
        name: String,
        container_port: i32,
        host_port: i32,
        #[serde(rename = "hostIP")]
        host_ip: String,
        protocol: String,
    }

    struct EnvVar {
        name: String,
        value: Unread,
        value_from: Option<Box<EnvSource>>,
    }

    struct EnvSource {
        field_ref: Option<FieldRef>,
        resource_field_ref: Option<ResourceFieldRef>,
        config_map_key_ref: Option<Reference>,
        secret_key_ref: Option<Reference>,
    }

    struct FieldRef {
        api_version: String,
        field_path: String,
    }

    struct ResourceFieldRef {
        container_name: String,
        resource: String,
        divisor: Option<Quantity>,
    }

    /// Another object by name, and for some uses one of its keys.
    struct Reference {
        name: String,
        key: String,
        optional: bool,
    }

    struct EnvFrom {
        prefix: String,
        config_map_ref: Option<Reference>,
        secret_ref: Option<Reference>,
    }

    struct Resources {
        limits: Map<Quantity>,
        requests: Map<Quantity>,
        claims: Option<Vec<ClaimUse>>,
    }

    struct ClaimUse {
        name: String,
        request: String,
    }

    struct ResizePolicy {
        resource_name: String,
        restart_policy: String,
    }

    struct Mount {
        name: String,
        #[serde(rename = "mountPath")]
        path: String,
        sub_path: String,
        sub_path_expr: String,
        read_only: bool,
        recursive_read_only: Option<String>,
        #[serde(rename = "mountPropagation")]
        propagation: Option<String>,
    }

    struct Device {
        name: String,
        #[serde(rename = "devicePath")]
        path: String,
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
        command: Vec<Unread>,
    }

    struct Endpoint {
        port: Port,
        scheme: String,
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
        proc_mount: Option<String>,

        fs_group: Option<i64>,
        fs_group_change_policy: Option<String>,
        supplemental_groups: Vec<i64>,
        supplemental_groups_policy: Option<String>,
        se_linux_change_policy: Option<String>,
        sysctls: Vec<Reference>,
    }

    struct Capabilities {
        add: Vec<String>,
    }

    #[derive(PartialEq)]
    struct Profile {
        r#type: String,
        localhost_profile: Option<String>,
    }

    struct WindowsOptions {
        gmsa_credential_spec_name: Option<String>,
        gmsa_credential_spec: Option<String>,
        run_as_user_name: Option<String>,
        host_process: Option<bool>,
    }
}

impl Container {
    /// For an init container: whether it keeps running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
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
