"""The requests of transactions, at every version, get the same answers as from Apache Kafka."""

import re

import pytest

from both import Both, sorted_lines
from harness.batch import batch
from harness.common import until
from transaction import NEWER, OLDER, SOON, Producer, codes


def started(side, name, protocol=OLDER):
    producer = Producer(side, name, protocol)
    producer.init()
    return producer


def test_find_coordinator(same):
    def script(side, name, version):
        Producer(side, name)
        yield side.ask("FindCoordinator", version, Key=name, CoordinatorKeys=[name, ""], KeyType=1)

    same(10, script, lowest=1)


def test_init_producer_id(same):
    def script(side, name, version):
        it = Producer(side, name)
        for wrong in [{"TransactionalId": ""}, {"TransactionTimeoutMs": 0}, {"TransactionTimeoutMs": 900_001}]:
            yield it.init(version, **wrong)
        yield it.other.ask("InitProducerId", version, TransactionalId=name, TransactionTimeoutMs=1000)
        yield from [it.init(version), it.init(version), it.state()]
        for id, epoch in [(it.id, 1), (it.id, 1), (it.id, 0), (it.id + 7, 2), (it.id, -1), (-1, 2)]:
            yield it.init(version, ProducerId=id, ProducerEpoch=epoch)
        it.begin()
        zombie = it.epoch
        yield from [it.init(version), it.state(), it.read(), it.producers()]
        yield from [it.write(1, epoch=zombie), it.add(ProducerEpoch=zombie), it.end(ProducerEpoch=zombie)]

    same(22, script)


def test_add_partitions_to_txn(same):
    def script(side, name, version):
        it = started(side, name)
        for wrong in [{"TransactionalId": ""}, {"ProducerId": it.id + 7}, {"ProducerEpoch": 5}]:
            yield it.add(version, **wrong)
        yield from [it.add(version, [0, 9]), it.state(), it.add(version, VerifyOnly=True)]
        yield from [it.add(version), it.add(version), it.add(version, [0, 1], VerifyOnly=True), it.state()]

    same(24, script)


def test_add_offsets_to_txn(same):
    def script(side, name, version):
        it = started(side, name)
        it.find(0)
        for fields in [{"TransactionalId": ""}, {"ProducerId": it.id + 7}, {"ProducerEpoch": 5}, {}, {}]:
            yield it.ask(it.coordinator, "AddOffsetsToTxn", version, GroupId=name, **(it.me() | fields))
        yield from [it.other.ask("AddOffsetsToTxn", version, GroupId=name, **it.me()), it.state()]

    same(25, script)


def test_end_txn(same):
    def script(side, name, version):
        it = started(side, name, NEWER if version >= 5 else OLDER)
        yield from [it.end(True, version), it.end(False, version), it.state()]
        for turn, commit in enumerate([True, False]):
            it.begin(0 if version >= 5 else turn)
            for wrong in [{"TransactionalId": ""}, {"ProducerId": it.id + 7}, {"ProducerEpoch": 9}]:
                yield it.end(commit, version, **wrong)
            sent = {"ProducerEpoch": it.epoch}
            yield from [it.end(commit, version), it.state()]
            yield from [it.end(commit, version, **sent), it.end(not commit, version, **sent), it.state()]
        yield from [it.other.ask("EndTxn", version, **it.me()), it.read(), it.producers()]

    same(26, script)


def test_requests_while_the_markers_are_missing(same):
    def script(side, name, version):
        it = started(side, name, NEWER if version >= 5 else OLDER)
        # The partition then refuses this coordinator's markers, so the transaction stays in PrepareCommit.
        marker = it.me() | {"Topics": [{"Name": name, "PartitionIndexes": [0]}], "CoordinatorEpoch": 1000}
        side.to[1].ask("WriteTxnMarkers", 1, Markers=[marker])
        it.add()
        yield it.comparable(it.ask(it.coordinator, "EndTxn", version, Committed=True, **it.me()))
        topics = [{"Name": name, "Partitions": [0]}]
        for id, epoch in [(it.id, 0), (it.id, 1), (it.id, 2), (it.id + 7, 0)]:
            me = it.me() | {"ProducerId": id, "ProducerEpoch": epoch}
            added = {f"V3AndBelow{key}": value for key, value in (me | {"Topics": topics}).items()}
            verified = me | {"Topics": topics, "VerifyOnly": True}
            yield {
                "commit": codes(it.coordinator.ask("EndTxn", version, Committed=True, **me)),
                "abort": codes(it.coordinator.ask("EndTxn", version, Committed=False, **me)),
                "add": codes(it.coordinator.ask("AddPartitionsToTxn", 3, **added)),
                "verify": codes(it.coordinator.ask("AddPartitionsToTxn", 5, Transactions=[verified])),
                "init": codes(it.coordinator.ask("InitProducerId", 5, TransactionTimeoutMs=1000, **me)),
            }
        yield it.state()

    same(26, script, lowest=4)


