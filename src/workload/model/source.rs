//! Offers a model's work items to a job as they become ready, and records each new one as a case.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Module;
use super::execution::{DATA_DIR, Execution, Invocation, WORK_DIR, WorkItem, predicate};
use super::fingerprints::Fingerprints;
use super::results::{PastResults, line_of};
use super::resume::{frozen_in, too_large};
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::{Available, Source};
use crate::problem::Problem;
use crate::request::{Request, Room};
use crate::schedule::{Event, ForecastInput, Host, HostId, Ticket, Urgency};
use crate::shell::{failing_line, quote_on_one_line};
use crate::state::{Ledger, Round, Setbacks, StopCheck};
use crate::store::files::cannot_write;
use crate::store::growth::{Growth, GrowthLog};
use crate::time::Timestamp;
use crate::worker::{Assignment, Command, THREADS};
use crate::workload::requests::{Pasts, Requests};

const SYNC_INTERVAL: Duration = Duration::from_secs(1);

struct ModelSource<'a> {
    round: &'a Round,
    execution: Execution<'a>,
    past: PastResults<'a>,
    setbacks: Setbacks,
    stop_check: StopCheck<'a>,
    log: GrowthLog,
    sync_at: Timestamp,
    unused_id: CaseId,
    requests: Requests<'a>,
    pasts: Pasts<'a>,
    /// The folders in which instances on other nodes write, if the job has several nodes.
    input_folders: Vec<PathBuf>,
    /// Each offered case's item, its line, and its answer if it is a predicate.
    offered: HashMap<CaseId, (WorkItem, String, bool)>,
}

pub fn offer(
    round: &Round,
    hosts: &[Host],
    run: impl FnOnce(&mut dyn Source) -> Stop,
) -> Result<Stop> {
    let (model, goal) = frozen_in(round)?.context("the round has no goal")?;
    let (ledger, planner) = (Ledger::of(round)?, goal.planner(&model));
    let (dir, past) = (round.farm.dir.join(WORK_DIR), PastResults::read(Some(round), &ledger)?);
    fs::create_dir_all(&dir).with_context(|| cannot_write(&dir))?;
    let shared_folders = if hosts.len() == 1 { &[][..] } else { &[DATA_DIR, WORK_DIR] };
    let mut source = ModelSource {
        round,
        execution: goal.execution(&planner, &round.plan.config),
        setbacks: Setbacks::of(&ledger),
        stop_check: StopCheck::of(round),
        log: GrowthLog::open(&round.origin().table())?,
        sync_at: Timestamp::default(),
        unused_id: past.unused_id(),
        past,
        requests: Requests::new(&round.plan, hosts),
        pasts: Pasts::new(&ledger, &round.plan),
        input_folders: shared_folders.iter().map(PathBuf::from).collect(),
        offered: HashMap::new(),
    };
    let stop = run(&mut source);
    // The folder goes only if it is empty, which it is unless there was a split or a loop.
    _ = fs::remove_dir(dir);
    source.log.sync().map(|()| stop)
}

