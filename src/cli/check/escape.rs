//! Keeps users' text from being taken for a command by a CI system.

/// GitHub Actions and Azure Pipelines obey `##[…]` and `##vso[…]` anywhere in a line of a log.
pub fn disarm(output: &str) -> String {
    output.replace("##[", "## [").replace("##vso[", "##vso [")
}
