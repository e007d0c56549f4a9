//! How fast an OTF2 archive is written, beside a Perfetto trace of the same events.
//!
//! An archive cannot be written to nowhere, so both go to files in `TMPDIR`, and each pays for removing
//! what it wrote.

use criterion::Criterion;
use otrace_benches::timeline::measure_writer;
use otrace_viewer_export::Compression;
use otrace_viewer_export::otf2::Otf2Writer;
use otrace_viewer_export::perfetto::PerfettoWriter;

fn main() -> std::io::Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    let folder = tempfile::tempdir()?;
    let anchor = folder.path().join("run.otf2");
    measure_writer(&mut criterion, "otf2 files", || Otf2Writer::create(&anchor).unwrap());
    measure_writer(&mut criterion, "perfetto file", || {
        PerfettoWriter::new(tempfile::tempfile_in(&folder).unwrap(), Compression::None).unwrap()
    });
    criterion.final_summary();
    Ok(())
}
