//! Results that reach one file through rank 0.

use super::{Pmc, mpiexec, tasks};

#[test]
fn each_task_appends_whole_and_before_its_children_start() {
    let writers = tasks(6, "-f A=all --pipe-forward B=names ./write");
    let edges = String::from_iter((1..=6).map(|n| format!("EDGE t{n} count\n")));
    let pmc = Pmc::of(&format!("{writers}TASK count wc -l all\n{edges}"));
    pmc.script("write", "yes $PMC_TASK | head -n 50000 >&$A; echo $PMC_TASK >&$B");
    pmc.write("names", "earlier\n");

    pmc.run(4, "").succeeds().says("300000 all");

    assert_eq!(pmc.shell("echo earlier; uniq all").stdout, pmc.read("names"));
    assert_eq!(pmc.sorted("names"), ["earlier", "t1", "t2", "t3", "t4", "t5", "t6"]);
}

#[test]
fn a_forwarded_file_is_appended_and_deleted() {
    let pmc = Pmc::of("TASK a -F one=all --file-forward two=all sh -c 'echo 1 >one; echo 2 >two'");

    pmc.run(2, "").succeeds();

    assert_eq!(pmc.read("all"), "1\n2\n");
    assert!(!pmc.has("one") && !pmc.has("two"));
}

#[test]
fn forwarding_nothing_is_fine() {
    let pmc = Pmc::of("TASK a -f OUT=all -F absent=all -F empty=all touch empty");

    pmc.run(2, "").succeeds();

    assert!(!pmc.has("all") && !pmc.has("empty"));
}

#[test]
fn only_the_try_that_succeeds_forwards() {
    let pmc = Pmc::of("TASK a -t 2 -f OUT=all -F part=all ./write");
    pmc.script("write", "echo pipe >&$OUT; echo file >>part; ! mkdir tried");

    pmc.run(2, "").succeeds();

    assert_eq!(pmc.read("all"), "pipe\nfile\n");
}

#[test]
fn a_failed_write_fails_the_task_and_leaves_no_part() {
    let pmc = Pmc::of(
        "TASK a -f A=all -f B=no/folder ./write\nTASK b -f A=all -f B=/dev/full ./write\n\
         TASK c -F .=all true\nTASK d true\nEDGE a d",
    );
    pmc.script("write", "echo a >&$A; echo b >&$B");

    let log = pmc.run(2, "").exits(1).complains("cannot write /dev/full").stderr;

    for task in ["a", "b", "c"] {
        assert!(log.contains(&format!("Task {task} failed due to collective I/O errors")), "{log}");
    }
    assert_eq!((pmc.read("all"), pmc.done()), (String::new(), String::new()));
}

#[test]
fn a_file_may_have_one_megabyte() {
    let pmc = Pmc::of(
        "TASK most -F a=all truncate -s 1048576 a\nTASK over -F b=all truncate -s 1048577 b",
    );

    pmc.run(2, "").exits(1).complains("cannot forward b: it is over the limit of 1 MB");

    assert_eq!((pmc.done().as_str(), pmc.read("all").len()), ("most", 1 << 20));
}

#[test]
fn the_pipes_of_a_task_may_have_64_megabytes_together() {
    let pmc = Pmc::of("TASK most -f A=all -f B=all ./write\nTASK over -f A=all -f B=all ./write x");
    pmc.script("write", "head -c 64M /dev/zero >&$A; printf \"$1\" >&$B");

    pmc.run(2, "").exits(1).complains("67108865 bytes through pipes: the limit is 64 MB");

    assert_eq!(pmc.done(), "most");
    assert_eq!(pmc.shell("stat -c %s all").stdout, "67108864\n");
}

#[test]
fn maxfds_bounds_the_targets_held_open() {
    let task = |n| format!("TASK t{n} -f OUT=all.{} bash -c 'echo {n} >&$OUT'\n", n % 4);
    let count = "TASK count sh -c 'ls -l /proc/$(cat pid.0)/fd | grep -c /all >open'";
    let pmc = Pmc::of(&(String::from_iter((0..8).map(task)) + count));

    pmc.run(2, "--maxfds 2").succeeds();

    assert_eq!(pmc.read("open"), "2\n");
    assert_eq!(pmc.shell("cat all.* | xargs").stdout, "0 4 1 5 2 6 3 7\n");
}

#[test]
fn there_may_be_more_targets_than_open_files() {
    let forwards =
        |task| String::from_iter((0..50).map(|n| format!("-F part.{n}=all.{task}.{n} ")));
    let task = |n| format!("TASK t{n} {} bash -c 'echo | tee part.{{0..49}}'\n", forwards(n));
    let pmc = Pmc::of(&String::from_iter((0..4).map(task)));

    pmc.shell(&format!("{} prlimit --nofile=128 farm-mpi --maxfds 999 x.dag", mpiexec(2)))
        .succeeds();

    assert_eq!(pmc.shell("cat all.* | wc -l").stdout, "200\n");
}
