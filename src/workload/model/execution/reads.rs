//! Says which files a work item reads, and which the rest of an execution will read.

use std::collections::HashSet;

use super::{DataFiles, Execution, WorkItem};

impl Execution<'_> {
    pub fn reads(&self, item: WorkItem) -> Vec<DataFiles> {
        match item {
            WorkItem::RunCondition(it, iteration) | WorkItem::SplitCondition(it, iteration)
                if iteration > 1 =>
            {
                self.predicate_arguments(it, iteration)
            }
            WorkItem::RunCondition(it, iteration)
            | WorkItem::SplitCondition(it, iteration)
            | WorkItem::Module(it, iteration) => self.inputs(it, iteration),
            WorkItem::EndOfLoop(it, iteration) => self.state_before(it, iteration),
            WorkItem::EndOfScope(scope) => {
                let moves = self.scopes[scope].misplaced(self.model());
                moves.into_iter().map(|(from, _)| from).collect()
            }
            WorkItem::FinalCheck => Vec::new(),
        }
    }

    /// Returns what the items that are not yet ready will read, as far as that is known. Some of
    /// these files have yet to be made.
    pub fn later_reads(&self) -> HashSet<DataFiles> {
        let (model, mut reads) = (self.model(), HashSet::new());
        for scope in self.scopes.iter().filter(|scope| !scope.is_closing) {
            for step in &scope.steps {
                let inputs = step.reads.iter().zip(&model.operations[step.operation].inputs);
                for (element, _) in (0..).zip(&step.waiting).filter(|(_, reads)| **reads > 0) {
                    for (value, input) in inputs.clone() {
                        reads.insert(step.files_for(&value.files, input, element));
                    }
                }
            }
            let planned =
                scope.to_do.iter().flat_map(|it| model.operations[*it].input_parameters());
            let wanted = scope.targets.iter().map(|(wanted, _)| *wanted);
            let parameters = planned.chain(wanted);
            reads.extend(parameters.filter_map(|it| Some(scope.values.get(&it)?.files.clone())));
            if scope.parent.is_none() {
                reads.extend(scope.misplaced(model).into_iter().map(|(from, _)| from));
            }
        }
        reads
    }
}
