//! Label selectors, in the text form of kubectl and kustomize, and in the form of an object's field.

use crate::yaml::Node;

#[derive(Debug, Default)]
pub struct Selector(Vec<Requirement>);

#[derive(Debug)]
struct Requirement {
    key: String,
    /// `None` asks only that the key exists.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    /// `None` if it has a form that is not known.
    pub fn parse(text: &str) -> Option<Self> {
        let mut depth = 0_i32;
        let terms = text.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        terms.map(str::trim).filter(|term| !term.is_empty()).map(Requirement::parse).collect::<Option<_>>().map(Self)
    }

    /// From `matchLabels` and `matchExpressions`.
    pub fn read(selector: &Node) -> Self {
        let equal = selector.entries_at("matchLabels").iter().map(|entry| Requirement {
            key: entry.key.clone(),
            values: Some(entry.value.scalar_text().into_iter().collect()),
            is_negated: false,
        });
        let expressions = selector.list_at("matchExpressions").iter().map(|expression| {
            let operator = expression.text("operator").unwrap_or_default();
            let values = expression.list_at("values").iter().filter_map(Node::scalar_text).collect();
            Requirement {
                key: expression.text("key").unwrap_or_default().to_owned(),
                values: operator.ends_with("In").then_some(values),
                is_negated: operator.contains("Not"),
            }
        });
        Self(equal.chain(expressions).collect())
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let is_allowed =
                |found: &str| values.as_ref().is_none_or(|values| values.iter().any(|value| value == found));
            label(key).is_some_and(is_allowed) != *is_negated
        })
    }

    /// The labels that everything which matches has, as `key=value`.
    pub fn required(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|one| !one.is_negated).filter_map(|one| match one.values.as_deref()? {
            [value] => Some(format!("{}={value}", one.key)),
            _ => None,
        })
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let (key, values, is_negated) = if let Some((head, list)) = term.split_once('(') {
            let (key, operator) = head.trim().rsplit_once(' ')?;
            ["in", "notin"].contains(&operator).then_some(())?;
            (key, Some(list.strip_suffix(')')?), operator == "notin")
        } else if let Some((key, value)) = term.split_once('=') {
            (key.trim_end_matches('!'), Some(value.trim_start_matches('=')), key.ends_with('!'))
        } else {
            (term.trim_start_matches('!'), None, term.starts_with('!'))
        };
        let values = values.map(|list| list.split(',').map(|value| value.trim().to_owned()).collect());
        (!key.trim().contains([' ', '<', '>'])).then(|| Self { key: key.trim().to_owned(), values, is_negated })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_operator() {
        let matches = |text| Selector::parse(text).map(|selector| selector.matches(|key| (key == "a").then_some("1")));
        for text in ["", "a", "!b", "a=1", "a == 1, b!=1", "a in (2, 1),b notin (1)"] {
            assert_eq!(matches(text), Some(true), "{text}");
        }
        for text in ["b", "!a", "a!=1", "a notin (1,2)", "a=1,b=1"] {
            assert_eq!(matches(text), Some(false), "{text}");
        }
        assert_eq!(matches("a>0"), None);
    }
}
