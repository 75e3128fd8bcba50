//! A cache of bind groups.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use foldhash::fast::RandomState;
use parking_lot::Mutex;
use smallvec::SmallVec;

/// The cache starts afresh when it holds this many, which bounds it however slices and shapes change.
const CAPACITY: usize = 8192;

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct BindGroupKey {
    pub layout: wgpu::BindGroupLayout,
    /// Each binding's allocation, offset and size.
    pub buffers: SmallVec<[[u64; 3]; 10]>,
}

#[derive(Default)]
pub(crate) struct BindGroups(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    groups: HashMap<Arc<BindGroupKey>, wgpu::BindGroup, RandomState>,
    /// Each group under each of its allocations, with its key's address to tell it from the others there.
    by_allocation: BTreeMap<(u64, usize), Arc<BindGroupKey>>,
}

impl BindGroups {
    pub fn get(&self, key: &BindGroupKey) -> Option<wgpu::BindGroup> {
        self.0.lock().groups.get(key).cloned()
    }

    pub fn insert(&self, key: BindGroupKey, group: wgpu::BindGroup) {
        let mut cache = self.0.lock();
        if cache.groups.len() == CAPACITY {
            *cache = Cache::default();
        }
        let Cache { groups, by_allocation } = &mut *cache;
        if let Entry::Vacant(entry) = groups.entry(Arc::new(key)) {
            by_allocation.extend(index_entries(entry.key()).map(|index_key| (index_key, entry.key().clone())));
            entry.insert(group);
        }
    }

    /// Drops every group that binds this allocation.
    pub fn forget(&self, allocation: u64) {
        let mut cache = self.0.lock();
        while let Some((_, key)) = cache.by_allocation.range((allocation, 0)..(allocation + 1, 0)).next() {
            let key = key.clone();
            cache.groups.remove(&key);
            for index_key in index_entries(&key) {
                cache.by_allocation.remove(&index_key);
            }
        }
    }
}

fn index_entries(key: &Arc<BindGroupKey>) -> impl Iterator<Item = (u64, usize)> {
    key.buffers.iter().map(|&[allocation, ..]| (allocation, Arc::as_ptr(key).addr()))
}
