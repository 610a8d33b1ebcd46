//! The variables that other runners give their tasks, and what a case has in their place.

/// What a variable tells a task.
#[derive(Clone, Copy, PartialEq)]
pub enum Tells {
    /// Which task it is, and so what work to do.
    Task,
    Other,
}

#[derive(Clone, Copy)]
pub struct Foreign {
    pub runner: &'static str,
    pub tells: Tells,
    /// What to write in its place.
    pub instead: &'static str,
}

/// In a job array, the task. Under farm it is the job, which runs many cases.
pub const ARRAY_INDEX: &str = "SLURM_ARRAY_TASK_ID";

const FROM_0: &str = "$((ID - 1))";
const A_NUMBER: &str = "the number itself";
const ARRAY: &str = "a job array";

pub fn foreign(name: &str) -> Option<Foreign> {
    use Tells::{Other, Task};
    let (runner, tells, instead) = match name {
        ARRAY_INDEX => (ARRAY, Task, "$ID"),
        "SLURM_ARRAY_TASK_COUNT" | "SLURM_ARRAY_TASK_MAX" => (ARRAY, Other, "the number of cases"),
        "PBS_ARRAYID" | "PBS_ARRAY_INDEX" => ("PBS", Task, "$ID"),
        "PBS_O_WORKDIR" => ("PBS", Other, "$FARM_DIR"),
        "SGE_TASK_ID" => ("Grid Engine", Task, "$ID"),
        "LSB_JOBINDEX" => ("LSF", Task, "$ID"),

        "DISBATCH_TASKID" => ("disBatch", Task, FROM_0),
        "DISBATCH_TASKID_ZP" => ("disBatch", Task, "$(printf %06d $((ID - 1)))"),
        "DISBATCH_STREAM_INDEX" => ("disBatch", Task, "$ID"),
        "DISBATCH_STREAM_INDEX_ZP" => ("disBatch", Task, "$(printf %06d $ID)"),
        "DISBATCH_REPEAT_INDEX" | "DISBATCH_REPEAT_INDEX_ZP" => {
            ("disBatch", Task, "a variable of `farm sweep`")
        }
        "DISBATCH_JOBID" => ("disBatch", Other, "$SLURM_JOB_ID"),
        "DISBATCH_NAMETASKS" => ("disBatch", Other, "a name of your own"),
        "DISBATCH_ENGINE_RANK" => ("disBatch", Other, "$METAJOB_ID"),

        "LAUNCHER_JID" => ("TACC's launcher", Task, "$ID"),
        "LAUNCHER_TSK_ID" => ("TACC's launcher", Other, "$METAJOB_ID, or $FARM_SLOT for a number"),
        "LAUNCHER_WORKDIR" => ("TACC's launcher", Other, "$FARM_DIR"),
        "LAUNCHER_NJOBS" | "LAUNCHER_NPROCS" | "LAUNCHER_NHOSTS" | "LAUNCHER_PPN" => {
            ("TACC's launcher", Other, A_NUMBER)
        }

        "SWARM_COMM_ID" => ("swarm", Task, "$ID"),
        "SWARM_PROC_ID" => ("swarm", Other, "$FARM_SLOT"),

        "PARALLEL_SEQ" => ("GNU parallel", Task, "$ID"),
        "PARALLEL_JOBSLOT" => ("GNU parallel", Other, "$((FARM_SLOT + 1))"),

        "HQ_TASK_ID" => ("HyperQueue", Task, "$ID"),
        "HQ_ENTRY" => ("HyperQueue", Task, "$COMM, with `command` in farm.toml"),
        "HQ_JOB_ID" => ("HyperQueue", Other, "$SLURM_JOB_ID"),
        "HQ_SUBMIT_DIR" => ("HyperQueue", Other, "$FARM_DIR"),
        "HQ_CPUS" => ("HyperQueue", Other, "pin_cpus = true in farm.toml"),

        "PMC_TASK" => ("pegasus-mpi-cluster", Task, "$ID"),
        "PMC_RANK" | "PMC_HOST_RANK" => ("pegasus-mpi-cluster", Other, "$FARM_SLOT"),
        _ => return None,
    };
    Some(Foreign { runner, tells, instead })
}

impl Foreign {
    /// Says what is wrong with the variable, to follow its name.
    pub fn fault(self) -> String {
        match (self.runner, self.tells) {
            (ARRAY, Tells::Task) => "is the index of the job here, not of the case".into(),
            (ARRAY, Tells::Other) => "counts jobs here, not cases".into(),
            (runner, _) => format!("is a variable of {runner}, which farm does not set"),
        }
    }
}
