//! What a figure is held to. A floor holds today, and a run fails if one is broken. A goal is only reported.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Bound {
    AtMost(f64),
    AtLeast(f64),
}

impl Bound {
    /// A figure that could not be measured is NaN, and meets no bound.
    fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::AtMost(limit) => value <= limit,
            Self::AtLeast(limit) => value >= limit,
        }
    }

    fn gap(self, value: f64) -> String {
        match self {
            Self::AtMost(limit) => format!("{:.2} over", value - limit),
            Self::AtLeast(limit) => format!("{:.2} under", limit - value),
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(out, "at most {limit}"),
            Self::AtLeast(limit) => write!(out, "at least {limit}"),
        }
    }
}

/// The floors and goals of a run. They are printed after each step's table.
#[derive(Default)]
pub struct Targets {
    pub broken_floors: usize,
    lines: Vec<String>,
}

impl Targets {
    pub fn floor(&mut self, what: &str, value: f64, bound: Bound) {
        let holds = bound.is_met_by(value);
        self.broken_floors += usize::from(!holds);
        self.lines.push(format!("floor {} {what}: {value:.2}, {bound}", if holds { "holds  " } else { "BROKEN " }));
    }

    /// A floor that is an upper bound, as most are.
    pub fn at_most(&mut self, what: &str, value: f64, limit: f64) {
        self.floor(what, value, Bound::AtMost(limit));
    }

    pub fn floor_not_run(&mut self, what: &str, reason: &str) {
        self.lines.push(format!("floor NOT RUN {what}: {reason}"));
    }

    pub fn goal(&mut self, what: &str, value: f64, bound: Bound) {
        self.lines.push(if bound.is_met_by(value) {
            format!("goal  met     {what}: {value:.2}, {bound}")
        } else {
            format!("goal  missed  {what}: {value:.2}, {bound}; {}", bound.gap(value))
        });
    }

    pub fn print(&mut self) {
        println!("\n{}", std::mem::take(&mut self.lines).join("\n"));
    }
}
