"""How large the write-ahead log grows while half of many records expire during a slow backup."""

import argparse
import asyncio
import sqlite3
import subprocess
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from tests.bench.console import ASKED, TOKEN, answered, fill, group, scripted
from tests.ops.parts import flags
from tests.support import chat, serve_process

DAYS = 14.5  # Half of the time that the records span.


async def sample(folder):
    async with scripted(folder) as service:
        await service.status.ready()
        return await answered(service)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    count = parser.parse_args().records
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        file, log = folder / "data/toolrouter.db", folder / "data/toolrouter.db-wal"
        service = scripted(folder / "filling")
        records = service.records
        fill(service.store.db, records, asyncio.run(sample(folder / "sample")), count)
        asyncio.run(group(records))
        file.parent.mkdir()
        with closing(sqlite3.connect(file)) as copy:
            service.store.db.conn.backup(copy)

        sizes, waits, over = [0], [], threading.Event()

        def watch():
            while not over.wait(0.005):
                with suppress(OSError):
                    sizes.append(log.stat().st_size)

        def expired(cutoff):
            with closing(sqlite3.connect(file)) as db:
                sql = "SELECT count(*) FROM records WHERE at < ?"
                return db.execute(sql, [cutoff]).fetchone()[0]

        def back_up_slowly():
            with closing(sqlite3.connect(file)) as db:
                db.executescript("PRAGMA journal_mode = WAL; BEGIN; SELECT count(*) FROM records")
                time.sleep(20)

        threading.Thread(target=back_up_slowly, daemon=True).start()
        threading.Thread(target=watch, daemon=True).start()
        began, cutoff = time.monotonic(), time.time() - DAYS * 86_400
        due, line = expired(cutoff), flags(folder, record_days=DAYS, admin_token=TOKEN)
        with serve_process(*line, stderr=subprocess.DEVNULL) as (url, _):
            while expired(cutoff):
                asked = time.monotonic()
                chat(url, ASKED)
                waits.append(time.monotonic() - asked)
                time.sleep(0.1)
            print(f"{due:,} of {count:,} records expired in {time.monotonic() - began:.0f} s")
        over.set()
        print(f"slowest of {len(waits)} answers meanwhile: {max(waits, default=0):.2f} s")
        print(f"largest log: {max(sizes) / 1e6:.1f} MB (target 64)")
        print(f"log after a clean stop: {log.stat().st_size if log.exists() else 0} bytes")


if __name__ == "__main__":
    main()
