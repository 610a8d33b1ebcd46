//! Whatever sbatch takes, farm takes, with the same meaning. The sbatch in use says what is right.

mod requests;

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs};

use self::requests::Request;
use crate::support::TestFarm;

/// What farm says where it refuses, on purpose, a time that sbatch wraps around into another.
const ON_PURPOSE: [&str; 2] = ["is longer than Slurm can count", "cannot read the time limit \"-"];
/// What farm adds to a request that lacks it.
const FARMS_OWN: [&str; 4] = ["job-name", "open-mode", "output", "parsable"];

/// The options as `sbatch -v` has understood them.
type Understood = BTreeMap<String, String>;

#[test]
fn generated_requests_mean_to_farm_what_they_mean_to_sbatch() {
    let seeds = env::var("FARM_TEST_SEEDS").unwrap_or("0..40".into());
    let (first, end) = seeds.split_once("..").unwrap();
    compare_all((first.parse().unwrap()..end.parse().unwrap()).map(Request::generated));
}

#[test]
fn requests_that_are_easy_to_misread_mean_the_same_too() {
    let headers = [
        "#SBATCH --time=1-",
        "#SBATCH -t -0 --signal=RUSR1 --",
        "#SLURM -t 5 --tasks=2 --mem-per-cpu=1G",
        "#SBATCH -t 5 '' -t 6",
        "#SBATCH -t 5 -J a\\ b",
        "#SBATCH -t 5 --hold=yes",
        "#SBATCH -t 5 -V -A lab\n#PBS -l walltime=1:00:00,mem=2gb -q urgent",
        "#SBATCH -t 5 --ignore-pbs\n#PBS -l walltime=9",
        "#SBATCH -t 5\n#PBS -l select=1:ncpus=2:walltime=1:00:00",
        "#PBS -l walltime=9,cput=20",
        "#BSUB -W 90\n#PBS -l walltime=9",
    ];
    let with_variables = Request {
        variables: vec!["SBATCH_MEM_PER_NODE=3G".into(), "SBATCH_PARTITION=".into()],
        ..Request::of_header("#SBATCH -t 5 --mem-per-cpu=1G -p urgent")
    };
    compare_all(headers.map(Request::of_header).into_iter().chain([with_variables]));
}

fn compare_all(requests: impl Iterator<Item = Request>) {
    let farms = TestFarm::empty().on_own_cluster();
    let (mut outcomes, mut differences) = (BTreeMap::<&str, u32>::new(), Vec::new());
    for (number, request) in requests.enumerate() {
        match (Trial { farms: &farms, folder: format!("farm{number}"), request: &request }).run() {
            Ok(outcome) => *outcomes.entry(outcome).or_default() += 1,
            Err(difference) => differences.push(format!("{request:?}\n{difference}")),
        }
    }
    println!("{outcomes:#?}");
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert!(outcomes.contains_key("both take it"));
}

/// One request, given to sbatch and then to farm in a folder of its own.
struct Trial<'a> {
    farms: &'a TestFarm,
    folder: String,
    request: &'a Request,
}

