//! Parquet: one table of a run, for DuckDB, pandas, Polars and Spark.
//!
//! ```text
//! plan     batch ─▶ rows, and codes for their shared values from the row group's dictionaries
//! job      rows ─▶ one page for each column
//! append   pages ─▶ the row group, which is written when it is full
//! ```

mod cells;
mod columns;
mod dictionary;
mod encoding;
mod pages;
mod tables;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use otrace_timeline::pipeline::{BatchJob, Steps, Writer};
use otrace_timeline::{Batch, ProcessId};
use parquet::basic::{Encoding, Type};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use self::cells::{Cells, Rows};
use self::dictionary::Dictionary;
use self::pages::Pages;
use self::tables::OpenSpans;
pub use self::tables::Table;

/// A row group ends once it has this many rows. Readers work on row groups side by side.
const GROUP_ROWS: usize = if cfg!(test) { 300 } else { 1 << 19 };

/// It also ends once its dictionaries have this many bytes.
const GROUP_DICTIONARY_BYTES: usize = 16 << 20;

/// How the footer's `created_by` starts.
const CREATOR: &str = "otrace version ";

/// Whether `path` is a Parquet file from otrace.
pub fn is_own_file(path: &Path) -> bool {
    // Only a few bytes for each column follow `created_by`.
    let mut end = [0; 256];
    let read = File::open(path)
        .and_then(|file| file.read_exact_at(&mut end, file.metadata()?.len().saturating_sub(256)));
    read.is_ok()
        && end.ends_with(b"PAR1")
        && end.windows(CREATOR.len()).any(|bytes| bytes == CREATOR.as_bytes())
}

/// Writes a `.parquet` file.
pub struct ParquetWriter<'a, W: Write> {
    planner: ParquetPlanner,
    appender: ParquetAppender<'a, W>,
}

struct ParquetPlanner {
    table: Table,
    open: HashMap<ProcessId, OpenSpans>,
    planned: PlannedGroup,
    epoch: Option<u64>,
}

struct ParquetAppender<'a, W: Write> {
    file: SerializedFileWriter<BufWriter<W>>,
    encodings: Vec<Encoding>,
    /// Each column's pages in the row group that is not yet written.
    pages: Vec<Pages>,
    rows_written: &'a mut u64,
}

/// A batch, encoded for a [`ParquetWriter`].
pub struct ParquetBatch {
    pages: Vec<Pages>,
    /// The row group that ends with it.
    completes: Option<PlannedGroup>,
}

struct PlannedGroup {
    rows: usize,
    /// One for each column. Those of columns that share no values stay empty.
    dictionaries: Vec<Dictionary>,
}

impl PlannedGroup {
    fn new(columns: usize) -> Self {
        Self { rows: 0, dictionaries: (0..columns).map(|_| Dictionary::default()).collect() }
    }

    fn is_full(&self) -> bool {
        let bytes: usize = self.dictionaries.iter().map(|values| values.plain.len()).sum();
        self.rows >= GROUP_ROWS || bytes >= GROUP_DICTIONARY_BYTES
    }
}

impl<'a, W: Write + Send> ParquetWriter<'a, W> {
    /// Starts `table` in `out`, which needs no buffering. The rows are counted in `rows_written`.
    pub fn new(out: W, table: Table, rows_written: &'a mut u64) -> io::Result<Self> {
        let empty = Batch { process: Arc::default(), per_track: Vec::new(), last: true };
        let Rows { columns, .. } = table.rows(&empty, &mut OpenSpans::default());
        let fields: String =
            columns.iter().map(|(name, cells)| pages::declaration(name, cells)).collect();
        let schema = parse_message_type(&format!("message {} {{ {fields} }}", table.as_str()))?;
        let properties = WriterProperties::builder()
            .set_created_by(format!("{CREATOR}{}", env!("CARGO_PKG_VERSION")))
            .set_offset_index_disabled(true);
        let out = BufWriter::with_capacity(1 << 18, out);
        let planned = PlannedGroup::new(columns.len());
        let planner = ParquetPlanner { table, open: HashMap::default(), planned, epoch: None };
        let appender = ParquetAppender {
            file: SerializedFileWriter::new(out, schema.into(), properties.build().into())?,
            encodings: columns.iter().map(|(_, cells)| pages::encoding_of(cells)).collect(),
            pages: columns.iter().map(|_| Pages::default()).collect(),
            rows_written,
        };
        Ok(Self { planner, appender })
    }
}

