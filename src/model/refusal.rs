//! Why the API server refused to create a pod, read from its own words.

use crate::model::cause::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The built-in validation.
    Invalid,
    PodSecurity,
    LimitRange,
    QuotaFull,
    /// A quota demands a request or limit that the pod lacks. Waiting does not help.
    QuotaUnspecified,
    NoServiceAccount,
    NoPriorityClass,
    NoRuntimeClass,
    /// A webhook, a policy or another plugin.
    Other,
}

impl Refusal {
    /// `None` if the text is no verdict on the pod: a network error, 429, 5xx, a conflict, or a matter of who asked.
    ///
    /// Controllers keep only the message, so the status code cannot be relied on here.
    pub fn read(message: &str) -> Option<Self> {
        // Whatever follows one of these phrases is free text, so the earliest one decides.
        const PHRASES: &[(&str, Option<Refusal>)] = &[
            ("Internal error occurred", None),
            ("failed calling webhook", None),
            ("cannot create resource", None),
            ("because it is being terminated", None),
            ("status unknown for quota", None),
            ("not yet ready to handle request", None),
            ("denied the request", Some(Refusal::Other)),
            ("ValidatingAdmissionPolicy", Some(Refusal::Other)),
            ("\" is invalid: ", Some(Refusal::Invalid)),
            ("violates PodSecurity", Some(Refusal::PodSecurity)),
            ("exceeded quota:", Some(Refusal::QuotaFull)),
            ("failed quota:", Some(Refusal::QuotaUnspecified)),
            ("error looking up service account", Some(Refusal::NoServiceAccount)),
            ("no PriorityClass with name", Some(Refusal::NoPriorityClass)),
            ("pod rejected: RuntimeClass", Some(Refusal::NoRuntimeClass)),
            (" usage per ", Some(Refusal::LimitRange)),
            (" to request ratio per ", Some(Refusal::LimitRange)),
        ];
        match PHRASES
            .iter()
            .filter_map(|(phrase, refusal)| Some((message.find(phrase)?, *refusal)))
            .min_by_key(|(at, _)| *at)
        {
            Some((_, Some(Self::NoServiceAccount | Self::NoRuntimeClass))) if !message.contains("not found") => None,
            Some((_, refusal)) => refusal,
            None => ["is forbidden: ", "cannot be handled as a Pod"]
                .iter()
                .any(|phrase| message.contains(phrase))
                .then_some(Self::Other),
        }
    }

    /// Whether the pod had already passed the built-in validation.
    pub fn follows_validation(self) -> bool {
        matches!(self, Self::PodSecurity | Self::LimitRange | Self::QuotaFull | Self::QuotaUnspecified)
    }

    pub fn cause(self) -> Cause {
        match self {
            Self::QuotaFull => Cause::QuotaExceeded,
            Self::NoServiceAccount | Self::NoPriorityClass | Self::NoRuntimeClass => Cause::DependencyMissing,
            _ => Cause::InvalidPod,
        }
    }
}

/// The admission webhook that the API server could not call, if that is what `message` says.
pub fn failed_webhook(message: &str) -> Option<&str> {
    quoted_after(message, "failed calling webhook \"")
}

/// The admission webhook that denied the request, if that is what `message` says.
pub fn denying_webhook(message: &str) -> Option<&str> {
    quoted_after(message, "admission webhook \"")
}

fn quoted_after<'a>(message: &'a str, lead_in: &str) -> Option<&'a str> {
    Some(message.split_once(lead_in)?.1.split_once('"')?.0)
}

/// `message` without its lead-in, which names a pod that never came to be.
pub fn without_pod_name(message: &str) -> &str {
    let lead_in = message.starts_with("pods \"") || message.starts_with("Pod \"");
    message.split_once(": ").filter(|_| lead_in).map_or(message, |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_verdicts_from_outages() {
        for (message, expected) in [
            (
                r#"Error creating: pods "a" is forbidden: exceeded quota: q, requested: pods=1"#,
                Some(Refusal::QuotaFull),
            ),
            (
                r#"pods "a" is forbidden: failed quota: q: must specify limits.cpu for: runner"#,
                Some(Refusal::QuotaUnspecified),
            ),
            (r#"Pod "a" is invalid: metadata.labels: Invalid value: "exceeded quota: x""#, Some(Refusal::Invalid)),
            (r#"admission webhook "x" denied the request: Pod "a" is invalid: no"#, Some(Refusal::Other)),
            (
                r#"pods "a" is forbidden: error looking up service account ci/a: serviceaccount "a" not found"#,
                Some(Refusal::NoServiceAccount),
            ),
            (r#"pods "a" is forbidden: error looking up service account ci/a: timeout"#, None),
            (r#"Error creating: Internal error occurred: failed calling webhook "x": connection refused"#, None),
            (r#"Error creating: Post "https://203.0.113.1/api/v1/pods": dial tcp: i/o timeout"#, None),
            ("Error creating: the server has received too many requests and has asked us to try again later", None),
            (r#"pods is forbidden: User "a" cannot create resource "pods" in API group """#, None),
        ] {
            assert_eq!(Refusal::read(message), expected, "{message}");
        }
    }
}
