//! DNS settings and host names.

use std::net::{IpAddr, Ipv6Addr};

use crate::model::catalog::Rule;
use crate::model::pod::{DnsConfig, PodSpec, Syntax};
use crate::model::text;
use crate::rules::At;

pub fn check(at: At<'_>, spec: &PodSpec) {
    let at = at.rule(Rule::Dns);
    at.key("hostname").optional(&spec.hostname, Syntax::DnsLabel);
    at.key("subdomain").optional(&spec.subdomain, Syntax::DnsLabel);
    at.since(35).some("hostnameOverride", spec.hostname_override.as_ref(), |at, name| {
        if at.syntax(name, Syntax::DnsSubdomain) && name.len() > 64 {
            at.report("is longer than 64 characters", "shorten it");
        }
        if spec.host_network || spec.set_hostname_as_fqdn {
            at.report("cannot be combined with hostNetwork or setHostnameAsFQDN", "remove one of them");
        }
    });
    at.key("dnsPolicy").one_of(&spec.dns_policy, &["", "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]);
    if spec.dns_policy == "None" && spec.dns_config.as_ref().is_none_or(|config| config.nameservers.is_empty()) {
        at.key("dnsConfig").key("nameservers").report("is missing", "add one; dnsPolicy None needs it");
    }
    at.some("dnsConfig", spec.dns_config.as_ref(), config);
    at.each("hostAliases", &spec.host_aliases, |at, alias| {
        address(at.key("ip"), &alias.ip);
        at.each("hostnames", &alias.hostnames, |at, name| _ = at.syntax(name, Syntax::DnsSubdomain));
    });
}

fn config(at: At<'_>, config: &DnsConfig) {
    if config.nameservers.len() > 3 {
        at.key("nameservers").report("has more than 3 entries", "remove the others");
    }
    at.each("nameservers", &config.nameservers, |at, server| address(at, server));
    if config.searches.len() > 32 || config.searches.join(" ").len() > 2048 {
        at.key("searches").report("has more than 32 entries or 2048 characters", "remove some");
    }
    at.each("searches", &config.searches, |at, domain| {
        let name = domain.strip_suffix('.').unwrap_or(domain);
        if domain == "." || at.syntax(name, Syntax::SearchDomain) {
            at.until(32).syntax(if domain == "." { domain } else { name }, Syntax::DnsSubdomain);
        }
    });
    at.each("options", &config.options, |at, option| _ = at.key("name").required(&option.name, "the option's name"));
}

fn address(at: At<'_>, address: &str) {
    if is_address(address) {
        if !address.parse::<IpAddr>().is_ok_and(|parsed| parsed.to_canonical() == parsed) {
            at.since(36).report(
                format!("{} is an ambiguous address", text::quote(address)),
                "write it with no leading zeros and no ::ffff:",
            );
        }
    } else if at.required(address, "an IP address") {
        let hidden = text::hard_to_see(address).map(|character| format!(": it holds {character}")).unwrap_or_default();
        at.report(
            format!("{} is not an IP address{hidden}", text::quote(address)),
            "write it like 192.0.2.1 or 2001:db8::1",
        );
    }
}

/// Unlike Rust's parser, that of older API servers takes leading zeros.
fn is_address(address: &str) -> bool {
    let is_v4 = |text: &str| {
        text.split('.').count() == 4 && text.split('.').all(|part| !part.starts_with('+') && part.parse::<u8>().is_ok())
    };
    let Some((head, last)) = address.rsplit_once(':') else { return is_v4(address) };
    let groups = format!("{head}:{}", if is_v4(last) { "0:0" } else { last });
    let trimmed: Vec<&str> = groups
        .split(':')
        .map(|group| {
            group
                .get(group.len().saturating_sub(4)..)
                .filter(|_| group.trim_start_matches('0').len() <= 4)
                .unwrap_or(group)
        })
        .collect();
    trimmed.join(":").parse::<Ipv6Addr>().is_ok()
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn addresses_and_policies() {
        accepts(&spec(
            "dnsConfig: {nameservers: ['192.000.2.1', '::ffff:192.0.2.01', '2001:db8::1'], searches: [., _a.example.com.]}",
        ));
        rejects(&spec("hostAliases: [{ip: git.example.com}]"), "api/dns spec.hostAliases[0].ip");
        rejects(&spec("dnsPolicy: None"), "api/dns spec.dnsConfig.nameservers");
    }
}
