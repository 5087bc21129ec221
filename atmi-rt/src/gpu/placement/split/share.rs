//! Whether a launch is worth splitting, and who gets how much.

use super::knife::Knife;
use super::{Cut, SHORTEST};
use crate::gpu::executor::desk::Desk;
use crate::gpu::executor::judge::Earlier;
use crate::gpu::placement::choose::may_use_cpu;
use crate::gpu::placement::model::{Advice, Bidder, Key, Shares, Side};
use crate::gpu::placement::observe::{Sketch, bytes_of};
use crate::gpu::placement::offer::{Offer, Refused};
use crate::place::Place;
use crate::task::kernel::call::Mode;
use crate::task::run::Job;

/// To learn its time, the CPU gets what a GPU does in `SHORTEST`, within these shares.
const PROBE: (f64, f64) = (1.0 / 128.0, 1.0 / 16.0);

impl<'a> Knife<'a> {
    pub fn of(job: &'a Job<'_>) -> Option<Self> {
        let Cut::Allowed(each) = job.extras.as_ref()?.cut.as_deref()? else { return None };
        Knife::new(*job.grid(), job.record.vtable().traits.division?, job.record.operands(), each)
    }
}

impl Desk<'_> {
    #[inline]
    pub(in crate::gpu::placement) fn consider_split(
        &mut self,
        job: &Job<'_>,
        Sketch { class, key, .. }: Sketch,
        advice: &Advice,
        earlier: &Earlier,
        refused: &Refused,
    ) -> Option<Shares> {
        let time = advice.time(advice.side);
        let is_long = time >= SHORTEST && advice.is_fair;
        if job.record.vtable().traits.division.is_some() && advice.is_fair {
            self.engine.notices.set_short(class, time < SHORTEST / 4);
        }
        let knife =
            Knife::of(is_long.then_some(job)?).filter(|_| self.engine.tolerance.is_none())?;
        let shares = self.shares_for(job, &knife, key, advice, (earlier.is_done(), refused))?;
        (knife.slabs(&shares).len() > 1).then_some(shares)
    }

    fn shares_for(
        &mut self,
        job: &Job<'_>,
        knife: &Knife<'_>,
        key: Key,
        advice: &Advice,
        (is_ready, refused): (bool, &Refused),
    ) -> Option<Shares> {
        let mut offers = self.gpu_offers(job, key, refused, advice.longest(Side::Gpu));
        offers.retain(|offer| !offer.is_unlikely);
        if !is_ready {
            // Its predecessors are taken to be all that there is.
            offers.iter_mut().for_each(|offer| offer.backlog = 0);
        }
        let present = self.model.shares(key).0.first().map(|&(place, _)| place);
        let best = offers.iter().min_by_key(|it| (Some(it.place) != present, it.end()))?.place;
        offers.retain(|offer| knife.division.is_blind || offer.place == best);
        offers.extend(may_use_cpu(job).then(|| self.offer(job, key, Place::Cpu, 0)));
        // Where the launch would go whole, and so where its data is wanted afterwards.
        let anchor = if advice.side == Side::Cpu { Place::Cpu } else { best };
        let is_measured = |it: &Offer| self.model.samples(it.key, it.place).measured().is_some();
        let whole = offers.iter().find(|it| it.place == anchor).filter(|it| is_measured(it))?;

        // In a loop of this kernel alone, each slice stays where it is.
        let repeats = job.extras.as_ref().is_some_and(|extras| extras.look.repeats);
        let (mut sliced, mut shared) = (0, 0);
        for (buffer, operand) in job.record.operands().iter().enumerate() {
            match (knife.cuts(buffer), operand.mode()) {
                (true, Mode::Update) => sliced += 2 * bytes_of(operand),
                (true, _) => sliced += bytes_of(operand),
                _ if repeats && !operand.storage().usage.is_dirty() => {}
                _ => shared += bytes_of(operand),
            }
        }
        let [sliced, shared] =
            [sliced, shared].map(|bytes| self.engine.gpus[0].idle_copy_time(bytes));

        let unknown_cpu = offers.iter().find(|it| it.place == Place::Cpu && !is_measured(it));
        if unknown_cpu.is_some() && self.model.samples(key, Place::Cpu).pending == 0 {
            let share = (SHORTEST as f64 / whole.run as f64).clamp(PROBE.0, PROBE.1);
            if shared + ((sliced as f64 * share) as u64) < whole.run / 2 {
                return Some(Shares([(best, 1.0 - share), (Place::Cpu, share)].into()));
            }
        }
        let bidder = |offer: &Offer| {
            let is_away = u64::from(offer.place != anchor);
            let time = offer.run + if repeats { 0 } else { is_away * sliced };
            Bidder { place: offer.place, delay: offer.backlog + is_away * shared, time }
        };
        let known = offers.iter().filter(|it| it.place != Place::Cpu || is_measured(it));
        let bidders: Vec<_> = known.map(bidder).collect();
        let shares = self.model.shares(key);
        shares.update(&bidders).then(|| shares.clone())
    }
}
