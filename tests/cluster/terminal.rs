//! The built-in terminal, on both hosts, and `tercet shell` around it.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tercet_admin::Console;
use tercet_shell::commands::Look;
use tercet_shell::terminal::{OUTPUT_BYTES_MAX, Terminal, check};

use crate::support::{LiveCluster, Process, Ran, Sandbox, VirtualCluster, eventually, simulate, with_orders};

const SEGMENT: &str = "orders-0/00000000000000000000.log";

struct Session(Terminal);

impl Session {
    fn on(cluster: &VirtualCluster) -> Self {
        Self(Terminal::new(cluster.host(), cluster.attached()))
    }

    async fn run(&mut self, line: &str) -> Ran {
        let (console, captured) = Console::capture("");
        let code = self.0.run(line, &console, Look::default()).await;
        Ran { code, stdout: captured.stdout(), stderr: captured.stderr() }
    }

    async fn out(&mut self, line: &str) -> String {
        succeeded(self.run(line).await, line)
    }

    async fn refuses(&mut self, line: &str, words: &str) {
        let ran = self.run(line).await;
        assert!(ran.code != 0 && ran.stderr.contains(words), "{line}: {ran:?}");
    }

    async fn json(&mut self, line: &str) -> Value {
        serde_json::from_str(&self.out(line).await).unwrap()
    }
}

fn succeeded(ran: Ran, line: &str) -> String {
    assert_eq!(ran.code, 0, "{line}: {ran:?}");
    ran.stdout
}

fn shell(cluster: &LiveCluster, line: &str) -> Ran {
    cluster.run(&format!("shell -c {}", shlex::try_quote(line).unwrap()))
}

/// The expected text is what bash and GNU's tools print.
#[test]
fn builtins_and_syntax_work_as_their_namesakes_do() {
    simulate(1, async |cluster| {
        let mut session = Session::on(cluster);
        for (line, expected) in [
            ("echo 'a  b' \"c\\\"\" d\\ e '*' no* # f", "a  b c\" d e * no*\n"),
            ("false && echo a || echo b; echo -n c; echo -e '\\td'", "b\nc\td\n"),
            ("printf '%s=%03d|%-3s|\\n' a 1 é b -2", "a=001|é |\nb=-02|   |\n"),
            ("seq -w 8 10; seq -s, 5 -2 1; seq -f 'k%g' 2; seq 0", "08\n09\n10\n5,3,1\nk1\nk2\n"),
            ("seq 1000000000 | head -2", "1\n2\n"),
            ("seq 30000 | tail -2; seq 3 | tail -n +3; printf 'a\\nb' | tail -1", "29999\n30000\n3\nb"),
            ("echo abcdef | head -c 4 | tail -c 2; seq 3 | tail -n 0", "cd"),
            ("seq 20 | grep -n -A1 -B1 '^5$\\|^9$'", "4-4\n5:5\n6-6\n--\n8-8\n9:9\n10-10\n"),
            ("seq 20 | grep -vc 1; echo 'A+b (c)' | grep -io 'a+b (.'", "9\nA+b (c\n"),
            ("echo 'x12 y3' | grep -oE '[[:digit:]]+'; printf 'ab\\na b\\n' | grep -w a", "12\n3\na b\n"),
            ("printf 'b\\r\\na\\nb\\n' | sort | uniq -c | sort -rn", "      2 b\n      1 a\n"),
            ("printf 'a:10\\nb:9\\n' | sort -t: -k2n | cut -d: -f1; echo abcd | cut -c2-3", "b\na\nbc\n"),
            ("echo one two | wc; seq 5 | wc -l", "      1       2       8\n5\n"),
            ("printf 123456789 | cksum; cksum /dev/null", "930766865 9\n4294967295 0 /dev/null\n"),
            ("echo hello | xxd -s 1", "00000001: 656c 6c6f 0a                             ello.\n"),
            ("cat nope 2>&1 | wc -l; cat nope 2>/dev/null; echo a >/dev/null", "1\n"),
            ("cd ..; pwd; ls; cd /../..; pwd; cd | cat; pwd; cd", "/var/lib/kafka\ndata\n/\n/\n"),
        ] {
            assert_eq!(session.out(line).await, expected, "{line}");
        }
        assert_eq!(session.run("echo a | grep b").await.code, 1);
        assert!(session.out("history | head -1").await.starts_with("    1  echo"));
        for name in ["ls", "echo", "cut", "stall", "kafka-topics"] {
            assert!(session.out("help").await.contains(&format!("\n  {name} ")), "{name}");
            assert!(session.out(&format!("help {name}")).await.contains("--help"), "{name}");
        }
    });
}

