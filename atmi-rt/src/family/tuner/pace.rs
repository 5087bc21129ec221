//! The time that one tuning has, and how it shows its progress.

use super::turns::{Turns, idle_mark};
use crate::engine::Engine;
use crate::error::Result;
use crate::sched::wait::frame::Frame;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::time::{Duration, Instant};

/// A tuning that takes longer than this shows a bar, if the standard error is a terminal.
const LONG: Duration = Duration::from_millis(500);

pub struct Pace<'a> {
    /// The program's own.
    engine: &'a Engine,
    /// Set in the background.
    turns: Option<&'a Turns>,
    start: Instant,
    /// For turns, which costs none of the budget.
    waited: Duration,
    bar: ProgressBar,
}

impl<'a> Pace<'a> {
    pub fn asked(engine: &'a Engine, title: String) -> Self {
        let style = ProgressStyle::with_template("{prefix} [{bar:24}] {pos}/{len} {wide_msg}");
        let style = style.expect("the template is well formed").progress_chars("=> ");
        let bar = ProgressBar::hidden().with_style(style).with_prefix(title);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        let pace = Pace { engine, turns: None, start: Instant::now(), waited: Duration::ZERO, bar };
        // Running tasks would spoil the times. But they may be waiting for this thread.
        while !Frame::is_inside_any() && idle_mark(engine).is_none() && pace.has_left(0.9) {
            std::thread::sleep(Duration::from_millis(1));
        }
        pace
    }

    pub fn unasked(engine: &'a Engine) -> Self {
        let (turns, bar) = (Some(&engine.tuner.background.turns), ProgressBar::hidden());
        Pace { engine, turns, start: Instant::now(), waited: Duration::ZERO, bar }
    }

    pub fn is_asked(&self) -> bool {
        self.turns.is_none()
    }

    pub fn is_interrupted(&self) -> bool {
        self.turns.is_some_and(Turns::is_interrupted)
    }

    /// Whether more than that share of the budget is left.
    pub fn has_left(&self, share: f64) -> bool {
        let spent = (self.start.elapsed() - self.waited).as_secs_f64();
        spent < (1.0 - share) * self.engine.tuner.budget.as_secs_f64() && !self.is_interrupted()
    }

    /// Starts a stage of so many steps.
    pub fn begin(&self, stage: &'static str, steps: usize) {
        self.bar.set_position(0);
        self.bar.set_length(steps as u64);
        self.bar.set_message(stage);
    }

    pub fn step(&self) {
        if self.is_asked() && self.bar.is_hidden() && self.start.elapsed() > LONG {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(1);
    }

    /// Runs `work`, which should take about `needed`. In the background, it runs it until the
    /// program has once left it undisturbed, and gives none if the time runs out first.
    pub fn alone<R>(
        &mut self,
        mut needed: Duration,
        mut work: impl FnMut() -> Result<R>,
    ) -> Result<Option<R>> {
        let Some(turns) = self.turns else { return work().map(Some) };
        while self.has_left(0.0) {
            let before = Instant::now();
            let Some(mark) = turns.take(self.engine, needed) else { break };
            let start = Instant::now();
            self.waited += start - before;
            let result = work()?;
            if idle_mark(self.engine) == Some(mark) {
                return Ok(Some(result));
            }
            // One slow run, as with a cold library, must not rule out every later turn.
            needed = start.elapsed().min(needed * 3 / 2);
        }
        Ok(None)
    }
}
