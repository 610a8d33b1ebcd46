//! Makes up what a user might ask of sbatch, in every way of writing it, and with some mistakes.

use fastrand::Rng;

#[derive(Debug, Default)]
pub struct Request {
    /// The lines between `#!` and the first command.
    pub header: String,
    /// Such as `SBATCH_TIMELIMIT=5`.
    pub variables: Vec<String>,
    pub args: Vec<String>,
}

/// An option's long name, its letter, its variable, and its values between bars. Those that
/// come first are chosen most often.
type Known = (&'static str, &'static str, &'static str, &'static str);

const AMOUNTS: &str = "100|2G|1g|3GB|500M|2048k|1K|+1G|007| 90|0|1.5G|1GiB|2 G|G|-1|99T";
const COUNTS: &str = "1|2|2|+2|02| 2|0|two|1k|2.0";
const TEXTS: &str = "a|a b|a#b|it's|say \"a\"|-t|--time=9|=|a=b|a\\b|$HOME|é|a:b|:|%j|a - b|";

#[rustfmt::skip]
const OPTIONS: &[Known] = &[
    ("mem", "", "SBATCH_MEM_PER_NODE", AMOUNTS),
    ("mem-per-cpu", "", "SBATCH_MEM_PER_CPU", AMOUNTS),
    ("cpus-per-task", "c", "", COUNTS),
    ("ntasks", "n", "", COUNTS),
    ("ntasks-per-node", "", "", COUNTS),
    ("tasks-per-node", "", "", COUNTS),
    ("nodes", "N", "", "1|2|1-2|1-9|0|x"),
    ("job-name", "J", "SBATCH_JOB_NAME", TEXTS),
    ("comment", "", "", TEXTS),
    ("account", "A", "SBATCH_ACCOUNT", "lab|other|"),
    ("partition", "p", "SBATCH_PARTITION", "compute|urgent|urgent|compute,urgent|none|"),
    ("output", "o", "SBATCH_OUTPUT", "%j.out|a b|none|/dev/null|./%x-%A_%a|../5%%"),
    ("error", "e", "SBATCH_ERROR", "%j.err|none"),
    ("open-mode", "", "SBATCH_OPEN_MODE", "append|truncate|a|x"),
    ("signal", "", "SBATCH_SIGNAL", "USR1|usr2@90|B:10|R:SIGINT@5|BUSR1|RB12|:HUP@|+15|NONE|USR1@x"),
    ("gres", "", "SBATCH_GRES", "gpu|gpu:2|gpu:0|none|gres:gpu:1|gres/gpu:1|fpga"),
    ("time-min", "", "", "1|0:30|x"),
    ("mail-type", "", "", "END|end,fail|NONE"),
    ("export", "", "SBATCH_EXPORT", "ALL|NONE|ALL,A=1|A='x,y'"),
    ("extra-node-info", "B", "", "1:1"),
    ("container-id", "", "", "a"),
    ("segment", "", "", "x"),
];
#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "--exclusive", "--exclusive=user", "--exclusive user", "--requeue", "--no-requeue", "--no-r",
    "--nice", "--nice=5", "--nice 5", "-k", "-koff", "-Hs", "-Ht9", "-sHc 2", "--hold=yes",
    "--spr", "--se", "--parsable", "--ignore-pbs", "--no-such", "-Z", "-", "stray", "-V",
];
/// Lines of a header other than plain options.
#[rustfmt::skip]
const LINES: &[&str] = &[
    "", "  ", "# a note", "  # it's a note", "#SBATCH", "#SBATCH # -t 3", "##SBATCH -t 3",
    "# SBATCH -t 3", " #SBATCH -t 3", "#sbatch -t 3", "#SBATCH-t3", "#SLURM -t 4", "#SBATCHED",
    "#SBATCH --", "#SBATCH '' -t 3", "#SBATCH -t 3 \\", "#SBATCH -J 'open", "#SBATCH -t", "true",
    "#PBS -l walltime=2:00:00", "#PBS -V -lmem=2gb,walltime=9 -q urgent", "#PBS -A pbs -j oe",
    "#PBS -l select=1:ncpus=2:mem=1gb", "#BSUB -W 1:30", "#BSUB -n 2 -M 400000 -q urgent",
];

