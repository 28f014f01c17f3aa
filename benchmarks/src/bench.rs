//! Takes samples, each in a new process.

use std::time::Instant;

use harness::{Job, Measurement, Result, Servers, Workload};
use tempfile::TempDir;

use crate::contender::{Contender, target};

#[derive(Clone)]
pub struct Bench {
    /// The URL of the model.
    pub model: String,
    pub servers: Option<Servers>,
    /// The URL of the server that the contenders use in place of SQLite.
    pub postgres: Option<String>,
    /// The most rounds of any measurement.
    pub rounds: usize,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub ms_a_turn: f64,
    pub cpu_ms_a_turn: f64,
    pub peak_mb: f64,
    /// The size of the database afterwards.
    pub file_kb: f64,
    /// From the start of the process to its exit.
    pub process_ms: f64,
}

/// Not in the system's temporary directory, which may be in memory.
pub fn scratch() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(target())?)
}

impl Bench {
    pub fn job(&self, workload: Workload, directory: &TempDir) -> Job {
        let (url, servers) = (self.model.clone(), self.servers.clone());
        let (database, postgres) = (directory.path().join("db"), self.postgres.clone());
        Job { url, database, postgres, workload, servers }
    }

    /// The medians of up to `rounds` rounds on new databases, in which the contenders take turns.
    pub fn compare<const N: usize>(
        &self,
        contenders: [Contender; N],
        workload: Workload,
        rounds: usize,
    ) -> Result<[Sample; N]> {
        let mut samples = [(); N].map(|()| Vec::new());
        for _ in 0..rounds.min(self.rounds) {
            for (contender, samples) in contenders.into_iter().zip(&mut samples) {
                samples.push(self.sample(contender, workload, &scratch()?)?);
            }
        }
        Ok(samples.map(|samples| Sample::median(&samples)))
    }

    /// What a database has grown by, beyond its tables and the warm-up.
    pub fn stored_kb(&self, contender: Contender, sample: Sample) -> Result<f64> {
        Ok(sample.file_kb - self.sample(contender, Workload::new(0, 0), &scratch()?)?.file_kb)
    }

    pub fn sample(
        &self,
        who: Contender,
        workload: Workload,
        directory: &TempDir,
    ) -> Result<Sample> {
        let (job, Workload { turns, runs, .. }) = (self.job(workload, directory), workload);
        let start = Instant::now();
        let output = who.command(&job)?.output()?;
        let process_ms = 1000.0 * start.elapsed().as_secs_f64();
        if !output.status.success() {
            return Err(format!("{} failed at {turns}×{runs}", who.name).into());
        }
        let Measurement { seconds, cpu_seconds, peak_mb } = serde_json::from_slice(&output.stdout)?;
        let sql = "SELECT page_count * page_size / 1000.0 FROM pragma_page_count, pragma_page_size";
        let file_kb =
            rusqlite::Connection::open(job.database)?.query_row(sql, [], |it| it.get(0))?;
        let [ms_a_turn, cpu_ms_a_turn] =
            [seconds, cpu_seconds].map(|all| 1000.0 * all / (turns * runs) as f64);
        Ok(Sample { ms_a_turn, cpu_ms_a_turn, peak_mb, file_kb, process_ms })
    }
}

impl Sample {
    pub fn median(samples: &[Self]) -> Self {
        let of = |field: fn(&Self) -> f64| median(samples.iter().map(field).collect());
        Self {
            ms_a_turn: of(|it| it.ms_a_turn),
            cpu_ms_a_turn: of(|it| it.cpu_ms_a_turn),
            peak_mb: of(|it| it.peak_mb),
            file_kb: of(|it| it.file_kb),
            process_ms: of(|it| it.process_ms),
        }
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
