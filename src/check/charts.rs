//! Charts that lie in the repository. Their templates are not run, so a pool that they make is unread.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::pass::{Contents, Pass};
use super::rendering::{Command, Renderer};
use super::{select, signs};
use crate::manifest::files::File;
use crate::manifest::release::Chart;
use crate::manifest::{ByPath, Node};
use crate::systems::chart;

const INSTEAD: &str = "use --render, or: helm template CHART | runner-gate check -";

/// Lists the templates that make pools, and the values for them. Gives the offsets of the files that need no other word.
pub fn list_unread(pass: &mut Pass<'_>) -> HashSet<usize> {
    let Contents { inventory, releases, .. } = *pass.contents;
    let holders = inventory.items.iter().map(|item| &item.file).chain(inventory.others.iter().map(|other| &other.file));
    let files: BTreeMap<usize, &Rc<File>> = holders.map(|file| (file.start, file)).collect();
    let (mut explained, mut templates) = (HashSet::new(), BTreeMap::<&Path, Vec<&File>>::new());
    for file in files.values() {
        let text = file.source.text();
        let is_ours =
            signs::defines_pool(text) || (select::is_mentioned_in(text, &pass.settings.config) && !signs::is_crd(text));
        let Some(description) =
            (is_ours || chart::is_mentioned_in(text)).then(|| description_above(pass.contents, file)).flatten()
        else {
            continue;
        };
        let folder = file.path.ancestors().find(|above| *above == description.folder()).unwrap_or(&file.path);
        if is_copy_of_arcs(pass.contents, &description) {
            explained.insert(file.start);
        } else if file.path.starts_with(folder.join("templates")) && text.contains("{{") {
            explained.insert(file.start);
            if is_ours {
                templates.entry(folder).or_default().push(file);
            }
        } else if is_ours
            && file.folder() == folder
            && !pass.accounted.contains(&file.start)
            && signs::defines_pool(text)
            && !inventory.files.is_missing(&folder.join("templates"))
        {
            // The templates may be general ones, such as those of an app of apps.
            templates.entry(folder).or_default();
        }
    }
    let values: ByPath<_> = inventory
        .others
        .iter()
        .filter_map(|other| Some((other.file.folder(), (&other.file, other.root.as_ref()?))))
        .collect();
    let mut installs = HashMap::<&Path, Vec<_>>::new();
    releases.local.iter().for_each(|install| installs.entry(&install.folder).or_default().push(install));
    for (folder, templates) in templates {
        let paths = |files: &[&File]| -> Vec<PathBuf> {
            files.iter().chain(&templates).map(|file| file.path.clone()).collect()
        };
        let (mut commands, mut involved) = (Vec::new(), Vec::<Rc<File>>::new());
        let mut command =
            |values: &Node, release: Option<&String>, namespace: Option<&String>, sources: Vec<Rc<File>>| {
                let (release, namespace, values) =
                    (release.cloned(), namespace.cloned(), values.to_value().to_string());
                let defaults = inventory.files.open(&folder.join("values.yaml"));
                let all: Vec<&File> = sources
                    .iter()
                    .chain(defaults.iter().filter(|one| sources.iter().all(|other| other.start != one.start)))
                    .map(|file| &**file)
                    .collect();
                commands.push(Command {
                    renderer: Renderer::Helm { release, namespace, values },
                    path: folder.to_owned(),
                    sources: paths(&all),
                });
                involved.extend(sources);
            };
        let installs = installs.remove(folder).unwrap_or_default();
        for install in &installs {
            let mut sources: Vec<_> =
                install.sources.iter().map(|offset| inventory.files.holding(&(*offset..*offset))).collect();
            sources.sort_by_key(|file| file.start);
            sources.dedup_by_key(|file| file.start);
            match &install.values {
                Some(values) => {
                    command(values, install.installer.release.as_ref(), install.installer.namespace.as_ref(), sources);
                }
                None => pass.report.unread(
                    &install.installer.file,
                    "it installs a chart of this repository with values that are not all known",
                    INSTEAD,
                    None,
                ),
            }
        }
        if installs.is_empty() {
            let beside = values.at(folder).iter().filter(|(file, _)| !file.path.ends_with("Chart.yaml"));
            beside.for_each(|(file, root)| command(root, None, None, vec![Rc::clone(file)]));
        }
        if commands.is_empty() && installs.is_empty() {
            let renderer = Renderer::Helm { release: None, namespace: None, values: "{}".to_owned() };
            commands.push(Command { renderer, path: folder.to_owned(), sources: paths(&[]) });
        }
        involved.retain(|file| {
            explained.insert(file.start)
                && (signs::defines_pool(file.source.text()) || chart::is_mentioned_in(file.source.text()))
        });
        let of_values = involved
            .iter()
            .map(|file| (&**file, "it holds values for a chart of this repository, whose templates are not run"));
        for (file, reason) in
            templates.iter().map(|file| (*file, "it is a template of a chart, which is not run")).chain(of_values)
        {
            pass.accounted.insert(file.start);
            pass.report.list_unread(&file.name, reason, INSTEAD, &commands);
        }
    }
    explained
}

/// The `Chart.yaml` of the chart that a file belongs to.
fn description_above(contents: &Contents<'_>, file: &File) -> Option<Rc<File>> {
    let is_output = contents.sources.contains_key(&file.start);
    file.folder()
        .ancestors()
        .take(if is_output { 0 } else { 5 })
        .find_map(|above| contents.inventory.files.open(&above.join("Chart.yaml")))
}

/// ARC's own charts define no pool by lying in a repository.
fn is_copy_of_arcs(contents: &Contents<'_>, description: &File) -> bool {
    let files = &contents.inventory.files;
    let is_legacy = files
        .root(description)
        .is_some_and(|root| root.text("name") == Some(chart::REPOSITORY) && root.get("dependencies").is_none());
    let has_helpers = files
        .open(&description.folder().join("templates/_helpers.tpl"))
        .is_some_and(|file| file.source.text().contains("gha-"));
    (is_legacy && files.open(&description.folder().join("templates/manager_role.yaml")).is_some())
        || (has_helpers && !matches!(Chart::described_in(files, description), Some(Chart::Umbrella(_))))
}
