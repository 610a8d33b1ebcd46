//! Feeds a job from its round's model, and puts what becomes ready on record as cases.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::inputs::Inputs;
use super::results::{Record, line_of};
use super::resume;
use super::resume::too_wide;
use super::run::{DATA_DIR, Node, Run, WORK_DIR, Work, predicate};
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::{Available, Source};
use crate::problem::Problem;
use crate::request::Request;
use crate::schedule::{Event, ForecastInput, Host, HostId, Ticket, Urgency};
use crate::state::ledger::Ledger;
use crate::state::round::Round;
use crate::state::setbacks::Setbacks;
use crate::state::stop_check::StopCheck;
use crate::store::files::cannot_write;
use crate::store::growth::{Growth, GrowthLog};
use crate::text::{failing_line, shell_word};
use crate::time::Timestamp;
use crate::worker::{Assignment, Command, THREADS};

const SYNC_INTERVAL: Duration = Duration::from_secs(1);

struct ModelSource<'a> {
    round: &'a Round,
    run: Run<'a>,
    record: Record<'a>,
    setbacks: Setbacks,
    stop_check: StopCheck<'a>,
    log: GrowthLog,
    sync_at: Timestamp,
    unused_id: CaseId,
    widest_host: u32,
    /// Where the instances on other nodes write, if the job has any.
    input_folders: Vec<PathBuf>,
    /// With its line, and a predicate with its answer.
    offered: HashMap<CaseId, (Node, String, bool)>,
}

pub fn offer(
    round: &Round,
    hosts: &[Host],
    run: impl FnOnce(&mut dyn Source) -> Stop,
) -> Result<Stop> {
    let (model, goal) = resume::frozen_in(round)?.context("the round has no goal")?;
    let (ledger, planner) = (Ledger::of(round)?, goal.planner(&model));
    let mut source =
        ModelSource::new(round, goal.run(&planner, &round.plan.config), &ledger, hosts)?;
    let stop = run(&mut source);
    // This fails, rightly, unless there was no split and no loop.
    _ = fs::remove_dir(round.farm.dir.join(WORK_DIR));
    source.log.sync().map(|()| stop)
}

impl<'a> ModelSource<'a> {
    pub fn new(round: &'a Round, run: Run<'a>, ledger: &'a Ledger, hosts: &[Host]) -> Result<Self> {
        let (dir, record) = (round.farm.dir.join(WORK_DIR), Record::read(round, ledger)?);
        fs::create_dir_all(&dir).with_context(|| cannot_write(&dir))?;
        Ok(Self {
            round,
            run,
            setbacks: Setbacks::of(ledger),
            stop_check: StopCheck::of(round),
            log: GrowthLog::open(&round.origin().table())?,
            sync_at: Timestamp::default(),
            unused_id: record.unused_id(),
            record,
            widest_host: hosts.iter().map(|host| host.cpus).max().unwrap_or(1),
            input_folders: match hosts.len() {
                1 => Vec::new(),
                _ => vec![DATA_DIR.into(), WORK_DIR.into()],
            },
            offered: HashMap::new(),
        })
    }

    fn offer(&mut self) -> Result<Vec<Ticket>> {
        let (mut tickets, mut new) = (Vec::new(), Vec::new());
        let table = self.record.table;
        // Another task or plan may have left a result under this name.
        let is_same = |(run, node, index): (&Run, Node, usize)| {
            table.get(index).command == line_of(run, node)
        };
        for (node, index) in self.record.catch_up(&mut self.run, is_same) {
            let line = line_of(&self.run, node);
            let index = index.filter(|index| table.get(*index).command == line);
            if index.is_some_and(|index| self.setbacks.is_set_aside(index, self.round.plan.origin))
            {
                continue;
            }
            let case = index.map(|index| table.get(index).id).unwrap_or_else(|| {
                new.push(Growth::Case(self.unused_id, line.clone()));
                self.unused_id.0 += 1;
                CaseId(self.unused_id.0 - 1)
            });
            let (request, (priority, weight)) = (self.request(node), self.run.urgency(node));
            let is_apart = index.is_some_and(|index| self.setbacks.runs_apart(index));
            tickets.push(Ticket {
                urgency: Urgency { priority, weight, ..Urgency::by_place(case.0) },
                case,
                request: Request {
                    cpus: if is_apart {
                        self.widest_host
                    } else {
                        request.cpus.min(self.widest_host)
                    },
                    ..request
                },
                tries: if node == Node::Goal { 1 } else { self.round.plan.config.tries },
                tests_node: false,
                is_alone: index.is_some_and(|index| self.setbacks.needs_whole_job(index)),
            });
            self.offered.insert(case, (node, line, true));
        }
        self.note(&new).map(|()| tickets)
    }