impl Trial<'_> {
    /// Returns how the two agree, or else how they differ.
    fn run(&self) -> Result<&'static str, String> {
        fs::create_dir(self.farms.dir().join(&self.folder)).unwrap();
        self.write("job_script.sh", &format!("#!/bin/bash\n{}farm work\n", self.request.header));
        self.write("table.dat", "true\n");
        self.write("farm.toml", "");

        // With `-V`, sbatch succeeds without looking at the request.
        let by_sbatch = (self.ask("sbatch -v --hold --array=1-2%1", "job_script.sh"))
            .and_then(|said| if said.contains("defined options") { Ok(said) } else { Err(said) });
        let by_farm = self.ask("farm submit 1 -auto -v --hold", "");
        let list_and_cancel = "squeue -h -S i -o '%P %a'; scancel --user $(id -un)";
        let queue = self.farms.shell(list_and_cancel).succeeds().stdout.replace("(null)", "");
        // Cancelling the array may have released its follow-up job.
        self.farms.cluster().settle();
        match (by_sbatch, by_farm) {
            (Ok(theirs), Ok(ours)) => {
                let theirs = understood(&theirs);
                self.compare_options(theirs.clone(), understood(&ours))?;
                self.compare_time(&theirs)?;
                self.compare_memory(&theirs)?;
                // sbatch's job, the array and the follow-up job. Slurm reorders a job's partitions.
                let jobs = queue.lines().map(|job| BTreeSet::from_iter(job.split([' ', ','])));
                let jobs = Vec::from_iter(jobs);
                same("partitions and accounts", &jobs, &vec![jobs[0].clone(); 3])?;
                Ok("both take it")
            }
            (Err(_), Err(ours)) if !ours.contains("cannot tell") => Ok("both refuse it"),
            (Ok(theirs), Err(ours)) if ours.contains("sets no time limit") => {
                same("the time limit", None, understood(&theirs).get("time"))?;
                Ok("farm needs a time limit")
            }
            (Ok(_), Err(ours)) => ON_PURPOSE.into_iter().find(|it| ours.contains(it)).ok_or(ours),
            (theirs, ours) => Err(format!("sbatch: {theirs:?}\nfarm: {ours:?}")),
        }
    }

    fn compare_options(&self, mut theirs: Understood, mut ours: Understood) -> Result<(), String> {
        ours.retain(|name, _| theirs.contains_key(name) || !FARMS_OWN.contains(&name.as_str()));
        // farm has the warning sent to the batch script, which hands it on.
        if let Some(signal) = theirs.get_mut("signal").filter(|signal| !signal.contains("B:")) {
            *signal =
                signal.strip_prefix("R:").map_or(format!("B:{signal}"), |it| format!("RB:{it}"));
        }
        same("the options", ours, theirs)
    }

    fn compare_time(&self, theirs: &Understood) -> Result<(), String> {
        let plan = self.farms.files(format!("{}/.farm", self.folder));
        let plan = fs::read(plan.iter().find(|file| file.ends_with("plan.json")).unwrap()).unwrap();
        let plan: serde_json::Value = serde_json::from_slice(&plan).unwrap();
        let ours = match plan["submission"]["time_limit"]["secs"].as_u64().map(|secs| secs / 60) {
            None => "UNLIMITED".into(),
            Some(minutes @ ..1440) => format!("{:02}:{:02}:00", minutes / 60, minutes % 60),
            Some(all) => format!("{}-{:02}:{:02}:00", all / 1440, all / 60 % 24, all % 60),
        };
        same("the time limit", Some(&ours), theirs.get("time"))
    }

    /// farm says how much memory it expects when a case needs more.
    fn compare_memory(&self, theirs: &Understood) -> Result<(), String> {
        self.write("farm.toml", "cpus_per_case = 1\nmemory_per_case = '1000T'\n");
        fs::remove_dir_all(self.farms.dir().join(&self.folder).join(".farm")).unwrap();
        let said = self.ask("farm submit 1 --dry-run", "").err().unwrap_or_default();
        let ours =
            said.split_once("only ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        let ours: u64 = ours.ok_or(said)?;
        let asked = |name| theirs.get(name).map(|it| megabytes(it)).filter(|amount| *amount > 0);
        match asked("mem-per-cpu") {
            Some(each) => {
                let number = |name| theirs.get(name).map_or(1, |it| it.parse().unwrap());
                let cpus = (number("ntasks") * number("cpus-per-task")).min(4);
                same("enough memory for each CPU", [cpus, 4].contains(&(ours / each)), true)
            }
            None => same("the memory", ours, asked("mem").unwrap_or(16_000)),
        }
    }

    /// Runs a command with the request's variables and arguments, and returns its stderr.
    fn ask(&self, command: &str, script: &str) -> Result<String, String> {
        let join = |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).unwrap();
        let (variables, args) = (join(&self.request.variables), join(&self.request.args));
        let line = format!("cd {} && exec env {variables} {command} {args} {script}", self.folder);
        let reply = self.farms.shell(&line);
        if reply.status.success() { Ok(reply.stderr) } else { Err(reply.stderr) }
    }

    fn write(&self, name: &str, text: &str) {
        self.farms.write(&format!("{}/{name}", self.folder), text);
    }
}

fn understood(stderr: &str) -> Understood {
    let lines = stderr.lines().take_while(|line| !line.ends_with("end of defined options"));
    let lines = lines.skip_while(|line| !line.ends_with("defined options"));
    let settings = lines.filter_map(|line| line.strip_prefix("sbatch: ")?.split_once(": "));
    settings.map(|(name, value)| (name.trim().into(), value.into())).collect()
}

fn megabytes(shown: &str) -> u64 {
    let digits = shown.trim_end_matches(|c: char| !c.is_ascii_digit());
    let power = ["M", "G", "T"].iter().position(|unit| shown.ends_with(unit)).unwrap_or(0);
    digits.parse::<u64>().unwrap() << (10 * power)
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, ours: T, theirs: T) -> Result<(), String> {
    if ours == theirs { Ok(()) } else { Err(format!("{what}: {ours:?}, and not {theirs:?}")) }
}
