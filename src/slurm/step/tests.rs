use super::*;

fn unpinned() -> Share {
    Share {
        job: "7".into(),
        node: "n2".into(),
        cpus: None,
        gpus: None,
        gpus_on_node: 4,
        has_own_binding: false,
    }
}

fn pinned() -> Share {
    Share { cpus: Some(vec![2, 3]), ..unpinned() }
}

fn with_gpus() -> Share {
    Share { gpus: Some(vec!["2".into(), "3".into()]), ..unpinned() }
}

fn step(share: &Share, line: &str) -> Step {
    Step::within(share, &Vec::from_iter(line.split(' ').map(OsString::from)), Path::new("P"))
}

fn line(step: &Step) -> String {
    step.arguments.join(" ".as_ref()).into_string().unwrap()
}

#[test]
fn a_step_stays_on_the_node_and_is_not_bound_to_the_first_core() {
    for given in ["./a", "-n 2 -c1 ./a", "-N1 ./a -w n1", "--nodes 1-2 -- -x"] {
        let step = step(&unpinned(), given);
        assert_eq!(line(&step), format!("--nodelist=n2 --cpu-bind=none {given}"));
        assert!(step.cpus.is_empty() && step.gpus.is_empty());
    }
}

#[test]
fn only_sruns_own_requests_for_separate_cores_are_dropped() {
    for (given, left) in [
        ("--exclusive -n 1 ./a --exact", "-n 1 ./a --exact"),
        ("-lW 5 --mpi pmix -K --exact ./a", "-l -W 5 --mpi pmix -K ./a"),
        ("-J --exact --label ./a --exclusive", "-J --exact --label ./a --exclusive"),
        ("--of-a-plugin ./a --exact", "--of-a-plugin ./a --exact"),
    ] {
        assert_eq!(
            line(&step(&unpinned(), given)),
            format!("--nodelist=n2 --cpu-bind=none {left}")
        );
    }
}

#[test]
fn a_step_that_the_user_sends_elsewhere_is_left_as_it_is() {
    for given in ["-w n1 a", "-lwn1,n2 a", "-N 2 --exact a", "-x n2 a", "-r1 a", "-n1 a : -n1 b"] {
        let step = step(&pinned(), given);
        assert_eq!(line(&step), given);
        assert!(step.cpus.is_empty() && step.unset.contains(&"SLURM_JOB_NODELIST"));
    }
}

#[test]
fn a_step_stays_one_task_unless_it_names_its_nodes() {
    for (given, is_one) in [("-x n2 a", true), ("--jobid=8 a", true), ("-w n1,n3 a", false)] {
        assert_eq!(!step(&pinned(), given).unset.contains(&"SLURM_NTASKS"), is_one, "{given}");
    }
}

#[test]
fn tasks_are_pinned_unless_the_user_binds_them() {
    for given in [
        "a",
        "--nodelist n2 a",
        "--cpu-bind=none a",
        "--cpu-bind=verbose a",
        "--jobid=7 a",
        "--hint=nomultithread a",
    ] {
        let step = step(&pinned(), given);
        assert!(step.cpus == [2, 3] && line(&step).contains("--task-prolog=P"), "{given}");
    }
    for given in ["--cpu-bind cores a", "--task-prolog=mine a", "--container-image=x a"] {
        assert!(!line(&step(&pinned(), given)).contains("--task-prolog=P"), "{given}");
    }
    let share = Share { has_own_binding: true, ..pinned() };
    assert_eq!(line(&step(&share, "a")), "--nodelist=n2 a");
}

#[test]
fn a_request_for_gpus_is_met_from_the_cases_own() {
    for given in ["a", "--gres=gpu:1 a", "--gres gpu a", "-G 2 a", "--gpus-per-node=a100:2 a"] {
        let step = step(&with_gpus(), given);
        assert_eq!(
            line(&step),
            "--nodelist=n2 --cpu-bind=none --gpus-per-node=4 --task-prolog=P a"
        );
        assert_eq!(step.gpus, [["2", "3"]]);
    }
    assert_eq!(step(&with_gpus(), "-n2 --gpus-per-task=1 a").gpus, [["2"], ["3"]]);
}

#[test]
fn other_wishes_about_gpus_go_to_slurm() {
    for given in ["--gres=none a", "-G0 a", "--gres=gpu:1,nic:1 a", "-G1 --gpu-bind=closest a"] {
        let step = step(&with_gpus(), given);
        assert_eq!(line(&step), format!("--nodelist=n2 --cpu-bind=none {given}"));
        assert!(step.gpus.is_empty() && step.unset == ["SLURM_GPUS_PER_NODE"]);
    }
}

#[test]
fn any_words_give_a_step() {
    crate::mangle::text("-lN1 --gpus-per-task a:1 --gres=gpu -w n2 -- a", |text| {
        !step(&with_gpus(), text).gpus.is_empty()
    });
}