#[test]
fn mistakes_are_found_without_running_anything() {
    for line in [
        "ls -lah orders-*/ | grep log && du -sh . 2>&1",
        "tercet stall 3; cut 1 2 --one-way; echo a | cut -f1; kafka-server-stop.sh",
        "ssh broker-3 'cd orders-0; ls' ; ssh kafka-2 kafka-dump-log.sh --files *.log",
        "load orders --background w --rate 5; load --stop w --json; wait isr orders-0 1,2",
    ] {
        assert_eq!(check(line), Ok(()), "{line}");
    }
    for (line, words) in [
        ("stal 3", "did you mean stall?"),
        ("kafka-topic --list", "did you mean kafka-topics?"),
        ("kafka-topics --descibe", "did you mean --describe?"),
        ("load orders --cuont 3", "did you mean --count?"),
        ("load --background w", "<TOPIC>"),
        ("ssh broker-2 'ls -Z'", "ls: unexpected argument '-Z' found; see `help ls`"),
        ("ssh controller-1", "only brokers"),
        ("wait", "see `help wait`"),
        ("sleep soon", "write a number"),
        ("grep -E '('", "pattern is not valid"),
        ("echo $(seq 3)", "no command substitution"),
        ("echo a > file", "writes no files"),
        ("load orders &", "--background"),
        ("tercet up", "outside"),
        (&"cat | ".repeat(17), "at most 16"),
        (&"ssh 1 ".repeat(5000), "at most 16"),
    ] {
        let mistake = check(line).unwrap_err();
        assert!(mistake.contains(words) && !mistake.contains('\n'), "{line}: {mistake}");
    }
}

const LAGGING: &str = "topics --create --topic orders >/dev/null; load orders --count 6 >/dev/null; \
    stall 3 >/dev/null; load orders --count 1 --size 130B --acks 1 >/dev/null; \
    du -sb orders-0; ssh broker-3; du -sb orders-0; du -sh orders-0; exit; du -sh orders-0";

#[test]
fn du_shows_one_missing_record_alike_on_both_hosts() {
    let virtually = simulate(1, async |cluster| Session::on(cluster).out(LAGGING).await);
    let sizes = Vec::from_iter(virtually.lines().map(|line| line.split('\t').next().unwrap()));
    assert_eq!(sizes[0].parse::<u64>().unwrap() - sizes[1].parse::<u64>().unwrap(), 200, "{virtually}");
    assert_ne!(sizes[2], sizes[3]);
    assert_eq!(succeeded(shell(&LiveCluster::start(""), LAGGING), LAGGING), virtually);
}

#[test]
fn you_stand_on_one_broker_at_a_time() {
    with_orders(async |cluster| {
        let mut session = Session::on(cluster);
        session.out("load orders --count 2; cd orders-0; ssh broker-3").await;
        assert_eq!(session.0.prompt(), "broker-3:/var/lib/kafka/data$ ");
        let listed = session.out("ls -lh orders-0/*.index").await;
        assert_eq!(listed, "-rw-r--r-- 1 kafka kafka 10M Jan  1 00:00 orders-0/00000000000000000000.index\n");
        assert!(session.out("tree").await.contains("── orders-0\n"));
        assert!(session.out("dump-log --files=orders-0/*.log").await.starts_with(&format!("Dumping {SEGMENT}\n")));
        assert!(session.out("dump-log --files ./orders-0/*.log").await.starts_with(&format!("Dumping ./{SEGMENT}\n")));

        session.out("kafka-server-stop").await;
        assert!(session.out("hosts | grep 'you are here'").await.starts_with("broker-3      down"));
        assert_eq!(session.run("topics --list --bootstrap-server localhost:9092").await.code, 1);
        assert_eq!(session.out("ssh broker-2 topics --list --bootstrap-server localhost:9092").await, "orders\n");
        assert_eq!(session.out("topics --list --bootstrap-server kafka-1:29092").await, "orders\n");

        session.refuses("ssh broker-4", "there is no broker-4").await;
        assert_eq!(session.out("ssh broker-2 'exit; echo no'; exit").await, "");
        assert_eq!((&*session.0.prompt(), session.0.has_exited()), ("broker-1:/var/lib/kafka/data/orders-0$ ", false));
        assert_eq!(session.run("exit 3; echo no").await, Ran { code: 3, stdout: String::new(), stderr: String::new() });
        assert!(session.0.has_exited());
    });
}