impl ModelSource<'_> {
    /// Returns tickets for the items that have become ready, and logs those that are new cases.
    fn offer(&mut self) -> Result<Vec<Ticket>> {
        let (mut tickets, mut new) = (Vec::new(), Vec::new());
        let table = self.past.table;
        // Another task or plan may have left a result under this name.
        let has_same_line = |execution: &Execution, item, index| {
            table.get(index).command == line_of(execution, item)
        };
        for (item, index) in self.past.catch_up(&mut self.execution, has_same_line) {
            let line = line_of(&self.execution, item);
            let index = index.filter(|index| table.get(*index).command == line);
            let origin = self.round.plan.origin;
            if index.is_some_and(|index| self.setbacks.is_set_aside(index, origin)) {
                continue;
            }
            let case = index.map(|index| table.get(index).id).unwrap_or_else(|| {
                new.push(Growth::Case(self.unused_id, line.clone()));
                self.unused_id.0 += 1;
                CaseId(self.unused_id.0 - 1)
            });
            let (request, (priority, weight)) =
                (self.request(item, case), self.execution.urgency(item));
            if !self.requests.fits(&request) || !self.requests.may_resume(self.pasts.of(case)) {
                continue;
            }
            let mut room = Room::from(request);
            if index.is_some_and(|index| self.setbacks.runs_apart(index)) {
                room.cpus = self.requests.widest_host_for(&request);
            }
            tickets.push(Ticket {
                urgency: Urgency { priority, weight, ..Urgency::by_place(case.0) },
                case,
                room,
                tries: if item == WorkItem::FinalCheck { 1 } else { self.round.plan.config.tries },
                tests_node: false,
                is_alone: index.is_some_and(|index| self.setbacks.needs_whole_job(index)),
            });
            self.offered.insert(case, (item, line, true));
        }
        self.append_to_log(&new).map(|()| tickets)
    }

    /// The request of the case's next attempt. An instance that fits no node gets the usual one,
    /// since it only runs a line that fails and says why.
    fn request(&self, item: WorkItem, case: CaseId) -> Request {
        let usual = self.round.plan.config.request();
        let module = self.execution.module(item).filter(|module| self.fits(module));
        let mut asked = module.map_or(usual, |module| module.request(usual));
        // No line shows a module's time, so nothing could say later why its tasks never start.
        asked.promise.take_if(|promise| *promise > self.requests.capacity().time);
        self.requests.complete(asked, self.pasts.of(case))
    }

    fn fits(&self, module: &Module) -> bool {
        self.requests.fits(&Request { promise: None, ..module.request(Request::ONE_CPU) })
    }

    fn append_to_log(&mut self, entries: &[Growth]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.log.append(entries)?;
        if Timestamp::now() >= self.sync_at {
            self.log.sync()?;
            self.sync_at = Timestamp::now() + SYNC_INTERVAL;
        }
        Ok(())
    }

    /// Returns the start of a command that runs `ranks` MPI ranks on the instance's own node.
    fn launcher(&self, ranks: u32) -> String {
        let words = self.round.plan.config.launcher_words();
        let words = Vec::from_iter(words.iter().map(|word| quote_on_one_line(word)));
        format!("{} -n {ranks}", words.join(" "))
    }
}

impl Source for ModelSource<'_> {
    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        ForecastInput {
            ran_for: self.past.ledger.ran_for(case),
            promise: self.request(self.offered[&case].0, case).promise,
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
        let item = self.offered[&case].0;
        let (request, module) = (self.request(item, case), self.execution.module(item));
        let cores = request.all_cpus();
        let Invocation { mut command, outputs } = self.execution.invocation(item);
        let mut variables =
            vec![("ID".to_owned(), case.to_string()), ("FARM_CORES".into(), cores.to_string())];
        let is_mpi = module.is_some_and(|module| module.is_mpi);
        variables.push((THREADS.into(), request.cpus.to_string()));
        if let Some(module) = module.filter(|module| !self.fits(module)) {
            // `submit` could check only the modules of the first plan.
            let Problem { message, help } = too_large(module, self.requests.capacity().room);
            command = failing_line(&format!("{message}; {help}"), 1);
        } else if is_mpi {
            if module.is_some_and(|module| module.signature.is_compound) {
                command = format!("bash -c {}", quote_on_one_line(&command));
            }
            command = format!("{} {command}", self.launcher(cores));
        } else if item.is_predicate() {
            command = predicate::script(&command, &self.execution.reads(item));
        }
        Ok(Assignment {
            pipe_forwards: Vec::from_iter(item.is_predicate().then(|| predicate::ANSWER.into())),
            past: self.pasts.of(case),
            outputs,
            input_folders: self.input_folders[..].into(),
            ..Assignment::new(case, request, Command::Line(command), variables)
        })
    }

    fn deliver(&mut self, case: CaseId, parts: &[Vec<u8>]) -> Result<()> {
        let answer = predicate::holds(&parts.concat());
        self.offered.entry(case).and_modify(|(.., known)| *known = answer);
        self.append_to_log(&[Growth::Answer(case, answer)])
    }

    fn ended(&mut self, case: CaseId, outcome: Outcome, _: Duration) -> Result<()> {
        self.pasts.add(case, outcome);
        Ok(())
    }

    fn settle(&mut self, case: CaseId, outcome: Outcome) -> Result<Option<Event>> {
        let succeeded = self.offered.remove(&case).filter(|_| outcome == Outcome::Succeeded);
        let Some((item, _, answer)) = succeeded else { return Ok(None) };
        if item == WorkItem::EndOfScope(0) {
            let written = self.execution.invocation(item).outputs.into_iter().map(|(_, path)| path);
            Fingerprints::note_written(self.round, written)?;
        }
        self.execution.succeeded(item, answer);
        Ok(Some(Event::Ready(self.offer()?)))
    }
}
