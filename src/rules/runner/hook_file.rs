//! Follows `ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE` through its mount to a key of a ConfigMap.

use super::runner_container::runner_of;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::lookup::{self, Lookups, Presence};
use crate::model::pod::{Files, Mount, Pod, image, path};
use crate::model::text::{self, quote};
use crate::rules::At;

const VARIABLE: &str = "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE";

/// A hook template that was found.
pub struct HookFile<'a> {
    /// The env value that names it.
    pub named_at: FieldPath,
    pub config_map: String,
    pub key: String,
    pub text: &'a str,
}

/// Reports a path that leads to no file, and returns the file that it leads to or was meant to. `at` is the pod's `spec`.
pub fn hook_file<'a>(at: At<'_>, pod: &Pod, lookups: &Lookups<'a>) -> Option<HookFile<'a>> {
    let (position, runner) = runner_of(pod)?;
    let (index, entry) = runner.variable(VARIABLE)?;
    let file = Some(entry.value.reveal()).filter(|file| file.starts_with('/') && !file.contains('$'))?;
    let containers = at.key("containers").rule(Rule::HookTemplate);
    let container = containers.index(position);
    let env = container.key("env");
    let entry = env.index(index);
    let at = entry.key("value");

    let Some((_, mount)) = runner.mount_over(file) else {
        if image::is_stock_runner(&runner.image) && super::stock_image::runs_stock_script(runner) {
            at.report(
                "no volume is mounted at this path, so every job fails",
                "mount the hook template's ConfigMap there",
            );
        }
        return None;
    };
    let files = pod.spec.volume(&mount.name)?.config_map.as_deref()?;
    let wanted = mount.in_volume(file)?;
    let listed = (!files.items.is_empty()).then(|| listed_key(at, files, mount, &wanted));
    if listed == Some(None) {
        return None;
    }
    let Presence::Present(config_map) = lookups.content(&files.name) else { return None };
    let key = match listed.flatten() {
        Some(key) => key,
        None if lookup::has_key(config_map, &wanted) => &wanted,
        None => {
            let guess = meant(&wanted, lookup::keys(config_map));
            report_missing(
                at,
                &format!("ConfigMap {} has no key {}", quote(&files.name), quote(&wanted)),
                guess,
                mount,
            );
            guess?
        }
    };
    let text = config_map["data"][key].as_str()?;
    Some(HookFile { named_at: at.path(), config_map: files.name.to_string(), key: key.to_owned(), text })
}

/// The key behind the file, in a volume that lists its `items`.
fn listed_key<'p>(at: At<'_>, files: &'p Files, mount: &Mount, wanted: &str) -> Option<&'p str> {
    let key_of =
        |file: &str| files.items.iter().find(|item| path::is_same(&item.path, file)).map(|item| item.key.as_str());
    key_of(wanted).or_else(|| {
        let guess = meant(wanted, files.items.iter().map(|item| item.path.as_str()));
        report_missing(
            at,
            &format!("the volume {} has no item with the path {}", quote(&mount.name), quote(wanted)),
            guess,
            mount,
        );
        key_of(guess?)
    })
}

/// The file that `wanted` stands for: the same but for its ending, a near one, or the only one.
fn meant<'f>(wanted: &str, files: impl Iterator<Item = &'f str> + Clone) -> Option<&'f str> {
    let same_stem = files.clone().find(|file| file.split('.').next() == wanted.split('.').next());
    let only = files.clone().next().filter(|_| files.clone().count() == 1);
    same_stem.or_else(|| text::nearest(wanted, files)).or(only)
}

fn report_missing(at: At<'_>, problem: &str, guess: Option<&str>, mount: &Mount) {
    // With a subPath, the mount may be what is wrong.
    let path =
        guess.filter(|_| mount.sub_path.is_empty()).map(|file| format!("{}/{file}", mount.path.trim_end_matches('/')));
    at.report_with(
        format!("{problem}, so every job fails"),
        guess.map_or("add it".to_owned(), text::did_you_mean),
        path,
    );
}
