//! Arrays in the payloads of a plug-in's format.

use std::rc::Rc;

use brokersmith_runtime::extension::testing::Simulation;
use brokersmith_runtime::extension::*;
use brokersmith_runtime::wiring::filter::{self, Language as _};
use brokersmith_runtime::wiring::{Env, Feature, Plugged, Registry, etcl};

use crate::Outcome;

/// `1;2;3`, as `all` and as `items` that each have an `n`.
#[derive(Plugin)]
#[plugin(format)]
struct Numbers;

impl Format for Numbers {
    fn read(&self, event: &Event<'_>, fields: &mut Fields<'_, '_>) -> bool {
        let text = String::from_utf8_lossy(event.payload());
        let Ok(numbers) = text.split(';').map(str::parse).collect::<Result<Vec<i64>, _>>() else {
            return false;
        };
        fields.set_array("all", numbers.iter().copied());
        fields.set_objects("items", numbers.len(), |index, item| item.set("n", numbers[index]));
        true
    }
}

#[test]
fn filters_see_a_formats_arrays_as_they_see_those_of_json() -> Outcome {
    let short = ["1;2", r#"{"all":[1,2],"items":[{"n":1},{"n":2}]}"#];
    let long = ["4;5;6", r#"{"all":[4,5,6],"items":[{"n":4},{"n":5},{"n":6}]}"#];
    let mut broker = Simulation::builder().with::<Numbers>().start()?;
    for (filter, expected) in [
        ("all[1] = 2", short),
        ("all[2] IS NULL", short),
        ("items[0].n = 1", short),
        ("items[2] IS NOT NULL", long),
        ("items IS NOT NULL AND items[2].n > all[1]", long),
    ] {
        broker.subscribe("t", &[("where", filter)])?;
        short.iter().chain(&long).try_for_each(|payload| broker.publish("t", payload))?;
        assert_eq!(broker.take_payloads(), expected, "{filter}");
        broker.unsubscribe("t");
    }
    Ok(())
}

/// Only `etcl` looks at an array as a whole, and a simulation lacks that language.
#[test]
fn etcl_looks_into_a_formats_arrays() -> Outcome {
    let numbers = Plugged::<Numbers>::new(&(), &mut Env::new(&Registry::EMPTY)).unwrap();
    let format: Rc<dyn filter::Format> = Rc::new(numbers);
    let (short, long) = (SharedEvent::new("t", "1;2")?, SharedEvent::new("t", "4;5;6")?);
    for text in
        ["5 in $.all", "5 in $.all and $.all[0] == 4", "$.all._length == 3", "$.items._length == 3"]
    {
        let parsed = etcl::Etcl::default().parse("etcl", text).unwrap().unwrap();
        let mut filter = Extractor::new(parsed.expr, &format);
        let matches = [&short, &long].map(|it| filter.matches(&it.view(), Time::default()));
        assert_eq!(matches, [false, true], "{text}");
    }
    Ok(())
}