def test_produce(same):
    def script(side, name, version):
        it = started(side, name, NEWER if version >= 12 else OLDER)
        yield from [it.write(version=version, TransactionalId=None), it.write(version=version, epoch=4)]
        yield from [it.write(version=version), it.state()]
        if version < 12:
            it.add()
        yield from [it.write(sequence, version) for sequence in (0, 0, 5, 1)]
        yield from [it.write(2, version, attributes=0), it.producers()]
        epoch = it.epoch
        it.end()
        yield from [it.write(2, version, epoch=epoch), it.write(2, version), it.state(), it.read()]

    same(0, script, lowest=3)


def test_a_transactional_batch_needs_a_producer_id(sides):
    theirs, ours = (codes(started(side, "no-producer").write(id=-1)) for side in sides)
    assert (theirs, ours) == ([0], [49])


@pytest.mark.slow
def test_fetch_and_list_offsets(same):
    def filled(side, name):
        it = started(side, name)
        for sequence, commit in enumerate([False, True, False]):
            it.begin(sequence)
            it.end(commit)
        it.begin(3)
        side.produce(it.topic, batch([(None, b"plain")], SOON))
        return it

    def fetch(side, name, version):
        it = filled(side, name)
        yield from [it.read(version, offset, isolation) for offset in (0, 2, 5, 6, 7, 8) for isolation in (0, 1)]

    def list_offsets(side, name, version):
        filled(side, name)
        for time in [-1, -2, 0, 2**62] + [-3] * (version >= 7):
            topics = [{"Name": name, "Partitions": [{"PartitionIndex": 0, "Timestamp": time}]}]
            answer = side.ask("ListOffsets", version, ReplicaId=-1, IsolationLevel=1, Topics=topics)
            yield answer["Topics"][0]["Partitions"][0] | {"Timestamp": None}

    same(1, fetch, lowest=4)
    same(2, list_offsets, lowest=2)


def test_txn_offset_commit(same):
    def script(side, name, version):
        it = started(side, name, NEWER if version >= 5 else OLDER)
        group, other = it.find(0)

        def commit(offset, partition=0, metadata="", connection=group, **fields):
            entry = {"PartitionIndex": partition, "CommittedOffset": offset, "CommittedMetadata": metadata}
            fields = it.me() | {"GroupId": name, "Topics": [{"Name": name, "Partitions": [entry]}]} | fields
            return it.ask(connection, "TxnOffsetCommit", version, connection is group, **fields)

        def fetched():
            topics = [{"Name": name, "PartitionIndexes": [0, 1]}]
            for stable in (False, True):
                yield it.ask(group, "OffsetFetch", 7, GroupId=name, Topics=topics, RequireStable=stable)
            yield it.ask(group, "OffsetFetch", 7, GroupId=name, Topics=None, RequireStable=True)

        yield from [*fetched(), commit(1)]
        for offset, outcome in [(5, True), (9, False)]:
            if version < 5:
                it.ask(it.coordinator, "AddOffsetsToTxn", 3, GroupId=name, **it.me())
            yield from [commit(offset, 7), commit(offset, metadata="x" * 5000), commit(offset), *fetched()]
            yield from [commit(2, ProducerEpoch=9), commit(2, ProducerId=it.id + 7)]
            if version >= 3:
                yield commit(2, GenerationId=3, MemberId="nobody")
            it.end(outcome)
            yield from fetched()
        yield commit(1, connection=other)

    same(28, script)


