//! The search for releases, through every form that they are written in.

use std::rc::Rc;

use super::finder::Finder;
use super::found::{Controller, Extent, Installer, Releases, Tool};
use super::layers::Layers;
use super::{application_set, argo, flux, helm, helmfile};
use crate::manifest::files::File;
use crate::manifest::inventory::Inventory;
use crate::manifest::kustomize::{Overlays, Variant};
use crate::manifest::providers::Providers;
use crate::manifest::{Located, Node, fields};
use crate::systems::chart;

/// The releases among the inputs, and one more of the `layered` files. `version` is for those that name none.
pub fn find(
    inventory: &Inventory<'_>,
    overlays: &Overlays,
    providers: &Providers,
    layered: &[Rc<File>],
    version: Option<&str>,
) -> Releases {
    let mut finder = Finder { inventory, overlays, providers, version, found: Releases::default() };
    helm::layered(&mut finder, layered);
    for (position, variant) in overlays.variants.iter().enumerate() {
        let item = &inventory.items[variant.item];
        if item.object.is_controller() && variant.doubt.is_none() && !variant.is_lone_patch {
            finder.found.controllers.push(rendered_controller(variant, &item.file));
        }
        if !item.object.may_install() {
            continue;
        }
        let object = variant.object(inventory);
        let installer = |tool| Installer {
            name: variant.name().to_owned(),
            namespace: object.metadata("namespace").map(str::to_owned),
            origin: item.object.root.span.start,
            variant: Some(position),
            build: variant.build,
            ..Installer::new(tool, &item.file, object.root.heading())
        };
        let mut layers = Layers::new(&inventory.files, &object.root.heading());
        layers.used.push(item.object.root.span.start);
        layers.findings.clone_from(&variant.findings);
        let unknown = fields::unknown_in_installer(&object).into_iter();
        layers.findings.extend(unknown.map(|(finding, span)| Located::at(&object.root, finding, span)));
        if variant.is_lone_patch {
            layers.cannot_read(Extent::Layer, "it is a patch whose base is not among the inputs".to_owned());
        }
        if let Some(doubt) = &variant.doubt {
            layers.cannot_read(Extent::Layer, doubt.reason.clone());
        }
        if item.has_gaps {
            layers.has_template_logic();
        }
        match object.kind.as_str() {
            "HelmRelease" => flux::helm_release(&mut finder, &object.root, installer(Tool::Flux), layers),
            "HelmChart" => helm::k3s_chart(&mut finder, &object.root, installer(Tool::K3s), layers),
            "Application" => argo::application(&mut finder, &object.root, &installer(Tool::Application), &layers),
            _ => application_set::expand(&mut finder, &object.root, &installer(Tool::ApplicationSet), layers),
        }
    }
    for (file, root) in &inventory.kustomizations {
        helm::kustomization(&mut finder, file, root);
    }
    helmfile::releases(&mut finder);
    helm::unclaimed(&mut finder);
    finder.found
}

/// The controller's Deployment, as the release that would have made it. Its version is compiled into its image.
fn rendered_controller(deployment: &Variant, file: &Rc<File>) -> Controller {
    let (root, heading) = (&deployment.root, deployment.root.heading());
    let image = root.list_at("spec.template.spec.containers").first().and_then(|container| container.text("image"));
    let version = image
        .and_then(|image| image.split('@').next()?.rsplit_once(':'))
        .and_then(|(_, tag)| chart::exact_version(tag));
    let account = root.at("spec.template.spec.serviceAccountName");
    Controller {
        version: version.map(str::to_owned),
        values: account.map(|name| Node::map(&heading, Vec::new()).with_at("serviceAccount.name", name.clone())),
        installer: Installer {
            namespace: Some(deployment.namespace().to_owned()),
            ..Installer::new(Tool::Unknown, file, heading)
        },
    }
}
