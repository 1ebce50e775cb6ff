"""For programs that talk to the node."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions


@contextmanager
def own_node(name: str) -> Iterator[Node]:
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name, context=context)
    try:
        yield node
    finally:
        node.destroy_node()
        context.try_shutdown()


def spin_until(executor: SingleThreadedExecutor, condition: Callable[[], object], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition() and (left_s := deadline - time.monotonic()) > 0:
        executor.spin_once(timeout_sec=min(left_s, 0.05))
    return bool(condition())
