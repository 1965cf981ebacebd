"""Apache Kafka and Tercet with the very same security settings.

An anonymous super user has the PLAINTEXT listener. On LOGIN, an unsigned token gives a test any name that it wants.
"""

import contextlib

from harness import certificates, login
from harness.apache import Kafka
from harness.common import until
from harness.tercet import Tercet
from harness.wire import Connection
from sides import SETTINGS, Side, comparable, differences, errors

TOPIC, GROUP, CLUSTER, TRANSACTION, TOKEN, USER = range(2, 8)
ALL, READ, WRITE, CREATE, DELETE, ALTER, DESCRIBE, ACTION, DESCRIBE_CONFIGS, ALTER_CONFIGS, IDEMPOTENT = range(2, 13)
CREATE_TOKENS, DESCRIBE_TOKENS = 13, 14
LITERAL, PREFIXED = 3, 4
DENY, ALLOW = 2, 3
ANY = {"ResourceTypeFilter": 1, "ResourceNameFilter": None, "PatternTypeFilter": 1, "PrincipalFilter": None}
ANY |= {"HostFilter": None, "Operation": 1, "PermissionType": 1}

LISTENERS = {"LOGIN": "SASL_PLAINTEXT", "BRIEF": "SASL_PLAINTEXT", "CERTIFICATE": "SSL", "BOTH": "SASL_SSL"}
MODULES = "org.apache.kafka.common.security"
PLAIN = f'{MODULES}.plain.PlainLoginModule required user_alice="alice-secret" user_bob="bob-secret";'
SCRAM = f"{MODULES}.scram.ScramLoginModule required;"
BEARER = f'{MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
JAAS = {"plain": PLAIN, "scram-sha-256": SCRAM, "scram-sha-512": SCRAM, "oauthbearer": BEARER}
SECURITY = {
    "listener.security.protocol.map": ",".join(
        ["PLAINTEXT:PLAINTEXT", "CONTROLLER:PLAINTEXT", *map(":".join, LISTENERS.items())]
    ),
    "sasl.enabled.mechanisms": ",".join(JAAS).upper(),
    "listener.name.brief.connections.max.reauth.ms": "1500",
    "listener.name.certificate.ssl.client.auth": "required",
    "ssl.principal.mapping.rules": "RULE:^CN=([^,]*),OU=Services$/$1/L,DEFAULT",
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS;User:root",
    "delegation.token.secret.key": "token-secret",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.num.partitions": "1",
    "share.coordinator.state.topic.num.partitions": "1",
} | {
    f"listener.name.{listener}.{mechanism}.sasl.jaas.config": line
    for listener in ("login", "brief", "both")
    for mechanism, line in JAAS.items()
}


def acl(user, kind, name, operation, pattern=LITERAL, permission=ALLOW, host="*"):
    resource = {"ResourceType": kind, "ResourceName": name, "ResourcePatternType": pattern}
    return resource | {"Principal": f"User:{user}", "Host": host, "Operation": operation, "PermissionType": permission}


class SecuredSide(Side):
    def __init__(self, cluster, stack):
        super().__init__(cluster, stack)
        self.settled = 0
        self.addresses = {name: cluster.addresses(name) for name in LISTENERS}

    def connect(self, listener="LOGIN", broker=1, **options):
        return Connection(self.addresses[listener][broker - 1], **options)

    def as_user(self, name, broker=1):
        connection = self.connect(broker=broker)
        assert not errors(login.bearer(connection, login.unsigned_token(name)))
        return connection

    def settle(self):
        """Returns once every broker has all the metadata that there was."""
        self.settled += 1
        marker = acl("marker", USER, f"User:marker-{self.settled}", DESCRIBE_TOKENS)
        assert not errors(self.ask("CreateAcls", 3, Creations=[marker]))
        wanted = ANY | {"ResourceNameFilter": marker["ResourceName"]}
        for connection in self.to.values():
            until(lambda it=connection: it.ask("DescribeAcls", 3, **wanted)["Resources"], "an ACL to arrive")

    def grant(self, *acls):
        for start in range(0, len(acls), 500):
            assert not errors(self.ask("CreateAcls", 3, Creations=acls[start : start + 500]))
        self.settle()


@contextlib.contextmanager
def secured_sides(keys):
    settings = SETTINGS | SECURITY | certificates.for_brokers(keys)
    listeners = ",".join(f"{name}://:0" for name in ("PLAINTEXT", *LISTENERS))
    options = [f"--set={name}={value}" for name, value in (settings | {"listeners": listeners}).items()]
    with (
        Tercet("--timing", "kafka", "--user", "alice:alice-secret", *options) as tercet,
        Kafka(settings, listeners=LISTENERS) as kafka,
        contextlib.ExitStack() as stack,
    ):
        yield [SecuredSide(cluster, stack) for cluster in (kafka, tercet)]


def assert_same(sides, script):
    """`script` yields pairs of a label and an answer. Returns Tercet's."""
    theirs, ours = (dict(script(side)) for side in sides)
    assert theirs
    found = list(differences(comparable(theirs), comparable(ours), ""))
    assert not found, "\n".join(found)
    return ours
