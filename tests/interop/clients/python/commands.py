"""What the Python drivers share: their arguments, and the lines that they read and print."""

import os
import sys
import threading

BOOTSTRAP = sys.argv[1]
OPTION = sys.argv[2] if len(sys.argv) > 2 else ""
# By librdkafka's names.
SECURITY = {
    name.removeprefix("KAFKA_").lower().replace("_", "."): value
    for name, value in os.environ.items()
    if name.startswith(("KAFKA_SECURITY_", "KAFKA_SSL_", "KAFKA_SASL_", "KAFKA_ENABLE_SASL_"))
}
# As kafka-python and aiokafka both name them.
LOGIN = {
    "security_protocol": SECURITY.get("security.protocol", "PLAINTEXT"),
    "sasl_mechanism": SECURITY.get("sasl.mechanism", "PLAIN"),
    "sasl_plain_username": SECURITY.get("sasl.username"),
    "sasl_plain_password": SECURITY.get("sasl.password"),
}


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
