//! Sizes whose unit has slipped.

use crate::model::catalog::Rule;
use crate::model::pod::{Amount, Quantity, Resources};
use crate::model::text;
use crate::rules::At;

/// runc itself uses 2 to 3 MiB before the container's process starts.
const LEAST_MEMORY: Amount = Amount::units(2 << 20);
/// Some runtimes refuse a lower limit, and little can run in one.
const LOW_MEMORY: Amount = Amount::units(6 << 20);

/// Few machines have more cores than this.
const MOST_CORES: Amount = Amount::units(448);

pub fn check(at: At<'_>, resources: &Resources) {
    cpu(at.rule(Rule::CpuUnit), resources);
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
            too_small(at.rule(rule).key(list).key(name), quantity, amount);
        }
    }
}

fn too_small(at: At<'_>, quantity: &Quantity, amount: Amount) {
    let (number, unit) = quantity.parts();
    let (problem, meant) = match unit {
        "m" if amount < Amount::units(1) => ("is less than one byte", "Mi"),
        "m" => ("counts thousandths of a byte", "Mi"),
        "" if amount <= Amount::units(64) => ("counts bytes", "Gi"),
        "" if amount <= Amount::units(1 << 16) => ("counts bytes", "Mi"),
        _ => return at.report(format!("{quantity} is too little to run a container"), "use at least 6Mi"),
    };
    let fix = format!("write {}{meant}", text::cut(number, 20));
    at.report_with(format!("{quantity} {problem}"), fix, Some(format!("{number}{meant}")));
}

fn cpu(at: At<'_>, resources: &Resources) {
    // A limit with no request is the request too. Beside one, a limit that is too high does no harm.
    let list = if resources.requests.contains_key("cpu") { "requests" } else { "limits" };
    let Some(quantity) = resources.requests.get("cpu").or(resources.limits.get("cpu")) else { return };
    let (Some(amount), (number, unit)) = (quantity.amount(), quantity.parts()) else { return };
    // Large machines have 128 or 192 cores, not 100 or 250.
    let is_round = amount >= Amount::units(100) && amount.is_multiple_of(Amount::units(50));
    if is_round || amount > MOST_CORES {
        let meant = matches!(unit, "" | "M" | "Mi").then(|| format!("{number}m"));
        let fix = meant.as_deref().map_or("write it like 2 or 500m".to_owned(), text::did_you_mean);
        at.key(list).key("cpu").report_with(
            format!("{quantity} counts whole cores, more than a node is likely to have"),
            fix,
            meant,
        );
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn cpu_in_cores_that_was_meant_in_thousandths() {
        let request = |cpu: &str| container(&format!("resources: {{requests: {{cpu: '{cpu}'}}}}"));
        for cpu in ["4", "96", "128", "192", "4000m", "0.5"] {
            accepts(&request(cpu));
        }
        accepts(&container("resources: {requests: {cpu: 1}, limits: {cpu: 1000}}"));
        for (cpu, meant) in [("4000", "4000m"), ("100", "100m"), ("500M", "500m")] {
            rejects(&request(cpu), "node/cpu-unit spec.containers[0].resources.requests.cpu");
            assert_eq!(findings(&request(cpu))[0].replacement.as_deref(), Some(meant));
        }
    }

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
