"""CPU time to save the default search's result, with its figures and report, and to load it."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import measure_cpu_seconds
from skysift.analysis.search import search
from skysift.output.search_files import load_result, write_result_data
from skysift.simulation.simulate import simulate

SOURCE = "box:ra=40,dec=-45,width=20,height=20,n=120"


def measure_save_and_load(result, directory):
    def write_data_only():
        with TemporaryDirectory() as empty_directory:
            write_result_data(result, Path(empty_directory))

    save = measure_cpu_seconds(lambda: result.save(directory, overwrite=True), 1)
    data, load = (
        measure_cpu_seconds(write_data_only, 1),
        measure_cpu_seconds(lambda: load_result(directory), 1),
    )
    megabytes = (directory / "report.html").stat().st_size / 1e6
    return f"{save:.1f} s | {data:.2f} s | {load:.2f} s | {megabytes:.1f} MB"


def main():
    result = search(simulate("antares", 13_000, [SOURCE], seed=1), trials=10, seed=1, workers=1)
    print("| Events | Save | Of which data | Load | report.html |\n|---|---|---|---|---|")
    for event_count in (100, 13_000, 335_000, 3_000_000):
        # The candidates and maps stay the same, so that only the number of events changes.
        events = simulate("antares", event_count, [], seed=2)
        with TemporaryDirectory() as directory:
            timings = measure_save_and_load(replace(result, events=events), Path(directory))
        print(f"| {event_count:,} | {timings} |")


if __name__ == "__main__":
    main()