impl<W: Write + Send> Writer for ParquetWriter<'_, W> {
    type Encoded = ParquetBatch;

    fn steps(&mut self) -> Steps<'_, ParquetBatch> {
        Steps::new(|batch| self.planner.plan(batch), |encoded| self.appender.append(encoded))
    }

    fn finish(self) -> io::Result<()> {
        let Self { planner: ParquetPlanner { planned, epoch, .. }, mut appender } = self;
        if planned.rows > 0 {
            appender.write_group(planned).map_err(cause_of)?;
        }
        if let Some(epoch) = epoch {
            let pair = KeyValue::new("otrace.epoch_ns".into(), epoch.to_string());
            appender.file.append_key_value_metadata(pair);
        }
        appender.file.close().map(drop).map_err(cause_of)
    }
}

impl<W: Write + Send> ParquetAppender<'_, W> {
    fn append(&mut self, ParquetBatch { pages, completes }: ParquetBatch) -> io::Result<()> {
        self.pages.iter_mut().zip(pages).for_each(|(earlier, later)| earlier.extend(later));
        completes.map_or(Ok(()), |group| self.write_group(group)).map_err(cause_of)
    }

    fn write_group(&mut self, planned: PlannedGroup) -> Result<(), ParquetError> {
        let descriptors = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for (index, dictionary) in planned.dictionaries.into_iter().enumerate() {
            let (Pages { bytes, nulls, range }, encoding) =
                (std::mem::take(&mut self.pages[index]), self.encodings[index]);
            let mut metadata = ColumnChunkMetaData::builder(descriptors[index].clone());
            if descriptors[index].physical_type() == Type::INT64 {
                let (least, most) = range.or(dictionary.range()).unzip();
                let nulls = Some(nulls as u64);
                metadata =
                    metadata.set_statistics(Statistics::int64(least, most, None, nulls, false));
            }
            let has_dictionary = encoding == Encoding::RLE_DICTIONARY;
            let mut encodings = vec![encoding, Encoding::RLE];
            encodings.extend(has_dictionary.then_some(Encoding::PLAIN));
            let mut chunk =
                if has_dictionary { pages::dictionary_page(dictionary) } else { Vec::new() };
            metadata = metadata.set_data_page_offset(chunk.len() as i64);
            chunk.extend(bytes);
            let metadata = metadata
                .set_dictionary_page_offset(has_dictionary.then_some(0))
                .set_encodings(encodings)
                .set_num_values(planned.rows as i64)
                .set_total_compressed_size(chunk.len() as i64)
                .set_total_uncompressed_size(chunk.len() as i64);
            let summary = ColumnCloseResult {
                bytes_written: chunk.len() as u64,
                rows_written: planned.rows as u64,
                metadata: metadata.build()?,
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            group.append_column(&Bytes::from(chunk), summary)?;
        }
        *self.rows_written += planned.rows as u64;
        group.close().map(drop)
    }
}

impl ParquetPlanner {
    fn plan(&mut self, batch: Batch) -> BatchJob<ParquetBatch> {
        self.epoch = Some(batch.process.epoch);
        let Rows { count, mut columns } =
            self.table.rows(&batch, self.open.entry(batch.process.id).or_default());
        if batch.last {
            self.open.remove(&batch.process.id);
        }
        let width = columns.len();
        if count == 0 {
            columns.clear();
        }
        let codes: Vec<_> = (columns.iter().zip(&mut self.planned.dictionaries))
            .map(|((_, cells), dictionary)| match cells {
                Cells::Shared(_, values) => dictionary.codes(values),
                _ => Vec::new(),
            })
            .collect();
        self.planned.rows += count;
        let completes = self
            .planned
            .is_full()
            .then(|| std::mem::replace(&mut self.planned, PlannedGroup::new(width)));
        Box::new(move || {
            let columns = columns.iter().zip(&codes);
            let pages = columns.map(|((_, cells), codes)| pages::data_page(cells, codes, count));
            ParquetBatch { pages: pages.collect(), completes }
        })
    }
}

/// The file's own error, such as a full disk or a closed pipe, if that is what the crate reports.
fn cause_of(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |own| *own),
        other => other.into(),
    }
}
