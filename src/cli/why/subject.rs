//! What the name given to `why` stands for: a pool, a runner, or a workflow run.

#[derive(Debug, PartialEq, Eq)]
pub struct Subject {
    pub name: String,
    /// If the name is a run's id or URL.
    pub run: Option<u64>,
    repository: Option<String>,
}

impl Subject {
    pub fn new(name: &str) -> Self {
        let name = name.trim();
        let (place, rest) = name.split_once("/actions/runs/").unwrap_or(("", name));
        let id = if place.is_empty() { rest } else { rest.split(['/', '?', '#']).next().unwrap_or_default() };
        let mut parts = place.rsplit('/');
        let repository = parts.next().zip(parts.next()).map(|(repository, owner)| format!("{owner}/{repository}"));
        Self { name: name.to_owned(), run: id.parse().ok(), repository }
    }

    pub fn is_job(&self, runner: &str, repository: &str, run: Option<u64>) -> bool {
        let is_repository =
            repository.is_empty() || self.repository.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(repository));
        runner == self.name || (run.is_some() && run == self.run && is_repository)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_found_by_its_id_and_by_any_of_its_pages() {
        let page = "https://github.com/Acme/shop/actions/runs/9121";
        for name in ["9121", " 9121\n", page, &format!("{page}/job/77?pr=3"), &format!("{page}#summary")] {
            assert!(Subject::new(name).is_job("a", "acme/shop", Some(9121)), "{name}");
            assert!(!Subject::new(name).is_job("a", "acme/shop", Some(912)), "{name}");
        }
        assert!(!Subject::new(page).is_job("a", "acme/site", Some(9121)));
        assert!(!Subject::new("linux").is_job("a", "acme/shop", None));
    }
}
