//! A check's way to the files that its inputs name, to a cluster and to registries.

use std::cell::RefCell;
use std::path::Path;

use jiff::SignedDuration;
use tokio::runtime::Handle;

use super::inputs::Reader;
use crate::admission::{Known, ValidationRequest};
use crate::check::report::Failure;
use crate::check::{Inspection, Outside, Settings};
use crate::client::{Api, Target};
use crate::config::Config;
use crate::lookup::{Inspector, Registries};
use crate::manifest::files::Opened;
use crate::model::kind::Kind;
use crate::rules::registry::{ImageAnswer, ImageUse};

/// No request waits for `check`, so it gives the cluster more time than the webhook does.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);

pub struct Online<'a> {
    pub reader: &'a Reader,
    pub config: &'a Config,
    pub cluster: Option<Inspector>,
    pub registries: Option<RefCell<Registries>>,
}

/// Gives the cluster the last word, if it answers at all.
pub async fn consult(api: Api, settings: &mut Settings) -> Result<Inspector, Failure> {
    api.default_namespace().clone_into(&mut settings.namespace);
    let answer = api.get(Target::named(Kind::ConfigMap, &settings.namespace, "kube-root-ca.crt")).await;
    if let Some(error) = answer.err().filter(|error| error.code() != Some(403)) {
        let fix = "check the context and its credentials; only the built-in rules were applied";
        return Err(Failure::new(None, &format!("--cluster: {error}"), fix));
    }
    let checks = &mut settings.config.cluster;
    (checks.dry_run, checks.look_up_secrets, checks.timeout) = (true, true, checks.timeout.max(PATIENCE));
    Ok(Inspector::new(api, std::sync::Arc::default()))
}

/// A check asks one question at a time, and has nothing else to do meanwhile.
fn wait_for<T>(answer: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| Handle::current().block_on(answer))
}

impl Outside for Online<'_> {
    fn open(&self, path: &Path) -> Opened {
        self.reader.open(path)
    }

    fn inspect(&self, request: &ValidationRequest, namespace: &str, known: &Known) -> Option<Inspection> {
        let inspection =
            wait_for(self.cluster.as_ref()?.with_known(known.clone()).inspect(request, namespace, self.config));
        Some(Inspection { findings: inspection.findings, gaps: inspection.gaps })
    }

    fn asks_registries(&self) -> bool {
        self.registries.is_some()
    }

    fn image(&self, image: &ImageUse) -> Result<ImageAnswer, String> {
        wait_for(self.registries.as_ref().ok_or("no registry is asked")?.borrow_mut().ask(image))
    }
}