impl Request {
    pub fn of_header(header: &str) -> Self {
        Self { header: format!("{header}\n"), ..Self::default() }
    }

    pub fn generated(seed: u64) -> Self {
        let (mut this, rng) = (Self::default(), &mut Rng::with_seed(seed));
        if rng.u8(..10) > 0 {
            this.header += "#SBATCH --time=7";
        }
        for _ in 0..rng.u8(1..=4) {
            match rng.u8(..10) {
                0 => this.add(Vec::from_iter(pick(rng, FLAGS).split(' ').map(Into::into)), rng),
                1 => this.header += &format!("\n{}\n", pick(rng, LINES)),
                2..=4 => this.add_option(("time", "t", "SBATCH_TIMELIMIT"), &time(rng), rng),
                _ => {
                    let (name, letter, variable, values) = pick(rng, OPTIONS);
                    let values = Vec::from_iter(values.split('|'));
                    let value = values[rng.usize(..values.len()).min(rng.usize(..values.len()))];
                    this.add_option((name, letter, variable), value, rng);
                }
            }
        }
        this.header += "\n";
        this
    }

    fn add_option(
        &mut self,
        (name, letter, variable): (&str, &str, &str),
        value: &str,
        rng: &mut Rng,
    ) {
        let name = if rng.u8(..4) == 0 { &name[..rng.usize(3..=name.len())] } else { name };
        let words = match rng.u8(..6) {
            // To farm's own command line, `--task` is an option of farm's.
            _ if name == "task" => return,
            0 if !variable.is_empty() && (!value.is_empty() || variable != "SBATCH_JOB_NAME") => {
                return self.variables.push(format!("{variable}={value}"));
            }
            1 if !letter.is_empty() && !value.is_empty() => vec![format!("-{letter}{value}")],
            2 if !letter.is_empty() => vec![format!("-{letter}"), value.into()],
            3 => vec![format!("--{name}"), value.into()],
            _ => vec![format!("--{name}={value}")],
        };
        self.add(words, rng);
    }

    fn add(&mut self, words: Vec<String>, rng: &mut Rng) {
        if rng.u8(..3) == 0 {
            return self.args.extend(words);
        }
        for word in words {
            let starts_line = self.header.is_empty() || self.header.ends_with('\n');
            let space =
                if starts_line { "#SBATCH " } else { pick(rng, &[" ", " ", "\t", "\n#SBATCH "]) };
            self.header += &format!("{space}{}", quoted(&word, rng));
        }
        self.header += pick(rng, &["", "\n", "\n", " \n", " # it's fine\n", "#x\n"]);
    }
}

fn time(rng: &mut Rng) -> String {
    if rng.u8(..6) == 0 {
        let odd = "0|-1|-0|-5|UNLIMITED|infinite|2h|1.5|+5| 5|-|1-2-3|1:2-3|99999-0|4294967297";
        return pick(rng, &Vec::from_iter(odd.split('|'))).into();
    }
    let form = pick(rng, &["#", "#:#", "#:#:#", "#-", "#-#", "#-#:#", "#-#:#:#", "#:#:#:#"]);
    let numbers = ["0", "00", "1", "2", "05", "30", "59", "60", "90", "100", "0000000000012", ""];
    form.chars()
        .map(|c| if c == '#' { pick(rng, &numbers).into() } else { c.to_string() })
        .collect()
}

/// The word as someone might write it who knows the shell's rules, and mostly obeys them.
fn quoted(word: &str, rng: &mut Rng) -> String {
    let (name, value) = word.split_at(word.find('=').map_or(0, |at| at + 1));
    let escaped = |c: char| if " #'\"\\".contains(c) { format!("\\{c}") } else { c.into() };
    match rng.u8(..8) {
        0 => format!("'{word}'"),
        1 | 2 => format!("{name}\"{value}\""),
        3 | 4 => word.chars().map(escaped).collect(),
        _ => word.into(),
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}
