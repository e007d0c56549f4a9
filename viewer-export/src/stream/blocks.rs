//! Writes a file block by block, compressed or not.
//!
//! Blocks are deflated independently and in parallel, and each ends on a whole byte. Together they form
//! one gzip member. A member for each would be simpler, but Perfetto sets aside 32 MiB for every member,
//! and in a browser it runs out of memory at about the 120th.

use std::io::{self, Write};

use flate2::Crc;
use flate2::write::DeflateEncoder;
use otrace_timeline::pipeline::Spares;

use crate::buffer::Buffer;

/// Whether an output is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// It is not compressed.
    None,
    /// It is a gzip file.
    Gzip,
}

/// The fastest level that fits its Huffman codes to the data.
const DEFLATE_LEVEL: u32 = 2;
/// Deflate, with no name and no time, from Unix.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3];
/// An empty deflate block that is marked as the last.
const DEFLATE_END: [u8; 2] = [3, 0];

/// A part of the output, as it will be in the file.
pub(crate) struct Block {
    bytes: Buffer,
    /// The checksum of the bytes before they were compressed.
    crc: Crc,
}

impl Compression {
    /// Makes `bytes` ready to be written.
    pub(crate) fn seal(self, mut bytes: Buffer) -> Block {
        let mut crc = Crc::new();
        if self == Compression::Gzip && bytes.len() > 0 {
            crc.update(bytes.bytes());
            let mut encoder =
                DeflateEncoder::new(Vec::new(), flate2::Compression::new(DEFLATE_LEVEL));
            let flushed = encoder.write_all(bytes.bytes()).and_then(|()| encoder.flush());
            flushed.expect("writing to memory cannot fail");
            bytes.clear();
            bytes.put(encoder.get_ref());
        }
        Block { bytes, crc }
    }
}

/// An output file, and buffers for its next blocks.
pub(crate) struct BlockWriter<W> {
    out: W,
    pub compression: Compression,
    crc: Crc,
    /// They are empty.
    pub buffers: Spares<Buffer>,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(mut out: W, compression: Compression) -> io::Result<Self> {
        if compression == Compression::Gzip {
            out.write_all(&GZIP_HEADER)?;
        }
        Ok(Self { out, compression, crc: Crc::new(), buffers: Spares::default() })
    }

    pub fn write_block(&mut self, Block { mut bytes, crc }: Block) -> io::Result<()> {
        self.out.write_all(bytes.bytes())?;
        if self.compression == Compression::Gzip {
            self.crc.combine(&crc);
        }
        bytes.clear();
        self.buffers.put(bytes);
        Ok(())
    }

    /// Compresses and writes `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut buffer = self.buffers.take();
        buffer.put(bytes);
        self.write_block(self.compression.seal(buffer))
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.compression == Compression::Gzip {
            let (sum, size) = (self.crc.sum().to_le_bytes(), self.crc.amount().to_le_bytes());
            self.out.write_all(&[&DEFLATE_END[..], &sum, &size].concat())?;
        }
        self.out.flush()
    }
}
