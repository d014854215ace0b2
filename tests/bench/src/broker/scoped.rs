//! The product that shows what scopes cost.

use std::fmt::Write;

pub(super) const NAME: &str = "scoped";

/// The `mqtt` product with 1,000 scopes, four deep. The first publisher is in the first leaf and all
/// other clients are in the last, so its events go up to the root and down again.
pub(super) fn product(mqtt: &str) -> String {
    let mut text = mqtt.replacen("name = \"mqtt\"", &format!("name = \"{NAME}\""), 1);
    text += "\n[[scope]]\nname = 's0'\n";
    for number in 1..1000 {
        let members = match number {
            100 => vec!["bench0".to_owned()],
            999 => (1..10).map(|digit| format!("bench{digit}*")).collect(),
            _ => vec![format!("site{number}-*")],
        };
        _ = writeln!(text, "[[scope]]\nname = 's{number}'\nparents = 's{}'", number / 10);
        _ = writeln!(text, "members = {members:?}");
    }
    text
}
