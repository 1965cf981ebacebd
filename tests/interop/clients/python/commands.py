"""What the Python drivers share: their arguments, and the lines that they read and print."""

import sys
import threading

BOOTSTRAP = sys.argv[1]
OPTION = sys.argv[2] if len(sys.argv) > 2 else ""
PROTOCOL = {"tls": "SSL", "sasl": "SASL_PLAINTEXT"}.get(OPTION, "PLAINTEXT")


def say(*words):
    # One write, so that lines from two threads do not mix.
    sys.stdout.write(" ".join(map(str, words)) + "\n")
    sys.stdout.flush()


def report(word, error):
    if error:
        say("failed", word, repr(error))
    else:
        say("acked", word)


def end_of_input():
    ended = threading.Event()
    # Unbuffered, because a daemon thread must not hold the buffer's lock when the interpreter ends.
    threading.Thread(target=lambda: (sys.stdin.buffer.raw.read(), ended.set()), daemon=True).start()
    return ended


def serve(*commands):
    by_name = {command.__name__: command for command in commands}
    for line in sys.stdin:
        name, *args = line.split()
        by_name[name](*args)
