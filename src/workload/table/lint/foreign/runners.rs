//! The variables that other runners give their tasks, and what a case has in their place.

/// A variable that another runner sets.
#[derive(Clone, Copy)]
pub struct ForeignVariable {
    pub runner: &'static str,
    /// Whether it tells a task which one it is, and so what work to do.
    pub picks_the_work: bool,
    /// What to write in its place.
    pub instead: &'static str,
}

/// Numbers the tasks of a job array. Under farm it numbers the jobs, each of which runs many cases.
pub const ARRAY_INDEX: &str = "SLURM_ARRAY_TASK_ID";

const FROM_0: &str = "$((ID - 1))";
const A_NUMBER: &str = "the number itself";
const ARRAY: &str = "a job array";

pub fn foreign(name: &str) -> Option<ForeignVariable> {
    let picker = picker_of_work(name);
    let (runner, instead) = picker.or_else(|| other_variable(name))?;
    Some(ForeignVariable { runner, picks_the_work: picker.is_some(), instead })
}

/// The runner and the replacement of a variable that tells a task which one it is.
fn picker_of_work(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        ARRAY_INDEX => (ARRAY, "$ID"),
        "PBS_ARRAYID" | "PBS_ARRAY_INDEX" => ("PBS", "$ID"),
        "SGE_TASK_ID" => ("Grid Engine", "$ID"),
        "LSB_JOBINDEX" => ("LSF", "$ID"),
        "DISBATCH_TASKID" => ("disBatch", FROM_0),
        "DISBATCH_TASKID_ZP" => ("disBatch", "$(printf %06d $((ID - 1)))"),
        "DISBATCH_STREAM_INDEX" => ("disBatch", "$ID"),
        "DISBATCH_STREAM_INDEX_ZP" => ("disBatch", "$(printf %06d $ID)"),
        "DISBATCH_REPEAT_INDEX" | "DISBATCH_REPEAT_INDEX_ZP" => {
            ("disBatch", "a variable of `farm sweep`")
        }
        "LAUNCHER_JID" => ("TACC's launcher", "$ID"),
        "SWARM_COMM_ID" => ("swarm", "$ID"),
        "PARALLEL_SEQ" => ("GNU parallel", "$ID"),
        "HQ_TASK_ID" => ("HyperQueue", "$ID"),
        "HQ_ENTRY" => ("HyperQueue", "$COMM, with `command` in farm.toml"),
        "PMC_TASK" => ("pegasus-mpi-cluster", "$ID"),
        _ => return None,
    })
}

/// The runner of a variable that holds a count, a slot or the like, and what to use in its place.
fn other_variable(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        "SLURM_ARRAY_TASK_COUNT" | "SLURM_ARRAY_TASK_MAX" => (ARRAY, "the number of cases"),
        "PBS_O_WORKDIR" => ("PBS", "$FARM_DIR"),
        "DISBATCH_JOBID" => ("disBatch", "$SLURM_JOB_ID"),
        "DISBATCH_NAMETASKS" => ("disBatch", "a name of your own"),
        "DISBATCH_ENGINE_RANK" => ("disBatch", "$METAJOB_ID"),
        "LAUNCHER_TSK_ID" => ("TACC's launcher", "$METAJOB_ID, or $FARM_SLOT for a number"),
        "LAUNCHER_WORKDIR" => ("TACC's launcher", "$FARM_DIR"),
        "LAUNCHER_NJOBS" | "LAUNCHER_NPROCS" | "LAUNCHER_NHOSTS" | "LAUNCHER_PPN" => {
            ("TACC's launcher", A_NUMBER)
        }
        "SWARM_PROC_ID" => ("swarm", "$FARM_SLOT"),
        "PARALLEL_JOBSLOT" => ("GNU parallel", "$((FARM_SLOT + 1))"),
        "HQ_JOB_ID" => ("HyperQueue", "$SLURM_JOB_ID"),
        "HQ_SUBMIT_DIR" => ("HyperQueue", "$FARM_DIR"),
        "HQ_CPUS" => ("HyperQueue", "pin_cpus = true in farm.toml"),
        "PMC_RANK" | "PMC_HOST_RANK" => ("pegasus-mpi-cluster", "$FARM_SLOT"),
        _ => return None,
    })
}

impl ForeignVariable {
    /// Says what is wrong with the variable, to follow its name.
    pub fn fault(self) -> String {
        match (self.runner, self.picks_the_work) {
            (ARRAY, true) => "is the index of the job here, not of the case".into(),
            (ARRAY, false) => "counts jobs here, not cases".into(),
            (runner, _) => format!("is a variable of {runner}, which farm does not set"),
        }
    }
}
