//! Each pool read against the rest of the repository. Much of a cluster is often defined elsewhere, so these checks
//! report contradictions and near misses, and never mere absence.

mod autoscaler;
mod budget;
mod controller;
mod depends_on;
mod duplicates;
mod likeness;
mod paths;
mod references;
mod workflows;

use std::rc::Rc;

use super::inputs::{Form, Inputs};
use super::pass::Pass;
use super::validate;
use crate::manifest::files::File;

pub fn check(pass: &mut Pass<'_>, inputs: &Inputs, files: &[Option<Rc<File>>]) {
    let (contents, pools) = (pass.contents, std::mem::take(&mut pass.pools));
    let on_pools = [
        duplicates::check(contents, &pools),
        controller::check(contents, &pools),
        depends_on::check(contents, &pools),
        references::check(contents, &pools),
    ];
    for (pool, located) in on_pools.into_iter().flatten() {
        let findings = pass.settings.by_config(vec![located], &validate::ignored(pool.kind, pool.object()));
        pass.add(&pool.identity, findings, pool.release.is_some());
    }
    let of_form = |form| {
        inputs
            .files
            .iter()
            .zip(files)
            .filter(move |(input, _)| input.form == form)
            .filter_map(|(_, file)| file.as_deref())
    };
    let hidden: Vec<&str> = of_form(Form::Hidden).map(|file| file.name.as_str()).collect();
    let knows_all_pools = !inputs.has_excluded_pools
        && pass.report.failures.is_empty()
        && pass.report.unread.keys().all(|name| hidden.contains(&name.as_str()));
    let mut on_others = budget::check(contents, &pools);
    on_others.extend(autoscaler::check(pass, &pools));
    on_others.extend(paths::check(contents, &pools, &inputs.tops));
    if knows_all_pools {
        on_others.extend(workflows::check(
            &of_form(Form::Workflow).collect::<Vec<_>>(),
            &contents.inventory.files,
            &pools,
            &inputs.remotes,
        ));
    }
    for (identity, located) in on_others {
        pass.add(&identity, pass.settings.by_config(vec![located], &[]), false);
    }
    pass.pools = pools;
}
