//! Reads `config.h`, which is shell, without running it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::problem::Problem;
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
    /// Those with a plain value.
    values: BTreeMap<String, String>,
    exported: Vec<String>,
}

impl ConfigH {
    pub fn read(farm_dir: &Path) -> Result<Self> {
        let path = farm_dir.join(FILE);
        if path.exists() {
            Self::parse(&text::read(&path, text::SMALL_FILE)?)
        } else {
            Ok(Self::default())
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let mut this = Self::default();
        for (line, number) in text.lines().zip(1..) {
            let words = shlex::split(line).unwrap_or_else(|| vec![line.trim().into()]);
            let mut commands = words.split_inclusive(|word| word.ends_with(';'));
            if let Err(Problem { message, help }) = commands.try_for_each(|words| this.take(words))
            {
                bail!(Problem::new(format!("{FILE}:{number}: {message}"), help));
            }
        }
        Ok(this)
    }

    fn take(&mut self, command: &[String]) -> Result<(), Problem> {
        let words = command.iter().flat_map(|word| word.split(';')).filter(|word| !word.is_empty());
        let (mut exports, mut is_plain) = (false, true);
        for word in words {
            let (name, value) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
            if let Some(&(_, least, most)) = NUMBERS.iter().find(|(known, ..)| *known == name)
                && (value.is_some() || (is_plain && !exports))
                && !(is_plain
                    && value.is_some_and(|v| v.parse().is_ok_and(|n| (least..=most).contains(&n))))
            {
                return Err(Problem::new(
                    format!("{name} is not simply set to a number from {least} to {most}"),
                    format!(
                        "farm reads this file without running it, so write a line {name}=NUMBER"
                    ),
                ));
            }
            match value {
                _ if !is_plain => {}
                Some(value) if value.contains(['$', '`']) => _ = self.values.remove(name),
                Some(value) => _ = self.values.insert(name.into(), value.into()),
                None if name == "export" => exports = true,
                None => is_plain = exports,
            }
            self.exported.extend((exports && is_plain).then(|| name.into()));
        }
        Ok(())
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.values.get(name)?.parse().ok()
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
        let with_value = |name: &String| Some((name.clone(), self.values.get(name)?.clone()));
        self.exported.iter().filter_map(with_value).collect()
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
}
