"""kcat has no admin client, so it creates a topic by asking for it, and its exit code is its acknowledgement."""

import re
import subprocess
import sys
import threading

from commands import BOOTSTRAP, SECURITY, report, say, serve

KCAT = ["kcat", "-b", BOOTSTRAP, *(f"-X{name}={value}" for name, value in SECURITY.items())]


def create(topic):
    subprocess.run([*KCAT, "-L", "-t", topic], stdout=subprocess.DEVNULL, check=True)
    say("created")


def produce(topic, codec, *words):
    lines = "".join(f"{word}:{word}\n" for word in words)
    done = subprocess.run([*KCAT, "-P", "-t", topic, "-K:", "-X", f"compression.codec={codec}"], input=lines, text=True)
    for word in words:
        report(word, done.returncode)


def consume(topic, group):
    def relay(output):
        for line in output:
            if line.startswith("record "):
                say(line.strip())
            elif "assigned:" in line:
                say("owns", *re.findall(r"\[(\d+)\]", line))
            else:
                sys.stderr.write(line)

    command = [*KCAT, "-G", group, "-X", "auto.offset.reset=earliest", "-u", "-f", "record %s\n", topic]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as kcat:
        relays = [threading.Thread(target=relay, args=[output]) for output in (kcat.stdout, kcat.stderr)]
        for thread in relays:
            thread.start()
        sys.stdin.read()
        kcat.terminate()
        for thread in relays:
            thread.join()
    sys.exit(kcat.returncode)


def transact(topic):
    subprocess.run([*KCAT, "-P", "-t", topic, "-X", "transactional.id=payments"], input=b"kept\n", check=True)
    say("done")


serve(create, produce, consume, transact)
