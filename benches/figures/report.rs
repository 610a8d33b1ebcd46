//! Prints figures beside their targets.

use std::process::ExitCode;

#[derive(Default)]
pub struct Report {
    misses: u32,
}

impl Report {
    pub fn note(&self, figure: f64, what: &str) {
        println!("{figure:>12.*}  {what}", if figure < 100.0 { 3 } else { 0 });
    }

    pub fn at_least(&mut self, target: f64, figure: f64, what: &str) {
        self.judge(figure >= target, figure, &format!("{what} (at least {target})"));
    }

    pub fn at_most(&mut self, target: f64, figure: f64, what: &str) {
        self.judge(figure <= target, figure, &format!("{what} (at most {target})"));
    }

    /// Counts a figure that could not be measured as a miss.
    pub fn miss(&mut self, why: &str) {
        self.judge(false, f64::NAN, why);
    }

    pub fn conclude(self) -> ExitCode {
        println!("\nTargets missed: {}", self.misses);
        ExitCode::from(u8::from(self.misses > 0))
    }

    fn judge(&mut self, is_met: bool, figure: f64, what: &str) {
        self.misses += u32::from(!is_met);
        self.note(figure, &format!("{what}{}", if is_met { "" } else { "  MISSED" }));
    }
}
