//! A member that resumes while it can learn only of a leader that has been replaced.

use super::{run, with_one_coordinator};

#[test]
fn a_member_does_not_start_again_on_a_deposed_leaders_word() {
    with_one_coordinator(async |cluster, [coordinator, old, new]| {
        let create = format!("topics --create --topic t --replica-assignment {old}:{new}:{coordinator}");
        let (isolate, replaced) = (format!("isolate {old}"), format!("wait leader t-0 --not {old}"));
        let away = format!("cut {old} clients");
        run(cluster, &[&create, "load t --count 2 --size 8", &isolate, &replaced, &away]).await;
        run(cluster, &["load t --count 3 --size 8", "load t --group readers --count 4", "heal 2"]).await;
        for broker in [coordinator, new] {
            run(cluster, &[&format!("rule --api Metadata --broker {broker} --drop-request")]).await;
        }
        let resume = "console-consumer --topic t --group readers --from-beginning --max-messages 1";
        let heal_later = async {
            run(cluster, &["wait hits 3 3 --timeout 5m", "heal"]).await;
        };
        let lines = [resume];
        assert_eq!(tokio::join!(run(cluster, &lines), heal_later).0.trim(), "record-2");
    });
}
