//! Chooses the CPUs that `PMC_AFFINITY` names for a task, and that `--set-affinity` binds it to.

/// More CPUs than any node has, and few enough for one variable to name them all.
const MOST_CPUS: usize = 16_384;

/// The CPUs of one node in order, and which of them are taken.
#[derive(Clone, Default)]
pub struct Cpus {
    numbers: Vec<usize>,
    is_taken: Vec<bool>,
    /// The numbers that tasks can be bound to.
    usable: Vec<usize>,
}

impl Cpus {
    /// Lists `count` CPUs. With `--host-cpus`, that may be more than are `usable`.
    pub fn new(count: u32, usable: &[usize], binds: bool) -> Self {
        let count = (count as usize).min(MOST_CPUS);
        // On a shared node the job's CPUs need not start at 0, and a task could use no others.
        let first = if binds || count <= usable.len() { usable } else { &[] };
        let others = (0..).filter(|number| !first.contains(number));
        let numbers = first.iter().copied().chain(others).take(count).collect();
        Self { numbers, is_taken: vec![false; count], usable: usable.into() }
    }

    /// Takes the first `wanted` free CPUs in a row. It takes none if there is no such row, or for a
    /// task that wants a single CPU.
    pub fn take(&mut self, wanted: u32) -> Vec<usize> {
        let wanted = wanted as usize;
        if wanted < 2 {
            return Vec::new();
        }
        let start = self.is_taken.windows(wanted).position(|row| !row.contains(&true));
        let row = start.map_or(0..0, |start| start..start + wanted);
        self.is_taken[row.clone()].fill(true);
        self.numbers[row].into()
    }

    pub fn give_back(&mut self, row: &[usize]) {
        if let Some(start) = self.numbers.iter().position(|number| Some(number) == row.first()) {
            self.is_taken[start..start + row.len()].fill(false);
        }
    }

    pub fn can_bind_to(&self, row: &[usize]) -> bool {
        row.iter().all(|number| self.usable.contains(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_gets_the_first_free_run_of_neighbours_or_nothing() {
        let mut cpus = Cpus::new(7, &[4, 5], false);
        assert!(cpus.take(1).is_empty());
        assert_eq!([cpus.take(2), cpus.take(3)], [vec![0, 1], vec![2, 3, 4]]);
        cpus.give_back(&[0, 1]);
        assert!(cpus.take(3).is_empty(), "four are free, but not side by side");
        cpus.give_back(&[2, 3, 4]);
        assert_eq!(cpus.take(7), [0, 1, 2, 3, 4, 5, 6]);
    }

    #[test]
    fn on_a_shared_node_the_row_is_of_the_jobs_own_cpus() {
        for binds in [false, true] {
            assert_eq!(Cpus::new(3, &[8, 9, 12], binds).take(3), [8, 9, 12]);
        }
        let mut overstated = Cpus::new(u32::MAX, &[1, 2], true);
        let runs = [overstated.take(2), overstated.take(2)];
        assert_eq!(runs, [[1, 2], [0, 3]]);
        assert_eq!(runs.map(|row| overstated.can_bind_to(&row)), [true, false]);
    }
}
