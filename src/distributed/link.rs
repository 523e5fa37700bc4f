//! How ranks keep in step, and how they part when one fails.
//!
//! Whatever a rank is about to do with the others, it first attends a meeting: each gives one short
//! packet to all, which says what it has come for. All meetings look alike to MPI, so a rank that has
//! failed can attend whichever comes next, and nobody waits for it in vain. If the packets differ, all
//! see that, and meet no more until the call ends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::halo::Halo;
use super::report::Report;
use crate::error::{Error, ErrorKind};
use crate::ffi::{Communicator, Unreachable};
use crate::names::Number;
use crate::team::{Combine, Parts, Ranks, Share, fingerprint};

/// The numbers that follow the purpose in a packet.
const LOAD: usize = 3;
type Packet = [f64; 1 + LOAD];

/// The purposes that are not lines of the source.
const FAILED: f64 = -1.0;
const FINISHED: f64 = -2.0;
const GAVE_UP: f64 = -3.0;

pub(super) struct Link {
    pub communicator: Communicator,
    pub share: OnceLock<Share>,
    alone: AtomicBool,
    state: Mutex<LinkState>,
}

struct LinkState {
    phase: Phase,
    /// Those of the last meeting, by rank.
    packets: Vec<Packet>,
    halo: Halo,
    last_retry: Option<usize>,
    /// Why this rank has given up, where its caller will not say.
    cause: Option<(ErrorKind, String)>,
    traffic: Traffic,
}

/// How often a rank has waited for others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The times that all ranks have shared 32 bytes each, for a sum or a decision.
    pub reductions: u64,
    /// The times that neighbours have exchanged ghosts.
    pub exchanges: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    BetweenCalls,
    InStep,
    /// This is the first rank that has failed.
    Failed(usize),
    /// This is the first rank that has come for something else than rank 0.
    OutOfStep(usize),
    /// The ranks were about to evaluate the residual at different times.
    Apart([f64; 2]),
    Unreachable,
}

impl Link {
    pub fn new(communicator: Communicator) -> Self {
        let state = LinkState {
            phase: Phase::BetweenCalls,
            packets: vec![Packet::default(); communicator.size],
            halo: Halo::default(),
            last_retry: None,
            cause: None,
            traffic: Traffic::default(),
        };
        Self {
            communicator,
            share: OnceLock::new(),
            alone: AtomicBool::new(false),
            state: Mutex::new(state),
        }
    }

    fn state(&self) -> MutexGuard<'_, LinkState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_halo(&self, halo: Halo) {
        self.state().halo = halo;
    }

    pub fn traffic(&self) -> Traffic {
        self.state().traffic
    }

    /// Gives the state if all ranks have come for this purpose.
    fn meet(&self, purpose: f64, load: &[f64]) -> Option<MutexGuard<'_, LinkState>> {
        let mut state = self.state();
        if state.phase != Phase::InStep {
            return None;
        }
        let mut packet = [purpose; 1 + LOAD];
        packet[1..][..load.len()].copy_from_slice(load);
        state.traffic.reductions += 1;
        let sent = (self.communicator).all_gather(&packet, state.packets.as_flattened_mut());
        let first = |test: &dyn Fn(f64) -> bool| state.packets.iter().position(|p| test(p[0]));
        let odd = first(&|purpose| purpose != state.packets[0][0]);
        state.phase = match (sent, odd) {
            (Err(Unreachable), _) => Phase::Unreachable,
            (Ok(()), None) if purpose != GAVE_UP => return Some(state),
            _ => first(&|purpose| purpose == FAILED || purpose == GAVE_UP)
                .map_or(Phase::OutOfStep(odd.unwrap_or(0)), Phase::Failed),
        };
        None
    }

    /// Gives all ranks the failure of this one.
    fn blame(&self, culprit: usize, own: Error) -> Error {
        let mut report = Report::of(&own);
        match self.communicator.broadcast(culprit, &mut report.0) {
            Ok(()) if culprit == self.communicator.rank => own
                .during(&format!("on rank {culprit}"))
                .on_rank(Some(culprit)),
            Ok(()) => report.replace(own, culprit),
            Err(Unreachable) => own,
        }
    }
}

impl Ranks for Link {
    fn share(&self) -> Share {
        self.share.get().copied().unwrap_or_default()
    }

    fn combine(&self, line: u32, values: &mut [f64], how: Combine) {
        for values in values.chunks_mut(LOAD) {
            let state = self.meet(line.into(), values);
            for (k, value) in values.iter_mut().enumerate() {
                let packets = state.iter().flat_map(|state| &state.packets);
                *value = packets.map(|p| p[1 + k]).reduce(how).unwrap_or(f64::NAN);
            }
        }
    }