def test_write_txn_markers(same):
    def script(side, name, version):
        it = started(side, name)
        it.init()
        it.begin()

        def mark(broker=1, partition=0, **fields):
            marker = it.me() | {"Topics": [{"Name": name, "PartitionIndexes": [partition]}], "CoordinatorEpoch": 3}
            return it.comparable(side.to[broker].ask("WriteTxnMarkers", version, Markers=[marker | fields]))

        yield from [mark(ProducerEpoch=0), mark(broker=2), mark(partition=7), it.read()]
        yield from [mark(), mark(CoordinatorEpoch=2), mark(TransactionResult=True), it.read(), it.producers()]

    same(27, script)


def test_describe_and_list_transactions(same):
    def describe(side, name, version):
        it = Producer(side, name)
        yield from [it.state(), it.coordinator.ask("DescribeTransactions", version, TransactionalIds=[""])]
        yield from [it.init(), it.state(), it.add(3, [0, 1]), it.state(), it.end(), it.state()]
        yield it.other.ask("DescribeTransactions", version, TransactionalIds=[name])

    def listing(side, name, version):
        it = started(side, name)
        it.begin()
        filters = [{}, {"StateFilters": ["Ongoing", "Open"]}, {"StateFilters": ["Empty"]}, {"StateFilters": ["Open"]}]
        filters += [{"DurationFilter": ms} for ms in (-5, 3_600_000)]
        filters += [{"TransactionalIdPattern": pattern} for pattern in ("prot.*", "prot", "(", "")]
        for fields in filters:
            answer = it.ask(it.coordinator, "ListTransactions", version, ProducerIdFilters=[it.id], **fields)
            yield it.comparable(answer)

    same(65, describe)
    same(66, listing)


@pytest.mark.slow
def test_a_transaction_times_out(same):
    def script(side, name, _):
        producers = [Producer(side, f"{name}-{it[0]}", it) for it in (OLDER, NEWER)]
        for it in producers:
            it.init(TransactionTimeoutMs=2000)
            it.begin()
        for it in producers:
            until(
                lambda it=it: it.describe()["TransactionStates"][0]["TransactionState"] == "CompleteAbort", "an abort"
            )
            yield from [it.state(), it.read(), it.write(1), it.end(True), it.end(False)]
            yield it.init(ProducerId=it.id, ProducerEpoch=0)

    same(65, script)


@pytest.mark.parametrize("side_number", [pytest.param(0, marks=pytest.mark.slow), 1])
def test_the_tool_prints_what_kafkas_does(clusters, sides, side_number, java, tmp_path):
    side, both = sides[side_number], Both(java, tmp_path, clusters[side_number])
    it, hanging = started(side, both.topic, NEWER), started(side, both.twin)
    it.begin()
    it.end()
    it.begin()
    hanging.begin()

    def without_duration(text):
        return re.sub(r"(\d{13} *\t)\d+ *", r"\1", text)

    both.agree("transactions list --transactional-id-pattern tools.*", normalize=sorted_lines)
    both.agree("transactions describe --transactional-id {t}", normalize=without_duration)
    both.agree("""
        transactions list --duration-filter 3600000
        transactions describe-producers --topic {t} --partition 0
        transactions describe-producers --topic {t} --partition 1 --broker-id 3
        transactions find-hanging --topic {t} --max-transaction-timeout 0
        transactions find-hanging --broker-id 1
    """)
    wrong = """
        transactions describe --transactional-id nobody
        transactions describe
        transactions find-hanging
        transactions find-hanging --broker-id 1 --partition 0
        transactions abort --topic {t} --partition 0
        transactions abort --topic {t} --partition 0 --start-offset 77
        transactions abort --topic {t} --partition 0 --producer-id 1
    """
    both.agree(wrong, code=1)

    both.ours("transactions forceTerminateTransaction --transactionalId {t}")
    assert codes(it.end()) == [90]
    both.ours("transactions abort --topic {t} --partition 0 --start-offset 0", topic=both.twin)
    assert hanging.read()["Responses"][0]["Partitions"][0]["AbortedTransactions"]

    log_dir = clusters[side_number].brokers[0].log_dir
    files = [file for file in log_dir.glob("__transaction_state-*/*.log") if both.topic.encode() in file.read_bytes()]
    own = log_dir / f"{both.topic}-0"
    both.agree(f"""
        dump-log --files {files[0]} --transaction-log-decoder
        dump-log --files {own}/{0:020}.log --print-data-log
        dump-log --files {own}/{0:020}.txnindex
    """)
