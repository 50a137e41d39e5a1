//! Requests, limits and resource claims.

use ahash::{HashMap, HashMapExt, HashSet, HashSetExt};

use crate::model::catalog::Rule;
use crate::model::pod::{Amount, ClaimUse, Map, PodSpec, Quantity, Resources, Syntax, Text};
use crate::model::text::{self, quote};
use crate::rules::{At, each_container};

const STANDARD: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

pub fn check(at: At<'_>, spec: &PodSpec) {
    let mut declared = HashSet::new();
    at.rule(Rule::ResourceClaim).since(34).each("resourceClaims", &spec.resource_claims, |at, claim| {
        let first = declared.insert(claim.name.as_str());
        if at.key("name").syntax(&claim.name, Syntax::DnsLabel) {
            at.key("name").unique(first, &claim.name);
        }
        let sources = [
            ("resourceClaimName", &claim.resource_claim_name),
            ("resourceClaimTemplateName", &claim.resource_claim_template_name),
        ];
        at.exactly_one(&sources.map(|(key, name)| (key, name.is_some())));
        for (key, name) in sources {
            at.some(key, name.as_ref(), |at, name| _ = at.syntax(name, Syntax::DnsSubdomain));
        }
    });
    let at = at.rule(Rule::Resources);
    each_container(at, spec, |at, container| {
        let (at, resources) = (at.key("resources"), &container.resources);
        requirements(at, resources);
        huge_pages_need_company(at, resources.limits.keys().chain(resources.requests.keys()));
        claims(at.rule(Rule::ResourceClaim).since(34), resources.claims.as_deref().unwrap_or_default(), &declared);
    });
    list(at.key("overhead"), &spec.overhead);
    huge_pages_need_company(at.key("overhead"), spec.overhead.keys());
}

pub fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

/// A resource that a device plugin or an operator defines.
fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

/// A quantity as the API server stores it, if it is valid.
pub fn stored(quantity: &Quantity) -> Option<Amount> {
    quantity.amount().filter(|amount| *amount >= Amount::ZERO).map(Amount::to_milli)
}

pub fn requirements(at: At<'_>, resources: &Resources) {
    list(at.key("limits"), &resources.limits);
    list(at.key("requests"), &resources.requests);
    let requests = at.key("requests");
    for (name, request) in &resources.requests {
        let (at, exact) = (requests.key(name), is_extended(name) || is_huge_pages(name));
        let Some(limit) = resources.limits.get(name) else {
            if exact {
                at.report(
                    "this resource cannot be requested without a limit",
                    format!("set the limit to {request} too"),
                );
            }
            continue;
        };
        let Some((requested, allowed)) = stored(request).zip(stored(limit)) else { continue };
        if exact && requested != allowed {
            at.report(
                format!("the request {request} differs from the limit {limit}"),
                "make them equal; this resource cannot be overcommitted",
            );
        } else if requested > allowed {
            at.report(
                format!("the request {request} is over the limit {limit}"),
                "lower the request or raise the limit",
            );
        }
    }
}

fn list(at: At<'_>, list: &Map<Quantity>) {
    for (name, quantity) in list {
        let at = at.key(name);
        resource_name(at, name);
        let Some(amount) = at.quantity(quantity).map(Amount::to_milli) else { continue };
        if is_extended(name) && !amount.is_whole() {
            at.report(format!("{quantity} is not a whole number"), "round it; this resource cannot be shared");
        }
        if let Some(page) = name.strip_prefix("hugepages-") {
            match Amount::parse(page).filter(|size| *size > Amount::ZERO && size.is_whole()) {
                // Beyond 64 bits the API server's own division overflows, and mostly accepts.
                Some(size) if amount.is_multiple_of(size) || amount > Amount::units(i64::MAX) => {}
                Some(_) => {
                    at.report(format!("{quantity} is not a whole number of pages"), "use a multiple of the page size");
                }
                None => at.report(format!("{} is not a page size", quote(page)), "write it like hugepages-2Mi"),
            }
        }
    }
}

fn resource_name(at: At<'_>, name: &str) {
    if STANDARD.contains(&name) || !at.syntax(name, Syntax::QualifiedName) {
        return;
    }
    if !name.contains('/') && !is_huge_pages(name) {
        let fix = match text::nearest(name, STANDARD) {
            _ if name.to_ascii_lowercase().starts_with("gpu") => {
                "add the vendor's domain, as in nvidia.com/gpu".to_owned()
            }
            Some(guess) => text::did_you_mean(guess),
            None => "use cpu, memory, ephemeral-storage, or a name with a domain".to_owned(),
        };
        at.report(format!("{} is not a resource", quote(name)), fix);
    } else if is_extended(name)
        && (name.starts_with("requests.") || !Syntax::QualifiedName.accepts(&format!("requests.{name}")))
    {
        at.report(
            format!("{} is not the name of an extended resource", quote(name)),
            "write it like example.com/device",
        );
    }
}

pub fn huge_pages_need_company<'a>(at: At<'_>, mut names: impl Iterator<Item = &'a Text> + Clone) {
    if names.clone().any(|name| is_huge_pages(name)) && !names.any(|name| name == "cpu" || name == "memory") {
        at.report("huge pages are set without cpu or memory", "add one of them");
    }
}

fn claims(at: At<'_>, claims: &[ClaimUse], declared: &HashSet<&str>) {
    if claims.is_empty() {
        return;
    }
    // An empty request stands for the whole claim, so it overlaps with every other use of it.
    let mut used: HashMap<&str, HashSet<&str>> = HashMap::new();
    at.each("claims", claims, |at, claim| {
        if !at.key("name").required(&claim.name, "one of the pod's resourceClaims") {
            return;
        }
        if !declared.contains(claim.name.as_str()) {
            at.key("name").unknown_name(
                "resource claim",
                &claim.name,
                declared.iter().copied(),
                "declare it under the pod's resourceClaims",
            );
        }
        at.key("request").optional(&claim.request, Syntax::DnsLabel);
        let requests = used.entry(&claim.name).or_default();
        let overlaps = requests.contains("") || (claim.request.is_empty() && !requests.is_empty());
        at.unique(requests.insert(&claim.request) && !overlaps, &claim.name);
    });
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_request_stays_within_its_limit() {
        accepts(&container("resources: {limits: {cpu: 1, hugepages-2Mi: '1e19'}}"));
        accepts(&container("resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 500m, memory: 1Gi}}"));
        rejects(
            &container("resources: {requests: {memory: 1Gi}, limits: {memory: 1G}}"),
            "api/resources spec.containers[0].resources.requests.memory",
        );
    }

    #[test]
    fn names_and_quantities_get_a_fix() {
        assert!(
            rejects(
                &container("resources: {limits: {gpu: 1}}"),
                "api/resources spec.containers[0].resources.limits.gpu"
            )
            .contains("nvidia.com/gpu")
        );
        assert!(
            rejects(
                &container("resources: {limits: {memory: 4GB}}"),
                "api/resources spec.containers[0].resources.limits.memory"
            )
            .contains("write 4Gi")
        );
    }

    #[test]
    fn a_claim_must_be_declared() {
        rejects(
            &container("resources: {claims: [{name: gpu}]}"),
            "api/resource-claim spec.containers[0].resources.claims[0].name",
        );
    }
}
