//! Which proxy leads to the API server, by kubectl's rules.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// `configured` is the kubeconfig's `proxy-url`, which `NO_PROXY` does not affect. `variable` reads the environment.
pub fn choose(
    server: &Uri,
    configured: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, &'static str> {
    let either_case =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|value| !value.is_empty());
    let proxy = match configured.filter(|url| !url.is_empty()) {
        Some(url) => Some(url.to_owned()),
        None if is_exempt(server, &either_case("NO_PROXY").unwrap_or_default()) => None,
        None => either_case(if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" }),
    };
    let Some(proxy) = proxy else { return Ok(None) };
    let url = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    // The URL may hold a password, so it is not quoted.
    url.parse().map(Some).map_err(|_| "the proxy, from proxy-url or HTTPS_PROXY, is not a URL")
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = format!(":{}", server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 }));
    // The matcher follows curl, which knows neither a port nor `*.` in an entry.
    let entries = no_proxy.split(',').map(str::trim).map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    let entries: Vec<&str> = entries.map(|entry| entry.trim_matches(['[', ']']).trim_start_matches("*.")).collect();
    host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || entries.contains(&"*")
        || Matcher::builder().all("http://proxy.invalid").no(entries.join(",")).build().intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, configured: Option<&str>, environment: &[(&str, &str)]) -> Option<String> {
        let variable =
            |name: &str| environment.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
        choose(&server.parse().unwrap(), configured, variable).unwrap().map(|proxy| proxy.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        for (server, no_proxy, exempt) in [
            ("https://api.corp.example:6443", "corp.example", true),
            ("https://api.corp.example:6443", ",other, .CORP.example,", true),
            ("https://api.corp.example:6443", "*.corp.example", true),
            ("https://api.corp.example:6443", "corp.example:6443", true),
            ("https://api.corp.example:6443", "corp.example:443", false),
            ("https://api.corp.example", "orp.example,<local>", false),
            ("https://192.0.2.7", "192.0.2.0/24", true),
            ("https://192.0.2.7", "192.0.2.7:443", true),
            ("https://192.0.2.7", "a,*", true),
            ("https://192.0.2.7", "198.51.100.0/24", false),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://127.0.0.1:6443", "", true),
            ("https://localhost:6443", "", true),
        ] {
            let proxy = chosen(server, None, &[("HTTPS_PROXY", "http://proxy.example:3128"), ("no_proxy", no_proxy)]);
            assert_eq!(proxy.is_none(), exempt, "{server} with {no_proxy}");
        }
    }

    #[test]
    fn the_kubeconfig_wins_and_a_scheme_may_be_left_out() {
        let (server, environment) = ("https://api.example", [("https_proxy", "proxy.example:3128"), ("NO_PROXY", "")]);
        assert_eq!(chosen(server, None, &environment).unwrap(), "http://proxy.example:3128/");
        assert_eq!(chosen("http://api.example", None, &environment), None);
        assert_eq!(
            chosen(server, Some("socks5://jump.example"), &[("NO_PROXY", "*")]).unwrap(),
            "socks5://jump.example/"
        );
    }
}
