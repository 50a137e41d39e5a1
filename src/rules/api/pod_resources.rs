//! Pod-level resources, which must cover those of the containers.

use ahash::{HashMap, HashMapExt};

use super::resources::{self, is_huge_pages, stored};
use crate::model::catalog::Rule;
use crate::model::pod::{Amount, Container, PodSpec, Text};
use crate::model::text::quote;
use crate::rules::At;

type Amounts<'p> = HashMap<&'p Text, Amount>;

pub fn check(at: At<'_>, spec: &PodSpec) {
    let Some(pod) = &spec.resources else { return };
    // Kubernetes 1.32 and 1.33 drop the field, but only after it has parsed.
    if at.version().is_some() {
        let at = at.rule(Rule::Resources).since(32).until(33);
        for (key, list) in [("limits", &pod.limits), ("requests", &pod.requests)] {
            for (name, quantity) in list.iter().filter(|(_, quantity)| quantity.amount().is_none()) {
                at.key("resources").key(key).key(name).quantity(quantity);
            }
        }
    }
    let spec_at = at.rule(Rule::Resources).since(34);
    let at = spec_at.key("resources");
    if pod.claims.is_some() {
        at.key("claims").report("claims cannot be set for the whole pod", "move them to a container");
    }
    for (key, list) in [("limits", &pod.limits), ("requests", &pod.requests)] {
        for name in list.keys().filter(|name| !matches!(name.as_str(), "cpu" | "memory") && !is_huge_pages(name)) {
            at.key(key)
                .key(name)
                .report(format!("{} cannot be set for the whole pod", quote(name)), "use cpu, memory or huge pages");
        }
    }
    resources::requirements(at, pod);

    // A container's request defaults to its limit.
    let requested = peak(spec, |container| {
        container
            .resources
            .limits
            .iter()
            .chain(&container.resources.requests)
            .filter_map(|(name, quantity)| Some((name, stored(quantity)?)))
            .collect()
    });
    if !pod.limits.is_empty() || !pod.requests.is_empty() {
        // The pod inherits its containers' huge pages and, once it has a limit, their cpu and memory requests.
        let has_limit = !pod.limits.is_empty()
            || requested.keys().any(|name| is_huge_pages(name) && !pod.requests.contains_key(*name));
        let inherited = requested.keys().copied().filter(|name| is_huge_pages(name) || has_limit);
        resources::huge_pages_need_company(at, pod.limits.keys().chain(pod.requests.keys()).chain(inherited));
    }
    for (key, list) in [("requests", &pod.requests), ("limits", &pod.limits)] {
        // Where the pod has a request, that is compared with the limit instead.
        for (name, quantity) in list.iter().filter(|(name, _)| key == "requests" || !pod.requests.contains_key(*name)) {
            if stored(quantity).zip(requested.get(name)).is_some_and(|(whole, parts)| *parts > whole) {
                at.key(key).key(name).report(
                    format!("{quantity} is less than the containers request together"),
                    "raise it, or lower their requests",
                );
            }
        }
    }
    spec_at.each("containers", &spec.containers, |at, container| {
        for (name, limit) in &container.resources.limits {
            if let Some(whole) =
                pod.limits.get(name).filter(|whole| stored(whole).is_some() && stored(limit) > stored(whole))
            {
                at.key("resources")
                    .key("limits")
                    .key(name)
                    .report(format!("{limit} is over the pod's limit {whole}"), "lower it, or raise the pod's");
            }
        }
    });
}

/// The most that runs at one time: all containers and sidecars, or one init container and the sidecars before it.
fn peak<'p>(spec: &'p PodSpec, amounts: impl Fn(&'p Container) -> Amounts<'p>) -> Amounts<'p> {
    let (mut running, mut peak) = (Amounts::new(), Amounts::new());
    let init = spec.init_containers.iter().map(|container| (container, container.is_sidecar()));
    for (container, stays) in init.chain(spec.containers.iter().map(|container| (container, true))) {
        for (name, amount) in amounts(container) {
            let total = running.get(name).copied().unwrap_or_default().plus(amount);
            if stays {
                running.insert(name, total);
            }
            let most = peak.entry(name).or_default();
            *most = total.max(*most);
        }
    }
    peak
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn sidecars_add_up_and_plain_init_containers_do_not() {
        let pod = |policy: &str| {
            spec(&format!(
                "resources: {{requests: {{cpu: 3}}}}, containers: [{{name: a, image: a, resources: {{limits: {{cpu: 2}}}}}}], \
                 initContainers: [{{name: b, image: b, resources: {{requests: {{cpu: 2}}}}{policy}}}]"
            ))
        };
        accepts(&pod(""));
        rejects(&pod(", restartPolicy: Always"), "api/resources spec.resources.requests.cpu");
    }
}
