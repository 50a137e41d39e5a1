//! kubectl's flags for choosing a cluster.

use std::path::PathBuf;

use clap::Args;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::Fatal;
use crate::client::Api;

#[derive(Args, Default)]
pub struct KubeArgs {
    /// The namespace, in place of the context's
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig to use, in place of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl KubeArgs {
    /// A client whose default namespace is the chosen one. It makes no call yet.
    pub async fn connect(&self) -> Result<Api, Fatal> {
        // A YAML error goes on to quote the file, which holds credentials.
        let unusable = |error: &dyn std::fmt::Display| {
            Fatal(format!("no usable kubeconfig: {}", error.to_string().lines().next().unwrap_or_default()))
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (None, None) => kube::Config::infer().await.map_err(|error| unusable(&error))?,
            (None, Some(_)) => kube::Config::from_kubeconfig(&options).await.map_err(|error| unusable(&error))?,
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).map_err(|error| unusable(&error))?;
                kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| unusable(&error))?
            }
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Api::new(config).map_err(|error| unusable(&error))
    }
}
