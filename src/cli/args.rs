//! Arguments that several commands take.

use std::path::PathBuf;

use clap::Args;
use jiff::SignedDuration;

use super::output::Fatal;
use crate::config::Config;

#[derive(Args)]
pub struct ConfigArg {
    /// The config file; every key has a default
    #[arg(long, env = "RUNNER_GATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    pub fn load(&self) -> Result<Config, Fatal> {
        let Some(path) = &self.config else { return Ok(Config::default()) };
        let yaml = std::fs::read_to_string(path).map_err(Fatal::while_(format!("cannot read {}", path.display())))?;
        Config::parse(&yaml).map_err(Fatal::while_(path.display()))
    }
}

pub fn duration<const LEAST_SECONDS: i64>(text: &str) -> Result<SignedDuration, String> {
    let range = SignedDuration::from_secs(LEAST_SECONDS)..=SignedDuration::from_hours(87_600);
    text.parse()
        .ok()
        .filter(|duration| range.contains(duration))
        .ok_or_else(|| format!("use a duration like 30s, 5m or 24h, from {LEAST_SECONDS}s to ten years"))
}
