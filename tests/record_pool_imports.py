"""Run a skysift command, and print the modules first imported while a pool had pending tasks."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout

from skysift.cli.main import main
from skysift.trials import progress

pending_tasks = set()
imported_modules = []
submit_task = ThreadPoolExecutor.submit
task_count = 0


def submit_and_record(executor, *args, **kwargs):
    global task_count
    task_count += 1
    pending_tasks.add(token := object())
    future = submit_task(executor, *args, **kwargs)
    future.add_done_callback(lambda _: pending_tasks.discard(token))
    return future


class ImportRecorder:
    """A finder is consulted only for modules that are not in sys.modules, on any thread."""

    @staticmethod
    def find_spec(name, path, target=None):
        if pending_tasks:
            imported_modules.append(name)


if __name__ == "__main__":
    ThreadPoolExecutor.submit = submit_and_record
    sys.meta_path.insert(0, ImportRecorder)
    sys.stderr.isatty, progress.QUIET_SECONDS = lambda: True, 0  # Draw the progress bars too.
    if "apply" in sys.argv:
        from skysift.selection import chunks

        chunks.SMALL_BYTES, chunks.CHUNK_CELLS, chunks.CHUNK_CHARACTERS = 0, 1000, 10_000
    with redirect_stdout(sys.stderr):
        status = main(sys.argv[1:])
    # A failed attempt to import an optional library leaves nothing partially initialised.
    modules = sorted(set(imported_modules) & set(sys.modules))
    print(json.dumps({"task_count": task_count, "modules": modules}))
    sys.exit(status)
