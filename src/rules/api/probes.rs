//! Probes and lifecycle hooks.

use super::ports::PORTS;
use crate::model::catalog::Rule;
use crate::model::pod::{Endpoint, Exec, Hook, PodSpec, Port, Probe, Syntax};
use crate::rules::{At, each_container};

pub fn check(at: At<'_>, spec: &PodSpec) {
    // A negative grace period is stored as 1.
    let grace = spec.termination_grace_period_seconds.map_or(30, |seconds| if seconds < 0 { 1 } else { seconds });
    each_container(at, spec, |at, container| {
        for (key, action) in container.probes() {
            probe(at.key(key).rule(Rule::Probe), action, key == "readinessProbe");
        }
        at.rule(Rule::Lifecycle).some("lifecycle", container.lifecycle.as_ref(), |at, lifecycle| {
            for (key, action) in [("postStart", &lifecycle.post_start), ("preStop", &lifecycle.pre_stop)] {
                at.some(key, action.as_ref(), |at, action| hook(at, action, grace));
            }
        });
    });
}

fn probe(at: At<'_>, probe: &Probe, readiness: bool) {
    handler(
        at,
        probe.exec.as_ref(),
        probe.http_get.as_ref(),
        probe.tcp_socket.as_ref(),
        ("grpc", probe.grpc.is_some()),
    );
    at.some("grpc", probe.grpc.as_ref(), |at, grpc| at.key("port").within(grpc.port, PORTS));
    for (key, value) in [
        ("initialDelaySeconds", probe.initial_delay_seconds),
        ("timeoutSeconds", probe.timeout_seconds),
        ("periodSeconds", probe.period_seconds),
        ("successThreshold", probe.success_threshold),
        ("failureThreshold", probe.failure_threshold),
    ] {
        at.key(key).within(value, 0..=i64::MAX);
    }
    if !readiness && probe.success_threshold > 1 {
        at.key("successThreshold").report("only a readiness probe may need several successes", "set it to 1");
    }
    at.some("terminationGracePeriodSeconds", probe.termination_grace_period_seconds, |at, seconds| {
        if readiness {
            at.report("a readiness probe never ends a container", "remove it");
        } else {
            at.within(seconds, 1..=i64::MAX);
        }
    });
}

fn hook(at: At<'_>, hook: &Hook, grace: i64) {
    handler(at, hook.exec.as_ref(), hook.http_get.as_ref(), hook.tcp_socket.as_ref(), ("sleep", hook.sleep.is_some()));
    at.some("sleep", hook.sleep.as_ref(), |at, sleep| {
        if sleep.seconds > grace {
            at.key("seconds").report(
                format!("{} is longer than the pod's grace period", sleep.seconds),
                format!("use at most {grace}, or raise terminationGracePeriodSeconds"),
            );
        }
        if sleep.seconds == 0 {
            at.until(32).key("seconds").report("is missing or 0", "use 1 or more");
        }
        at.key("seconds").within(sleep.seconds, 0..=i64::MAX);
    });
}

/// The actions that probes and hooks share, and the one that is `special` to either.
fn handler(at: At<'_>, exec: Option<&Exec>, http: Option<&Endpoint>, tcp: Option<&Endpoint>, special: (&str, bool)) {
    at.exactly_one(&[("exec", exec.is_some()), ("httpGet", http.is_some()), ("tcpSocket", tcp.is_some()), special]);
    if exec.is_some_and(|exec| exec.command.is_empty()) {
        at.key("exec").key("command").report("is missing", "set it to the command to run");
    }
    at.some("tcpSocket", tcp, port);
    at.some("httpGet", http, |at, http| {
        port(at, http);
        at.key("scheme").one_of(&http.scheme, &["", "HTTP", "HTTPS"]);
        at.each("httpHeaders", &http.http_headers, |at, header| {
            _ = at.key("name").syntax(&header.name, Syntax::HeaderName);
        });
    });
}

fn port(at: At<'_>, endpoint: &Endpoint) {
    match &endpoint.port {
        Port::Number(number) => at.key("port").within(*number, PORTS),
        Port::Name(name) => _ = at.key("port").syntax(name, Syntax::PortName),
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_probe_has_one_action() {
        accepts(&container("livenessProbe: {httpGet: {port: 80}}"));
        rejects(&container("livenessProbe: {periodSeconds: 5}"), "api/probe spec.containers[0].livenessProbe");
        rejects(
            &container("livenessProbe: {tcpSocket: {port: '80'}}"),
            "api/probe spec.containers[0].livenessProbe.tcpSocket.port",
        );
    }

    #[test]
    fn a_hook_sleeps_within_the_default_grace() {
        accepts(&container("lifecycle: {preStop: {sleep: {seconds: 30}}}"));
        rejects(
            &container("lifecycle: {preStop: {sleep: {seconds: 31}}}"),
            "api/lifecycle spec.containers[0].lifecycle.preStop.sleep.seconds",
        );
    }
}
