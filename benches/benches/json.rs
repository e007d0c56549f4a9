//! How fast the JSON writer encodes, without the cost of a file.

use criterion::Criterion;
use otrace_benches::timeline::measure_writer;
use otrace_viewer_export::Compression;
use otrace_viewer_export::json::JsonWriter;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (name, compression) in [("json", Compression::None), ("json.gz", Compression::Gzip)] {
        measure_writer(&mut criterion, name, || {
            let discard = std::fs::File::options().write(true).open("/dev/null").unwrap();
            JsonWriter::new(discard, compression).unwrap()
        });
    }
    criterion.final_summary();
}
