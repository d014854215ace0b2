//! A disk that can lose power, and fill up.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

use brokersmith_runtime::wiring::disk::{Volume, VolumeFile};
use fastrand::Rng;

/// A write may be torn at multiples of this.
const SECTOR: usize = 512;
const UNLIMITED: usize = 1 << 30;

/// Clones are one disk.
#[derive(Clone, Debug, Default)]
pub struct FakeDisk(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    inodes: Vec<Inode>,
    names: Names,
    synced_names: Names,
    unsynced_names: Vec<Renaming>,
    capacity: Option<usize>,
    syncs: usize,
    bytes_read: usize,
    /// While it is there, it gets what a power loss would leave after each step.
    crashes: Option<(Rng, Vec<FakeDisk>)>,
}

/// A name that has gone, and one that has come with it.
type Renaming = (Option<String>, Option<(String, usize)>);
type Names = BTreeMap<String, usize>;

#[derive(Debug, Default)]
struct Inode {
    bytes: Vec<u8>,
    synced: Vec<u8>,
    unsynced: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Step {
    /// Only the sectors for which `survives` says so are written.
    fn apply(&self, bytes: &mut Vec<u8>, mut survives: impl FnMut() -> bool) {
        match self {
            Self::Resize(length) if survives() => bytes.resize(*length, 0),
            Self::Resize(_) => {}
            Self::Write(offset, data) => {
                let (first, rest) = data.split_at(data.len().min(SECTOR - offset % SECTOR));
                let mut end = *offset;
                for sector in [first].into_iter().chain(rest.chunks(SECTOR)) {
                    end += sector.len();
                    if survives() {
                        bytes.resize(bytes.len().max(end), 0);
                        bytes[end - sector.len()..end].copy_from_slice(sector);
                    }
                }
            }
        }
    }
}

impl FakeDisk {
    pub fn with_files(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let mut state = State::default();
        for (name, bytes) in files {
            state.names.insert(name, state.inodes.len());
            state.inodes.push(Inode { synced: bytes.clone(), bytes, unsynced: Vec::new() });
        }
        state.synced_names.clone_from(&state.names);
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let state = self.state();
        state
            .names
            .iter()
            .map(|(name, at)| (name.clone(), state.inodes[*at].bytes.clone()))
            .collect()
    }

    /// What is found after a power loss now. Each step that was not synced is there if `survives`.
    pub fn after_power_loss(&self, survives: impl FnMut() -> bool) -> Self {
        self.state().after_power_loss(survives)
    }

    /// What a power loss at each step of `work` might leave.
    pub fn crashes_during(&self, seed: u64, work: impl FnOnce()) -> Vec<Self> {
        self.state().crashes = Some((Rng::with_seed(seed), Vec::new()));
        work();
        self.state().crashes.take().unwrap().1
    }

    pub fn set_capacity(&self, capacity: Option<usize>) {
        self.state().capacity = capacity;
    }

    pub fn size(&self) -> usize {
        self.state().size()
    }

    pub fn syncs(&self) -> usize {
        self.state().syncs
    }

    pub fn bytes_read(&self) -> usize {
        self.state().bytes_read
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn file(&self, inode: usize) -> Arc<dyn VolumeFile> {
        Arc::new(FakeFile { disk: self.clone(), inode })
    }
}

impl State {
    fn size(&self) -> usize {
        self.names.values().map(|at| self.inodes[*at].bytes.len()).sum()
    }

    fn free_space(&self) -> usize {
        self.capacity.unwrap_or(UNLIMITED).saturating_sub(self.size())
    }

    fn after_power_loss(&self, mut survives: impl FnMut() -> bool) -> FakeDisk {
        let mut names = self.synced_names.clone();
        for (old, new) in self.unsynced_names.iter().filter(|_| survives()) {
            names.retain(|name, _| Some(name) != old.as_ref());
            names.extend(new.clone());
        }
        FakeDisk::with_files(names.into_iter().map(|(name, at)| {
            let mut bytes = self.inodes[at].synced.clone();
            self.inodes[at].unsynced.iter().for_each(|it| it.apply(&mut bytes, &mut survives));
            (name, bytes)
        }))
    }

    fn note_step(&mut self) {
        if let Some((mut rng, mut crashes)) = self.crashes.take() {
            let odds = rng.u8(..3);
            crashes.push(self.after_power_loss(|| rng.u8(..2) < odds));
            self.crashes = Some((rng, crashes));
        }
    }

    fn change_names(&mut self, old: Option<&str>, new: Option<(&str, usize)>) {
        let (old, new) = (old.map(str::to_owned), new.map(|(name, at)| (name.to_owned(), at)));
        self.names.retain(|name, _| Some(name) != old.as_ref());
        self.names.extend(new.clone());
        self.unsynced_names.push((old, new));
        self.note_step();
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(ErrorKind::NotFound.into())
    }
}

impl Volume for FakeDisk {
    fn open(&self, name: &str) -> io::Result<Arc<dyn VolumeFile>> {
        Ok(self.file(self.state().find(name)?))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn VolumeFile>> {
        let mut state = self.state();
        let inode = state.inodes.len();
        state.inodes.push(Inode::default());
        state.change_names(None, Some((name, inode)));
        Ok(self.file(inode))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state();
        state.find(from).map(|inode| state.change_names(Some(from), Some((to, inode))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.state();
        if state.names.contains_key(name) {
            state.change_names(Some(name), None);
        }
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let state = self.state();
        let length = |at: &usize| state.inodes[*at].bytes.len() as u64;
        Ok(state.names.iter().map(|(name, at)| (name.clone(), length(at))).collect())
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.state();
        state.synced_names.clone_from(&state.names);
        state.unsynced_names.clear();
        state.note_step();
        Ok(())
    }

    fn free_space(&self) -> io::Result<u64> {
        Ok(self.state().free_space() as u64)
    }
}

#[derive(Debug)]
struct FakeFile {
    disk: FakeDisk,
    inode: usize,
}

impl FakeFile {
    fn take(&self, step: Step, length: usize) -> io::Result<()> {
        let mut state = self.disk.state();
        let free = state.free_space();
        let inode = &mut state.inodes[self.inode];
        if length > inode.bytes.len() + free {
            return Err(ErrorKind::StorageFull.into());
        }
        step.apply(&mut inode.bytes, || true);
        inode.unsynced.push(step);
        state.note_step();
        Ok(())
    }
}

impl VolumeFile for FakeFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.state().inodes[self.inode].bytes.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let mut state = self.disk.state();
        state.bytes_read += out.len();
        let bytes =
            state.inodes[self.inode].bytes.get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.take(Step::Write(offset as usize, data.to_vec()), offset as usize + data.len())
    }

    fn resize(&self, length: u64) -> io::Result<()> {
        self.take(Step::Resize(length as usize), length as usize)
    }

    fn allocate(&self, length: u64) -> io::Result<()> {
        self.resize(length.max(self.size()?))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.state();
        let inode = &mut state.inodes[self.inode];
        mem::take(&mut inode.unsynced).iter().for_each(|it| it.apply(&mut inode.synced, || true));
        state.syncs += 1;
        state.note_step();
        Ok(())
    }
}
