//! Which CPUs a task may use. `taskset` binds a rank as a launcher would.

use super::{Pmc, mpiexec};

const SHOW: &str = "taskset -cp $$ | cut -d' ' -f6";

/// The CPUs of this test, and the first of them.
fn cpus(pmc: &Pmc) -> (String, String) {
    let all = pmc.shell(SHOW).stdout.trim().to_owned();
    let first = all.split([',', '-']).next().unwrap().to_owned();
    (all, first)
}

fn showing(dag: &str) -> Pmc {
    let pmc = Pmc::of(dag);
    pmc.script("show", &format!("echo $({SHOW}) ${{PMC_AFFINITY-unset}} >$PMC_TASK"));
    pmc
}

#[test]
fn the_binding_of_a_rank_is_cleared_unless_it_is_to_be_kept() {
    let pmc = showing("TASK a -c 2 ./show");
    let (all, first) = cpus(&pmc);
    let bound = format!("{} taskset -c {first} farm-mpi -s x.dag", mpiexec(2));

    pmc.shell(&bound).succeeds();
    assert_eq!(pmc.read("a"), format!("{all} 0,1\n"));

    pmc.shell(&format!("{bound} --keep-affinity")).succeeds();
    assert_eq!(pmc.read("a"), format!("{first} 0,1\n"));
}

#[test]
fn the_memory_binding_of_mpiexec_is_cleared_unless_it_is_to_be_kept() {
    let pmc = Pmc::of("TASK a awk 'NR == 1 { print \"policy\", $2 }' /proc/self/numa_maps");
    let bound = "mpiexec --oversubscribe --bind-to core:overload-allowed \
                 --mca hwloc_base_mem_alloc_policy local_only \
                 --mca hwloc_default_mem_alloc_policy local_only -n 2 farm-mpi -s x.dag";

    pmc.shell(bound).succeeds().says("policy default");

    let kept = pmc.shell(&format!("{bound} --keep-affinity")).succeeds().says("policy ").stdout;
    assert!(!kept.contains("policy default"), "{kept}");
}

#[test]
fn clearing_stays_within_the_cpus_of_the_launcher() {
    let pmc = showing("TASK a ./show");
    let (_, first) = cpus(&pmc);

    (pmc.shell(&format!("unset PMC_HOST_CPUS; taskset -c {first} {} farm-mpi x.dag", mpiexec(2))))
        .succeeds()
        .says("slots=1, cpus=1]");

    assert_eq!(pmc.read("a"), format!("{first} unset\n"));
}

#[test]
fn set_affinity_binds_only_tasks_of_several_cpus() {
    let pmc = showing("TASK a -c 2 ./show\nTASK b ./show\nTASK c -c 2 ./show");
    let (all, _) = cpus(&pmc);

    pmc.run(2, "--set-affinity").succeeds();

    let seen = pmc.read("a");
    let (bound, told) = seen.trim().split_once(' ').unwrap();
    assert_eq!((bound, told.split(',').count()), (told, 2));
    assert_eq!(pmc.read("b"), format!("{all} unset\n"));
    assert_eq!(pmc.read("c"), seen, "the CPUs are given back");
}

#[test]
fn tasks_that_run_at_once_are_never_bound_to_one_cpu() {
    let pmc = Pmc::of(&super::tasks(2, "-c 2 ./show"));
    pmc.script("show", "echo ${PMC_AFFINITY-} | tr , '\\n' >>cpus; touch $PMC_TASK; gate go");

    pmc.start(3, "--set-affinity");
    pmc.wait_for("t1");
    pmc.wait_for("t2");
    pmc.open_gate("go");
    pmc.wait().succeeds();

    let cpus = pmc.sorted("cpus");
    assert!(cpus.len() >= 3 && cpus.windows(2).all(|two| two[0] != two[1]), "{cpus:?}");
}

#[test]
fn a_task_of_several_cpus_is_told_of_them_without_being_bound() {
    let pmc = showing("TASK a -c 999 ./show\nTASK b -c 3 ./show\nTASK c ./show");
    let (all, _) = cpus(&pmc);

    pmc.run(2, "--host-cpus 999").succeeds();

    let every = Vec::from_iter((0..999).map(|cpu| cpu.to_string())).join(",");
    let told = [every.as_str(), "0,1,2", "unset"].map(|told| format!("{all} {told}\n"));
    assert_eq!(["a", "b", "c"].map(|task| pmc.read(task)), told);
}
