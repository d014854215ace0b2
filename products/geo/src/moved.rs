use brokersmith_runtime::extension::{
    Event, Extractor, Item, Operator, PerKey, Plugin, Results, Saved,
};

/// Passes an event only if it is some way from the last that passed: `moved(lat, lon, km: 1)`.
#[derive(Plugin)]
#[plugin(operator, requires("json", reason = "positions are fields of the payload"))]
pub struct Moved {
    #[plugin(argument)]
    lat: Extractor,
    #[plugin(argument)]
    lon: Extractor,
    #[plugin(key)]
    km: f64,
    #[plugin(key = "by")]
    last: PerKey<crate::Place>,
}

impl Operator for Moved {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        let (item, now) = (Item::from(event.share()), out.now());
        let Some(here) = self.lat.get(&item, now).zip(self.lon.get(&item, now)) else { return };
        let Some(key) = self.last.key(&item, now) else { return };
        if self.last.get(&key).is_none_or(|last| crate::kilometres(last, here) >= self.km) {
            self.last.set(&key, here, out);
            out.emit(item);
        }
    }

    fn restore(&mut self, saved: Saved) {
        self.last.restore(saved);
    }
}
