//! The limits of accounts and QOSs. The account `limited` and the QOS `short` each allow five
//! minutes a job, and three jobs.

use crate::support::{Nfs, TestFarm, wait_until};

fn farm_with(options: &str) -> TestFarm {
    let farm = TestFarm::sharing(Nfs::V4).with_table(["true"; 8]);
    farm.with_job_script(&format!("#SBATCH {options}\nfarm work"))
}

#[test]
fn doctor_finds_a_time_limit_that_the_account_or_qos_does_not_allow() {
    let farm = farm_with("--time=10 --qos=short");
    farm.exec("doctor").exits(1).says("job_script.sh: the QOS short allows a job 0:05:00");

    let farm = farm.with_job_script("#SBATCH --time=5 --account=limited\nfarm work");
    farm.exec("doctor").succeeds();

    farm.write("final.sh", "#!/bin/bash\n#SBATCH --time=6\ntrue\n");
    farm.exec("doctor").exits(1).says("final.sh: the account limited allows a job 0:05:00");
}

#[test]
fn a_job_beyond_the_accounts_limits_is_refused_or_explained() {
    let farm = farm_with("--time=10 --account=limited");
    farm.exec("submit 1").refused().says("the account limited allows a job 0:05:00");
    farm.exec("submit 8 --time=5").refused().says("AssocMaxSubmitJobLimit").says("max_jobs");
    assert_eq!(farm.rounds(), 0);

    // Some sites close the accounting database to their users.
    let closed = "mkdir closed && ln -s /bin/false closed/sacctmgr && PATH=$PWD/closed:$PATH";
    farm.shell(&format!("{closed} farm submit 1")).succeeds();

    let reason = "AssocMaxWallDurationPerJobLimit";
    wait_until("Slurm has a reason", || farm.live_jobs()[0].reason == reason);
    farm.exec("status").says(reason).says("a shorter --time").says("Next: farm kill");
    let wait = "farm wait 2>said & until grep -qs 'a shorter --time' said; do sleep 0.5; done";
    farm.shell(&format!("{wait}; farm kill; wait $!")).exits(1).says("cancelled with `farm kill`");
}
