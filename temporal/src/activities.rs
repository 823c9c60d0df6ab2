//! All that a worker does outside a workflow.

// The macro makes public types of these.
#![allow(unreachable_pub)]

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use temporalio_common::data_converters::RawValue;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::Semaphore;
use wf_engine::remote::{Bench, Bequest, Cluster as _, ClusterError, Errand, Landing, Site};
use wf_engine::{Failure, FailureKind};

use crate::client::Temporal;
use crate::wire::{pack, unpack};
use crate::worker::Machine;

/// How long the secrets of a run are held ready after its last effect here.
const BENCH_LASTS: Duration = Duration::from_secs(60);
pub(crate) const BEAT_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Activities(Arc<Shared>);

struct Shared {
    machine: Arc<dyn Machine>,
    cluster: Temporal,
    home: String,
    /// For both of the worker's queues together.
    slots: Semaphore,
    benches: Mutex<Benches>,
}

struct Benches {
    by_run: HashMap<String, (Site, Arc<Bench>, Instant)>,
    swept: Instant,
}

impl Activities {
    pub(crate) fn new(machine: Arc<dyn Machine>, cluster: Temporal, home: String, concurrency: usize) -> Activities {
        let benches = Benches { by_run: HashMap::new(), swept: Instant::now() }.into();
        Activities(Arc::new(Shared { machine, cluster, home, slots: Semaphore::new(concurrency), benches }))
    }

    fn benches(&self) -> MutexGuard<'_, Benches> {
        self.0.benches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// With the settings as they are now, unless the run keeps something on the one that it has.
    fn bench(&self, site: &Site) -> Result<Arc<Bench>, String> {
        let equipment = self.0.machine.equip(&site.folder, &site.file)?;
        let mut benches = self.benches();
        if benches.swept.elapsed() > BENCH_LASTS {
            let is_used = |bench: &Arc<Bench>| Arc::strong_count(bench) > 1 || bench.keeps_anything();
            benches.by_run.retain(|_, (_, bench, used)| used.elapsed() < BENCH_LASTS || is_used(bench));
            benches.swept = Instant::now();
        }
        let is_current = |bench: &Bench| Arc::ptr_eq(&bench.registry, &equipment.registry) || bench.keeps_anything();
        let bench = match benches.by_run.get(&site.run) {
            Some((known, bench, _)) if known == site && is_current(bench) => bench.clone(),
            _ => Bench::new(site, equipment.folder, equipment.registry, &*equipment.environment).into(),
        };
        benches.by_run.insert(site.run.clone(), (site.clone(), bench.clone(), Instant::now()));
        Ok(bench)
    }
}

fn refusal(why: String) -> ActivityError {
    ApplicationFailure::non_retryable(why).into()
}

#[activities]
impl Activities {
    /// An effect that fails is a result like any other, so the server retries only what a worker has not finished.
    #[activity(name = "wf.effect")]
    pub async fn perform(
        self: Arc<Self>,
        context: ActivityContext,
        errand: RawValue,
    ) -> Result<RawValue, ActivityError> {
        let performed = async {
            let _slot = self.0.slots.acquire().await;
            let errand: Errand = unpack(&errand)?;
            Ok::<_, String>(self.bench(&errand.site)?.perform(errand).await)
        };
        let beating = async {
            loop {
                tokio::time::sleep(BEAT_EVERY).await;
                let _ = context.record_heartbeat(()).await;
            }
        };
        tokio::select! {
            landing = performed => {
                Ok(pack(&landing.unwrap_or_else(|why| Landing::from(Failure::new(FailureKind::Settings, why)))))
            }
            () = context.cancelled() => Err(ActivityError::cancelled()),
            () = beating => Err(ActivityError::cancelled()),
        }
    }

    /// The queue of this worker alone.
    #[activity(name = "wf.settle")]
    pub async fn settle(self: Arc<Self>, _context: ActivityContext) -> Result<String, ActivityError> {
        Ok(self.0.home.clone())
    }

    /// Which of a run's variables and secrets are set here.
    #[activity(name = "wf.survey")]
    pub async fn survey(self: Arc<Self>, _context: ActivityContext, site: RawValue) -> Result<RawValue, ActivityError> {
        unpack(&site).and_then(|site| self.bench(&site)).map(|bench| pack(&bench.found)).map_err(refusal)
    }

    #[activity(name = "wf.bequeath")]
    pub async fn bequeath(self: Arc<Self>, _context: ActivityContext, all: RawValue) -> Result<(), ActivityError> {
        for bequest in unpack::<Vec<Bequest>>(&all).map_err(refusal)? {
            match self.0.cluster.bequeath(&bequest).await {
                Err(ClusterError::Other(why)) => return Err(refusal(why)),
                kept => kept?,
            }
        }
        Ok(())
    }

    #[activity(name = "wf.release")]
    pub async fn release(self: Arc<Self>, _context: ActivityContext, visit: RawValue) -> Result<(), ActivityError> {
        let (run, request): (String, String) = unpack(&visit).map_err(refusal)?;
        let bench = self.benches().by_run.get(&run).map(|(_, bench, _)| bench.clone());
        bench.iter().for_each(|bench| bench.release(&request));
        Ok(())
    }
}