#[test]
fn lines_end_when_they_are_no_longer_wanted() {
    with_orders(async |cluster| {
        let (mut session, host) = (Session::on(cluster), cluster.host());
        session.out("seq 5 | kafka-console-producer --topic orders").await;
        let read = "kafka-console-consumer --topic orders --group g --from-beginning | grep . | head -3";
        assert_eq!(session.out(read).await, "1\n2\n3\n");
        assert!(session.run("consumer-groups --describe --group g --state").await.stdout.contains("Empty"));

        let flood = session.run("seq 1000000000; stall 3").await;
        assert_eq!((flood.code, flood.stdout.len()), (1, OUTPUT_BYTES_MAX));
        assert!(flood.stderr.contains("after 1 MiB of output"), "{}", flood.stderr);
        session.refuses("seq -f %1000000g 1000000000 >/dev/null", "after piping 256 MiB").await;

        let endless = session.run("console-consumer --topic orders | cat; stall 3");
        assert!(host.timeout(Duration::from_secs(5), endless).await.is_err());
        assert_eq!(session.json("status --json").await["faults"], json!([]));
    });
}

#[test]
fn a_screen_gets_no_control_characters_from_files_or_records() {
    with_orders(async |cluster| {
        let mut session = Session::on(cluster);
        session.out("printf 'a\\e[2Jb\\n' | console-producer --topic orders").await;
        let consume = "console-consumer --topic orders --from-beginning --max-messages 1";
        for line in [&format!("cat {SEGMENT}"), &format!("dump-log --print-data-log --files {SEGMENT}"), consume] {
            assert!(session.out(line).await.contains("a\x1b[2Jb"));
            let (mut console, captured) = Console::capture("");
            console.stdout = console.stdout.terminal(Some(80));
            session.0.run(line, &console, Look::default()).await;
            assert!(captured.stdout().contains("a.[2Jb"), "{line}");
        }
    });
}

#[test]
fn a_background_load_reports_what_a_client_felt() {
    let story = async |cluster: &VirtualCluster| {
        let mut session = Session::on(cluster);
        session.out("topics --create --topic orders; load orders --background w").await;
        session.out("load orders --group g --background r; sleep 1; kill 1; sleep 5").await;
        session.refuses("load orders --background w", "already a load called w").await;
        let failover = session.json("load --stop w --json").await;
        assert_eq!(failover["failed"], 0);
        assert!((1500..4000).contains(&failover["longest_gap_ms"].as_u64().unwrap()), "{failover}");
        session.out("wait lag g 0").await;
        assert_eq!(session.json("load --stop r --json").await["read"], failover["written"]);
        assert!(session.run("consumer-groups --describe --group g --state").await.stdout.contains("Empty"));

        session.out("stop 2; load orders --background w; sleep 8; heal; sleep 5").await;
        let outage = session.json("load --stop w --json").await;
        assert!(outage["errors"]["NOT_ENOUGH_REPLICAS"].as_u64() > Some(0), "{outage}");
        assert!(outage["written"].as_u64() > Some(0), "{outage}");
        session.refuses("load --stop w", "no background load called w").await;

        session.out("load orders --background w; sleep 1").await;
        drop(session);
        let mut session = Session::on(cluster);
        let end = "sleep 1; get-offsets --topic orders";
        assert_eq!(session.out(end).await, session.out(end).await);
        assert!(cluster.run("load orders --background w").await.stderr.contains("only in the terminal"));
        (failover, outage, session.out("ls -lR; cksum */*.log").await)
    };
    assert_eq!(simulate(7, story), simulate(7, story));
}

#[test]
fn words_are_completed() {
    with_orders(async |cluster| {
        let session = Session::on(cluster);
        for (typed, expected) in [
            ("echo é | kafka-top", "kafka-topics"),
            ("tercet stal", "stall"),
            ("kafka-topics --desc", "--describe"),
            ("kafka-topics --topic or", "orders"),
            ("load orders --backg", "--background"),
            ("ls or", "orders-0/"),
            ("ssh broker-2 cat orders-0/00000000000000000000.l", SEGMENT),
            ("ssh broker-3", "broker-3"),
            ("kill lea", "leader:orders-0"),
            ("wait is", "isr"),
            ("wait isr o", "orders-0"),
            ("replicas o", "orders"),
        ] {
            let completion = session.0.complete(typed);
            assert_eq!(completion.candidates, [expected], "{typed}");
            assert_eq!(completion.start, typed.rfind(' ').unwrap() + 1);
        }
    });
}

