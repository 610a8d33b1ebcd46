//! Hands out the GPUs of one host, whole or in shares.

use crate::request::Gpus;

/// The places of a case's GPUs in its host's list.
pub type Devices = Box<[u16]>;

const WHOLE: u32 = Gpus::whole(1).thousandths();

/// The free thousandths of each GPU.
pub struct GpuPool(Vec<u32>);

impl GpuPool {
    pub fn new(count: u32) -> Self {
        Self(vec![WHOLE; count.min(u16::MAX.into()) as usize])
    }

    /// The largest request that could be met. A share is never split between GPUs.
    pub fn largest(&self) -> Gpus {
        let whole = Gpus::whole(self.0.iter().filter(|free| **free == WHOLE).count() as u32);
        whole.max(Gpus::from_thousandths(self.0.iter().copied().max().unwrap_or(0)))
    }

    /// Takes the fullest GPUs that will do, so that shares leave the others whole.
    pub fn take(&mut self, gpus: Gpus) -> Devices {
        let each = gpus.thousandths().min(WHOLE);
        let take_one = |_| {
            let fitting = self.0.iter_mut().zip(0..).filter(|(free, _)| **free >= each);
            let (free, device) = fitting.min_by_key(|(free, _)| **free)?;
            *free -= each;
            Some(device)
        };
        (0..gpus.devices()).filter_map(take_one).collect()
    }

    pub fn give_back(&mut self, gpus: Gpus, devices: &[u16]) {
        devices.iter().for_each(|at| self.0[usize::from(*at)] += gpus.thousandths().min(WHOLE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_crowd_onto_one_gpu_and_leave_the_others_whole() {
        let (mut pool, share) = (GpuPool::new(3), Gpus::of(0.4).unwrap());
        assert_eq!([(); 2].map(|()| pool.take(share)[0]), [0, 0]);
        assert_eq!(pool.largest(), Gpus::whole(2));
        assert_eq!(*pool.take(Gpus::whole(2)), [1, 2]);
        assert_eq!(pool.largest(), Gpus::of(0.2).unwrap());
        pool.give_back(share, &[0]);
        assert_eq!(pool.largest(), Gpus::of(0.6).unwrap());
    }
}
