//! The contents of a function's variables as control flow splits and meets.
//!
//! Copying all variables at each branch would take quadratic time on unrolled kernels. Assignments go in a journal
//! instead, and paths that meet compare only the variables assigned in between.

use std::collections::BTreeMap;

use super::graph::{Graph, Node};

pub(super) struct Variables {
    contents: Vec<Node>,
    /// Each assignment so far: the variable, and what it held before.
    journal: Vec<(usize, Node)>,
    /// The journal entries that have been read.
    pub scanned_count: usize,
}

/// A point that any number of paths lead to.
#[derive(Default)]
pub(super) struct Junction {
    /// The journal's length when the last path arrived.
    arrival: Option<usize>,
    /// The variables assigned since the first path arrived, merged over all paths.
    merged: BTreeMap<usize, Node>,
}

impl Variables {
    pub fn new(contents: Vec<Node>) -> Self {
        Self { contents, journal: Vec::new(), scanned_count: 0 }
    }

    pub fn get(&self, variable: usize) -> Node {
        self.contents[variable]
    }

    pub fn set(&mut self, variable: usize, node: Node) {
        let before = std::mem::replace(&mut self.contents[variable], node);
        if before != node {
            self.journal.push((variable, before));
        }
    }

    /// A junction that only the current path leads to.
    pub fn here(&self) -> Junction {
        Junction { arrival: Some(self.journal.len()), merged: BTreeMap::new() }
    }

    /// Leads the current path to `junction`.
    pub fn arrive(&mut self, junction: &mut Junction, graph: &mut Graph) {
        if let Some(arrival) = junction.arrival.replace(self.journal.len()) {
            self.scanned_count += self.journal.len() - arrival;
            for &(variable, before) in &self.journal[arrival..] {
                let merged = junction.merged.entry(variable).or_insert(before);
                *merged = graph.join(*merged, self.contents[variable]);
            }
        }
    }

    /// Goes on from `junction`, and says whether any path leads there.
    pub fn resume(&mut self, mut junction: Junction) -> bool {
        let Some(arrival) = junction.arrival else { return false };
        self.scanned_count += self.journal.len() - arrival;
        for &(variable, before) in &self.journal[arrival..] {
            junction.merged.entry(variable).or_insert(before);
        }
        for (variable, node) in junction.merged {
            self.set(variable, node);
        }
        true
    }
}
