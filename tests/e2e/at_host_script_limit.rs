//! The stand-in's one slow story. Tests start in alphabetical order, so it lies apart from `pmc`.

use crate::pmc::Pmc;

#[test]
fn a_host_script_gets_sigalrm_after_a_minute_and_aborts_the_run() {
    let pmc = Pmc::of("TASK a touch ran");
    pmc.script("setup", "trap 'touch alarmed; exit 0' ALRM; sleep 200 & wait");

    (pmc.run(2, "--host-script ./setup").exits(1))
        .complains("Host script timed out after 60 seconds")
        .complains("Aborting workflow");

    assert!(pmc.has("alarmed") && !pmc.has("ran"));
}
