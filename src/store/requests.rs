//! Converts the parts of a request to and from their stored forms.

use std::time::Duration;

use crate::format::plan::Capacity;
use crate::format::{list, stored_as};
use crate::request::{self, Gpus, Past, Room};

stored_as!(struct Past = list::Past { attempts, resumes, memory, seconds, is_suspect });

impl From<request::Capacity> for Capacity {
    fn from(request::Capacity { room, time }: request::Capacity) -> Self {
        let milliseconds = time.as_millis().try_into().unwrap_or(u64::MAX);
        let gpu_thousandths = room.gpus.thousandths();
        Self { cpus: room.cpus, megabytes: room.memory, gpu_thousandths, milliseconds }
    }
}

impl From<Capacity> for request::Capacity {
    fn from(Capacity { cpus, megabytes, gpu_thousandths, milliseconds }: Capacity) -> Self {
        let room = Room { cpus, memory: megabytes, gpus: Gpus::from_thousandths(gpu_thousandths) };
        let time = Some(milliseconds).filter(|it| *it < u64::MAX);
        Self { room, time: time.map_or(Duration::MAX, Duration::from_millis) }
    }
}

impl From<Gpus> for serde_json::Number {
    fn from(gpus: Gpus) -> Self {
        let share = Self::from_f64(gpus.number()).filter(|_| gpus < Gpus::whole(1));
        share.unwrap_or(gpus.devices().into())
    }
}

impl From<serde_json::Number> for Gpus {
    fn from(number: serde_json::Number) -> Self {
        number.as_f64().and_then(Self::of).unwrap_or_default()
    }
}
