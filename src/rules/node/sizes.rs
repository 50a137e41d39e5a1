//! Sizes whose unit has slipped.

use crate::model::catalog::Rule;
use crate::model::pod::{Amount, Quantity, Resources};
use crate::model::text;
use crate::rules::At;

/// runc itself uses 2 to 3 MiB before the container's process starts.
const LEAST_MEMORY: Amount = Amount::units(2 << 20);
/// Some runtimes refuse a lower limit, and little can run in one.
const LOW_MEMORY: Amount = Amount::units(6 << 20);

pub fn check(at: At<'_>, resources: &Resources) {
    for (list, quantities) in [("limits", &resources.limits), ("requests", &resources.requests)] {
        for name in ["memory", "ephemeral-storage"] {
            // A limit of 0 means none.
            let Some((quantity, amount)) =
                quantities.get(name).and_then(|quantity| Some((quantity, quantity.amount()?)))
            else {
                continue;
            };
            let rule = match (list, name) {
                _ if amount <= Amount::ZERO => continue,
                // The API server copies a limit to a missing request. One finding is enough.
                ("requests", _) if resources.limits.get(name).and_then(Quantity::amount) == Some(amount) => continue,
                ("limits", "memory") if amount <= LEAST_MEMORY => Rule::MemoryTooSmall,
                ("limits", "memory") if amount < LOW_MEMORY => Rule::MemoryUnit,
                _ if amount <= Amount::units(1 << 16) && matches!(quantity.parts().1, "" | "m") => Rule::MemoryUnit,
                _ => continue,
            };
            let (problem, fix) = too_small(quantity, amount);
            at.rule(rule).key(list).key(name).report(problem, fix);
        }
    }
}

fn too_small(quantity: &Quantity, amount: Amount) -> (String, String) {
    let (number, unit) = quantity.parts();
    let number = text::cut(number, 20);
    match unit {
        "m" if amount < Amount::units(1) => (format!("{quantity} is less than one byte"), format!("write {number}Mi")),
        "m" => (format!("{quantity} counts thousandths of a byte"), format!("write {number}Mi")),
        "" if amount <= Amount::units(64) => (format!("{quantity} counts bytes"), format!("write {number}Gi")),
        "" if amount <= Amount::units(1 << 16) => (format!("{quantity} counts bytes"), format!("write {number}Mi")),
        _ => (format!("{quantity} is too little to run a container"), "use at least 6Mi".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn memory_is_judged_by_value_not_by_unit() {
        let limit = |memory: &str| container(&format!("resources: {{limits: {{memory: '{memory}'}}}}"));
        for memory in ["0", "1288490188800m", "536870912", "6Mi"] {
            accepts(&limit(memory));
        }
        for memory in ["512m", "512"] {
            assert!(
                rejects(&limit(memory), "node/memory-too-small spec.containers[0].resources.limits.memory")
                    .contains("write 512Mi")
            );
        }
        rejects(
            &container("resources: {limits: {memory: 512}, requests: {memory: 512}}"),
            "node/memory-too-small spec.containers[0].resources.limits.memory",
        );
        rejects(&limit("4Mi"), "node/memory-unit spec.containers[0].resources.limits.memory");
    }
}
