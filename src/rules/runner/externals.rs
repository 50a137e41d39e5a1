//! An init container that copies the runner's `externals` for dind, from an image that has none.

use crate::model::catalog::Rule;
use crate::model::pod::{PodSpec, image};
use crate::model::text::quote;
use crate::rules::At;

const EXTERNALS: &str = "/home/runner/externals";
/// Official images of Docker Hub, none of which holds a runner.
const BASE_IMAGES: [&str; 6] = ["busybox", "alpine", "ubuntu", "debian", "docker", "bash"];

pub fn check(at: At<'_>, spec: &PodSpec) {
    at.rule(Rule::Externals).each("initContainers", &spec.init_containers, |at, container| {
        let words: Vec<&str> = container.words().flat_map(str::split_whitespace).collect();
        let sources = words.iter().skip_while(|word| **word != "cp").skip(1).find(|word| !word.starts_with('-'));
        let copies =
            sources.is_some_and(|source| source.starts_with(EXTERNALS)) && container.mount_over(EXTERNALS).is_none();
        let Ok(repository) = image::repository(&container.image) else { return };
        let name = repository
            .trim_start_matches("docker.io/")
            .trim_start_matches("public.ecr.aws/docker/")
            .trim_start_matches("library/");
        if copies && BASE_IMAGES.contains(&name) {
            let problem = format!("{} has no {EXTERNALS} to copy, so the pod does not start", quote(name));
            at.key("image").report(problem, "use the runner's own image here");
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::rules::runner::testing::found;

    #[test]
    fn only_a_runners_image_has_the_externals() {
        let with = |image: &str, words: &str| {
            found("", &format!("initContainers: [{{name: copy, image: '{image}', command: [{words}]}}]"))
        };
        let copy = "cp, -r, /home/runner/externals/., /out";
        assert_eq!(with("docker.io/library/busybox:1", copy), ["runner/externals spec.initContainers[0].image"]);
        assert_eq!(with("alpine", "sh, -c, cp -a /home/runner/externals/. /out").len(), 1);
        assert_eq!(with("example.com/runner", copy), [""; 0]);
        assert_eq!(with("busybox", "cp, /tools/node, /home/runner/externals"), [""; 0]);
    }
}
