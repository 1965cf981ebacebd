"""pip install .. pytest confluent-kafka && pytest"""

from confluent_kafka import Producer

from tercet_testkit import Cluster


def place_orders(bootstrap: str) -> None:
    producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})
    for number in range(10):
        producer.produce("orders", f"order {number}")
    assert producer.flush(30) == 0


def test_orders_survive_a_stalled_follower(tercet: Cluster) -> None:
    tercet.create_topic("orders")
    with tercet.stall("follower:orders-0") as stall:
        place_orders(tercet.bootstrap)
        tercet.wait_isr("orders-0", without=stall.broker)
    tercet.wait_healthy()
    tercet.wait_high_watermark("orders-0", 10)
    tercet.check()
