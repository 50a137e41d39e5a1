//! Reading one value of the config file, with errors that name its key.

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::Error;
use crate::model::catalog::Rule;
use crate::model::text;

/// A value in the file, and its name for error messages.
pub struct Key<'a> {
    pub path: String,
    pub value: &'a Value,
}

impl<'a> Key<'a> {
    pub fn error(&self, problem: impl Into<String>) -> Error {
        let key = if self.path.is_empty() { "top level".to_owned() } else { text::plain(&self.path) };
        Error::Key { key, problem: problem.into() }
    }

    /// The entries of a map, less those that are null.
    pub fn entries(&self, known: &[&'static str]) -> Result<Vec<(&'static str, Key<'a>)>, Error> {
        if self.value.is_null() {
            return Ok(Vec::new());
        }
        let map = self.value.as_object().ok_or_else(|| self.error("must be a map of keys and values"))?;
        let mut entries = Vec::new();
        for (name, value) in map {
            let key =
                Key { path: if self.path.is_empty() { name.clone() } else { format!("{}.{name}", self.path) }, value };
            let Some(name) = known.iter().find(|known| *known == name) else {
                let (what, guess) = match self.path.as_str() {
                    "rules" => ("rule", Rule::nearest(name)),
                    _ => ("key", text::closest(name, known.iter().copied(), usize::MAX).unwrap_or(known[0])),
                };
                return Err(key.error(format!("unknown {what}; {}", text::did_you_mean(guess))));
            };
            if !value.is_null() {
                entries.push((*name, key));
            }
        }
        Ok(entries)
    }

    pub fn items(&self) -> Result<Vec<Key<'a>>, Error> {
        let items = self.value.as_array().ok_or_else(|| self.error("must be a list, such as [a, b]"))?;
        Ok(items.iter().enumerate().map(|(i, value)| Key { path: format!("{}[{i}]", self.path), value }).collect())
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Error> {
        // YAML 1.1 readers, Helm among them, turn an unquoted `off` into false.
        let word = if *self.value == false { "off" } else { self.value.as_str().unwrap_or_default() };
        choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            let guess =
                text::nearest(word, names.iter().copied()).map(|guess| format!("; {}", text::did_you_mean(guess)));
            self.error(format!("{} is not {}{}", self.shown(), text::alternatives(&names), guess.unwrap_or_default()))
        })
    }

    /// A list of some of the `known` names.
    pub fn names(&self, known: &[&'static str]) -> Result<Vec<&'static str>, Error> {
        let choices: Vec<(&str, &str)> = known.iter().map(|name| (*name, *name)).collect();
        self.items()?.iter().map(|key| key.choice(&choices)).collect()
    }

    fn shown(&self) -> String {
        text::excerpt(&self.value.to_string(), 80)
    }

    pub fn switch(&self) -> Result<bool, Error> {
        self.value.as_bool().ok_or_else(|| self.error("must be true or false"))
    }

    pub fn rate(&self) -> Result<usize, Error> {
        let rate = self.value.as_u64().and_then(|rate| usize::try_from(rate).ok());
        rate.ok_or_else(|| self.error("must be a whole number, 0 or more"))
    }

    pub fn duration(&self) -> Result<SignedDuration, Error> {
        let parsed = if *self.value == 0 {
            Some(SignedDuration::ZERO)
        } else {
            self.value.as_str().and_then(|text| text.parse().ok())
        };
        parsed
            .filter(|duration| !duration.is_negative() && *duration <= SignedDuration::from_hours(24 * 365))
            .ok_or_else(|| {
                self.error(format!("{} is not a duration of up to a year, such as 30s, 5m or 1h30m", self.shown()))
            })
    }

    /// A duration for which 0 would make no sense.
    pub fn lasting_duration(&self) -> Result<SignedDuration, Error> {
        let duration = self.duration()?;
        if duration.as_secs() < 1 { Err(self.error("must be at least 1s")) } else { Ok(duration) }
    }

    /// A Kubernetes label selector. An empty one is as good as none.
    pub fn selector(&self) -> Result<Option<Selector>, Error> {
        if self.entries(&["matchLabels", "matchExpressions"])?.is_empty() {
            return Ok(None);
        }
        let invalid = |error: &dyn std::fmt::Display| self.error(format!("is not a label selector: {error}"));
        let selector = LabelSelector::deserialize(self.value).map_err(|error| invalid(&error))?;
        let selector = Selector::try_from(selector).map_err(|error| invalid(&error))?;
        Ok((!selector.selects_all()).then_some(selector))
    }

    pub fn namespaces(&self) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for key in self.items()? {
            let name = key.value.as_str().filter(|name| crate::model::pod::Syntax::DnsLabel.accepts(name));
            names.push(
                name.ok_or_else(|| key.error(format!("{} is not the name of a namespace", key.shown())))?.to_owned(),
            );
        }
        names.sort();
        names.dedup();
        Ok(names)
    }
}
