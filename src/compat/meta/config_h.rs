//! Reads `config.h`, which is shell, without running it.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::problem::Problem;
use crate::shell::{commands, ends_in_code};
use crate::text;

const FILE: &str = "config.h";
pub const DEFAULT_CORES: u32 = 40;
/// The numbers that farm uses, each with its range.
const NUMBERS: [(&str, u32, u32); 5] = [
    ("WHOLE_NODE", 0, 1),
    ("NWHOLE", 0, 65_535),
    ("NJOBS_MAX", 1, u32::MAX),
    ("RUNTIME_MIN", 0, u32::MAX),
    ("RUNTIME_MAX", 1, u32::MAX),
];

#[derive(Debug, Default)]
pub struct ConfigH {
    /// `None` where only a shell could tell.
    values: BTreeMap<String, Option<String>>,
    exported: BTreeSet<String>,
    /// The conditions, loops and functions around the line being read.
    open_blocks: usize,
}

impl ConfigH {
    pub fn read(farm_dir: &Path) -> Result<Self> {
        let path = farm_dir.join(FILE);
        let text = path.exists().then(|| text::read(&path, text::SMALL_FILE)).transpose()?;
        Self::parse(&text.unwrap_or_default())
    }

    fn parse(text: &str) -> Result<Self> {
        let (mut this, mut continued) = (Self::default(), String::new());
        for (line, number) in text.lines().chain([""]).zip(1..) {
            let line = take(&mut continued) + line;
            if let Some(start) = line.strip_suffix('\\').filter(|start| ends_in_code(start)) {
                continued = start.into();
            } else if let Err(problem) = commands(&line).try_for_each(|words| this.take(&words)) {
                bail!(problem.at(format!("{FILE}:{number}")));
            }
        }
        Ok(this)
    }

    fn take(&mut self, command: &[String]) -> Result<(), Problem> {
        let words = command.iter().map(String::as_str);
        match words.clone().find(|word| !["then", "else", "do"].contains(word)) {
            Some("if" | "case" | "for" | "while" | "until") => self.open_blocks += 1,
            Some("fi" | "esac" | "done" | "}") => {
                self.open_blocks = self.open_blocks.saturating_sub(1)
            }
            _ if words.clone().any(|word| word == "{" || word.ends_with("(){")) => {
                self.open_blocks += 1
            }
            _ => {}
        }
        let (mut exports, mut is_plain, is_certain) = (false, true, self.open_blocks == 0);
        for word in words {
            let (name, value) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
            if let Some(&(_, least, most)) = NUMBERS.iter().find(|(known, ..)| *known == name)
                && (value.is_some() || (is_plain && !exports))
                && !(is_plain
                    && is_certain
                    && value.is_some_and(|v| v.parse().is_ok_and(|n| (least..=most).contains(&n))))
            {
                return Err(Problem::new(
                    format!("{name} is not simply set to a number from {least} to {most}"),
                    format!(
                        "farm reads this file without running it, so write a line {name}=NUMBER, \
                         outside any condition"
                    ),
                ));
            }
            match value {
                _ if !is_plain => {}
                Some(value) => {
                    let is_text =
                        is_certain && !value.contains(['$', '`']) && !value.starts_with('~');
                    self.values.insert(name.into(), is_text.then(|| value.into()));
                }
                None if name == "export" => exports = true,
                None => is_plain = exports,
            }
            self.exported.extend((exports && is_plain).then(|| name.into()));
        }
        Ok(())
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.values.get(name)?.as_ref()?.parse().ok()
    }

    pub fn whole_node(&self) -> Option<bool> {
        self.number("WHOLE_NODE").map(|number| number == 1)
    }

    pub fn cores(&self) -> Option<u32> {
        self.number("NWHOLE").filter(|cores| *cores > 0)
    }

    pub fn max_jobs(&self) -> Option<u32> {
        self.number("NJOBS_MAX")
    }

