//! What forecasts change outside the end of a job, and the simulator's command.

use crate::support::TestFarm;

#[test]
fn with_history_the_longest_cases_start_early() {
    let case = |seconds: &u32| format!("witness sleep {seconds}");
    let mut table = [1, 4].repeat(8);
    let farm = TestFarm::local(table.iter().map(case));
    farm.exec("run -j 16").succeeds();

    table.extend([[1; 12].as_slice(), &[4; 4]].concat());
    farm.set_table(table.iter().map(case));
    farm.exec("run -j 8").succeeds();

    let first_wave = Vec::from_iter(farm.starts()[16..24].iter().map(|start| start.case));
    assert!(first_wave.iter().filter(|id| **id > 28).count() >= 2, "{first_wave:?}");
}

#[test]
fn simulate_compares_the_cutoffs_on_a_users_own_runtimes() {
    let farm = TestFarm::empty();
    farm.write("mine.txt", "\u{feff}# seconds, line\r\n1800 ./solve a\r\n\r\n5400\t./solve b");
    farm.exec("simulate mine.txt --wait 2h --seeds 1").succeeds().says("in rounds").says("rolling");
    let reply = farm.exec("simulate mine.txt --slots 2 --time 3:00:00").succeeds();
    let row = |at| Vec::from_iter(reply.stdout.lines().nth(at).unwrap().split_whitespace());
    assert_eq!(row(1), ["cutoff", "rounds", "useful", "killed", "idle", "jobs"]);
    assert_eq!(row(4), ["auto", "1.0", "2.0000", "0.0000", "1.0000", "1.0"]);
    assert_eq!(row(5), ["perfect", "1.0", "2.0000", "0.0000", "1.0000", "1.0"]);

    farm.write("mine.txt", "1 true\n./solve 2\n");
    farm.refuses("simulate mine.txt").says("mine.txt:2");
}
