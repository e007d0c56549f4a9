//! How fast the Perfetto writer encodes, without the cost of a file.

use criterion::Criterion;
use otrace_benches::timeline::measure_writer;
use otrace_viewer_export::Compression;
use otrace_viewer_export::perfetto::PerfettoWriter;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (name, compression) in [("perfetto", Compression::None), ("perfetto.gz", Compression::Gzip)]
    {
        measure_writer(&mut criterion, name, || {
            let discard = std::fs::File::options().write(true).open("/dev/null").unwrap();
            PerfettoWriter::new(discard, compression).unwrap()
        });
    }
    criterion.final_summary();
}
