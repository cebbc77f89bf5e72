"""The cluster that the other tests run on."""

import ipaddress
import os

import psutil
import pyarrow as pa


def test_two_executor_processes_share_the_work(spark):
    def executor(batches):
        yield pa.record_batch({"pid": [psutil.Process(os.getppid()).ppid() for _ in batches]})

    pids = {row.pid for row in spark.range(8, numPartitions=8).mapInArrow(executor, "pid long").collect()}
    assert len(pids) == 2
    assert all("CoarseGrainedExecutorBackend" in " ".join(psutil.Process(pid).cmdline()) for pid in pids)


def test_it_listens_on_loopback_alone(spark):
    addresses = [
        ipaddress.ip_address(socket.laddr.ip.removeprefix("::ffff:"))
        for process in psutil.Process().children(recursive=True)
        for socket in process.net_connections()
        if socket.status == psutil.CONN_LISTEN
    ]
    assert addresses and all(address.is_loopback for address in addresses)
