//! `farm events`: a line for each case that ends, and a cursor from which to go on.

use serde_json::{Value, json};

use crate::support::{Mode, TestFarm, in_every_mode, times, wait_until};

fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn events(farm: &TestFarm, arguments: &str) -> Vec<Value> {
    parse(&farm.exec(&format!("events {arguments}")).succeeds().stdout)
}

fn after(event: &Value) -> String {
    format!("--after {}", event["cursor"].as_str().unwrap())
}

/// The values of some fields in each event, sorted.
fn fields(events: &[Value], names: &[&str]) -> Value {
    let values = |event: &Value| Value::from_iter(names.iter().map(|name| event[name].clone()));
    let mut all = Vec::from_iter(events.iter().map(values));
    all.sort_by_key(Value::to_string);
    all.into()
}

in_every_mode!(each_case_gives_one_event_that_agrees_with_status);
fn each_case_gives_one_event_that_agrees_with_status(mode: Mode) {
    let farm = mode.farm(["true", "exit 3", "test -e tried || ! touch tried"]);
    let farm = farm.with_config(&format!("tries = 2\n{}", mode.config()));
    mode.run(&farm);

    let all = events(&farm, "");
    let states = json!([[1, "succeeded"], [2, "failed"], [3, "succeeded"]]);
    assert_eq!(fields(&all, &["id", "state"]), states);
    let status = farm.exec("status --all --json").json();
    for (index, event) in all.iter().enumerate() {
        let row = &status["rows"][event["id"].as_u64().unwrap() as usize - 1];
        for (name, value) in event.as_object().unwrap() {
            assert!(name == "cursor" || row[name] == *value, "{name} of {event} and {row}");
        }
        assert_eq!(events(&farm, &after(event)), all[index + 1..]);
    }
}

#[test]
fn a_driver_follows_a_live_farm_dies_and_goes_on_where_it_was() {
    let farm = TestFarm::on_slurm(["true", "witness gate go"]);
    farm.exec("submit 1").succeeds();
    farm.wait_for_starts(1);
    farm.shell("farm events --follow >seen & until [ -s seen ]; do sleep 0.1; done; kill $!");
    let seen = parse(&farm.read("seen"));
    assert_eq!(fields(&seen, &["id"]), json!([[1]]));

    let follower = farm.spawn(&format!("events --follow {}", after(&seen[0])));
    farm.open_gate("go");
    assert_eq!(fields(&parse(&follower.finish().succeeds().stdout), &["id"]), json!([[2]]));
}

#[test]
fn an_interrupted_case_gives_no_event_and_a_later_round_gives_more() {
    let farm = TestFarm::local(["test -e ../mended", "witness gate go"]);
    let run = farm.spawn("run -j 1");
    farm.wait_for_starts(1);
    wait_until("the first case has its event", || events(&farm, "").len() == 1);
    run.signal(nix::sys::signal::Signal::SIGTERM);
    run.finish();
    let first = farm.unchanged_by(|| events(&farm, "--follow"));
    assert_eq!(fields(&first, &["id", "state"]), json!([[1, "failed"]]));

    farm.write("mended", "");
    farm.open_gate("go");
    farm.exec("run").succeeds();
    let rest = events(&farm, &after(&first[0]));
    assert_eq!(fields(&rest, &["id", "round"]), json!([[1, 2], [2, 2]]));
}

#[test]
fn a_task_with_tries_of_its_own_gives_one_event_with_its_name() {
    let farm = TestFarm::of_dag("TASK thrice -t 3 /bin/false\nTASK once /bin/false\n");
    farm.exec("run").exits(1);
    assert_eq!(fields(&events(&farm, ""), &["name"]), json!([["once"], ["thrice"]]));
}

#[test]
fn a_cursor_that_is_not_this_farms_is_refused() {
    let farm = TestFarm::local(["true"]);
    assert!(events(&farm, "").is_empty());
    farm.refuses("events --follow").says("nothing has been submitted");
    farm.exec("run").succeeds();
    let old = format!("events {}", after(&events(&farm, "")[0]));
    farm.refuses(&old[..old.len() - 2]).says("not a cursor");

    farm.exec("clean --yes").succeeds();
    farm.refuses(&old).says("before `farm clean`");
    farm.exec("run").succeeds();
    farm.refuses(&old).says("before `farm clean`");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let farm = TestFarm::local(times(1000, "true")).with_config("case_dirs = false");
    farm.exec("run").succeeds();
    let reply = farm.shell("set -o pipefail; farm events | head -1").exits(141);
    assert_eq!((parse(&reply.stdout).len(), reply.stderr.as_str()), (1, ""));
}

#[test]
fn a_withdrawal_gives_an_event_which_comes_before_that_of_the_case_brought_back() {
    let farm = TestFarm::local(["test -e ../mended"]);
    farm.exec("run").exits(1);
    farm.exec("push 'echo pushed'").succeeds();
    farm.exec("kill --only 1-2").succeeds();
    farm.write("mended", "");
    farm.exec("run --only 1").succeeds();

    let all = events(&farm, "");
    let gist = |event: &Value| json!([event["id"], event["state"]]);
    assert_eq!(
        Value::from_iter(all.iter().map(gist)),
        json!([[1, "failed"], [1, "withdrawn"], [2, "withdrawn"], [1, "succeeded"]])
    );
    assert_eq!(all[2]["command"], "echo pushed");
    for (index, event) in all.iter().enumerate() {
        assert_eq!(events(&farm, &after(event)), all[index + 1..]);
    }
}

#[test]
fn a_follower_of_an_open_farm_leaves_with_its_reader() {
    let farm = TestFarm::local(["true"]).with_config("linger = '1s'");
    farm.exec("run --open").succeeds();
    farm.shell("set -o pipefail; farm events --follow | head -1").exits(141).says("succeeded");
}

#[test]
fn a_follower_stays_with_an_open_farm_that_has_no_job_until_it_is_closed() {
    let farm = TestFarm::on_slurm(["echo first"]).with_config("linger = '1s'");
    farm.finish("submit 1 --open");
    farm.shell("(farm events --follow >seen; echo $? >code) >/dev/null 2>&1 &").succeeds();
    wait_until("it has begun", || farm.has("seen") && !farm.read("seen").is_empty());

    farm.exec("push 'echo second'").succeeds();
    farm.exec("close").succeeds();
    wait_until("it has ended", || farm.has("code") && farm.read("code") == "0\n");
    let seen = fields(&parse(&farm.read("seen")), &["id", "command"]);
    assert_eq!(seen, json!([[1, "echo first"], [2, "echo second"]]));
}