    /// The shortest and the longest time limit.
    pub fn time_bounds(&self) -> [Option<Duration>; 2] {
        ["RUNTIME_MIN", "RUNTIME_MAX"]
            .map(|name| Some(Duration::from_secs(self.number(name)?.into())))
    }

    /// What META's job scripts find in their environment.
    pub fn exports(&self) -> BTreeMap<String, String> {
        let with_value = |name: &String| Some((name.clone(), self.values.get(name)?.clone()?));
        self.exported.iter().filter_map(with_value).collect()
    }

    /// The exported variables that jobs will not get.
    pub fn unknown_exports(&self) -> Vec<&str> {
        let is_unknown = |name: &&String| self.values.get(*name) == Some(&None);
        self.exported.iter().filter(is_unknown).map(String::as_str).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn assignments_are_read_as_a_shell_would_take_them() {
        let config = ConfigH::parse(
            "#!/bin/bash\n# NWHOLE=1, isn't it\n  WHOLE_NODE=\"1\" # on\nNWHOLE=8; NWHOLE=192;dt_failed=5\n\
             export NJOBS_MAX='20' MINE=\"a b\"\nOTHER=$(touch x)\nmodule load python\n\
             export WHOLE_NODE NWHOLE OTHER",
        )
        .unwrap();
        assert_eq!((config.whole_node(), config.cores()), (Some(true), Some(192)));
        assert_eq!((config.max_jobs(), config.time_bounds()), (Some(20), [None, None]));
        let names = Vec::from_iter(config.exports().into_keys());
        assert_eq!(names, ["MINE", "NJOBS_MAX", "NWHOLE", "WHOLE_NODE"]);
        assert_eq!(config.unknown_exports(), ["OTHER"]);
    }

    #[test]
    fn quotes_comments_and_continued_lines_keep_their_meaning() {
        let text = "A='x;y' # a; NWHOLE=1 \\\nNWHOLE=2;# NWHOLE=3\nexport A \\\n  NWHOLE \\";
        let exports = ConfigH::parse(text).unwrap().exports();
        assert_eq!(Vec::from_iter(exports.values()), ["x;y", "2"]);
    }

    #[test]
    fn what_is_set_under_a_condition_is_not_taken_for_certain() {
        for (open, close) in [("if a;then", "fi"), ("case $A in b)", ";; esac"), ("f() {", "}")] {
            let error = ConfigH::parse(&format!("{open}\nNWHOLE=4\n{close}")).unwrap_err();
            assert!(error.to_string().starts_with("config.h:2: NWHOLE"), "{error}");

            let config = ConfigH::parse(&format!("{open}\nexport A=1\n{close}\nNWHOLE=4")).unwrap();
            assert_eq!((config.unknown_exports(), config.cores()), (vec!["A"], Some(4)));
        }
    }

    #[test]
    fn a_value_that_only_a_shell_could_tell_is_refused() {
        for line in
            ["NWHOLE=$(nproc)", "WHOLE_NODE=yes", "NWHOLE = 4", "true && NWHOLE=4", "NWHOLE='4"]
        {
            let error = ConfigH::parse(&format!("\n{line}")).unwrap_err().to_string();
            assert!(error.starts_with("config.h:2: "), "{line}: {error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn any_text_gives_settings_or_an_error(text in r#"(NWHOLE|export|=|[09é;#'"$\\ \n])*"#) {
            match ConfigH::parse(&text) {
                Ok(config) => prop_assert!(config.cores().is_none_or(|cores| cores <= 65_535)),
                Err(error) => prop_assert!(error.to_string().starts_with("config.h:")),
            }
        }
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        let sample = "export NWHOLE=4 A='b c' # d\nif x; then\nB=\"$A\"\\\n1\nfi\n";
        crate::mangle::text(sample, |text| {
            ConfigH::parse(text)
                .map(|config| (config.cores(), config.time_bounds(), config.exports()))
                .is_ok()
        });
    }
}
