//! Which of sbatch's options would make a job hold the cases that are too large for it? They are
//! advice to the user, or the arguments of a round of larger jobs.

use std::time::Duration;

use crate::config::Config;
use crate::problem::Problem;
use crate::request::{Capacity, Megabytes, Room};
use crate::slurm::{Options, TimeLimit};
use crate::state::{Frozen, Misfits};

/// Names the cases, and says what would fit them. A local run has no `options`.
pub fn problem(
    misfits: &Misfits,
    table: &Frozen,
    config: &Config,
    options: Option<&Options>,
) -> Problem {
    let ids = Vec::from_iter(misfits.cases.iter().map(|index| table.get(*index).id));
    problem_of(&table.describe(&ids), misfits, config, options)
}

/// Like [`problem`], for cases that `names` describes.
pub fn problem_of(
    names: &str,
    misfits: &Misfits,
    config: &Config,
    options: Option<&Options>,
) -> Problem {
    let Misfits { need, capacity, ref cases } = *misfits;
    let [needed, there] = capacity.lack(need);
    let needs = if cases.len() == 1 { "needs" } else { "need up to" };
    let (whole, advice) = match options {
        Some(options) => ("a job", advice_for_jobs(need, capacity, config, options)),
        None => ("this run", advice_for_local_run(need.room, capacity.room, config)),
    };
    Problem::new(format!("{names} {needs} {needed}, and {whole} has {there} for a case"), advice)
}

fn advice_for_local_run(need: Room, room: Room, config: &Config) -> String {
    let slots = need.cpus.div_ceil(config.request().cpus);
    let advice = [
        (need.cpus > room.cpus).then(|| format!("use -j {slots}")),
        (need.memory > room.memory).then(|| "use a machine with more memory".into()),
        (need.gpus > room.gpus).then(|| "list the GPUs in CUDA_VISIBLE_DEVICES".into()),
    ];
    Vec::from_iter(advice.into_iter().flatten()).join(", and ")
}

fn advice_for_jobs(
    need: Capacity,
    capacity: Capacity,
    config: &Config,
    options: &Options,
) -> String {
    // A whole node has all its CPUs, and all its memory unless the job asks for less.
    let is_capped = options.memory_per_node(1).is_some();
    let lacks_node = config.whole_node
        && (need.room.cpus > capacity.room.cpus
            || (need.room.memory > capacity.room.memory && !is_capped));
    let mut room = need.room;
    if lacks_node {
        (room.cpus, room.memory) = (0, 0);
    }
    let mut advice = arguments(Capacity { room, ..need }, capacity, config, options);
    advice.extend(lacks_node.then(|| "a --partition with larger nodes".into()));
    format!("use {}", advice.join(" "))
}

/// The arguments that raise a job of this `capacity` to `need`. Each is of the kind that the user has
/// given, since sbatch refuses two kinds of request for memory.
pub fn arguments(
    need: Capacity,
    capacity: Capacity,
    config: &Config,
    options: &Options,
) -> Vec<String> {
    let (room, larger, mut args) = (capacity.room, capacity.join(need).room, Vec::new());
    if need.room.cpus > room.cpus {
        let tasks = options.number("ntasks-per-node").or(options.number("ntasks")).unwrap_or(1);
        let tasks = tasks.clamp(1, room.cpus.max(1));
        args.push(format!("--cpus-per-task={}", need.room.cpus.div_ceil(tasks)));
    }
    if need.room.gpus > room.gpus {
        let given = [("gres", "--gres=gpu:"), ("gpus", "--gpus=")];
        let given = given.into_iter().find(|(name, _)| options.value(name).is_some());
        let start = given.map_or("--gpus-per-node=", |(_, start)| start);
        args.push(format!("{start}{}", need.room.gpus.devices()));
    }
    if need.room.memory > room.memory {
        let name = options.memory_option().unwrap_or("mem");
        let (units, units_before) = match name {
            "mem-per-cpu" => (larger.cpus, room.cpus),
            "mem-per-gpu" => (larger.gpus.devices(), room.gpus.devices()),
            _ => (1, 1),
        };
        let each = need.room.memory.div_ceil(units.max(1)).max(room.memory / units_before.max(1));
        args.push(format!("--{name}={}", Megabytes(each)));
    }
    if need.time > capacity.time {
        let limit = TimeLimit::Limited(time_limit_for(need.time, config));
        args.push(format!("--time={limit}"));
        args.extend(options.value("time-min").map(|_| format!("--time-min={limit}")));
    }
    args
}

/// The shortest time limit that leaves a case so much time. Slurm counts whole minutes.
fn time_limit_for(time: Duration, config: &Config) -> Duration {
    Duration::from_secs(
        ((time + config.reserve()).as_secs_f64().ceil() as u64).next_multiple_of(60),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::Gpus;

    #[test]
    fn the_option_that_the_user_gave_is_raised() {
        let config =
            crate::workload::load_config(tempfile::tempdir().unwrap().path(), None).unwrap();
        let capacity = |cpus, memory, gpus, seconds| Capacity {
            room: Room { cpus, memory, gpus: Gpus::whole(gpus) },
            time: Duration::from_secs(seconds),
        };
        for (given, need, expected) in [
            ("", capacity(1, 2048, 0, 0), "--mem=2G"),
            ("--mem=1000", capacity(1, 1500, 0, 61), "--mem=1500M --time=0:02:00"),
            ("--mem-per-cpu=250", capacity(1, 1999, 0, 0), "--mem-per-cpu=500M"),
            ("--mem-per-cpu=250", capacity(8, 1500, 0, 0), "--cpus-per-task=8 --mem-per-cpu=250M"),
            ("--mem-per-gpu=500", capacity(1, 2000, 0, 0), "--mem-per-gpu=1000M"),
            ("--ntasks=2 --gres=gpu:2", capacity(5, 0, 3, 0), "--cpus-per-task=3 --gres=gpu:3"),
            ("--time-min=1", capacity(1, 0, 0, 120), "--time=0:02:00 --time-min=0:02:00"),
        ] {
            let options = Options::from_args(&crate::shell::split(given).unwrap()).unwrap();
            assert_eq!(
                arguments(need, capacity(4, 1000, 2, 60), &config, &options).join(" "),
                expected
            );
        }
    }
}
