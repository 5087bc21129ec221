//! The place of a task that may go anywhere.

use super::launcher::Booking;
use super::model::{Advice, Key, Shares, Side};
use super::notices::Standing;
use super::observe::Sketch;
use super::offer::{Offer, Refused};
use crate::gpu::executor::desk::Desk;
use crate::gpu::executor::judge::Earlier;
use crate::place::Place;
use crate::sched::Id;
use crate::task::run::Job;
use crate::trace::Reason;
use std::time::Duration;

/// If no task has been placed for this long, the one that is held back goes where it can, since the
/// others may be waiting for it. The time doubles whenever that happens.
const LONGEST_HOLD: Duration = Duration::from_millis(20);

pub enum Choice {
    At(Place, Key, Reason),
    /// When that task is done.
    After(Id),
    Later,
    Split(Shares),
    /// Every place has refused it.
    Nowhere,
}

pub fn may_use_cpu(job: &Job<'_>) -> bool {
    job.kernel().has_cpu && job.extras.as_ref().is_none_or(|extras| extras.implementation.is_none())
}

impl<'a> Desk<'a> {
    #[inline]
    pub fn choose(
        &mut self,
        job: &mut Job<'a>,
        sketch: Sketch,
        earlier: &Earlier,
        refused: &Refused,
    ) -> Choice {
        let choice = self.decide(job, sketch, earlier, refused);
        self.withdraw_notices();
        choice
    }

    #[inline]
    fn withdraw_notices(&mut self) {
        while let Some(class) = self.model.withdrawn.pop() {
            self.engine.notices.withdraw(class).inspect(|&time| self.model.note_audit(class, time));
        }
    }

    #[inline]
    fn decide(
        &mut self,
        job: &mut Job<'a>,
        sketch: Sketch,
        earlier: &Earlier,
        refused: &Refused,
    ) -> Choice {
        let (engine, key, has_cpu) = (self.engine, sketch.key, may_use_cpu(job));
        let first = (0..engine.gpus.len())
            .find_map(|gpu| Some((gpu, self.way_for(job, key, gpu, refused)?)));
        let has_choice = has_cpu || engine.gpus.len() > 1 || self.chooses_way(job, key);
        let (gpu, on_gpu) = match (first, earlier.unfinished) {
            (None, _) if has_cpu => return Choice::At(Place::Cpu, key, Reason::Refused),
            (None, _) => return Choice::Nowhere,
            (Some(first), _) if has_choice && !engine.repeatable => first,
            (_, Some(unfinished)) => return Choice::After(unfinished),
            (Some((gpu, key)), None) => {
                self.note_tied(job);
                let reason = if has_choice { Reason::Repeatable } else { Reason::Fixed };
                return Choice::At(Place::Gpu(gpu), key, reason);
            }
        };

        self.link(job, key);
        if earlier.unfinished.is_none() && self.may_coast(key) {
            if !std::mem::replace(&mut job.extras().look.weighed, true) {
                self.model.coast(1, job.task.id);
            }
            return Choice::At(Place::Gpu(gpu), on_gpu, Reason::Loop);
        }
        let copy = engine.gpus[gpu].idle_copy_time(sketch.bytes);
        let mut advice = self.model.advise(key, copy, has_cpu);
        if advice.home == Side::Cpu && self.keep_settled(job, sketch, &advice, earlier) {
            job.extras().booking = Booking::audit(engine, sketch.class);
            return Choice::At(Place::Cpu, key, Reason::Settled);
        }
        let must_wait = |desk: &Self, advice: &Advice| {
            earlier.unfinished.filter(|_| advice.side == Side::Gpu || !desk.cpu_may_run_ahead(key))
        };
        if !advice.is_fair {
            self.model.excuse(key, &advice);
        } else if !job.extras().look.weighed
            && must_wait(self, &advice).is_none()
            && self.weigh(job, key, &advice)
        {
            advice = self.model.advise(key, copy, has_cpu);
        }
        if let Some(unfinished) = must_wait(self, &advice) {
            return Choice::After(unfinished);
        }

        let split = self.consider_split(job, sketch, &advice, earlier, refused);
        let may_spill = has_cpu && advice.may_spill() && earlier.is_done();
        let choice = match (split, advice.side, earlier.queued.first()) {
            (Some(_), _, Some(&(queued, ..))) => Choice::After(queued),
            (Some(shares), ..) => Choice::Split(shares),
            (None, Side::Cpu, _) if !may_spill => self.unless_learning(Place::Cpu, key, &advice),
            (None, Side::Gpu, _) if !may_spill && engine.gpus.len() == 1 => {
                self.unless_learning(Place::Gpu(gpu), on_gpu, &advice)
            }
            (None, Side::Gpu, Some(_)) => self.follow(job, key, &advice, earlier, refused),
            _ => self.compare(job, key, &advice, refused, may_spill),
        };
        let stays = matches!(choice, Choice::At(Place::Cpu, ..))
            || matches!(choice, Choice::Later) && !may_spill;
        if advice.home == Side::Cpu && !stays {
            self.model.with_loop(key, |it| it.note_mixed());
        }
        choice
    }

    /// Whether a free task goes to the only GPU with no more ado.
    #[inline]
    pub fn may_coast(&mut self, key: Key) -> bool {
        self.model.may_coast(key) && !self.engine.notices.is_owed_by(key.entry)
    }

