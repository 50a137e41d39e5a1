//! Things by the path of their file. A repository for several clusters repeats its names, and the nearest is the one meant.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

pub struct ByPath<T>(BTreeMap<PathBuf, Vec<T>>);

impl<T> Default for ByPath<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<'p, T> FromIterator<(&'p Path, T)> for ByPath<T> {
    fn from_iter<I: IntoIterator<Item = (&'p Path, T)>>(entries: I) -> Self {
        let mut all = Self::default();
        entries.into_iter().for_each(|(path, item)| all.insert(path, item));
        all
    }
}

impl<T> ByPath<T> {
    pub fn insert(&mut self, path: &Path, item: T) {
        self.0.entry(path.to_owned()).or_default().push(item);
    }

    pub fn at(&self, path: &Path) -> &[T] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }

    /// Those at or below `path`.
    pub fn within<'a>(&'a self, path: &Path) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let (from, path) = (self.0.range::<Path, _>((Bound::Included(path), Bound::Unbounded)), path.to_owned());
        from.take_while(move |(own, _)| own.starts_with(&path)).flat_map(|(_, items)| items)
    }

    /// The longest start of `from` below which there is anything.
    pub fn shared<'p>(&self, from: &'p Path) -> Option<&'p Path> {
        from.ancestors().find(|above| self.within(above).next().is_some())
    }

    /// All those that share the most of their path with `from`.
    pub fn nearest<'a>(&'a self, from: &Path) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.shared(from).map(|above| self.within(above)).into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearness_goes_by_whole_folders() {
        let all: ByPath<&str> =
            ["/a/b/1", "/a/b-c/2", "/a/b/d/3", "/e/4"].into_iter().map(|path| (Path::new(path), path)).collect();
        let nearest = |from: &str| all.nearest(Path::new(from)).copied().collect::<Vec<_>>();
        assert_eq!(nearest("/a/b/x"), ["/a/b/1", "/a/b/d/3"]);
        assert_eq!(nearest("/a/b/1"), ["/a/b/1"]);
        assert_eq!(nearest("/f").len(), 4);
    }
}