    fn fetch_ghosts(&self, line: u32, t: f64, vectors: &mut [Parts<'_>]) {
        let Some(mut state) = self.meet(line.into(), &[t]) else {
            return;
        };
        let first = state.packets[0][1];
        if let Some(other) = (state.packets.iter()).find(|p| p[1].to_bits() != first.to_bits()) {
            state.phase = Phase::Apart([first, other[1]]);
            return;
        }
        state.traffic.exchanges += 1;
        if state.halo.exchange(&self.communicator, vectors).is_err() {
            state.phase = Phase::Unreachable;
        }
    }

    fn mark_earlier_ghosts(&self, flags: &mut [bool]) {
        let Share { rank, owned, .. } = self.share();
        (self.state().halo.places_from_before(rank)).for_each(|place| flags[place - owned] = true);
    }

    fn raise_to_ghosts(&self, line: u32, vector: &mut [f64]) {
        let Some(mut state) = self.meet(line.into(), &[]) else {
            return;
        };
        state.traffic.exchanges += 1;
        if state.halo.raise(&self.communicator, vector).is_err() {
            state.phase = Phase::Unreachable;
        }
    }

    fn retrying_rank(&self, line: u32, retries: bool) -> Option<usize> {
        let mut state = self.meet(line.into(), &[retries.into()])?;
        let rank = state.packets.iter().position(|packet| packet[1] != 0.0);
        state.last_retry = rank.or(state.last_retry);
        rank
    }

    fn set_alone(&self, alone: bool) {
        self.alone.store(alone, Ordering::Relaxed);
    }

    fn is_alone(&self) -> bool {
        self.alone.load(Ordering::Relaxed)
    }

    fn give_up(&self, cause: Option<&Error>) {
        if let Some(cause) = cause {
            self.state()
                .cause
                .get_or_insert((cause.kind(), cause.to_string()));
        }
        self.meet(GAVE_UP, &[]);
    }

    fn check(&self) -> Result<(), Error> {
        let state = self.state();
        if let Some((kind, message)) = &state.cause {
            return Err(Error::new(*kind, message));
        }
        let message = match state.phase {
            Phase::InStep => return Ok(()),
            Phase::BetweenCalls => {
                let message = "this call does not work with `Ida::distributed`; use `solve`, \
                               `solve_each` or stepping";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            Phase::Failed(rank) => format!("rank {rank} could not go on"),
            Phase::OutOfStep(rank) => format!(
                "rank {rank} is out of step with rank 0; make the same calls on all ranks, in the \
                 same order and with the same times"
            ),
            Phase::Apart([first, other]) => format!(
                "one rank steps to t = {} and another to t = {}; give all ranks the same times, \
                 stop times and tolerances",
                Number(first),
                Number(other)
            ),
            Phase::Unreachable => return Err(Unreachable.into()),
        };
        Err(Error::new(ErrorKind::Communication, message))
    }

    fn open(&self) {
        let mut state = self.state();
        (state.phase, state.last_retry, state.cause) = (Phase::InStep, None, None);
    }

    fn close(&self, failure: Option<Error>) -> Option<Error> {
        self.set_alone(false);
        let (purpose, load) = match &failure {
            Some(error) => {
                let (text, findings) = (error.to_string(), error.findings().len());
                (
                    FAILED,
                    [fingerprint(&text), findings as f64, text.len() as f64],
                )
            }
            None => (FINISHED, [0.0; LOAD]),
        };
        // If all have failed in different words, the rank that has most to tell knows why.
        let met = self.meet(purpose, &load).map(|state| {
            let differ = state.packets.iter().any(|packet| packet[1] != load[0]);
            let insight = |&rank: &usize| {
                let [_, _, findings, words] = state.packets[rank];
                (
                    findings as u64,
                    state.last_retry == Some(rank),
                    words as u64,
                )
            };
            (0..state.packets.len())
                .rev()
                .max_by_key(insight)
                .filter(|_| differ)
        });
        let breach = self.check().err();
        let phase = std::mem::replace(&mut self.state().phase, Phase::BetweenCalls);
        match (met, phase) {
            (Some(None), _) => failure,
            (Some(Some(culprit)), _) | (None, Phase::Failed(culprit)) => {
                failure.or(breach).map(|own| self.blame(culprit, own))
            }
            (None, _) => breach.map(|breach| match failure {
                Some(own) => own.restated((breach.kind(), None), None, breach.to_string()),
                None => breach,
            }),
        }
    }
}