    /// Whether its loop has settled on the CPU and it belongs there. Launchers are then told so.
    fn keep_settled(
        &mut self,
        job: &Job<'_>,
        sketch: Sketch,
        advice: &Advice,
        earlier: &Earlier,
    ) -> bool {
        let (Sketch { class, key, .. }, notices) = (sketch, &self.engine.notices);
        let Some(credit) = self.model.with_loop(key, |it| it.credit) else { return false };
        let times @ [on_cpu, on_gpu] = [Side::Cpu, Side::Gpu].map(|side| advice.time(side));
        // A kernel that the loop has not run of late may change the balance.
        let is_usual = self.model.samples(key, Place::Cpu).count() >= 2
            && on_cpu <= on_gpu.max(4 * advice.longest(Side::Cpu));
        let belongs = advice.side == Side::Cpu && earlier.queued.is_empty();
        match notices.standing(class, job.record.operands().iter().map(|it| it.storage())) {
            Standing::Spent => self.model.with_loop(key, |it| it.review()),
            Standing::Settled if belongs => {}
            Standing::Outdated if belongs => notices.renew(class),
            Standing::None if belongs && is_usual => {
                notices.post(class, times, credit);
                self.model.with_loop(key, |it| _ = it.notices.insert(class));
            }
            _ => self.model.with_loop(key, |it| it.note_mixed()),
        }
        self.model.with_loop(key, |it| it.credit.is_some())
    }

    #[inline]
    fn unless_learning(&mut self, place: Place, key: Key, advice: &Advice) -> Choice {
        self.unless_held(self.is_learning(key, place), place, key, advice)
    }

    #[inline]
    fn unless_held(&mut self, is_full: bool, place: Place, key: Key, advice: &Advice) -> Choice {
        let placer = &mut self.placer;
        if is_full {
            let expected = Duration::from_nanos(advice.longest(advice.side));
            let longest = LONGEST_HOLD.max(4 * expected) * (1 << placer.overrules);
            let held = placer.now - *placer.held.get_or_insert(placer.now);
            // What fills the place may be waiting for this task, as for a step of a replay.
            let pool = &self.engine.pool;
            let is_in_vain = held >= LONGEST_HOLD && !placer.was_busy && pool.is_quiet()
                || place == Place::Cpu
                    && placer.on_cpu.are_stuck(placer.now, LONGEST_HOLD, pool.width());
            if !is_in_vain {
                if held < longest {
                    return Choice::Later;
                }
                (placer.overrules, placer.held) = ((placer.overrules + 1).min(16), None);
            }
        } else {
            (placer.overrules, placer.held) = (0, None);
        }
        let side = Side::of(place);
        let reason = match self.model.samples(key, place).measured() {
            _ if side == Side::Cpu && !advice.has_gpu => Reason::Refused,
            None => Reason::Learning,
            Some(_) if side == advice.home => Reason::Loop,
            Some(_) => Reason::Sooner,
        };
        Choice::At(place, key, reason)
    }

    /// With several GPUs, a task is queued behind its predecessors if that keeps no other waiting.
    /// Otherwise all GPUs have their chance once it is ready.
    fn follow(
        &mut self,
        job: &Job<'_>,
        key: Key,
        advice: &Advice,
        earlier: &Earlier,
        refused: &Refused,
    ) -> Choice {
        let &(last, gpu, _) = earlier.queued.iter().max_by_key(|it| it.0).expect("there is one");
        let is_chain = self.placer.last_queued[gpu] == last && self.undecided.is_empty();
        let has_room = is_chain || self.gpu_has_room(gpu, 0, 0);
        match self.way_for(job, key, gpu, refused) {
            Some(key) if has_room && !self.is_learning(key, Place::Gpu(gpu)) => {
                self.unless_held(false, Place::Gpu(gpu), key, advice)
            }
            _ => Choice::After(last),
        }
    }

    /// The place that should end a ready task first.
    fn compare(
        &mut self,
        job: &Job<'_>,
        key: Key,
        advice: &Advice,
        refused: &Refused,
        may_spill: bool,
    ) -> Choice {
        let mut offers = self.gpu_offers(job, key, refused, advice.longest(Side::Gpu));
        offers
            .extend(may_spill.then(|| self.offer(job, key, Place::Cpu, advice.longest(Side::Cpu))));
        // A place that is full also has all the tasks that are held back ahead of it. An urgent task
        // goes before those, and leaves the slower places to them.
        let is_urgent = job.extras.as_ref().is_some_and(|extras| extras.priority > 0);
        let held = if is_urgent { 0 } else { self.undecided.len() as u64 };
        let has_room = offers.iter().any(|it| Side::of(it.place) == advice.side && !it.is_full);
        let end = |offer: &&Offer| {
            let side = Side::of(offer.place);
            let trip = if side == advice.side { 0 } else { advice.trip };
            let queue = if offer.is_full { held * advice.busy(side) } else { 0 };
            // The other side only takes what would wait, and must not be flooded on a hope.
            let is_barred = side != advice.side && (offer.is_full || has_room);
            (offer.is_unlikely || is_barred, offer.end() + trip + queue)
        };
        let best = offers.iter().min_by_key(end).expect("a GPU has not refused it");
        let choice = self.unless_held(best.is_full, best.place, best.key, advice);
        match choice {
            Choice::At(place, key, Reason::Loop) if offers.len() > 1 => {
                let has_rival = place != Place::Cpu && self.stations.len() > 1;
                Choice::At(place, key, if has_rival { Reason::Sooner } else { Reason::Loop })
            }
            choice => choice,
        }
    }
}
