//! The Kubernetes versions that the rules know, and whether a fault that only some of them have is one here.

/// Minor versions, each with its default feature gates.
pub const OLDEST: u32 = 30;
pub const NEWEST: u32 = 37;

/// The cluster's version, and the versions in which a fault is one.
#[derive(Clone, Copy, Debug)]
pub struct Versions {
    pub cluster: Option<u32>,
    pub first: u32,
    /// `None` if no known version lifts it. [`NEWEST`] if a later one is expected to.
    pub last: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applies {
    Yes,
    No,
    Maybe,
}

impl Versions {
    pub const ALL: Self = Self { cluster: None, first: OLDEST, last: None };

    pub fn applies(self) -> Applies {
        let last = self.last.unwrap_or(NEWEST);
        match self.cluster {
            _ if self.first == OLDEST && self.last.is_none() => Applies::Yes,
            _ if self.first > last => Applies::No,
            Some(minor @ OLDEST..=NEWEST) if (self.first..=last).contains(&minor) => Applies::Yes,
            Some(minor) if minor.clamp(OLDEST, NEWEST) < self.first || minor.clamp(OLDEST, NEWEST) > last => {
                Applies::No
            }
            _ => Applies::Maybe,
        }
    }

    /// The words that name the versions, where a reader needs them.
    pub fn describe(self) -> Option<String> {
        match (self.first, self.last) {
            (_, None) if self.applies() == Applies::Yes => None,
            (first, None) => Some(format!("from Kubernetes 1.{first} on")),
            (OLDEST, Some(last)) => Some(format!("up to Kubernetes 1.{last}")),
            (first, Some(last)) if first == last => Some(format!("in Kubernetes 1.{last}")),
            (first, Some(last)) => Some(format!("in Kubernetes 1.{first} to 1.{last}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    /// The severity for Kubernetes 1.30 to 1.37, then for 1.99 and for no version: an error, a warning, or no `api/` finding.
    fn severities(pod: &serde_json::Value) -> String {
        let versions = (30..=37).chain([99]).map(Some).chain([None]);
        let letter = |version| {
            let found = findings_on(version, pod);
            let api = found.iter().filter(|finding| finding.rule.is_api()).map(|finding| finding.severity).min();
            api.map_or('-', |severity| severity.name().chars().next().unwrap())
        };
        versions.map(letter).collect()
    }

    #[test]
    fn each_version_gets_its_own_verdict() {
        let from_file = "env: [{name: A, valueFrom: {fileKeyRef: {volumeName: work, path: a.env, key: A}}}]";
        for (expected, pod) in [
            ("eeeeeeeeee", container("volumeMounts: [{name: gone, mountPath: /a}]")),
            ("---eeeeeww", container("securityContext: {procMount: Unmasked}")),
            ("eeeee----w", container(from_file)),
            ("eeeeeeeeww", container(&from_file.replace("work", "gone"))),
            ("ee-------w", container("env: [{name: '1 odd'}]")),
            ("eee------w", container("lifecycle: {preStop: {sleep: {seconds: 0}}}")),
            ("eeee------", container("restartPolicy: Never")),
            ("eeee-eeew-", container("restartPolicy: never")),
            ("eee------w", spec("dnsConfig: {searches: [.]}")),
            ("------eeww", spec("hostAliases: [{ip: 192.000.2.1}]")),
            ("----eeeeww", spec("resources: {limits: {example.com/gpu: 1}}")),
            ("---eeee--w", spec("securityContext: {seLinuxChangePolicy: MountOption}")),
            ("-----eeeww", spec("volumes: [{name: a, image: {}}]")),
            ("-----eeeww", spec("hostnameOverride: a, hostNetwork: true")),
            ("eeeeeeeeww", spec("tolerations: [{key: a, operator: Gt, value: '1'}]")),
        ] {
            assert_eq!(severities(&pod), expected, "{pod}");
        }
    }

    #[test]
    fn an_uncertain_finding_names_its_versions() {
        let found = findings_on(None, &container("securityContext: {procMount: Unmasked}"));
        assert_eq!(found[0].message, "Unmasked needs a user namespace (from Kubernetes 1.33 on)");
    }
}
