//! Keeps the tables in `docs/settings.md` true. Run with `SNAPSHOTS=overwrite` to rewrite them.

use std::fmt::Write;
use std::path::Path;

use crate::table::{self, BROKER, TOPIC};
use crate::{Layers, Overrides, StaticSettings, Timing};

const MARK: &str = "## Topic settings\n";

fn tables() -> String {
    let (fast, kafka) = (StaticSettings::default(), StaticSettings { timing: Timing::Kafka, ..Default::default() });
    let (fast, kafka) = (Layers::from(&fast), Layers::from(&kafka));
    let defaults = |fast: &Option<String>, kafka: &Option<String>| {
        let [fast, kafka] =
            [fast, kafka].map(|value| value.as_deref().unwrap_or("").replace("9223372036854775807", "max"));
        if fast == kafka { fast } else { format!("{fast} ({kafka})") }
    };
    let mut text = format!("{MARK}\n| Name | Default | Broker's name for the default | Meaning |\n|---|---|---|---|\n");
    for (setting, slow) in fast.describe_topic(&Overrides::new()).iter().zip(kafka.describe_topic(&Overrides::new())) {
        let on_broker = table::topic(setting.name).and_then(|row| row.broker_name).map(|name| format!("`{name}`"));
        let (default, on_broker) = (defaults(&setting.value, &slow.value), on_broker.unwrap_or_default());
        writeln!(text, "| `{}` | {default} | {on_broker} | {} |", setting.name, setting.documentation).unwrap();
    }
    text += "\n## Other broker settings\n\n| Name | Default | Changes live | Meaning |\n|---|---|---|---|\n";
    for (setting, slow) in fast.describe_broker().iter().zip(kafka.describe_broker()) {
        if !TOPIC.iter().any(|row| row.broker_name == Some(setting.name)) {
            let (default, live) =
                (defaults(&setting.value, &slow.value), if BROKER[setting.name].dynamic { "yes" } else { "" });
            writeln!(text, "| `{}` | {default} | {live} | {} |", setting.name, setting.documentation).unwrap();
        }
    }
    text += "\n## Group settings\n\n| Name | Default | Meaning |\n|---|---|---|\n";
    for (setting, slow) in fast.describe_group(&Overrides::new()).iter().zip(kafka.describe_group(&Overrides::new())) {
        let default = defaults(&setting.value, &slow.value);
        writeln!(text, "| `{}` | {default} | {} |", setting.name, setting.documentation).unwrap();
    }
    text += "\n## Broker settings that have no effect\n";
    for (reason, rows) in table::UNUSED {
        let names = Vec::from_iter(rows.iter().map(|row| format!("`{}`", row.name))).join(", ");
        writeln!(text, "\n**{reason}** {names}.").unwrap();
    }
    text
}

#[test]
fn the_manual_lists_every_setting() {
    let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md"));
    let manual = std::fs::read_to_string(path).unwrap();
    let expected = manual.split(MARK).next().unwrap().to_owned() + &tables();
    snapbox::assert_data_eq!(expected, snapbox::Data::read_from(path, None).raw());
}
