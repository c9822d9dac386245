//! Copies of a member's files, which a case puts back later.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::history::{Restore, Who};
use super::stage::{Stage, broken};
use crate::harness::Judged;

/// A copy that was taken while the member was not running.
pub(super) struct Backup {
    who: Who,
    path: PathBuf,
    /// The end of the log at that time.
    position: u64,
}

impl Stage<'_> {
    pub(super) fn back_up(&mut self, who: Who) -> Judged<Backup> {
        let step = self.step(format!("every member crashes, and {who}'s files are copied"));
        self.kill()?;
        let path = self.directory_of(&format!("copy-{step}"));
        copy(&self.directory_of(who), &path).map_err(broken)?;
        let position = self.end_of_log()?;
        self.reopen_all()?;
        Ok(Backup { who, path, position })
    }

    /// No core rule covers a member that has lost state, so whatever goes wrong from here on breaks
    /// the hardened `requirement`.
    pub(super) fn restore(&mut self, backup: Backup, requirement: &'static str) -> Judged {
        let Backup { who, path, position } = backup;
        self.step(format!("every member crashes, and {who}'s files are replaced by the copy"));
        self.beyond_core = Some(requirement);
        self.kill()?;
        let directory = self.directory_of(who);
        fs::remove_dir_all(&directory).map_err(broken)?;
        fs::rename(path, directory).map_err(broken)?;
        let restore = Restore { copied_at: position, restored_at: self.end_of_log()? };
        self.members.entry(who).and_modify(|member| member.restore = Some(restore));
        self.reopen_all()
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
