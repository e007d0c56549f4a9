//! Putting an archive in place, and taking an earlier one away.
//!
//! The new files are written to a hidden folder beside their place. Of the three names that an archive
//! takes, the user gave only the anchor's: `run.def` and `run/` may well be something else. So a file
//! there is replaced only if it has an archive's name and starts as OTF2's files do.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::chunks;

pub struct Archive {
    anchor: PathBuf,
    /// A name such as `RUN.OTF2`, which was asked for but which readers refuse. It gets a copy.
    twin: Option<PathBuf>,
    definitions: PathBuf,
    folder: PathBuf,
    staging: TempDir,
}

impl Archive {
    pub fn create(path: &Path) -> io::Result<Self> {
        let has_ending = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("otf2"));
        let name = if has_ending { path.file_stem() } else { path.file_name() };
        let name = name.filter(|name| *name != "." && *name != "..").ok_or_else(|| {
            io::Error::new(ErrorKind::InvalidInput, "an OTF2 archive needs a name, as in run.otf2")
        })?;
        let named =
            |ending: &str| path.with_file_name(OsString::from_iter([name, ending.as_ref()]));
        let parent = path.parent().unwrap_or(Path::new(""));
        // Only the kind is kept, since the whole error would name the hidden folder.
        let staging = tempfile::Builder::new().prefix(".otrace-").tempdir_in(parent);
        let archive = Self {
            anchor: named(".otf2"),
            twin: (has_ending && named(".otf2") != path).then(|| path.to_owned()),
            definitions: named(".def"),
            folder: named(""),
            staging: staging.map_err(|error| error.kind())?,
        };
        // Now rather than after a long conversion.
        archive.earlier_files()?;
        fs::create_dir(archive.staged("new"))?;
        Ok(archive)
    }

    pub fn anchor(&self) -> &Path {
        &self.anchor
    }

    /// Where a location's events are written.
    pub fn events(&self, location: u64) -> PathBuf {
        self.staged(&format!("new/{location}.evt"))
    }

    /// The earlier anchor goes first and the new one comes last, so no reader ever sees a mixture.
    pub fn publish(mut self, definitions: &[u8], anchor: &[u8]) -> io::Result<()> {
        let earlier = self.earlier_files()?.into_iter().enumerate();
        let mut moves: Vec<_> =
            earlier.map(|(n, file)| (file, self.staged(&format!("old-{n}")))).collect();
        if self.folder.is_dir() {
            for entry in fs::read_dir(self.staged("new"))? {
                let entry = entry?;
                moves.push((entry.path(), self.folder.join(entry.file_name())));
            }
        } else {
            moves.push((self.staged("new"), self.folder.clone()));
        }
        let twin = self.twin.iter().map(|twin| ("twin", anchor, twin));
        let files = [("def", definitions, &self.definitions), ("otf2", anchor, &self.anchor)];
        for (name, bytes, place) in files.into_iter().chain(twin) {
            fs::write(self.staged(name), bytes)?;
            moves.push((self.staged(name), place.clone()));
        }

        for (done, (from, to)) in moves.iter().enumerate() {
            if let Err(error) = fs::rename(from, to) {
                let undone =
                    moves[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from));
                let place = if to.starts_with(self.staging.path()) { from } else { to };
                let mut message = format!("cannot replace {}: {error}", place.display());
                if undone.is_err() {
                    self.staging.disable_cleanup(true);
                    message += &format!("; earlier files are in {}", self.staging.path().display());
                }
                return Err(io::Error::new(error.kind(), message));
            }
        }
        Ok(())
    }

    fn staged(&self, name: &str) -> PathBuf {
        self.staging.path().join(name)
    }

    /// The files of an earlier archive, its anchor first. Fails if anything else is in the way.
    fn earlier_files(&self) -> io::Result<Vec<PathBuf>> {
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        let mut files = Vec::new();
        for anchor in [&self.anchor].into_iter().chain(&self.twin) {
            if exists(anchor) && !anchor.is_file() {
                return Err(in_the_way(anchor));
            }
        }
        files.extend(exists(&self.anchor).then(|| self.anchor.clone()));
        let mut others =
            Vec::from_iter(exists(&self.definitions).then(|| self.definitions.clone()));
        if self.folder.is_dir() {
            for entry in fs::read_dir(&self.folder)? {
                others.extend(Some(entry?.path()).filter(|path| is_of_location(path)));
            }
        } else if exists(&self.folder) {
            return Err(in_the_way(&self.folder));
        }
        if let Some(other) = others.iter().find(|path| !starts_as_otf2(path)) {
            return Err(in_the_way(other));
        }
        files.extend(others);
        Ok(files)
    }
}

fn is_of_location(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()?.split_once('.'));
    name.is_some_and(|(id, ending)| {
        id.parse::<u64>().is_ok() && matches!(ending, "evt" | "def" | "snap")
    })
}

fn starts_as_otf2(path: &Path) -> bool {
    let mut start = [0; 10];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == chunks::header(0, 0)[..10]
}

fn in_the_way(path: &Path) -> io::Error {
    let message = format!(
        "the archive needs the name {}, which is taken by something that is not part of an OTF2 \
         archive; move that, or choose another name for the output",
        path.display()
    );
    io::Error::new(ErrorKind::AlreadyExists, message)
}
