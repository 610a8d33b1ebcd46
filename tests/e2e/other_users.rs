//! A command that is refused changes nothing, and says whose the farm is.
//!
//! The other user is `nobody`. Becoming that takes root, or `sudo` without a password.

use nix::unistd::{User, getuid};

use crate::support::{Reply, TestFarm, times};

/// Opens the farm to all, as a project's shared folder is to its group.
fn share(farm: &TestFarm) {
    farm.shell("chmod a+rx $TEST_DIR ${SLURM_CONF%/*} && chmod -R a+rwX .").succeeds();
}

fn as_nobody(farm: &TestFarm, arguments: &str) -> Reply {
    // The build may lie in a folder that is closed to others.
    farm.shell("[[ -e ../farm ]] || cp -l $(type -P farm) .. || cp $(type -P farm) ..").succeeds();
    let sudo = if getuid().is_root() {
        ""
    } else {
        r#"sudo -n env PATH="$PATH" SLURM_CONF="$SLURM_CONF""#
    };
    let nobody = "setpriv --reuid=nobody --regid=$(id -g nobody) --clear-groups";
    farm.shell(&format!("{sudo} {nobody} ../farm {arguments}"))
}

#[track_caller]
fn refuses_nobody(farm: &TestFarm, commands: &[&str]) {
    let me = User::from_uid(getuid()).unwrap().unwrap().name;
    for command in commands {
        farm.unchanged_by(|| as_nobody(farm, command).refused().says(&format!("the user {me}")));
        assert_eq!(farm.shell("find . -user nobody").succeeds().stdout, "", "{command}");
    }
}

#[test]
fn another_user_cannot_steer_or_stop_the_jobs() {
    let farm = TestFarm::on_slurm(times(3, "witness gate go"));
    farm.cluster().drain("n2");
    farm.exec("submit 2 -auto --cpus-per-task=4").succeeds();
    farm.wait_for_starts(1);
    share(&farm);

    refuses_nobody(&farm, &["kill", "drain", "prune", "add 1", "repair", "clean --yes"]);
    refuses_nobody(&farm, &["run", "submit 1", "resubmit 1 -auto", "autojob.run"]);
    farm.shim("squeue", "exit 1");
    farm.shell("chmod -R a+rX $(dirname $(type -P squeue))").succeeds();
    farm.unchanged_by(|| ["kill", "drain"].map(|command| as_nobody(&farm, command).refused()));
    farm.remove_shim("squeue");
    as_nobody(&farm, "status").succeeds().says("1 job running");

    farm.open_gate("go");
    farm.exec("wait").succeeds();
    assert_eq!(farm.attempts(), [1, 1, 1]);
}

#[test]
fn another_user_cannot_stop_a_local_run_or_change_a_farm_that_is_not_shared() {
    let farm = TestFarm::local(["witness gate go", "witness false"]);
    let run = farm.spawn("run -j 1");
    farm.wait_for_starts(1);
    share(&farm);

    refuses_nobody(&farm, &["kill", "drain", "run", "clean --yes"]);

    farm.open_gate("go");
    run.finish().exits(1);
    assert_eq!(farm.attempts(), [1, 1]);
    farm.shell("chmod go-w .farm/rounds/0001/workers").succeeds();
    refuses_nobody(&farm, &["clean --results --yes"]);
    farm.shell("chmod -R go-w .").succeeds();
    refuses_nobody(&farm, &["run", "clean --yes"]);
}
