"""Shrinks a failing input by whole records, which keeps the other operations as they were."""

from collections.abc import Callable


def minimise(
    data: bytes, record_bytes: int, fails: Callable[[bytes], bool], give_up: Callable[[], bool]
) -> bytes:
    """The smallest input found for which `fails` holds, when done or when `give_up` first says so."""
    size = None
    while size != len(data):
        size = len(data)
        chunk = record_bytes << (len(data) // record_bytes).bit_length()
        while chunk > record_bytes:
            chunk //= 2
            for start in reversed(range(0, len(data), chunk)):
                if give_up():
                    return data
                if fails(shorter := data[:start] + data[start + chunk :]):
                    data = shorter
    if record_bytes == 1:
        return data
    # A lower field means fewer repeats or a rounder size, and so a shorter trace.
    for index in range(len(data)):
        for value in sorted({0, data[index] // 16, data[index] // 2} - {data[index]}):
            if give_up():
                return data
            if fails(simpler := data[:index] + bytes([value]) + data[index + 1 :]):
                data = simpler
                break
    return data