    fn request(&self, node: Node) -> Request {
        let usual = self.round.plan.config.request();
        self.run.module(node).map_or(usual, |module| module.request(usual))
    }

    fn note(&mut self, records: &[Growth]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.log.append(records)?;
        if Timestamp::now() >= self.sync_at {
            self.log.sync()?;
            self.sync_at = Timestamp::now() + SYNC_INTERVAL;
        }
        Ok(())
    }

    /// What starts `ranks` of a program on the instance's own node.
    fn launcher(&self, ranks: u32) -> String {
        let words = self.round.plan.config.launcher_words();
        format!(
            "{} -n {ranks}",
            Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
        )
    }
}

impl Source for ModelSource<'_> {
    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        ForecastInput {
            ran_for: self.record.ledger.ran_for(case),
            ..ForecastInput::new(case, &self.offered[&case].1)
        }
    }

    fn available(&mut self) -> Result<Available<'_>> {
        let tickets = self.offer()?;
        let event = if tickets.is_empty() { Event::NothingLeft } else { Event::Ready(tickets) };
        Ok(Available::Known(event))
    }

    fn stop_reason(&mut self) -> Option<Stop> {
        self.stop_check.check()
    }

    fn start(&mut self, case: CaseId, _: HostId) -> Result<Assignment> {
        let node = self.offered[&case].0;
        let (request @ Request { cpus: cores, .. }, module) =
            (self.request(node), self.run.module(node));
        let Work { mut command, outputs } = self.run.work(node);
        let mut variables =
            vec![("ID".to_owned(), case.to_string()), ("FARM_CORES".into(), cores.to_string())];
        let is_mpi = module.is_some_and(|module| module.is_mpi);
        variables.push((THREADS.into(), if is_mpi { 1 } else { cores }.to_string()));
        if let Some(module) = module.filter(|_| cores > self.widest_host) {
            // Only the first plan could be checked at submit.
            let Problem { message, help } = too_wide(module, self.widest_host);
            command = failing_line(&format!("{message}; {help}"), 1);
        } else if is_mpi {
            if module.is_some_and(|module| module.signature.is_compound) {
                command = format!("bash -c {}", shell_word(&command));
            }
            command = format!("{} {command}", self.launcher(cores));
        } else if node.is_predicate() {
            command = predicate::script(&command, &self.run.reads(node));
        }
        Ok(Assignment {
            pipe_forwards: Vec::from_iter(node.is_predicate().then(|| predicate::ANSWER.into())),
            outputs,
            input_folders: self.input_folders[..].into(),
            ..Assignment::new(case, request, Command::Line(command), variables)
        })
    }

    fn deliver(&mut self, case: CaseId, parts: &[Vec<u8>]) -> Result<()> {
        let answer = predicate::holds(&parts.concat());
        self.offered.entry(case).and_modify(|(.., known)| *known = answer);
        self.note(&[Growth::Answer(case, answer)])
    }

    fn settle(&mut self, case: CaseId, outcome: Outcome) -> Result<Option<Event>> {
        let Some((node, _, answer)) =
            self.offered.remove(&case).filter(|_| outcome == Outcome::Succeeded)
        else {
            return Ok(None);
        };
        if node == Node::EndOfScope(0) {
            let written = self.run.work(node).outputs.into_iter().map(|(_, path)| path);
            Inputs::note_written(self.round, written)?;
        }
        self.run.succeeded(node, answer);
        Ok(Some(Event::Ready(self.offer()?)))
    }
}
