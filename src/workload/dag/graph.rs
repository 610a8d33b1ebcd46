//! The edges of a DAG. Nothing here recurses, since a chain may be millions deep.

/// The indices of a parent and its child.
pub type Edge = (u32, u32);

pub struct Graph {
    /// Where each task's children begin in `children`, and where the last one's end.
    starts: Vec<u32>,
    children: Vec<u32>,
}

impl Graph {
    /// Builds the graph. If it has a cycle, fails with that cycle's tasks, each the parent of the
    /// next.
    pub fn new(tasks: usize, mut edges: Vec<Edge>) -> Result<Self, Vec<usize>> {
        edges.sort_unstable();
        edges.dedup();
        let mut starts = vec![0; tasks + 1];
        edges.iter().for_each(|(parent, _)| starts[*parent as usize + 1] += 1);
        (0..tasks).for_each(|task| starts[task + 1] += starts[task]);
        let graph = Self { starts, children: edges.into_iter().map(|(_, child)| child).collect() };
        graph.visit_children_first(|_| {})?;
        Ok(graph)
    }

    pub fn children(&self, task: usize) -> &[u32] {
        &self.children[self.starts[task] as usize..self.starts[task + 1] as usize]
    }

    pub fn path_lengths(&self) -> Vec<u32> {
        let mut lengths = vec![0; self.starts.len() - 1];
        let measure = |task| {
            let longest = self.children(task).iter().map(|child| lengths[*child as usize]).max();
            lengths[task] = 1 + longest.unwrap_or(0);
        };
        self.visit_children_first(measure).expect("a graph has no cycle");
        lengths
    }

    /// Visits every task after all its children, or fails with the tasks of a cycle.
    fn visit_children_first(&self, mut visit: impl FnMut(usize)) -> Result<(), Vec<usize>> {
        #[derive(Clone, Copy, PartialEq)]
        enum Progress {
            New,
            OnPath,
            Visited,
        }
        let mut progress = vec![Progress::New; self.starts.len() - 1];
        let mut path = Vec::new();
        // Parents mostly come first in a file, so going backwards finds their children visited.
        for root in (0..progress.len()).rev() {
            if progress[root] == Progress::New {
                path.push((root, self.children(root).iter()));
            }
            while let Some((task, children)) = path.last_mut() {
                progress[*task] = Progress::OnPath;
                match children
                    .map(|c| *c as usize)
                    .find(|child| progress[*child] != Progress::Visited)
                {
                    Some(child) if progress[child] == Progress::OnPath => {
                        let tasks = path.iter().map(|(task, _)| *task);
                        return Err(tasks.skip_while(|task| *task != child).collect());
                    }
                    Some(child) => path.push((child, self.children(child).iter())),
                    None => {
                        progress[*task] = Progress::Visited;
                        visit(*task);
                        path.pop();
                    }
                }
            }
        }
        Ok(())
    }
}
