//! Generates the scripts that go to sbatch.

#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Result, bail};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use crate::case::RoundNumber;
use crate::config::job_script::JobScript;
use crate::problem::Problem;
use crate::shell;

const JOB: &str = include_str!("../../templates/generated/job.sh");
const FOLLOW_UP: &str = include_str!("../../templates/generated/follow-up.sh");
const FINAL: &str = include_str!("../../templates/generated/final.sh");
const REFRESH: &str = include_str!("../../templates/generated/refresh.sh");
const LOGIN_NODE_CHECK: &str = include_str!("../../templates/generated/login-node-check.sh");

/// What every generated script knows. The paths are absolute.
pub struct Context<'a> {
    pub farm_binary: &'a Path,
    pub farm_dir: &'a Path,
    pub round: RoundNumber,
    /// The snapshot of the submitter's environment.
    pub environment: &'a Path,
    /// Where each job of the array leaves a sign that it began.
    pub started_jobs: &'a Path,
}

/// The user's job script, with farm's prelude between its header and its commands.
pub fn job(context: &Context, script: &JobScript) -> Result<String> {
    render(JOB, context, context! { is_ahead => false, ..job_values(context, script)? })
}

/// The same for a round that is queued before those ahead of it have ended.
pub fn job_ahead(context: &Context, script: &JobScript) -> Result<String> {
    render(JOB, context, context! { is_ahead => true, ..job_values(context, script)? })
}

fn job_values(context: &Context, script: &JobScript) -> Result<Value> {
    // PATH has no way to name a folder with a colon.
    let binary_dir = context.farm_binary.parent().filter(|d| !d.to_string_lossy().contains(':'));
    Ok(context! {
        bash => shell::join(script.bash_command())?,
        header => script.header(),
        body => script.body(),
        calls_worker => script.calls_worker(),
        started_jobs => quote(context.started_jobs)?,
        binary_dir => binary_dir.map(quote).transpose()?,
    })
}

pub fn follow_up(context: &Context) -> Result<String> {
    render(FOLLOW_UP, context, context! { is_on_login_node => false })
}

pub fn follow_up_on_login_node(context: &Context) -> Result<String> {
    render(FOLLOW_UP, context, context! { is_on_login_node => true })
}

/// Fails, with a line on stderr, where the follow-up could not work.
pub fn login_node_check(context: &Context) -> Result<String> {
    let search_path = quote(Path::new(&std::env::var_os("PATH").unwrap_or_default()))?;
    render(LOGIN_NODE_CHECK, context, context! { search_path })
}

pub fn final_job(context: &Context, script: &JobScript) -> Result<String> {
    render(FINAL, context, context! { header => script.header(), is_ahead => false })
}

/// The same for a job that is queued before the rounds have ended.
pub fn final_job_ahead(context: &Context, script: &JobScript) -> Result<String> {
    render(FINAL, context, context! { header => script.header(), is_ahead => true })
}

fn render(template: &str, context: &Context, values: Value) -> Result<String> {
    let mut engine = Environment::new();
    engine
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    let mut folders =
        context.started_jobs.ancestors().skip(1).map(quote).collect::<Result<Vec<_>>>()?;
    folders.reverse();
    let values = context! {
        refresh => engine.render_str(REFRESH.trim_end(), context! { folders })?,
        binary => quote(context.farm_binary)?,
        farm_dir => quote(context.farm_dir)?,
        round => context.round.0,
        environment => quote(context.environment)?,
        ..values
    };
    Ok(engine.render_str(template, values)?)
}

fn quote(path: &Path) -> Result<String> {
    let Some(text) = path.to_str() else {
        bail!(Problem::new(
            format!("the path {} is not UTF-8", path.display()),
            "rename the folder whose name does not show properly",
        ));
    };
    Ok(shell::quote(text)?.into_owned())
}