#[test]
fn nothing_leads_out_of_a_live_cluster() {
    let cluster = LiveCluster::start("--topic orders");
    let (outside, root) = (cluster.sandbox.root().join("outside"), cluster.sandbox.dir.join("broker-1"));
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("0.log"), "hidden").unwrap();
    symlink(&outside, root.join("link")).unwrap();
    symlink(outside.join("0.log"), root.join("orders-0/9.log")).unwrap();
    assert!(Command::new("mkfifo").arg(root.join("8.log")).status().unwrap().success());
    let absolute = outside.join("0.log").display().to_string();
    for path in
        ["link/0.log", "orders-0/9.log", "8.log", "l*/*", "../cluster.json", "orders-0/../../broker-2", &absolute]
    {
        for command in ["cat", "ls -l", "du", "cd", "topics --list --command-config"] {
            let ran = shell(&cluster, &format!("{command} {path}"));
            assert!(ran.code != 0 && ran.stdout.is_empty(), "{command} {path}: {ran:?}");
        }
    }
    assert!(shell(&cluster, "dump-log --files orders-0/9.log").stderr.contains("a link or a special file"));
    let listed = succeeded(shell(&cluster, "tree -a; ls -R; du -a"), "listing");
    assert!(!["link", "9.log", "8.log"].iter().any(|name| listed.contains(name)), "{listed}");

    let stranger = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = stranger.local_addr().unwrap();
    for line in [
        format!("topics --list --bootstrap-server broker-1:9092,{address}"),
        format!("echo bootstrap.servers={address} | topics --list --command-config /dev/stdin"),
    ] {
        assert!(shell(&cluster, &line).stderr.contains("is not a broker of this cluster"), "{line}");
    }
    stranger.set_nonblocking(true).unwrap();
    assert!(stranger.accept().is_err());
    for own in ["localhost:9092", "broker-2:1", cluster.bootstrap()] {
        assert_eq!(shell(&cluster, &format!("topics --list --bootstrap-server {own}")).stdout, "orders\n");
    }
}

#[test]
fn the_shell_runs_a_line_or_a_script() {
    let sandbox = Sandbox::new();
    let script = r"printf '\xef\xbb\xbfssh broker-2\r\necho a \\\r\n b |\r\n cat\r\nfalse\r\n\r\n# end' | tercet shell --virtual";
    let ran = sandbox.bash(script);
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (1, "a b\n", ""));

    let utf_16 = r"printf '\xff\xfee\0c\0h\0o\0 \0\xe9\0\r\0\n\0' | tercet shell --virtual";
    assert_eq!(sandbox.bash(utf_16).stdout, "é\n");
    let ran = sandbox.bash(r"printf '# caf\xe9\necho a # \xe9\necho \xe9\n' | tercet shell --virtual");
    assert_eq!(ran.stdout, "a\n");
    assert!(ran.code == 2 && ran.stderr.contains("line 3: a byte here is not UTF-8"), "{ran:?}");

    let ran = sandbox.bash("echo in | tercet shell --virtual --seed 2 --json -c 'cat; nope'");
    let stderr = "nope: command not found; `help` lists the commands\n";
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, report), (127, json!({ "exit_code": 127, "stdout": "in\n", "stderr": stderr })));

    assert!(sandbox.run("shell -c ls").stderr.contains("--virtual"));
    assert!(sandbox.is_untouched());
}

/// Gives a program a terminal of its own, and relays between that and the standard streams.
const ON_A_PTY: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

#[test]
fn the_shell_converses_on_a_pty() {
    let cluster = LiveCluster::start("");
    for flags in [&["--virtual"][..], &[]] {
        let mut python = Command::new("python3");
        python.args(["-c", ON_A_PTY, env!("CARGO_BIN_EXE_tercet"), "shell"]).args(flags);
        python
            .env("TERCET_DIR", &cluster.sandbox.dir)
            .env("TERM", "xterm")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = Process(python.spawn().unwrap());
        let (mut keys, mut output) = (process.0.stdin.take().unwrap(), process.0.stdout.take().unwrap());
        let screen = Arc::new(Mutex::new(String::new()));
        let shown = screen.clone();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shown.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..count]));
            }
        });
        for (typed, expected) in [
            ("", &["broker-1:/var/lib/kafka/data$ "][..]),
            ("kafka-top\t--cre\t--topic t\r", &["Created topic t.", "data$ "]),
            ("\x1b[A\r", &["already exists", "data$ "]),
            ("kafka-console-producer --topic t\r", &[">"]),
            ("one\r", &[">"]),
            ("\x03", &["data$ "]),
            ("kafka-console-consumer --topic t --from-beginning\r", &["one\r\n"]),
            ("\x03", &["Processed a total of 1 messages", "data$ "]),
            ("half a line\x03", &["\n", "data$ "]),
            ("ssh broker-2\r", &["broker-2:/var/lib/kafka/data$ "]),
            ("\x04", &["broker-1:/var/lib/kafka/data$ "]),
            ("\x04", &[]),
        ] {
            keys.write_all(typed.as_bytes()).unwrap();
            for text in expected {
                eventually(&format!("{flags:?} shows {text:?} after {typed:?}"), || {
                    let mut screen = screen.lock().unwrap();
                    screen.find(text).map(|at| drop(screen.drain(..at + text.len()))).is_some()
                });
            }
        }
        assert_eq!(process.exit_code(), Some(0));
    }
}
