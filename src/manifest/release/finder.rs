//! From an installer, its chart and its values to the releases that they amount to.

use super::found::{Controller, Extent, Installer, LocalInstall, Release, Releases, Tool};
use super::layers::Layers;
use super::recognise::{self, Chart};
use crate::manifest::Node;
use crate::manifest::inventory::Inventory;
use crate::manifest::kustomize::Overlays;
use crate::manifest::providers::Providers;
use crate::systems::chart::{self, Version};

pub struct Finder<'a> {
    pub inventory: &'a Inventory<'a>,
    pub overlays: &'a Overlays,
    pub providers: &'a Providers,
    /// The chart's version for releases that name none.
    pub version: Option<&'a str>,
    pub found: Releases,
}

impl Finder<'_> {
    /// Adds the releases that these values hold for `chart`, if any.
    pub fn add(&mut self, installer: &Installer, chart: &Chart, layers: Layers<'_>) {
        let has_all_values = layers.has_all_values && installer.tool != Tool::Unknown;
        for (version, values) in chart.controllers(&layers.values) {
            let version = version.and_then(Node::as_str).and_then(chart::exact_version).map(str::to_owned);
            let values = (has_all_values && layers.extent == Extent::Whole).then_some(values);
            self.found.controllers.push(Controller { installer: installer.clone(), version, values });
        }
        if let (Chart::Umbrella(umbrella), false) = (chart, installer.tool == Tool::Unknown) {
            let (folder, values) = (umbrella.folder.clone(), has_all_values.then(|| layers.values.clone()));
            self.found.local.push(LocalInstall {
                installer: installer.clone(),
                folder,
                values,
                sources: layers.used.clone(),
            });
        }
        if matches!(chart, Chart::Experimental)
            || (!matches!(chart, Chart::Arc(_)) && recognise::is_experimental(&layers.values))
        {
            self.found.experimental.push(installer.clone());
            return self.found.used.extend(layers.used);
        }
        let mut scale_sets = chart.scale_sets(&layers.values);
        if scale_sets.is_empty() && installer.tool != Tool::Unknown {
            scale_sets = chart.without_values(&layers.values.span);
        }
        if scale_sets.is_empty() {
            return;
        }
        let misplaced = chart.misplaced(&layers.values, has_all_values);
        for (position, scale_set) in scale_sets.into_iter().enumerate() {
            let written = scale_set.version.and_then(Node::scalar_text);
            let (version, note) = Version::named(written.as_deref().or(self.version).unwrap_or_default());
            let mut installer = installer.clone();
            if let Some(key) = scale_set.key.filter(|_| installer.name.is_empty()) {
                key.clone_into(&mut installer.name);
            }
            self.found.all.push(Release {
                origin: installer.origin + position,
                installer,
                version,
                written_version: scale_set.version.cloned(),
                is_in_umbrella: scale_set.key.is_some(),
                is_misplaced: misplaced.is_some(),
                is_disabled: layers.is_disabled || scale_set.values.get("enabled").is_some_and(Node::is_false),
                values: scale_set.values,
                extent: layers.extent.max(scale_set.extent),
                has_all_values: has_all_values && scale_set.extent == Extent::Whole,
                from_flags: layers.from_flags.clone(),
                notes: layers.notes.iter().cloned().chain(note).collect(),
                unread: layers.unread.clone(),
                findings: layers.findings.iter().chain(&misplaced).cloned().collect(),
            });
        }
        self.found.problems.extend(layers.problems);
        self.found.used.extend(layers.used);
    }
}
