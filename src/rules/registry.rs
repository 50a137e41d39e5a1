//! The `registry/` rules: what a container needs of its image, judged by what the registry says.

use serde_json::Value;

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::pod::image;
use crate::model::text::{self, quote};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Platform {
    pub os: String,
    pub architecture: String,
}

/// What an image says about its process.
#[derive(Clone, Debug)]
pub struct ImageConfig {
    pub user: String,
    pub has_command: bool,
}

/// What a registry says of an image, for one container.
#[derive(Clone, Debug)]
pub enum ImageAnswer {
    Missing,
    /// It exists only for these platforms, none of which the pod selects.
    OtherPlatforms(Vec<Platform>),
    Found(ImageConfig),
}

/// One container's use of an image.
#[derive(Debug)]
pub struct ImageUse {
    pub image: String,
    /// The container, in the pod.
    pub container: FieldPath,
    /// The values that the pod allows for the node's labels. None means any.
    systems: Vec<String>,
    architectures: Vec<String>,
    needs_non_root_user: bool,
    pub needs_command: bool,
}

/// The images of a pod that a node would pull.
pub fn image_uses(pod: &Value) -> Vec<ImageUse> {
    let spec = &pod["spec"];
    let mut systems = selected(spec, "kubernetes.io/os");
    if let Some(name) = spec["os"]["name"].as_str() {
        systems = vec![name.to_owned()];
    }
    let architectures = selected(spec, "kubernetes.io/arch");
    let mut uses = Vec::new();
    for list in ["containers", "initContainers"] {
        for (index, container) in spec[list].items().iter().enumerate() {
            if container["imagePullPolicy"] == "Never" || image::repository(container["image"].text()).is_err() {
                continue;
            }
            let setting = |key| container["securityContext"].get(key).or(spec["securityContext"].get(key));
            uses.push(ImageUse {
                image: container["image"].owned(),
                container: FieldPath::parse("spec").key(list).index(index),
                systems: systems.clone(),
                architectures: architectures.clone(),
                needs_non_root_user: setting("runAsNonRoot").is_some_and(|set| set == true)
                    && setting("runAsUser").is_none(),
                needs_command: container["command"].items().is_empty() && container["args"].items().is_empty(),
            });
        }
    }
    uses
}

/// The values of a node label that the node selector names, or else that every required affinity term does.
fn selected(spec: &Value, label: &str) -> Vec<String> {
    let is_label = |key: &str| key.strip_prefix("beta.").unwrap_or(key) == label;
    if let Some((_, value)) = spec["nodeSelector"].as_object().into_iter().flatten().find(|(key, _)| is_label(key)) {
        return vec![value.owned()];
    }
    let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let by_term = required["nodeSelectorTerms"].items().iter().map(|term| {
        let names_values = |one: &&Value| is_label(one["key"].text()) && one["operator"] == "In";
        Some(term["matchExpressions"].items().iter().find(names_values)?["values"].items())
    });
    by_term.collect::<Option<Vec<_>>>().into_iter().flatten().flatten().map(Json::owned).collect()
}

impl ImageUse {
    /// Whether a node that the pod may get can run an image of this platform.
    pub fn fits(&self, platform: &Platform) -> bool {
        // A value that is yet to be filled in allows anything.
        let is_open = |value: &String| !value.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let allows =
            |values: &[String], own: &String| values.is_empty() || values.contains(own) || values.iter().any(is_open);
        allows(&self.systems, &platform.os) && allows(&self.architectures, &platform.architecture)
    }

    /// The findings, with paths in the pod.
    pub fn judge(&self, answer: &ImageAnswer) -> Vec<Finding> {
        let image = quote(&self.image);
        let finding = |rule, message: String, fix: &str| Finding::new(rule, self.container.key("image"), message, fix);
        let config = match answer {
            ImageAnswer::Missing => {
                let message = format!("the registry does not have {image}");
                return vec![finding(Rule::ImageMissing, message, "check the name and the tag, or push the image")];
            }
            ImageAnswer::OtherPlatforms(platforms) => {
                let built: Vec<String> =
                    platforms.iter().map(|one| format!("{}/{}", one.os, one.architecture)).collect();
                let wanted = [self.systems.join(" or "), self.architectures.join(" or ")].join(" ");
                let (built, wanted) = (text::excerpt(&built.join(", "), 200), text::excerpt(&wanted, 80));
                let message = format!("{image} is built for {built}, and the pod selects {wanted}");
                return vec![finding(
                    Rule::ImagePlatform,
                    message,
                    "build it for that platform, or select other nodes",
                )];
            }
            ImageAnswer::Found(config) => config,
        };
        let mut findings = Vec::new();
        let user = config.user.split(':').next().unwrap_or_default();
        let is_numbered = user.parse::<u64>().is_ok_and(|id| id > 0);
        if self.needs_non_root_user && !is_numbered && !self.systems.iter().any(|system| system == "windows") {
            let message = match user {
                "" | "0" | "root" => format!("runAsNonRoot is set, and {image} runs as root"),
                name => format!("runAsNonRoot needs a user's number, and {image} gives the name {}", quote(name)),
            };
            findings.push(finding(Rule::ImageUser, message, "set runAsUser"));
        }
        if self.needs_command && !config.has_command {
            findings.push(finding(Rule::ImageCommand, format!("{image} has no command of its own"), "set command"));
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_affinity_selects_a_platform_only_if_every_term_does() {
        let term = |key: &str| json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["arm64"]}]});
        let fits = |terms: Value| {
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            let pod = json!({"spec": {"affinity": {"nodeAffinity": required}, "containers": [{"image": "a"}]}});
            image_uses(&pod)[0].fits(&Platform { os: "linux".into(), architecture: "amd64".into() })
        };
        assert!(!fits(json!([term("kubernetes.io/arch")])));
        assert!(fits(json!([term("kubernetes.io/arch"), term("pool")])));
    }
}
