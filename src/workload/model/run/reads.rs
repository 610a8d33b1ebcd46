//! Which files a node reads, and which the rest of a run will.

use std::collections::HashSet;

use super::{Files, Node, Run};

impl Run<'_> {
    pub fn reads(&self, node: Node) -> Vec<Files> {
        match node {
            Node::RunCondition(it, round) | Node::SplitCondition(it, round) if round > 1 => {
                let (inputs, last_outputs) = self.state_before(it, round);
                [inputs, last_outputs].concat()
            }
            Node::RunCondition(it, round)
            | Node::SplitCondition(it, round)
            | Node::Module(it, round) => self.arguments(it, round).0,
            Node::EndOfLoop(it, round) => self.state_before(it, round).1,
            Node::EndOfScope(scope) => {
                let moves = self.scopes[scope].misplaced(self.model());
                moves.into_iter().map(|(from, _)| from).collect()
            }
            Node::Goal => Vec::new(),
        }
    }

    /// What the nodes that are not yet ready will read, as far as that is known. Some of these
    /// files have yet to be made.
    pub fn later_reads(&self) -> HashSet<Files> {
        let (model, mut reads) = (self.model(), HashSet::new());
        for scope in self.scopes.iter().filter(|scope| !scope.is_closing) {
            for step in &scope.steps {
                let inputs = step.reads.iter().zip(&model.operations[step.operation].inputs);
                for (element, _) in (0..).zip(&step.waiting).filter(|(_, reads)| **reads > 0) {
                    reads.extend(
                        inputs.clone().map(|(it, input)| step.part(&it.files, input, element)),
                    );
                }
            }
            let planned = scope.to_do.iter().flat_map(|it| &model.operations[*it].inputs);
            let wanted = scope.targets.iter().map(|(wanted, _)| *wanted);
            let parameters = planned.map(|input| input.parameter).chain(wanted);
            reads.extend(parameters.filter_map(|it| Some(scope.values.get(&it)?.files.clone())));
            if scope.parent.is_none() {
                reads.extend(scope.misplaced(model).into_iter().map(|(from, _)| from));
            }
        }
        reads
    }
}
