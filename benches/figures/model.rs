//! How long a large model takes to plan, and what its lists cost beside a table.

use anyhow::Result;

use crate::bench_farm::BenchFarm;
use crate::report::Report;

const OPERATIONS: usize = 10_000;
const ELEMENTS: usize = 100_000;

pub fn measure(report: &mut Report) -> Result<()> {
    // Each parameter can be made in four ways, from two of the forty before it.
    let (mut text, rng) = (String::from("<model>\n"), &mut fastrand::Rng::with_seed(1));
    for n in 0..OPERATIONS {
        let (output, hours) = (1 + n / 4, rng.u32(1..10));
        let [a, b] = [(); 2].map(|()| rng.usize(output.saturating_sub(40)..output));
        text += &format!(
            "<parameter><name>x{n}</name></parameter>\
             <module><name>m{n}</name><parameters>a, b > c</parameters><walltime>{hours}</walltime>\
             <signature>cat {{a}} {{b}} > {{c}}</signature></module>\
             <operation><name>f{n}</name><parameters>x{a}, x{b} > x{output}</parameters>\
             <module_name>m{n}</module_name></operation>\n"
        );
    }
    text += &format!(
        "<task><name>main</name><parameters>x0 > x{}</parameters></task></model>",
        OPERATIONS / 4
    );
    let farm = BenchFarm::repeating("model = 'model.xml'", "", 0)?;
    farm.write("model.xml", &text)?;
    report.at_most(
        1.0,
        farm.time("farm plan")?,
        &format!("seconds to plan among {OPERATIONS} operations"),
    );

    let table = BenchFarm::new("", (1..=ELEMENTS).map(|n| format!("ln data/x.{n} data/y.{n}")))?;
    let model = BenchFarm::repeating("model = 'model.toml'", "", 0)?;
    let text = format!(
        "parameter = [{{name = 'x', list = {ELEMENTS}}}, {{name = 'y', list = {ELEMENTS}}}]\n\
         module = [{{name = 'm', parameters = 'a > b', signature = 'ln {{a}} {{b}}'}}]\n\
         operation = [{{name = 'f', parameters = 'x > y', module_name = 'm'}}]\n\
         task = [{{name = 'main', parameters = 'x > y'}}]"
    );
    model.write("model.toml", &text)?;
    let time = |farm: &BenchFarm| {
        std::fs::create_dir(farm.dir().join("data"))?;
        (1..=ELEMENTS).try_for_each(|n| farm.write(&format!("data/x.{n}"), ""))?;
        farm.time_and_memory("farm run -j 2")
    };
    let ((of_table, _), (of_model, megabytes)) = (time(&table)?, time(&model)?);
    report.note(of_model / of_table, &format!("times a table's time, for a list of {ELEMENTS}"));
    report.note(megabytes, "MB for that list");
    Ok(())
}
