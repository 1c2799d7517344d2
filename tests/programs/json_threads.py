"""Passes JSON documents between threads and prints a digest that depends on their count alone.

PYTHONMALLOC=malloc python3 json_threads.py 100000
"""

import argparse
import hashlib
import json
import random
from concurrent.futures import ThreadPoolExecutor

THREAD_COUNT = 4
DOCUMENTS_PER_BATCH = 100
BATCHES_PER_ROUND = 20


def make_document(rng: random.Random) -> dict[str, object]:
    return {
        "id": rng.getrandbits(80),
        # A heavy tail, so that a few strings are far larger than the rest.
        "body": "x" * min(int(20 * rng.paretovariate(1.0)), 1 << 20),
        "tags": [f"tag-{rng.randrange(1000)}" for _ in range(rng.randrange(12))],
        "items": [
            {"sku": rng.randrange(10**6), "price": rng.random(), "gift": None}
            for _ in range(rng.randrange(8))
        ],
    }


def encode_batch(numbers: range) -> str:
    rng = random.Random(numbers.start)
    return json.dumps([make_document(rng) for _ in numbers])


def digest_batch(batch: object) -> bytes:
    return hashlib.sha256(json.dumps(batch, sort_keys=True).encode()).digest()


def split(numbers: range, length: int) -> list[range]:
    return [numbers[start : start + length] for start in range(0, len(numbers), length)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("document_count", type=int)
    document_count = parser.parse_args().document_count

    digest = hashlib.sha256()
    for numbers in split(range(document_count), DOCUMENTS_PER_BATCH * BATCHES_PER_ROUND):
        # Each round has new threads, and each stage frees what another thread allocated.
        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            texts = pool.map(encode_batch, split(numbers, DOCUMENTS_PER_BATCH))
            batches = pool.map(json.loads, texts)
            for part in pool.map(digest_batch, batches):
                digest.update(part)
    print(document_count, digest.hexdigest())


if __name__ == "__main__":
    main()
