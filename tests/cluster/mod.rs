//! Tests against a real etcd and kube-apiserver. `tests/cluster.sh` runs them; plain `cargo test` shows them as ignored.

mod admission;
mod calls;
mod certificates;
mod check;
mod differential;
mod dry_run;
mod kubeconfig;
mod namespaces;
mod node;
mod permissions;
mod scale_sets;
mod trials;
mod valid_pools;
mod variations;
mod watcher;
