//! `otrace info`.

use std::io::{BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::input::Input;
use crate::info::{self, Info};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let run = args.input.open()?;
    let info = Info::of(&run)?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    if args.json {
        writeln!(out, "{:#}", info::to_json(&info))?;
    } else {
        info::write_text(&info, &mut out)?;
    }
    out.flush()?;
    // At a terminal the text has just said it all.
    if args.json || !std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        run.warn();
    }
    Ok(ExitCode::SUCCESS)
}
