//! What `replay` prints.

use std::fmt::{self, Display, Formatter};

use super::heading;
use crate::report::Replay;

impl Display for Replay {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        heading(f, self.model, &self.design_label, &self.members)?;
        if !self.skipped.is_empty() {
            let skipped = &self.skipped;
            writeln!(
                f,
                "This design cannot take the saved steps {skipped:?}, which are left out."
            )?;
        }
        for witness in &self.witnesses {
            write!(f, "\n{witness}")?;
        }
        for violation in &self.violations {
            write!(f, "\n{violation}")?;
        }
        if self.violations.is_empty() {
            if self.witnesses.is_empty() {
                write!(f, "\n{}", self.trace)?;
            }
            writeln!(f, "\nThis schedule violates nothing here. `check` tries the others.")?;
        }
        Ok(())
    }
}
