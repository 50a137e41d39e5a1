//! Finds files that import each other, directly or through others.
//!
//! A file imports the files that define the items which it names. Declaring a module, and passing its items on with
//! `pub use`, imports nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::{MAY_IMPORT, sources};

/// A module's path, such as `manifest::release::argo`.
type Module = Vec<String>;

#[derive(Default)]
struct File {
    /// What each name that a `use` brings in stands for.
    names: BTreeMap<String, Vec<String>>,
    /// The paths in its code, and those of its private `use`s.
    paths: BTreeSet<Vec<String>>,
}

impl File {
    fn read(code: &str) -> Self {
        let (mut file, mut rest, mut lines) = (Self::default(), String::new(), code.lines());
        while let Some(line) = lines.next() {
            let Some((visibility, tree)) = line
                .split_once("use ")
                .filter(|(before, _)| ["", "pub ", "pub(super) ", "pub(crate) "].contains(before))
            else {
                rest.extend([line, "\n"]);
                continue;
            };
            let mut tree = tree.to_owned();
            while !tree.ends_with(';') {
                tree.push_str(lines.next().unwrap_or(";").trim());
            }
            for (name, path) in leaves(&[], tree.trim_end_matches(';')) {
                if visibility.is_empty() {
                    file.paths.insert(path.clone());
                }
                file.names.insert(name, path);
            }
        }
        let outside_strings =
            rest.replace("\\\"", "").replace("'\"'", "").split('"').step_by(2).collect::<Vec<_>>().join(" ");
        let words = outside_strings.split(|c: char| !c.is_alphanumeric() && !"_:.".contains(c));
        // What follows a dot is a field or a method, and what precedes a single colon is a field.
        let paths =
            words.filter_map(|word| word.split('.').next()).filter(|word| !word.ends_with(':') || word.ends_with("::"));
        file.paths.extend(paths.map(|path| path.split("::").map(str::to_owned).collect()));
        file
    }
}

/// The names in a tree such as `a::{self, b as c, d::{e}}`, each with its path.
fn leaves(prefix: &[String], tree: &str) -> Vec<(String, Vec<String>)> {
    let join = |path: &str| -> Vec<String> {
        let parts =
            path.split("::").map(str::trim).filter(|part| !part.is_empty() && (*part != "self" || prefix.is_empty()));
        prefix.iter().cloned().chain(parts.map(str::to_owned)).collect()
    };
    let Some((head, list)) = tree.split_once('{') else {
        let (path, alias) =
            tree.split_once(" as ").map_or((tree, None), |(path, alias)| (path, Some(alias.trim().to_owned())));
        let path = join(path);
        return alias
            .or(path.last().cloned())
            .filter(|_| !tree.trim().is_empty())
            .map(|name| (name, path))
            .into_iter()
            .collect();
    };
    let mut depth = 0;
    let parts = list.trim_end().strip_suffix('}').unwrap().split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    parts.flat_map(|part| leaves(&join(head), part)).collect()
}

/// The module that defines the item which `path` names in `from`. `None` for a module itself, and for other crates.
fn resolve(files: &BTreeMap<Module, File>, from: &Module, path: &[String]) -> Option<Module> {
    let mut here = from.clone();
    for (position, part) in path.iter().enumerate() {
        let child = [here.as_slice(), std::slice::from_ref(part)].concat();
        let named = files.get(&here).and_then(|file| file.names.get(part)).filter(|target| target.len() > 1);
        match (part.as_str(), named) {
            ("crate", _) => here.clear(),
            ("super", _) => _ = here.pop(),
            ("self", _) => {}
            // A function may have the name of its module.
            _ if files.contains_key(&child) && (position + 1 < path.len() || named.is_none()) => here = child,
            (_, Some(target)) if position > 0 || path.len() > 1 || part.starts_with(char::is_uppercase) => {
                return resolve(files, &here, &[target, &path[position + 1..]].concat());
            }
            _ => return (position > 0).then_some(here),
        }
    }
    None
}

/// The groups of modules in which each leads to every other.
fn cycles(files: &BTreeMap<Module, File>) -> BTreeSet<BTreeSet<String>> {
    let imports = |(module, file): (&Module, &File)| -> (String, BTreeSet<String>) {
        let others = file.paths.iter().filter_map(|path| resolve(files, module, path)).filter(|other| other != module);
        (module.join("::"), others.map(|other| other.join("::")).collect())
    };
    let imports: BTreeMap<String, BTreeSet<String>> = files.iter().map(imports).collect();
    let reach = |start: &String| {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![start.clone()]);
        while let Some(next) = waiting.pop() {
            waiting.extend(imports.get(&next).into_iter().flatten().filter(|other| reached.insert(*other)).cloned());
        }
        reached
    };
    let reached: BTreeMap<&String, BTreeSet<&String>> = imports.keys().map(|module| (module, reach(module))).collect();
    let group = |(module, others): (&&String, &BTreeSet<&String>)| -> BTreeSet<String> {
        others
            .iter()
            .filter(|other| reached.get(*other).is_some_and(|back| back.contains(module)))
            .map(|other| (*other).clone())
            .collect()
    };
    reached.iter().map(group).filter(|group| !group.is_empty()).collect()
}

#[test]
fn a_cycle_is_found_through_a_parents_items_and_not_through_what_it_passes_on() {
    let found = |parent: &str| {
        let files =
            [("a", parent), ("a/b", "use super::{Shared, c::{self, Other}};\nfn f() {}"), ("a/c", "pub struct Other;")];
        cycles(&files.map(|(path, code)| (path.split('/').map(str::to_owned).collect(), File::read(code))).into()).len()
    };
    assert_eq!(found("pub struct Shared;\nfn g() { b::f() }"), 1);
    assert_eq!(found("pub use self::c::Other as Shared;\nfn g() { b::f() }"), 0);
    assert_eq!(found("pub use b::f;\npub struct Shared;"), 0);
}

#[test]
fn no_files_import_each_other() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = MAY_IMPORT.iter().flat_map(|(module, _)| sources(module)).map(|(path, code)| {
        let path = path.strip_prefix(&root).unwrap().with_extension("");
        (
            path.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect(),
            File::read(&code),
        )
    });
    let found = cycles(&files.collect());
    assert!(found.is_empty(), "{found:#?}");
}
