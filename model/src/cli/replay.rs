//! `replay`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::arguments::{Output, Settings};
use super::{Error, Exit, Stdout, Workbench, naming};
use crate::{Query, SavedTrace};

const MAX_MIB: u64 = 64;

/// The arguments of `replay`.
#[derive(clap::Args)]
pub struct ReplayArgs {
    /// An .itf.json file that --trace-out wrote
    pub file: PathBuf,
    /// Run it on this design in place of its own, and of those that its members had
    #[arg(long, value_name = "NAME")]
    design: Option<String>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    output: Output,
}

impl ReplayArgs {
    /// Whether `--json` was given.
    pub fn wants_json(&self) -> bool {
        self.output.printing.json
    }

    /// Reads the file.
    pub fn read(&self) -> Result<SavedTrace, Error> {
        Ok(read(&self.file).map_err(naming(&self.file))?)
    }

    /// The design, switches and bounds to run it on.
    pub fn query(&self, saved: &SavedTrace, workbench: &Workbench) -> Query {
        let query = self.design.as_ref().map_or_else(|| saved.query(), |it| saved.query_on(it));
        self.settings.apply(query, workbench)
    }

    /// Runs it, and prints what it does.
    pub fn run(
        &self,
        saved: &SavedTrace,
        workbench: &Workbench,
        out: &mut Stdout,
    ) -> Result<Exit, Error> {
        let query = self.query(saved, workbench);
        let replay = workbench.model(saved.model()).and_then(|model| model.replay(saved, &query));
        let mut replay = replay.map_err(io::Error::other).map_err(naming(&self.file))?;
        for violation in &mut replay.violations {
            (workbench.explain)(violation);
        }
        self.output.printing.print(&replay, out)?;
        // A run that was saved as a witness is drawn as one again.
        let violation = replay.violations.first().filter(|_| replay.witnesses.is_empty());
        self.output.save(violation, replay.witnesses.first())?;
        Ok(replay.violations.is_empty().into())
    }
}

fn read(path: &Path) -> io::Result<SavedTrace> {
    let mut bytes = Vec::new();
    if File::open(path)?.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)? as u64 > MAX_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than {MAX_MIB} MiB")));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8"))?;
    SavedTrace::parse(&text).map_err(io::Error::other)
}
